"""A user's Trainer script, which the printed launch command starts. It records what the engine was given."""

import json
import os
from pathlib import Path

import deepspeed
import torch
from transformers import AutoModelForCausalLM, HfArgumentParser, Trainer, TrainingArguments

# Plain gloo needs no compiler.
deepspeed.ops.__compatible_ops__["deepspeed_shm_comm"] = False
# On a GPU, TrainingArguments does this. With use_cpu it does not, and zero.Init would count one rank.
deepspeed.init_distributed("gloo")

(arguments,) = HfArgumentParser(TrainingArguments).parse_args_into_dataclasses()
model = AutoModelForCausalLM.from_pretrained(os.environ["MODEL"])
tokens = torch.arange(100, 100 + int(os.environ["SEQ_LEN"]))
trainer = Trainer(model=model, args=arguments, train_dataset=[{"input_ids": tokens, "labels": tokens}] * 64)
trainer.train()

engine = trainer.model_wrapped
seen = {
    "world_size": engine.world_size,
    "stage": engine.zero_optimization_stage(),
    "micro_batch": engine.train_micro_batch_size_per_gpu(),
    "accumulation": engine.gradient_accumulation_steps(),
    "checkpointing": any(getattr(module, "gradient_checkpointing", False) for module in model.modules()),
    "dtype": str(next(model.parameters()).dtype),
    "losses": [entry["loss"] for entry in trainer.state.log_history if "loss" in entry],
}
Path(f"rank{os.environ['RANK']}.json").write_text(json.dumps(seen))
torch.distributed.barrier()
torch.distributed.destroy_process_group()
