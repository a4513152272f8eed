"""A clash between a flag and a DeepSpeed file is shown at both places, and the real Trainer agrees."""

import json
import re
import shutil

import pytest

import trainconf as tc
from support import ROOT
from support.command import trainconf
from support.ranks import environment, free_port, run

# Plain gloo needs no compiler, and with use_cpu the Trainer starts no process group itself.
ON_THE_CPU = """import deepspeed
deepspeed.ops.__compatible_ops__["deepspeed_shm_comm"] = False
deepspeed.init_distributed("gloo")
"""
SHORT = "--use_cpu true --max_steps 4 --logging_steps 1 --save_strategy no --report_to none"


@pytest.fixture
def project(tmp_path):
    return shutil.copytree(ROOT / "examples/launch", tmp_path / "project")


def train(project):
    program = project / "train.py"
    source = program.read_text()
    program.write_text(ON_THE_CPU + source)
    variables = environment(PET_MASTER_ADDR="127.0.0.1", PET_MASTER_PORT=str(free_port()))
    done = run(["bash", "train.sh", *SHORT.split()], cwd=project, env=variables)
    program.write_text(source)
    return done


def test_the_clash_is_shown_at_the_flag_and_in_the_file(project):
    done = trainconf("check", "train.sh", "--format", "json", cwd=project)
    (report,) = json.loads(done.stdout)["reports"]
    (finding,) = [each for each in report["findings"] if each["severity"] != "note"]
    assert (done.returncode, report["kind"], report["world_size"]) == (1, "script", 2)
    assert (finding["rule"], finding["severity"]) == ("trainer-mismatch", "error")
    places = [(each["file"], each["line"], each["column"]) for each in [finding, *finding["related"]]]
    assert places == [("zero2.json", 2, 37), ("train.sh", 4, 35)]

    text = trainconf("check", "train.sh", cwd=project).stdout
    assert '"train_micro_batch_size_per_gpu": 8' in text
    assert "--per_device_train_batch_size 4" in text


def test_the_launch_fails_as_written_and_trains_once_mended(project):
    failed = train(project)
    assert failed.returncode != 0
    assert "train_micro_batch_size_per_gpu=8" in failed.stdout

    script = (project / "train.sh").read_text()
    assert trainconf("check", "train.sh", "--fix", "--unsafe-fixes", "--strict", cwd=project).returncode == 0
    assert (project / "train.sh").read_text() == script
    assert tc.load(project / "zero2.json")["train_micro_batch_size_per_gpu"] == "auto"

    trained = train(project)
    assert trained.returncode == 0, trained.stdout[-6000:]
    # Two ranks of 4 samples take half of the 64 in four steps.
    steps = re.findall(r"\{'loss': .*?'epoch': '?([\d.]+)", trained.stdout)
    assert [float(epoch) for epoch in steps] == [0.125, 0.25, 0.375, 0.5]


def test_a_script_is_read_as_launches(project):
    (launch,) = tc.launches(project / "train.sh")
    assert (launch.launcher, launch.program, launch.nodes, launch.world_size) == (
        "torchrun",
        "train.py",
        1,
        2,
    )
    assert (launch.deepspeed_config, launch.accelerate_config) == (project / "zero2.json", None)
    assert launch.arguments == {
        "deepspeed": "zero2.json",
        "per_device_train_batch_size": 4,
        "learning_rate": 2e-5,
        "bf16": True,
        "output_dir": "out",
    }
    assert tc.check(launch).findings == tc.check(project / "train.sh").findings


def test_an_unknown_value_has_a_reason_and_causes_no_error(project):
    script = project / "train.sh"
    script.write_text(script.read_text().replace("node 2", "node $GPUS").replace("size 4", "size $BATCH"))
    (launch,) = tc.launches(script)
    assert launch.world_size is None
    assert launch.unknown["world_size"] == "$GPUS is not set"
    assert launch.unknown["per_device_train_batch_size"] == "$BATCH is not set"
    report = tc.check(script)
    assert report.ok
    assert any("$GPUS is not set" in line for line in report.unchecked)
    assert tc.check(script, env={"GPUS": "2", "BATCH": "8"}).ok
    assert not tc.check(script, env={"GPUS": "2", "BATCH": "4"}).ok


def test_a_filled_value_keeps_its_flags_origin(project):
    config = tc.load(project / "zero2.json").merge(
        {
            "train_micro_batch_size_per_gpu": "auto",
            "optimizer": {
                "type": "AdamW",
                "params": {"lr": "auto", "weight_decay": "auto", "torch_adam": True},
            },
        }
    )
    (project / "zero2.json").write_text(json.dumps(config.to_dict()))
    script = project / "train.sh"
    script.write_text(script.read_text().replace("--bf16 true", "--bf16 true --weight_decay=-0.1"))
    (finding,) = [each for each in tc.check(script).findings if each.rule == "optimizer-params"]
    assert (finding.path, finding.file, finding.line) == ("--weight_decay", str(script), 6)
    assert [(each.path, each.file) for each in finding.related] == [
        ("optimizer.params.weight_decay", str(project / "zero2.json"))
    ]


def test_files_are_named_from_the_current_folder_wherever_the_job_starts(project):
    done = trainconf("check", "project/train.sh", "--format", "json", cwd=project.parent)
    (finding,) = [each for each in json.loads(done.stdout)["reports"][0]["findings"] if each["related"]]
    assert (finding["file"], finding["related"][0]["file"]) == ("project/zero2.json", "project/train.sh")


def test_a_folder_that_has_the_program_wins_over_one_where_it_might_yet_be_written(project, monkeypatch):
    script = project / "train.sh"
    script.write_text("./fetch train.py\ntorchrun --nproc_per_node 2 train.py --no_such_flag 1\n")
    monkeypatch.chdir(project.parent)
    assert "program-unknown-flag" in [finding.rule for finding in tc.check(script).findings]
