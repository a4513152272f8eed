"""`trainconf.guard`."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

import trainconf as tc
from support import ranks


def test_on_two_ranks(tmp_path):
    ranks.launch(Path(__file__).with_name("guard_ranks.py"), tmp_path)
    first, second = (json.loads((tmp_path / f"{rank}.json").read_text()) for rank in (0, 1))
    assert re.match("warned DeepSpeed .* ignores the key max_grad_norm;", first.pop("doubtful"))
    assert second.pop("doubtful") == "passed at 2"
    assert first == second
    assert [first[name] for name in ("plain", "good", "plugin")] == ["passed at 2"] * 3
    assert re.match("raised DeepSpeed .* ignores the key max_grad_norm;", first["strict"])
    assert first["for one process"].startswith("raised train_batch_size does not work")
    assert re.match("raised DeepSpeed .* refuses the key zero_optimization.overlap_com;", first["bad plugin"])


def test_a_config_is_judged_by_the_launchers_variables(monkeypatch):
    config = {"train_batch_size": 6, "train_micro_batch_size_per_gpu": 2}
    monkeypatch.setenv("WORLD_SIZE", "3")
    assert tc.guard(config).ok
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(tc.ConfigError, match="batch-mismatch"):
        tc.guard(config)
    assert tc.guard(config, ignore=["batch-mismatch"]).ok
    with pytest.raises(TypeError, match="not int"):
        tc.guard(1)


def test_it_imports_no_torch():
    code = "import sys, trainconf; trainconf.guard({'train_batch_size': 8}); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], timeout=60).returncode == 0
