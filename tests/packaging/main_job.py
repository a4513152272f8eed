"""The README's main job, for an interpreter that has only trainconf installed. Takes a scratch folder."""

import importlib.metadata
import importlib.util
import json
import subprocess
import sys
import sysconfig
from pathlib import Path

import trainconf as tc

assert importlib.util.find_spec("torch") is None
assert Path(tc.__file__).is_relative_to(sysconfig.get_path("platlib")), tc.__file__
assert tc.__version__ == importlib.metadata.version("trainconf")

folder = Path(sys.argv[1])
(folder / "base.json").write_text('{"train_batch_size": 32, "zero_optimization": {"stage": 2}}')
config = (
    tc.load(folder / "base.json").merge({"bf16": {"enabled": True}}).override("zero_optimization.stage=3")
)
tc.check(config, world_size=16).raise_for_errors()
path = tc.save(config, folder / "configs")
assert json.loads(path.read_text()) == config.to_dict()

command = [Path(sysconfig.get_path("scripts")) / "trainconf", "check", path, "--world-size"]
for world_size, status in [("16", 0), ("3", 1)]:
    done = subprocess.run([*command, world_size], capture_output=True, timeout=60)
    assert done.returncode == status, done
print("main job done")
