"""One rank: trains a step for each pair of a DeepSpeed file and a `max_grad_norm`, under the real Trainer.

It writes outcomes.json, with the limit that DeepSpeed clipped at, or else the Trainer's refusal.
"""

import json
import sys
from pathlib import Path

import deepspeed
import torch
from accelerate.state import AcceleratorState, GradientState
from transformers import Trainer, TrainingArguments

# Plain gloo needs no compiler.
deepspeed.ops.__compatible_ops__["deepspeed_shm_comm"] = False
deepspeed.init_distributed("gloo")


class Model(torch.nn.Linear):
    def forward(self, inputs, labels):
        return {"loss": (super().forward(inputs) - labels).square().mean()}


def outcome(file, limit):
    AcceleratorState._reset_state(reset_partial_state=True)
    GradientState._reset_state()
    arguments = TrainingArguments(
        "out",
        use_cpu=True,
        deepspeed=file,
        max_grad_norm=limit,
        max_steps=1,
        report_to=[],
        save_strategy="no",
        optim="adamw_torch",
    )
    rows = [{"inputs": torch.ones(4), "labels": torch.zeros(2)}] * 8
    trainer = Trainer(Model(4, 2), arguments, train_dataset=rows)
    try:
        trainer.train()
    except ValueError as refusal:
        return str(refusal)
    return trainer.model_wrapped.gradient_clipping()


outcomes = [outcome(file, float(limit)) for file, limit in zip(sys.argv[1::2], sys.argv[2::2], strict=True)]
Path("outcomes.json").write_text(json.dumps(outcomes))
