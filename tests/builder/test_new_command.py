"""`trainconf new`."""

import json
import shlex

import pytest
import yaml

import trainconf
from trainconf.cli import main, new


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def command(line, status=0):
        assert main(["new", *shlex.split(line)]) == status
        return capsys.readouterr()

    return command


def test_flags_are_the_keywords(command):
    printed = command(
        "deepspeed --micro-batch 4 --stage 2 --precision fp16 --cast-inputs --optimizer AdamW --lr 2e-5 "
        "--betas 0.9,0.95 --offload-optimizer cpu --no-pin-memory --zero '{reduce_bucket_size: 2e8}' "
        "--flops-profiler --csv 'logs, 1e3' --tensorboard '{job_name: a}' --deepspeed 0.20.3"
    )
    assert trainconf.Config(json.loads(printed.out)) == trainconf.build(
        micro_batch=4,
        stage=2,
        precision="fp16",
        cast_inputs=True,
        optimizer="AdamW",
        lr=2e-5,
        betas=(0.9, 0.95),
        offload_optimizer="cpu",
        pin_memory=False,
        zero={"reduce_bucket_size": 2e8},
        flops_profiler=True,
        csv="logs, 1e3",
        tensorboard={"job_name": "a"},
    )


def test_the_saved_path_of_one_file_goes_into_the_other(command):
    path = command("deepspeed --host accelerate --stage 3 --precision bf16 --out configs").out.strip()
    launcher = yaml.safe_load(command(f"launcher --world-size 8 --deepspeed-config {path}").out)
    assert trainconf.load(launcher["deepspeed_config"]["deepspeed_config_file"])["bf16"]["enabled"] is True


@pytest.mark.parametrize(
    ("line", "start"),
    [
        ("deepspeed --micro-batch 4 --offload-params cpu", "error: --offload-params: "),
        ("deepspeed --micro-batch four", "error: --micro-batch: "),
        ("deepspeed --micro-batch 4 --overrides absent.json", "error: absent.json: "),
        ("launcher --fsdp '{version: 3}'", "error: --fsdp version: "),
    ],
)
def test_a_refusal_is_one_line_that_names_the_flag(command, line, start):
    printed = command(line, status=2)
    assert printed.out == "" and printed.err.startswith(start) and printed.err.count("\n") == 1


@pytest.mark.parametrize("kind", new._KINDS)
def test_the_examples_in_the_help_run(command, capsys, kind, tmp_path):
    *_, examples = new._KINDS[kind]
    with pytest.raises(SystemExit):
        main(["new", kind, "--help"])
    assert f"trainconf new {kind} {examples[0]}" in capsys.readouterr().out
    (tmp_path / "ds_config.json").write_text(command("deepspeed --host accelerate").out)
    for example in examples:
        assert command(f"{kind} {example}").out
