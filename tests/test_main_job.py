"""Load, merge, check and save a config, then train from the saved file with real DeepSpeed on two ranks."""

import json

import pytest

import trainconf as tc
from support import ROOT
from support.ranks import launch

STAGES = range(4)
SMALL = {
    "bf16": {"enabled": False},
    "optimizer": {"params": {"lr": 0.02, "torch_adam": True}},
    "scheduler": {"params": {"warmup_max_lr": 0.02, "warmup_num_steps": 2}},
}


def test_deepspeed_trains_from_the_saved_file_at_every_stage(tmp_path):
    base = tc.load(ROOT / "examples/ds_config.json").merge(SMALL)
    files = []
    for stage in STAGES:
        config = base.override(
            f"zero_optimization={{stage:{stage},reduce_bucket_size:1e4}}", "train_batch_size=16"
        )
        tc.check(config, world_size=2).raise_for_errors()
        files.append(tc.save(config, tmp_path / "configs"))
    launch(ROOT / "tests/support/train_from_files.py", *files, cwd=tmp_path)
    ranks = [json.loads((tmp_path / f"rank{rank}.json").read_text()) for rank in range(2)]
    for stage, first, second in zip(STAGES, *ranks, strict=True):
        assert (first["stage"], first["accumulation"]) == (stage, 2)
        assert first["losses"][-1] < 0.9 * first["losses"][0]
        assert first["probe"] == second["probe"]
        assert first["losses"][-1] == pytest.approx(ranks[0][0]["losses"][-1], abs=0.01)
