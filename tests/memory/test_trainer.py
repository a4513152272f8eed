"""A plan for a real model starts, by the command that was printed, and trains under the real Trainer."""

import json
import shlex
from pathlib import Path

import pytest

from support.ranks import environment, free_port, run
from trainconf.cli import main

SEQ_LEN = 16


@pytest.mark.parametrize(("choice", "stage", "checkpointing"), [(1, 1, False), (6, 3, True)])
def test_distilgpt2_trains_on_two_ranks(distilgpt2, choice, stage, checkpointing, tmp_path, capsys):
    arguments = f"--gpus-per-node 2 --gpu-memory 4GiB --global-batch 4 --seq-len {SEQ_LEN} --format json"
    places = [
        "--out",
        str(tmp_path / "a plan"),
        "--script",
        str(Path(__file__).with_name("trainer_script.py")),
    ]
    assert main(["plan", "--model", distilgpt2, *arguments.split(), *places, "--choice", str(choice)]) == 0
    output = json.loads(capsys.readouterr().out)
    chosen = output["plans"][choice - 1]
    assert (chosen["stage"], chosen["checkpointing"]) == (stage, checkpointing)

    program, subcommand, *rest = shlex.split(output["written"]["command"])
    loopback = ["--main_process_ip", "127.0.0.1", "--main_process_port", free_port()]
    own = "--use_cpu true --max_steps 3 --logging_steps 1 --learning_rate 2e-4"
    own += " --save_strategy no --report_to none"
    variables = environment(MODEL=distilgpt2, SEQ_LEN=str(SEQ_LEN), HF_HUB_OFFLINE="1")
    done = run([program, subcommand, *loopback, *rest, *own.split()], env=variables, cwd=tmp_path)
    assert done.returncode == 0, done.stdout[-6000:]

    for rank in range(2):
        seen = json.loads((tmp_path / f"rank{rank}.json").read_text())
        losses = seen.pop("losses")
        planned = {key: chosen[key] for key in ("stage", "micro_batch", "accumulation", "checkpointing")}
        assert seen == planned | {"world_size": 2, "dtype": "torch.bfloat16"}
        assert len(losses) == 3
        assert losses[-1] < losses[0]
