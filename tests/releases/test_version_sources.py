"""Where releases come from: each kind of file, the search for them, and the `versions` keyword."""

import json
from importlib import metadata

import pytest

import trainconf as tc
from support.command import trainconf
from trainconf._core import check as core

SCRIPT = "torchrun --nproc_per_node 2 src/train.py\n"
CONFIG = {"train_micro_batch_size_per_gpu": 1}


@pytest.fixture
def project(tmp_path):
    """Writes files into a repository whose train.sh starts src/train.py."""
    root = tmp_path / "repo"

    def write(files):
        for name, text in ({".git/HEAD": "", "train.sh": SCRIPT, "src/train.py": ""} | files).items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return root

    return write


def exact(root, versions="project"):
    (launch,) = tc.launches(root / "train.sh", cwd=root, versions=versions)
    return launch.versions


def deepspeed_by(versions):
    return tc.check(CONFIG, versions=versions).deepspeed


FREEZE = "transformers==4.40.2\r\ndeepspeed==0.15.4\r\n"
BOTH = {"transformers": "4.40.2", "deepspeed": "0.15.4"}

FILES = {
    "plain": (
        "requirements.txt",
        "# pins\ntransformers[torch] == 4.40.2  # why\nDeepSpeed==0.15.4\ntrl>=0.9\npeft",
    ),
    "crlf": ("requirements.txt", FREEZE),
    "bom": ("requirements.txt", FREEZE.encode("utf-8-sig")),
    "utf-16": ("requirements.txt", FREEZE.encode("utf-16")),
    "hashes": (
        "requirements.txt",
        "--index-url https://example.org\n"
        "transformers==4.40.2 \\\n  --hash=sha256:ab \\\n  --hash=sha256:cd\n"
        "deepspeed==0.15.4 ; sys_platform == 'linux' or sys_platform == 'darwin'\n"
        "deepspeed==0.14.0 ; sys_platform == 'darwin'\n",
    ),
    "conda export": ("requirements.txt", "transformers=4.40.2=pypi_0\ndeepspeed=0.15.4=pypi_0\n"),
    "variant": ("requirements-train.txt", FREEZE),
    "pep 621": (
        "pyproject.toml",
        '[project]\ndependencies = ["transformers==4.40.2", "trl==0.9.6"]\n[project.optional-dependencies]\n'
        'train = ["deepspeed==0.15.4"]\ndocs = ["peft==0.4.0"]\n'
        '[tool.uv.sources]\ntrl = {git = "https://x/trl"}',
    ),
    "groups": (
        "pyproject.toml",
        '[dependency-groups]\ntraining = ["transformers==4.40.2", {include-group = "deepspeed"}]\n'
        'deepspeed = ["deepspeed==0.15.4"]\nlint = ["torch==2.0.0"]',
    ),
    "poetry": (
        "pyproject.toml",
        '[tool.poetry.dependencies]\ntransformers = "4.40.2"\ntrl = "^0.9.6"\n'
        'peft = {git = "https://x/peft"}\n'
        'torch = {version = "2.0.0", optional = true}\n[tool.poetry.extras]\ndemo = ["torch"]\n'
        '[tool.poetry.group.train.dependencies]\ndeepspeed = {version = "==0.15.4"}',
    ),
    "setup.py": (
        "setup.py",
        '"""Needs [\'torch==1.0.0\']."""\nraise SystemExit\n'
        '_deps = [\n  "transformers==4.40.2",\n  # "peft==0.4.0",\n]\n'
        'extras["docs"] = ["trl==0.9.6"]\n'
        'setup(author_email="transformers@example.org", install_requires=_deps,\n'
        "  extras_require={'deepspeed': ['deepspeed==0.15.4'], 'demo': ['accelerate==0.30.0']})",
    ),
    "setup.cfg": (
        "setup.cfg",
        "[options]\ninstall_requires =\n    transformers==4.40.2\n    peft\n"
        "[options.extras_require]\ntrain = deepspeed==0.15.4\ndocs =\n    trl==0.9.6\n",
    ),
    "conda": (
        "environment.yml",
        "dependencies:\n  - conda-forge::transformers=4.40.2=pyhd8_0\n  - pytorch=2.1\n"
        "  - pip:\n    - deepspeed==0.15.4\n",
    ),
    "uv.lock": (
        "uv.lock",
        'version = 1\n\n[[package]]\nname = "deepspeed"\nversion = "0.15.4"\nsource = { registry = "x" }\n\n'
        '[[package]]\nname = "own"\nsource = { editable = "." }\n\n'
        '[[package]]\nname = "transformers"\nversion = "4.40.2"\nsource = { registry = "x" }\n\n'
        '[[package]]\nname = "trl"\nversion = "0.9.6"\nsource = { git = "x" }\n',
    ),
    "poetry.lock": (
        "poetry.lock",
        '[[package]]\nname = "deepspeed"\nversion = "0.15.4"\n\n[package.dependencies]\nversion = "9"\n\n'
        '[[package]]\nname = "transformers"\nversion = "4.40.2"\n\n'
        '[[package]]\nname = "trl"\nversion = "0.9.6"\n\n[package.source]\ntype = "git"\n',
    ),
}


@pytest.mark.parametrize(("name", "text"), FILES.values(), ids=FILES)
def test_each_kind_of_file_is_found_and_can_be_named(project, name, text):
    root = project({name: text})
    assert exact(root) == exact(root, root / name) == exact(root, str(root / name)) == BOTH


@pytest.mark.parametrize(("name", "text"), FILES.values(), ids=FILES)
def test_a_file_that_is_cut_short_never_stops_the_check(project, name, text):
    for end in range(0, len(text), 7):
        root = project({name: text[:end]})
        assert tc.check(root / "train.sh", cwd=root, versions="project").ok


@pytest.mark.parametrize(
    ("files", "found"),
    [
        (
            {
                "requirements.txt": "-r a/b.txt",
                "a/b.txt": "-c c.txt\n-r ../requirements.txt",
                "a/c.txt": "trl==0.9",
            },
            "0.9",
        ),
        ({"environment.yaml": "dependencies:\n- pip:\n  - -r more.txt", "more.txt": "trl==0.9.6"}, "0.9.6"),
        ({"src/requirements.txt": "trl==0.9.6"}, "0.9.6"),
        ({"src/requirements.txt": "trl>=0.9", "requirements.txt": "trl==0.9.6"}, "0.9.6"),
        ({"src/requirements.txt": "trl==0.9.6", "requirements.txt": "trl>=0.20"}, "0.9.6"),
        ({"src/requirements.txt": "trl>=0.20", "requirements.txt": "trl==0.9.6"}, None),
        ({"src/requirements.txt": "trl==0.9.4", "requirements.txt": "trl==0.9.6"}, None),
        ({"src/requirements.txt": "git+https://x/y/trl.git@main", "requirements.txt": "trl==0.9.6"}, None),
        ({"src/requirements.txt": "-e git+https://x/fork#egg=trl", "requirements.txt": "trl==0.9.6"}, None),
        ({"src/requirements.txt": "trl @ https://x/y.zip", "requirements.txt": "trl==0.9.6"}, None),
        ({"requirements.txt": "trl==0.9.6+a\ntrl==0.9.6+b"}, "0.9.6"),
        ({"requirements.txt": "trl==0.9.6+a"}, "0.9.6+a"),
        ({"requirements.txt": "trl==0.9.*"}, None),
        ({"requirements.txt": "trl", "requirements_npu.txt": "trl==0.9.6"}, None),
        ({"requirements_cu118.txt": "trl==0.9.6"}, "0.9.6"),
        ({"requirements-dev.txt": "trl==0.9.6"}, None),
        ({"requirements/base.txt": "trl==0.9.6", "requirements/npu.txt": "trl==0.9.4"}, "0.9.6"),
        ({"other/requirements.txt": "trl==0.9.6"}, None),
        ({"../requirements.txt": "trl==0.9.6"}, None),
    ],
)
def test_which_pin_counts(project, files, found):
    assert exact(project(files)).get("trl") == found


@pytest.mark.parametrize(
    ("name", "text", "newest"),
    [
        ("requirements.txt", "deepspeed>=0.14,<0.16", "0.15.4"),
        ("requirements.txt", "deepspeed~=0.16.1\ndeepspeed!=0.16.9", "0.16.8"),
        (
            "requirements.txt",
            "deepspeed==0.14.1; python_version<'3.12'\ndeepspeed==0.15.2; python_version>='3.12'",
            "0.15.2",
        ),
        ("pyproject.toml", 'tool.poetry.dependencies.deepspeed = "^0.15.1"', "0.15.4"),
        ("pyproject.toml", 'tool.poetry.dependencies.deepspeed = "~0.16"', "0.16.9"),
        ("environment.yml", "dependencies: [deepspeed=0.14]", "0.14.5"),
    ],
)
def test_a_range_stands_for_its_newest_release(project, name, text, newest):
    assert deepspeed_by(project({name: text}) / name) == newest


def test_the_frameworks_are_reported_too(project):
    root = project(
        {"requirements.txt": "ms_swift==3.5.0\nLlamaFactory==0.9.3\naxolotl==0.10.0\nnumpy==2.0.0"}
    )
    assert exact(root) == {"ms-swift": "3.5.0", "llamafactory": "0.9.3", "axolotl": "0.10.0"}


@pytest.mark.parametrize("site", ["lib/python3.11/site-packages", "Lib/site-packages"])
def test_an_environment_is_read_by_its_folder_names(project, site):
    names = ["transformers-4.40.2.dist-info", "deepspeed-0.15.4-py3.11.egg-info", "trl"]
    root = project({f"env/{site}/{name}/METADATA": "" for name in names} | {"env/bin/python": ""})
    for path in ("env", f"env/{site}", "env/bin/python"):
        assert exact(root, root / path) == BOTH


def test_by_default_a_script_takes_what_is_installed_and_then_the_project(project):
    root = project({"requirements.txt": FREEZE + "axolotl==0.10.0"})
    found = exact(root, None)
    assert (found["transformers"], found["axolotl"]) == (metadata.version("transformers"), "0.10.0")
    assert "axolotl" not in exact(root, "installed")
    assert exact(root, {}) == {}


def test_by_default_a_lone_file_ignores_the_project(project, monkeypatch):
    root = project({"requirements.txt": FREEZE, "ds.json": json.dumps(CONFIG)})
    monkeypatch.setattr("trainconf._release.installed", lambda package="deepspeed": None)
    assert "(the newest known)" in tc.check(root / "ds.json", cwd=root).assumptions
    assert tc.check(root / "ds.json", versions="project").deepspeed == "0.15.4"
    assert tc.check(CONFIG, cwd=root, versions="project").deepspeed == "0.15.4"
    assert tc.check(root / "train.sh", cwd=root).deepspeed == "0.15.4"


def test_deepspeed_outweighs_versions():
    assert tc.check(CONFIG, deepspeed="0.16.9", versions=BOTH).deepspeed == "0.16.9"


def test_the_next_call_sees_an_edited_file(project, monkeypatch):
    monkeypatch.setattr("trainconf._release.installed", lambda package="deepspeed": None)
    for release in ("0.15.4", "0.16.9"):
        root = project({"requirements.txt": f"deepspeed=={release}"})
        assert tc.check(root / "train.sh", world_size=7919).deepspeed == release


def test_one_run_reads_a_folder_once(project):
    flags = core.Flags(core.Options(versions="project"), True, {}, None, None, False)
    for release in ("0.15.4", "0.16.9"):
        root = project({"requirements.txt": f"deepspeed=={release}"})
        survey = core.Survey([root / "train.sh"], flags, [], False, False, False, False, False)
        assert '"deepspeed": "0.15.4"' in survey.json()


def test_each_launch_has_its_own_program_and_project(project):
    files = {"src/requirements.txt": "deepspeed==0.15.4", "b/requirements.txt": "deepspeed==0.16.9"}
    root = project(files | {"b/train.py": "", "train.sh": "deepspeed src/train.py\ndeepspeed b/train.py"})
    found = tc.launches(root / "train.sh", cwd=root, versions="project")
    assert [launch.versions["deepspeed"] for launch in found] == ["0.15.4", "0.16.9"]
    said = tc.check(root / "train.sh", cwd=root, versions="project").assumptions
    assert "DeepSpeed 0.15.4" in said and "DeepSpeed 0.16.9" in said


def test_thousands_of_pins_are_no_burden(project):
    root = project({"requirements.txt": "".join(f"deepspeed!=0.0.{n}\n" for n in range(20_000))})
    assert deepspeed_by(root / "requirements.txt") == deepspeed_by({})


def test_a_launch_is_checked_with_the_versions_that_it_was_read_with(project):
    root = project({})
    (launch,) = tc.launches(root / "train.sh", cwd=root, versions=BOTH)
    assert tc.check(launch).deepspeed == "0.15.4"


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"pyproject.toml": "[project"}, "pyproject.toml"),
        ({"requirements.txt": "trl\n-r gone.txt"}, "line 2 of"),
        ({"requirements.txt": "trl==0.9.6\ntransformers=>4"}, "is not a requirement"),
        (
            {"requirements.txt": "-r 0.txt"} | {f"{n}.txt": f"-r {n + 1}.txt" for n in range(250)},
            "more than 200",
        ),
    ],
)
def test_what_cannot_be_read_is_said(project, files, words):
    root = project(files)
    report = tc.check(root / "train.sh", cwd=root, versions="project")
    assert report.ok and any("the releases in" in line and words in line for line in report.unchecked)


@pytest.mark.parametrize(
    ("versions", "words"),
    [
        ("projct", "is no file or folder"),
        ({"deepspeed": "latest"}, "versions.deepspeed"),
        ({"deepspeed": ">=0.17,<0.16"}, "allows no release"),
        ({"transformers": 4.40}, "in quotes"),
        ({"transfomers": "4.40.2"}, "did you mean transformers"),
        ("==0.15.4", "after a package's name"),
    ],
)
def test_versions_that_cannot_be_used_are_refused(versions, words):
    with pytest.raises(tc.ConfigError, match=words):
        tc.check(CONFIG, versions=versions)


def test_other_things_than_sources_are_refused(project):
    root = project({"ds.json": json.dumps(CONFIG)})
    with pytest.raises(tc.ConfigError, match="not a Python environment"):
        deepspeed_by(root / "src")
    with pytest.raises(tc.ConfigError, match="names no package"):
        deepspeed_by(root / "ds.json")
    with pytest.raises(TypeError, match="versions: must be"):
        deepspeed_by(4)


def test_resolve_diff_and_fix_take_versions():
    config, old = CONFIG | {"amp": {"enabled": False}}, {"deepspeed": "0.16.9"}
    assert "amp" in tc.fix(config, versions=old) and "amp" not in tc.fix(config, versions={})
    assert tc.resolve(config, world_size=2, versions=old)["train_batch_size"] == 2
    assert tc.diff(CONFIG, config, versions=old) == tc.diff(CONFIG, config, deepspeed="0.16.9")
    assert tc.diff(CONFIG, config, versions=old) != tc.diff(CONFIG, config, versions={})
    with pytest.raises(tc.ConfigError, match="older than the releases"):
        tc.resolve(CONFIG, world_size=2, versions={"deepspeed": "0.8.3"})


def test_the_flag_and_the_project_table(project):
    root = project({"ds.json": json.dumps(CONFIG), "pins/old.txt": FREEZE})

    def judged_on(*flags):
        done = trainconf("check", "../ds.json", "--format", "json", *flags, cwd=root / "src")
        return json.loads(done.stdout)["reports"][0]["versions"]["deepspeed"]

    assert judged_on("--versions", "transformers==4.40.2,deepspeed>=0.14,<0.15,trl") == "0.14.5"
    project({"pyproject.toml": '[tool.trainconf]\nversions = "pins/old.txt"'})
    assert judged_on() == "0.15.4"
    project({"pyproject.toml": '[tool.trainconf]\nversions = {deepspeed = "0.16.9"}'})
    assert (judged_on(), judged_on("--versions", "../pins/old.txt")) == ("0.16.9", "0.15.4")
    project({"pyproject.toml": '[tool.trainconf]\nversions = {deepspeed = "new"}'})
    assert "pyproject.toml:2" in trainconf("check", "ds.json", cwd=root).stderr
    by_versions = trainconf("schema", "--versions", "deepspeed==0.15.4").stdout
    assert by_versions == trainconf("schema", "--deepspeed", "0.15.4").stdout != trainconf("schema").stdout
