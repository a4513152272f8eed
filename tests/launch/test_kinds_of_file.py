"""A file is taken for what it is, and a search of a folder skips none in silence."""

import json

import pytest

import trainconf as tc
from support.command import trainconf

SOUND = '{"train_micro_batch_size_per_gpu": 1, "zero_optimization": {"stage": 2}}'
UNSOUND = SOUND.replace("}}", ', "overlap_com": true}}')
SCALING = (
    '{\n  "fp16": {\n    "enabled": "auto",\n    "loss_scale": 0,\n    "loss_scale_window": 1000,\n    "hyst'
)
OWN_KEYS = {f"model_setting_{number}": number for number in range(12)}
OTHERS = {
    "neox.yml": json.dumps(json.loads(SOUND) | OWN_KEYS | {"hidden_size": 8}),
    "fsdp2.json": '{"fsdp": "full_shard auto_wrap", "fsdp_config": {"fsdp_version": 2}}',
    "trainer_fsdp.json": '{"backward_prefetch": "backward_pre", "activation_checkpointing": true}',
    "package.json": '{"name": "x"}',
    "train.py": "import torch\n\ndef main():\n    return {1: 2}\n",
}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def search(folder, *more):
    done = trainconf("check", ".", *more, "--format", "json", cwd=folder)
    return done.returncode, json.loads(done.stdout)


@pytest.mark.parametrize("name", OTHERS)
def test_a_file_of_no_known_kind_gets_one_line_and_no_fix(name, tmp_path):
    write(tmp_path, OTHERS)
    done = trainconf("check", name, "--fix", "--unsafe-fixes", cwd=tmp_path)
    (line,) = done.stdout.splitlines()
    assert line.startswith(f"{name}: not checked [unknown-kind]: this looks like another program's file")
    assert (done.returncode, (tmp_path / name).read_text()) == (1, OTHERS[name])
    report = tc.check(tmp_path / name)
    assert (report.ok, [each.fix for each in report.findings]) == (False, [None])


def test_fix_gives_another_programs_file_back_as_it_is(tmp_path):
    write(tmp_path, OTHERS | {"train.sh": "torchrun train.py\n"})
    assert tc.fix(tmp_path / "neox.yml", unsafe=True) == tc.load(tmp_path / "neox.yml")
    with pytest.raises(tc.ConfigError, match="a script is no config"):
        tc.fix(tmp_path / "train.sh")


def test_naming_the_host_says_that_a_mixed_file_goes_to_deepspeed(tmp_path):
    write(tmp_path, OTHERS)
    assert tc.check(tmp_path / "neox.yml", host="deepspeed").to_dict()["kind"] == "deepspeed"
    assert tc.check(tmp_path / "package.json", host="deepspeed").to_dict()["kind"] == "other"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("configs/stage2.conf", UNSOUND),
        ("zero2.json", ""),
        ("zero3.json", '{\n  "bf16": {\n    "enab'),
        ("run/settings.json", SCALING),
        ("no_batch.json", '{"steps_per_print": 10, "gradient_clipping": 1.0, "fp16": {"enabled": true}}'),
        ("accelerate_config.yaml", "# nothing yet\n"),
    ],
)
def test_a_search_and_the_hook_find_a_broken_config_whatever_is_left_of_it(name, text, tmp_path):
    write(tmp_path, {name: text})
    status, output = search(tmp_path)
    assert (status, [report["file"] for report in output["reports"]]) == (1, [name])
    assert trainconf("check", name, "--only-configs", cwd=tmp_path).returncode == 1


def test_a_search_names_what_it_passes_over_and_leaves_the_unrelated(tmp_path):
    unrelated = {
        "empty.json": "",
        "zero_shot.json": '{"a": 1}\n{"a": 2}\n',
        "setup.cfg": "[metadata]\nname = x\n",
    }
    write(tmp_path, {"ds.json": SOUND, "neox.yml": OTHERS["neox.yml"], **unrelated})
    status, output = search(tmp_path)
    assert (status, [report["file"] for report in output["reports"]]) == (0, ["ds.json"])
    assert output["not_checked"] == [{"file": "neox.yml", "looks_like": "another program's file"}]
    assert "neox.yml: not checked" in trainconf("check", ".", cwd=tmp_path).stdout


def test_a_search_names_a_template(tmp_path):
    write(tmp_path, {"ds.json": SOUND, "ds.json.template": SOUND.replace("2", "{{ stage }}")})
    assert search(tmp_path)[1]["not_checked"] == [{"file": "ds.json.template", "looks_like": "a template"}]


def test_a_search_leaves_out_what_git_ignores(tmp_path):
    write(tmp_path, {"ds.json": SOUND, "outputs/run1/ds.json": UNSOUND, ".gitignore": "outputs/\n"})
    status, output = search(tmp_path)
    assert (status, [report["file"] for report in output["reports"]]) == (0, ["ds.json"])
    assert trainconf("check", "outputs/run1/ds.json", cwd=tmp_path).returncode == 1


def test_a_fault_is_reported_once_although_two_files_reach_it(tmp_path):
    launcher = (
        "distributed_type: DEEPSPEED\nnum_processes: 2\ndeepspeed_config:\n  deepspeed_config_file: ds.json\n"
    )
    write(tmp_path, {"ds.json": UNSOUND, "launch.yaml": launcher})
    assert trainconf("check", ".", cwd=tmp_path).stdout.count("error[unknown-key]") == 1
    _, output = search(tmp_path)
    assert [report["ok"] for report in output["reports"]] == [False, False]

    assert trainconf("check", "launch.yaml", "--fix", cwd=tmp_path).returncode == 0
    assert "overlap_comm" in (tmp_path / "ds.json").read_text()


def test_a_folder_without_configs_does_not_stop_the_other_arguments(tmp_path):
    write(tmp_path, {"ds.json": SOUND, "empty/readme.txt": ""})
    done = trainconf("check", "empty", "ds.json", cwd=tmp_path)
    assert done.returncode == 2
    assert done.stdout.startswith("ds.json: ok")
