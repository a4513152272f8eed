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


def check(*arguments):
    """The command's exit status, and the rules of the errors that it reports."""
    command = [Path(sysconfig.get_path("scripts")) / "trainconf", "check", *arguments, "--format=json"]
    done = subprocess.run(command, cwd=folder, capture_output=True, timeout=60)
    assert done.stdout, done
    findings = [finding for report in json.loads(done.stdout)["reports"] for finding in report["findings"]]
    return done.returncode, {finding["rule"] for finding in findings if finding["severity"] == "error"}


assert check(path, "--world-size=16") == (0, set())
assert check(path, "--world-size=3")[0] == 1

# A launch also needs the readers of Bash and of Python, and the data of the launcher and the Trainer.
(folder / "zero2.json").write_text('{"train_micro_batch_size_per_gpu": 8, "zero_optimization": {"stage": 2}}')
(folder / "train.py").write_text(
    "from transformers import HfArgumentParser, Trainer, TrainingArguments\n"
    "(arguments,) = HfArgumentParser(TrainingArguments).parse_args_into_dataclasses()\n"
    "Trainer(args=arguments).train()\n"
)
for flags, outcome in [
    ("--per_device_train_batch_size 8", (0, set())),
    ("--per_device_train_batch_size 4", (1, {"trainer-mismatch"})),
    ("--per_device_train_batch_size 8 --lerning_rate 1e-5", (1, {"program-unknown-flag"})),
]:
    launch = f"torchrun --nproc_per_node 2 train.py --deepspeed zero2.json --output_dir out {flags}\n"
    (folder / "train.sh").write_bytes(launch.encode())
    assert check("train.sh") == outcome, (flags, check("train.sh"))
print("main job done")
