"""On generated command lines, trainconf refuses what HfArgumentParser and TrainingArguments refuse."""

import contextlib
import io
import os
import random
import shlex
from unittest import mock

import pytest

import trainconf as tc

PROGRAM = """
from transformers import HfArgumentParser, Trainer, TrainingArguments
(args,) = HfArgumentParser(TrainingArguments).parse_args_into_dataclasses()
Trainer(args=args).train()
"""
# Flags that act together, each with the words that may follow it.
TOPICS = [
    {
        "--load_best_model_at_end": ["", "", "", "false"],
        "--eval_strategy": ["steps", "steps", "steps", "epoch", "no"],
        "--save_strategy": ["steps", "steps", "epoch"],
        "--eval_steps": ["100", "30", "0.1", "0", "2.5"],
        "--save_steps": ["200", "100", "0.3", "0.25", "7.5"],
        "--logging_steps": ["10", "30", "0", "1.5"],
        "--logging_strategy": ["steps", "epoch"],
    },
    {"--fp16": ["", "no"], "--bf16": ["", "True"], "--fp16_full_eval": [""], "--bf16_full_eval": ["", "0"]},
    {
        "--lr_scheduler_type": ["cosine", "reduce_lr_on_plateau", "greedy", "cosin"],
        "--eval_strategy": ["epoch"],
        "--warmup_steps": ["10", "0.1", "-1"],
        "--lr_scheduler_kwargs": ["""'{"a": true}'""", """'{"a": True}'"""],
    },
    {
        "--dataloader_num_workers": ["0", "2"],
        "--dataloader_prefetch_factor": ["2"],
        "--torch_empty_cache_steps": ["0", "4", "4"],
    },
    {
        "--fsdp": ["", "full_shard", "'shard_grad_op auto_wrap'", "hybrid_shard", "offload", "fullshard"],
        "--fsdp_config": ["""'{"version": 1}'""", """'{"auto_wrap_policy": "BY_SIZE"}'""", "missing.json"],
    },
    {
        "--learning-rate": ["1e-5", "", "fast"],
        "--seed": ["1", "1.0", "1 2"],
        "--no_log_on_each_node": ["", "", "1"],
    },
    {"--tf32": ["", "false"], "--per_device_tr": ["2"], "--per_device": ["2"], "--label_names": ["a b", ""]},
    {"--evaluation_strategy": ["no"], "--report_to": ["none", "none none"], "--do_train": ["on", "yes", ""]},
]


def command_line(chance):
    topic = chance.choice([TOPICS[0], *TOPICS])
    flags = chance.sample(sorted(topic), chance.randint(1, len(topic)))
    return " ".join(f"{flag} {chance.choice(topic[flag])}" for flag in flags)


def test_generated_command_lines(tmp_path, monkeypatch):
    transformers = pytest.importorskip("transformers")
    parser = transformers.HfArgumentParser(transformers.TrainingArguments)

    def is_accepted(words):
        try:
            with mock.patch.dict(os.environ), contextlib.redirect_stderr(io.StringIO()):
                parser.parse_args_into_dataclasses(words, look_for_args_file=False)
        except (SystemExit, ValueError, FileNotFoundError):
            return False
        return True

    monkeypatch.chdir(tmp_path)
    (tmp_path / "train.py").write_text(PROGRAM)
    chance, script, verdicts = random.Random(1), tmp_path / "train.sh", []
    for line in sorted({f"--use_cpu {command_line(chance)}" for _ in range(200)}):
        script.write_text(f"torchrun --nproc_per_node 1 train.py {line}\n")
        report = tc.check(script, cwd=tmp_path, versions={"transformers": transformers.__version__})
        verdicts.append((line, is_accepted(shlex.split(line)), report.ok))
    assert [line for line, real, ours in verdicts if real != ours] == []
    assert 0.2 < sum(real for _, real, _ in verdicts) / len(verdicts) < 0.8
