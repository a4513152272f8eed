"""`audit`: its sources, verdicts, cures and output."""

import itertools
import json
import random
from importlib import metadata

import pytest

import trainconf as tc
from support import ROOT
from support.command import trainconf

BROKEN = {"torch": "2.4.0", "transformers": "4.37.2", "accelerate": "1.2.1"}
PACKAGES = json.loads((ROOT / "rust/core/data/conflicts/packages.json").read_text())
RELEASES = {
    each["name"]: [r for r in each["releases"].split() if r not in each["yanked"].split()]
    for each in PACKAGES
}


def each_pin(form):
    return "".join(form.format(name, release) for name, release in BROKEN.items())


FILES = {
    "requirements.txt": each_pin("{}=={}\n"),
    "pyproject.toml": "[project]\ndependencies = [" + each_pin('"{}=={}",') + "]",
    "environment.yml": "dependencies:\n" + each_pin("- {}={}\n") + "- tzdata=2024a=h0_0\n",
    "conda-lock.yml": "package:\n" + each_pin("- {{name: {}, version: {}, platform: linux-64}}\n"),
    "uv.lock": each_pin('[[package]]\nname = "{}"\nversion = "{}"\n'),
    "pdm.lock": each_pin('[[package]]\nname = "{}"\nversion = "{}"\n'),
    "pylock.toml": each_pin('[[packages]]\nname = "{}"\nversion = "{}"\n'),
    "Pipfile.lock": json.dumps(
        {"default": {name: {"version": f"=={each}"} for name, each in BROKEN.items()}}
    ),
}


@pytest.mark.parametrize(("name", "text"), FILES.items(), ids=FILES)
def test_each_kind_of_file_is_read_by_name_and_found_in_its_folder(name, text, tmp_path):
    (tmp_path / ".git").mkdir()
    (tmp_path / name).write_text(text)
    for source in (tmp_path / name, tmp_path):
        found = tc.audit(source)
        assert (found.ok, found.versions, found.unchecked) == (False, BROKEN, [])
        assert found.conflicts[0]["pins"][0]["file"].endswith(name)


def test_an_environment_is_read(tmp_path):
    for name, release in BROKEN.items():
        (tmp_path / f"lib/python3.11/site-packages/{name}-{release}.dist-info").mkdir(parents=True)
    assert tc.audit(tmp_path).conflicts == tc.audit(BROKEN).conflicts != []


def test_the_installed_releases_work_together():
    found = tc.audit()
    assert found.ok and found.versions["transformers"] == metadata.version("transformers")


def test_the_command_exits_1_on_a_conflict(tmp_path):
    (tmp_path / "requirements.txt").write_text(FILES["requirements.txt"])
    text = trainconf("audit", "requirements.txt", cwd=tmp_path)
    assert text.returncode == 1 and "requirements.txt:2 and requirements.txt:3" in text.stdout
    data = json.loads(
        trainconf("audit", "--versions", "requirements.txt", "--format=json", cwd=tmp_path).stdout
    )
    assert list(data) == ["ok", "versions", "conflicts", "cure", "defects", "unchecked"]
    assert len(data["cure"]) == 1 and tc.audit(BROKEN | data["cure"]).ok


def test_a_range_with_a_way_out_fails_only_under_strict():
    pins = "transformers==4.37.2,accelerate>=0.30"
    assert [trainconf("audit", pins, *flags).returncode for flags in ([], ["--strict"])] == [0, 1]


@pytest.mark.parametrize(
    ("pins", "package", "release"),
    [
        ("transformers==4.40.2,tokenizers", "tokenizers", "0.19.1"),
        ("transformers==4.40.2,huggingface-hub", "huggingface-hub", "0.36.2"),
        ("trl,transformers<4.50", "trl", "0.17.0"),
        ("transformers,tokenizers==0.19.1", "transformers", "4.44.2"),
        ("torchvision,torch<2.5", "torchvision", "0.19.1"),
    ],
)
def test_a_range_stands_for_the_release_that_pip_would_choose(pins, package, release):
    found = tc.audit(pins)
    assert found.versions[package] == release and found.cure == {}


@pytest.mark.parametrize(
    "line",
    [
        "torch @ https://example.com/torch-2.6.0%2Bcu124-cp311-cp311-linux_x86_64.whl#sha256=ab",
        "./wheels/torch-2.6.0+cu124-cp311-cp311-linux_x86_64.whl",
    ],
)
def test_the_address_of_a_wheel_pins_its_release(line, tmp_path):
    (tmp_path / "requirements.txt").write_text(line)
    assert tc.audit(tmp_path / "requirements.txt").versions == {"torch": "2.6.0"}


@pytest.mark.parametrize(
    ("first", "second"), [("==0.9.6", "==0.12.0"), ("==0.9.6", ">=0.12"), ("<0.10", ">0.12")]
)
def test_lines_that_contradict_each_other_are_refused_unless_they_have_markers(first, second, tmp_path):
    (tmp_path / ".git").mkdir()
    file = tmp_path / "requirements.txt"
    file.write_text(f"trl{first}\ntorch\ntrl{second}\n")
    with pytest.raises(tc.ConfigError, match=f"requirements.txt:3:.* contradicts trl{first} in line 1"):
        tc.audit(file)
    assert "contradicts" in tc.audit(tmp_path).unchecked[0]
    file.write_text(f"trl{first}; python_version < '3.12'\ntrl{second}; python_version >= '3.12'\n")
    assert tc.audit(file).unchecked == []


@pytest.mark.parametrize(
    ("pin", "other", "fails", "works", "word"),
    [
        ("accelerate==0.32.1", "huggingface-hub", "0.20.3", "0.21.0", "split_torch_state_dict_into_shards"),
        ("peft==0.13.2", "huggingface-hub", "0.22.2", "0.23.0", "HFValidationError"),
        ("datasets==2.15.0", "huggingface-hub", "1.0.0", "0.36.2", "HfFolder"),
        ("deepspeed==0.18.5", "torch", "2.16.0", "2.15.0", "torch.jit.script"),
        ("torchvision==0.19.0", "torch", "2.4.1", "2.4.0", "requires torch==2.4.0"),
        ("ms-swift==4.0.0", "torch", "2.5.1", "2.6.0", "FSDPModule"),
        ("axolotl==0.11.0", "transformers", "4.54.0", "4.53.3", "_flash_supports_window_size"),
    ],
)
def test_a_conflict_ends_at_the_very_release(pin, other, fails, works, word):
    found = tc.audit(f"{pin},{other}=={fails}")
    assert not found.ok and word in found.conflicts[0]["message"]
    assert tc.audit(f"{pin},{other}=={works}").ok


@pytest.mark.parametrize("framework", ["llamafactory", "ms-swift", "axolotl"])
def test_each_framework_works_with_some_releases_that_it_requires(framework):
    others = dict.fromkeys(["trl", "peft", "transformers", "accelerate", "datasets", "huggingface-hub"], "*")
    for release in RELEASES[framework]:
        assert tc.audit(others | {framework: release}).ok, release


def test_a_conflict_of_special_settings_is_a_note():
    found = tc.audit({"transformers": "4.46.3", "torch": "2.6.0"})
    (note,) = found.conflicts
    assert found.ok and note["severity"] == "note" and "resume_from_checkpoint" in note["condition"]
    assert note["source"].startswith("https://")


def stacks(count):
    draw = random.Random(12)
    names = ["trl", "peft", "transformers", "accelerate", "deepspeed", "torch"]
    return [{name: draw.choice(RELEASES[name]) for name in draw.sample(names, 4)} for _ in range(count)]


def is_clean(pins):
    return all(each["severity"] == "note" for each in tc.audit(pins).conflicts)


@pytest.mark.parametrize("pins", stacks(40), ids=str)
def test_a_cure_cures(pins):
    found = tc.audit(pins)
    assert is_clean(pins | found.cure) and bool(found.cure) != is_clean(pins)


def test_no_cure_changes_fewer_pins():
    pins = next(pins for pins in stacks(40) if len(tc.audit(pins).cure) == 2)
    single = itertools.chain(*([{name: release} for release in RELEASES[name]] for name in pins))
    assert not any(is_clean(pins | change) for change in single)


def test_an_unknown_release_is_said_to_be_unknown():
    found = tc.audit({"transformers": "4.99.0", "torch": "2.4.0"})
    assert found.ok and found.unchecked[0].startswith("transformers 4.99.0, since it is none of the releases")


@pytest.mark.parametrize(
    ("name", "text", "line"),
    [
        ("requirements.txt", "torch==2.4.0\ntransformers==4.x\n", 2),
        ("requirements.txt", "torch==2.4.0\nnonsense!\n\ndeepspeed=>0.15\n", 4),
        ("pyproject.toml", '[project]\ndependencies = [\n"torch",\n"trl=0.9"]', 4),
        ("pyproject.toml", '[tool.poetry.dependencies]\ntorch = "2.4.0"\ntrl = "^new"', 3),
        ("setup.cfg", "[options]\ninstall_requires =\n  torch\n  trl>>1", 4),
        ("environment.yml", "dependencies:\n- torch\n- transformers>=four", 3),
        ("environment.yml", "dependencies:\n- pip:\n  - trl==latest", 3),
        ("uv.lock", '[[package]]\nname = "trl"\nversion = "new"\n', 3),
    ],
)
def test_a_malformed_pin_names_its_file_and_line(name, text, line, tmp_path):
    (tmp_path / name).write_text(text)
    with pytest.raises(tc.ConfigError, match=f"{name}:{line}:"):
        tc.audit(tmp_path / name)
    with pytest.raises(tc.ConfigError, match=f"{name}:{line}:"):
        tc.check({}, versions=tmp_path / name)


def test_any_other_faulty_line_is_listed(tmp_path):
    (tmp_path / "pins.txt").write_text("torch==2.4.0\nnonsense!\nrich=>1\n")
    lines = tc.audit(tmp_path / "pins.txt").unchecked
    assert len(lines) == 2 and "line 2 of" in lines[0] and "line 3 of" in lines[1]


def test_a_source_without_training_libraries_is_refused(tmp_path):
    (tmp_path / "requirements.txt").write_text("rich==13.0.0\n")
    done = trainconf("audit", "requirements.txt", cwd=tmp_path)
    assert done.returncode == 2 and "no release of a training library" in done.stderr


def test_defects_are_listed_and_fail_nothing():
    found = tc.audit({"deepspeed": "0.18.0"})
    names = {each["name"] for each in found.defects}
    assert found.ok and names - {each["name"] for each in tc.audit({"deepspeed": "0.16.9"}).defects}
    assert all(f"defect[{name}]" in str(found) for name in names)
