"""A user's Trainer script for a tiny Llama, on CPU ranks that Accelerate takes for GPUs.

Started by `accelerate launch`, it trains once. Started by torchrun with a JSON file of `accelerate launch`
commands, it trains once for each, with the variables that Accelerate's launcher would set: that saves the
start-up of many processes. Each run writes seen.json into its output folder.
"""

import json
import os
import sys
from dataclasses import dataclass, field
from pathlib import Path
from unittest import mock

import deepspeed
import torch
import transformers
from accelerate import DistributedType, PartialState
from accelerate.commands import launch
from accelerate.state import AcceleratorState, GradientState
from transformers.integrations.deepspeed import unset_hf_deepspeed_config


@dataclass
class ModelArguments:
    """Named as TRL names them."""

    model_name_or_path: str = field(default_factory=lambda: os.environ["MODEL"])
    dtype: str = "float32"
    use_peft: bool = False
    lora_r: int = 16
    lora_dropout: float = 0.0
    lora_target_modules: list[str] | None = None


def take_cpus_for_gpus():
    """Accelerate uses FSDP and DDP only where it finds GPUs. Torch itself does both on CPUs."""
    # Plain gloo needs no compiler.
    deepspeed.ops.__compatible_ops__["deepspeed_shm_comm"] = False
    transformers.training_args.is_torch_bf16_gpu_available = lambda: True
    torch._C._get_accelerator = lambda: torch.device("cpu")
    if "RANK" in os.environ:
        deepspeed.init_distributed("gloo")
        PartialState._prepare_backend = lambda *_: ("gloo", DistributedType.MULTI_GPU)
        PartialState.set_device = lambda state: setattr(state, "device", torch.device("cpu"))
        # It would name a GPU to DDP.
        os.environ["ACCELERATE_BYPASS_DEVICE_MAP"] = "true"


def train(words):
    parser = transformers.HfArgumentParser([transformers.TrainingArguments, ModelArguments])
    arguments, own = parser.parse_args_into_dataclasses(words)
    transformers.set_seed(0)
    model = transformers.AutoModelForCausalLM.from_pretrained(own.model_name_or_path, dtype=own.dtype)
    if own.use_peft:
        import peft

        targets = "all-linear" if own.lora_target_modules == ["all-linear"] else own.lora_target_modules
        lora = peft.LoraConfig(r=own.lora_r, target_modules=targets, lora_dropout=own.lora_dropout)
        model = peft.get_peft_model(model, lora)
    trainable = sum(getattr(p, "ds_numel", p.numel()) for p in model.parameters() if p.requires_grad)
    rows = torch.randint(0, 12, (64, 8), generator=torch.Generator().manual_seed(1))
    data = [{"input_ids": row, "labels": row} for row in rows]
    trainer = transformers.Trainer(model=model, args=arguments, train_dataset=data)
    trainer.train()

    steps = [entry for entry in trainer.state.log_history if "loss" in entry]
    names = {type(module).__name__ for module in trainer.model_wrapped.modules()}
    seen = {
        "wrapper": type(trainer.model_wrapped).__name__,
        "stage": trainer.model_wrapped.zero_optimization_stage() if trainer.is_deepspeed_enabled else None,
        "sharded_layers": any(
            name.startswith("FSDP") and "Llama" in name and "Layer" in name for name in names
        ),
        "processes": trainer.accelerator.num_processes,
        "precision": trainer.accelerator.mixed_precision,
        "trainable": trainable,
        "checkpointing": any(getattr(module, "gradient_checkpointing", False) for module in model.modules()),
        "losses": [entry["loss"] for entry in steps],
    }
    if trainer.is_world_process_zero():
        Path(arguments.output_dir, "seen.json").write_text(json.dumps(seen))


def variables_of(command):
    """What `accelerate launch` would set for a command, and the script's arguments."""
    parsed = launch.launch_command_parser().parse_args(command)
    found = {}
    starters = {
        "deepspeed_launcher": lambda parsed: found.update(launch.prepare_deepspeed_cmd_env(parsed)[1]),
        "multi_gpu_launcher": lambda parsed: found.update(launch.prepare_multi_gpu_env(parsed)),
    }
    with (
        mock.patch.multiple(launch, **starters),
        mock.patch("accelerate.utils.launch.is_port_in_use", lambda _: False),
    ):
        launch.launch_command(parsed)
    assert parsed.num_processes == torch.distributed.get_world_size()
    return found, parsed.training_script_args


def train_each(commands):
    for command in commands:
        variables, words = variables_of(command)
        with mock.patch.dict(os.environ, variables):
            train(words)
        AcceleratorState._reset_state(reset_partial_state=True)
        GradientState._reset_state()
        unset_hf_deepspeed_config()


if __name__ == "__main__":
    take_cpus_for_gpus()
    if sys.argv[1].endswith(".json"):
        train_each(json.loads(Path(sys.argv[1]).read_text()))
    else:
        train(sys.argv[1:])
    if torch.distributed.is_initialized():
        torch.distributed.barrier()
        torch.distributed.destroy_process_group()
