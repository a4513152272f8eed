"""What can be tested of scripts/measure_gpu.py without a GPU: the matrix, the training and the rows."""

import json
import os
from pathlib import Path

import measure_gpu
import pytest
from measure_gpu import Gpus

import trainconf as tc
from support import ROOT
from support.ranks import environment
from support.training import tiny_llama

# The fields that every published row has.
FIELDS = """id source licence model gpu gpu_gib gpus strategy method lora micro_batch accumulation seq_len
seq_exact precision weights_dtype optimizer checkpointing attention fused_loss
offload stack metric bytes notes"""


@pytest.mark.parametrize(
    ("gpus", "strategies"),
    [
        (Gpus("Tesla T4", 1, 14.56, has_bf16=False), {"single", "zero1", "zero2", "zero3"}),
        (Gpus("NVIDIA H100", 8, 79.19, has_bf16=True), set(measure_gpu.STRATEGIES)),
    ],
)
def test_each_run_of_the_matrix_can_start_and_has_an_estimate(gpus, strategies, tmp_path):
    rows = list(measure_gpu.matrix(measure_gpu.parse(["out"]), gpus))
    assert {row["strategy"] for row in rows} == strategies
    assert len({row["id"] for row in rows}) == len(rows)
    for row in rows:
        assert tc.check(measure_gpu.launcher_of(row, tmp_path)).ok
        estimate = measure_gpu.estimated(row, measure_gpu.MODEL, tmp_path)
        assert (estimate.trainable_parameters == estimate.parameters) == (row["method"] == "full")


def test_without_a_gpu_nothing_is_written(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert measure_gpu.main([str(tmp_path / "out")]) == 2
    assert "no CUDA GPU" in capsys.readouterr().err and not (tmp_path / "out").exists()


def test_rows_are_written_once_and_those_of_fsdp_2_apart(tmp_path, monkeypatch):
    measured = []
    monkeypatch.setattr(measure_gpu, "find_gpus", lambda: Gpus("a stand-in", 2, 24.0, has_bf16=True))
    monkeypatch.setattr(measure_gpu, "save_random_weights", lambda *_: {})
    monkeypatch.setattr(
        measure_gpu, "measure", lambda row, *_: measured.append(row) or {"metric": "oom", "bytes": None}
    )
    flags = "--strategies ddp fsdp fsdp2 --methods lora --micro-batches 1"
    for _ in range(2):
        assert measure_gpu.main([str(tmp_path), *flags.split()]) == 0

    def strategies(name):
        return [json.loads(line)["strategy"] for line in (tmp_path / name).read_text().splitlines()]

    assert strategies("gpu_runs.jsonl") == ["ddp", "ddp", "fsdp", "fsdp"]
    assert strategies("gpu_runs_fsdp2.jsonl") == ["fsdp2", "fsdp2"] and len(measured) == 6


def test_runs_become_rows_once(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", environment(ROOT / "scripts"))
    monkeypatch.setattr(measure_gpu, "WORKER", Path(__file__).with_name("gpu_stand_in.py"))
    monkeypatch.setattr(measure_gpu, "find_gpus", lambda: Gpus("a stand-in", 1, 24.0, has_bf16=True))
    flags = "--strategies single --methods lora --micro-batches 2 --seq-lens 8 --timeout 280 --models"
    for _ in range(2):
        assert measure_gpu.main([str(tmp_path), *flags.split(), str(tiny_llama(tmp_path / "tiny"))]) == 0

    failed, good = map(json.loads, (tmp_path / "gpu_runs.jsonl").read_text().splitlines())
    assert failed.keys() >= set(FIELDS.split()) and (failed["metric"], failed["bytes"]) == ("oom", None)
    counters = [good[name] for name in ("resident_bytes", "bytes", "reserved_bytes", "device_bytes")]
    assert (good["metric"], counters) == ("allocated_peak", [1000, 2000, 3000, 4000])
    shape = json.loads((tmp_path / "models.json").read_text())["tiny"]
    assert tc.estimate(shape, None, world_size=1, seq_len=8).parameters == shape["_parameters"]
