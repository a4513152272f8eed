"""Runs each case of a JSON file under the real Trainer or Accelerator, and writes the outcomes beside it.

A case with `capture` stops where the host calls `deepspeed.initialize`, and gives the config that it passed.
"""

import json
import os
import sys
import warnings
from contextlib import nullcontext
from datetime import timedelta
from pathlib import Path
from unittest import mock

import deepspeed
import torch
import torch.distributed as dist
import transformers
from accelerate import Accelerator, DataLoaderConfiguration, DeepSpeedPlugin, InitProcessGroupKwargs
from accelerate.state import AcceleratorState, GradientState, PartialState
from accelerate.utils import DummyOptim, DummyScheduler
from transformers import PretrainedConfig, Trainer, TrainingArguments
from transformers.integrations.deepspeed import unset_hf_deepspeed_config

import trainconf as tc

deepspeed.ops.__compatible_ops__["deepspeed_shm_comm"] = False  # it would need a minute of compiling
warnings.simplefilter("ignore")
transformers.logging.set_verbosity_error()
ROWS = [{"x": row} for row in torch.randn(64, 8, generator=torch.Generator().manual_seed(0))]
PLUGIN_ARGUMENTS = {"gradient_clipping", "zero_stage", "zero3_save_16bit_model"}


class Captured(Exception):
    pass


def capture(**arguments):
    raise Captured(arguments["config_params"])


class Model(torch.nn.Module):
    def __init__(self, hidden_size):
        super().__init__()
        torch.manual_seed(0)
        self.config = PretrainedConfig(hidden_size=hidden_size)
        self.layer = torch.nn.Linear(8, 8)

    def forward(self, x):
        return {"loss": self.layer(x.to(self.layer.weight.dtype)).float().square().mean()}


def under_trainer(case, model, seen):
    quiet = {"report_to": [], "save_strategy": "no", "logging_strategy": "no", "disable_tqdm": True}
    arguments = TrainingArguments("out", use_cpu=True, deepspeed=case["file"], **quiet, **case["arguments"])
    if case.get("capture"):
        resolved = tc.resolve(
            case["file"], world_size=2, training_arguments=arguments, hidden_size=case["hidden_size"]
        )
        seen["resolved_from_object"] = resolved.to_dict()
    seen["errors_from_object"] = [
        finding.rule
        for finding in tc.check(case["file"], world_size=2, training_arguments=arguments).findings
        if finding.severity == "error"
    ]
    trainer = Trainer(model=model, args=arguments, train_dataset=ROWS)
    trainer.train()
    return trainer.model_wrapped


def under_accelerate(case, model, _seen):
    given = case["arguments"]
    settings = {k: v for k, v in given.items() if k in PLUGIN_ARGUMENTS or k.startswith("offload_")}
    plugin = DeepSpeedPlugin(hf_ds_config=case["file"], **settings)
    accelerator = Accelerator(
        deepspeed_plugin=plugin,
        mixed_precision=given.get("mixed_precision"),
        gradient_accumulation_steps=given.get("gradient_accumulation_steps", 1),
        dataloader_config=DataLoaderConfiguration(split_batches=given.get("split_batches", False)),
        kwargs_handlers=[InitProcessGroupKwargs(backend="gloo")],
    )
    build = DummyOptim if "optimizer" in plugin.deepspeed_config else torch.optim.AdamW
    optimizer = build(model.parameters(), **{k: given[k] for k in ("lr", "weight_decay") if k in given})
    parts = [model, optimizer, torch.utils.data.DataLoader(ROWS[:16], batch_size=given["batch_size"])]
    if "scheduler" in plugin.deepspeed_config:
        steps = {k: given[k] for k in ("total_num_steps", "warmup_num_steps") if k in given}
        parts.append(DummyScheduler(optimizer, **steps))
    engine, _, loader, *_ = accelerator.prepare(*parts)
    for batch in loader:
        accelerator.backward(engine(**batch)["loss"])
    return engine


def outcome(case):
    for state in (AcceleratorState, PartialState, GradientState):
        state._shared_state.clear()
    unset_hf_deepspeed_config()
    model, seen = Model(case.get("hidden_size", 8)), {}
    before = model.layer.weight.detach().clone()
    stop = mock.patch.object(deepspeed, "initialize", capture) if case.get("capture") else nullcontext()
    with mock.patch.dict(os.environ), stop:
        try:
            engine = {"transformers": under_trainer, "accelerate": under_accelerate}[case["host"]](
                case, model, seen
            )
        except Captured as captured:
            return seen | {"config": captured.args[0]}
        except Exception as error:
            return seen | {"error": f"{type(error).__name__}: {error}"[:400]}
    with deepspeed.zero.GatheredParameters([model.layer.weight]):
        moved = not torch.equal(model.layer.weight.detach(), before.to(model.layer.weight.dtype))
    seen |= {"trained": moved and engine.global_steps > 0, "clipping": engine.gradient_clipping()}
    seen |= {"accumulation": engine.gradient_accumulation_steps(), "bf16": engine.bfloat16_enabled()}
    engine.destroy()
    return seen


listing = Path(sys.argv[1])
os.chdir(listing.parent)
deepspeed.init_distributed("gloo", timeout=timedelta(seconds=200))
outcomes = {name: outcome(case) for name, case in json.loads(listing.read_text()).items()}
if dist.get_rank() == 0:
    listing.with_name("outcomes.json").write_text(json.dumps(outcomes))
dist.barrier()
dist.destroy_process_group()
