"""`trainconf plan`."""

import json
import re
import subprocess
import sys

import pytest
from memory.common import GIB, LLAMA_7B, LLAMA_70B

from trainconf.cli import main

CLUSTER = "--nodes 2 --gpus-per-node 8 --gpu-memory 40GiB --global-batch 512 --seq-len 4096"


@pytest.fixture
def command(capsys):
    def run(*extra, model=LLAMA_7B):
        status = main(
            ["plan", *(["--model", str(model)] if model else []), *CLUSTER.split(), *map(str, extra)]
        )
        return status, *capsys.readouterr()

    return run


def test_it_writes_both_files_and_prints_the_command(command, tmp_path):
    status, out, err = command("--out", tmp_path, "--choice", 2)
    launcher, config = sorted(tmp_path.iterdir())
    assert (status, err) == (0, "")
    assert json.loads(config.read_text())["zero_optimization"]["stage"] == 2
    assert f"accelerate launch --config_file {launcher} " in out
    for words in ("model.gradient_checkpointing_enable()", "allowance", "Nothing was run on a GPU"):
        assert words in out


def test_each_bar_is_to_scale(command):
    plans = json.loads(command("--format", "json")[1])["plans"]
    bars = re.findall(r"  (W*G*O*B*A*T*R+\.*)$", command()[1], re.MULTILINE)
    for plan, bar in zip(plans, bars, strict=True):
        assert len(bar) == 40
        assert len(bar.rstrip(".")) == round(plan["estimate"]["peak"] / GIB)
        assert bar.count("W") == round(plan["estimate"]["weights"] / GIB)


def test_colour_is_for_terminals_only(command, monkeypatch):
    plain = command()[1]
    assert "\x1b" not in plain
    monkeypatch.setattr("trainconf.cli.plan.wants_colour", lambda _: True)
    coloured = command()[1]
    assert coloured != plain == re.sub(r"\x1b\[[\d;]*m", "", coloured)


def test_when_nothing_fits_nothing_is_written(command, tmp_path):
    status, out, _ = command("--no-offload", "--out", tmp_path / "run", model=LLAMA_70B)
    assert status == 1
    assert re.search(r"Nothing fits.*GiB too much.\nThe fewest GPUs that would do are 64", out)
    assert list(tmp_path.iterdir()) == []
    output = json.loads(command("--no-offload", "--format", "json", model=LLAMA_70B)[1])
    assert (output["version"], output["plans"], output["shortfall"]["fewest_gpus"]) == (1, [], 64)


@pytest.mark.parametrize("count", ["7.5B", "7500m", "7.5e9", "7,500,000,000"])
def test_a_parameter_count(command, count):
    status, out, _ = command("--parameters", count, model=None)
    assert status == 0
    assert out.startswith("7,500,000,000 parameters")
    assert "Model states only" in out


def test_lora_and_a_named_gpu(command):
    out = command("--lora-rank", 8, "--lora-targets", "q_proj,v_proj", "--gpu", "V100-32GB")[1]
    assert "4,194,304 of them trained, in fp16" in out


@pytest.mark.parametrize(
    ("extra", "words"),
    [
        (["--gpu-memory", "40"], "has no unit"),
        (["--gpus-per-node", "0"], "gpus_per_node: must be at least 1"),
        (["--model", "./missing"], "missing: No such file"),
        (["--choice", "0"], "--choice: must be from 1 to"),
        (["--out", LLAMA_7B / "config.json"], "config.json"),
    ],
)
def test_bad_input_gets_one_line(command, extra, words):
    status, out, err = command(*extra)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert words in err


def test_planning_imports_no_heavy_library():
    script = f"""
import sys
from trainconf.cli import main
main(["plan", "--model", {str(LLAMA_7B)!r}, *{CLUSTER!r}.split()])
assert not {{"torch", "transformers", "deepspeed", "numpy", "huggingface_hub"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True, timeout=120)
