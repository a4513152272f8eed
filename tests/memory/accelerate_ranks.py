"""Runs on each rank: train under Accelerate with FSDP or alone, and record the bytes of the live tensors.

Arguments: a JSON file of cases, and a folder for each rank's results.
"""

import gc
import json
import os
import sys
import weakref
from pathlib import Path
from unittest import mock

import peft
import torch
import torch.distributed as dist
import transformers
from accelerate import Accelerator, DistributedType, PartialState
from accelerate.state import AcceleratorState, GradientState
from memory.measure import LiveBytes, build_model, drop_out_as_on_a_gpu, make_batch
from torch.distributed.tensor import DTensor
from torch.utils._python_dispatch import _disable_current_modes
from transformers.distributed.fsdp import update_fsdp_plugin_peft

DTYPES = {"bf16": torch.bfloat16, "fp32": torch.float32}


class ResizedBytes(LiveBytes):
    """Also follows storages that change their size, which is how FSDP frees and gathers weights."""

    def __init__(self):
        super().__init__()
        self.sizes = {}

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        # A distributed tensor then calls the operator again, on its local part.
        if DTensor in types:
            return NotImplemented
        if torch._guards.active_fake_mode():
            return operator(*args, **(kwargs or {}))
        return super().__torch_dispatch__(operator, types, args, kwargs)

    def watch(self, storage):
        key, size = storage._cdata, storage.nbytes()

        def release(_):
            self.now -= self.sizes.pop(key)
            del self.watched[key]

        if key not in self.watched:
            self.watched[key] = weakref.ref(storage, release)
        self.now += size - self.sizes.get(key, 0)
        self.sizes[key] = size
        self.peak = max(self.peak, self.now)

    def following_resizes(self):
        resize = torch.UntypedStorage.resize_

        def resized(storage, size):
            resize(storage, size)
            self.watch(storage)
            return storage

        return mock.patch.object(torch.UntypedStorage, "resize_", resized)


def on_copies(collective):
    """Gloo copies a collective's tensors and keeps them until its next one, which NCCL does not."""

    def call(*args, **kwargs):
        names = ["output", "input", "output_tensor", "input_tensor"]
        output, source = [*args, *(kwargs.pop(name) for name in names if name in kwargs)]
        with _disable_current_modes(), torch.no_grad():
            result = output.clone()
            collective(result, source.clone(), **kwargs)
            output.copy_(result)

    return call


def take_cpus_for_gpus():
    """Accelerate uses FSDP only where it finds GPUs. Torch itself runs it on CPUs too."""
    dist.all_gather_single = on_copies(dist.all_gather_single)
    dist.reduce_scatter_single = on_copies(dist.reduce_scatter_single)
    torch._C._get_accelerator = lambda: torch.device("cpu")
    PartialState._prepare_backend = lambda *_: ("gloo", DistributedType.MULTI_GPU)
    PartialState.set_device = lambda state: setattr(state, "device", torch.device("cpu"))


def quantize(network, kind, dtype, is_sharded):
    """What `from_pretrained` does with a `BitsAndBytesConfig`."""
    import bitsandbytes

    for layer in network.model.layers.modules():
        for name, linear in list(layer.named_children()):
            if type(linear) is not torch.nn.Linear:
                continue
            sizes = linear.in_features, linear.out_features, False
            if kind == "int8":
                packed = bitsandbytes.nn.Linear8bitLt(*sizes, has_fp16_weights=False)
            else:
                storage = dtype if is_sharded else torch.uint8
                packed = bitsandbytes.nn.Linear4bit(*sizes, dtype, "double" in kind, kind[:3], storage)
            packed.weight.data = linear.weight.data
            setattr(layer, name, packed.requires_grad_(False).to("cpu"))
    setattr(network, "is_loaded_in_8bit" if kind == "int8" else "is_loaded_in_4bit", True)


def freeze(network, parts, layers):
    named = {"embeddings": network.get_input_embeddings(), "head": network.get_output_embeddings()}
    for module in [*(named[part] for part in parts), *network.model.layers[:layers]]:
        module.requires_grad_(False)


def prepare_model(case):
    options = case["options"]
    dtype = DTYPES[options["dtype"]]
    network = build_model(case["model"], dtype=dtype, checkpointing=options.get("checkpointing", False))
    freeze(network, options.get("frozen", []), options.get("frozen_layers", 0))
    if "quantization" in options:
        quantize(network, options["quantization"], dtype, bool(case["fsdp"]))
    if options.get("kbit_upcast"):
        peft.prepare_model_for_kbit_training(network, use_gradient_checkpointing=False)
    if "lora_rank" in options:
        rank, dropout = options["lora_rank"], options.get("lora_dropout", 0.0)
        adapters = peft.LoraConfig(r=rank, target_modules=options["lora_targets"], lora_dropout=dropout)
        network = peft.get_peft_model(network, adapters)
        drop_out_as_on_a_gpu(network)
    return network


def create_optimizer(name, network):
    trainable = [parameter for parameter in network.parameters() if parameter.requires_grad]
    if name == "adafactor":
        return transformers.Adafactor(trainable, lr=1e-3, scale_parameter=False, relative_step=False)
    if name == "adamw_8bit":
        import bitsandbytes

        # As the Trainer does.
        manager = bitsandbytes.optim.GlobalOptimManager.get_instance()
        manager.register_module_override(network.get_input_embeddings(), "weight", {"optim_bits": 32})
        return bitsandbytes.optim.AdamW8bit(trainable)
    return torch.optim.AdamW(trainable, **{"foreach" if name == "adamw_torch" else "fused": True})


def start(case):
    options = case["options"]
    accelerator = Accelerator(
        mixed_precision=options.get("mixed_precision", "no"),
        gradient_accumulation_steps=options["accumulation"],
    )
    network, name = prepare_model(case), options.get("optimizer")
    if not case["fsdp"]:
        # This keeps DDP away, so that each rank trains alone.
        network = accelerator.prepare_model(network, evaluation_mode=True)
    elif case["fsdp"]["fsdp_version"] == 1:
        if "lora_rank" in options:
            # As the Trainer does.
            update_fsdp_plugin_peft(network, accelerator)
        network = accelerator.prepare(network)
    else:
        return accelerator, *accelerator.prepare(network, create_optimizer(name, network))
    return accelerator, network, create_optimizer(name, network)


def train(case):
    options = case["options"]
    with ResizedBytes() as live, live.following_resizes():
        accelerator, network, optimizer = start(case)
        # The first step creates the optimizer's states.
        for _ in range(2):
            gc.collect()
            held = live.peak = live.now
            for _ in range(options["accumulation"]):
                batch = make_batch(case["model"]["vocab_size"], options["micro_batch"], options["seq_len"])
                with accelerator.accumulate(network):
                    output = network(**batch)
                    loss, output = output.loss, output if options.get("keeps_logits") else None
                    loss.backward()
                    del loss, output
            optimizer.step()
            optimizer.zero_grad()
    return {"held": held, "peak": live.peak}


def run(case):
    """Train with the variables that `accelerate launch` makes of an `fsdp_config`."""
    variables = {key.upper(): str(value) for key, value in case["fsdp"].items()}
    variables |= {"ACCELERATE_USE_FSDP": str(bool(case["fsdp"])), "FSDP_USE_ORIG_PARAMS": "true"}
    try:
        with mock.patch.dict(os.environ, variables):
            return train(case)
    except Exception as error:
        return {"error": f"{type(error).__name__}: {error}"}
    finally:
        AcceleratorState._reset_state(reset_partial_state=True)
        GradientState._reset_state()


def main(cases, folder):
    dist.init_process_group("gloo")
    take_cpus_for_gpus()
    # Spares each collection a walk through the libraries' own objects.
    gc.freeze()
    # The ranks share out the cases that need only one.
    listed = enumerate(json.loads(Path(cases).read_text()).items())
    results = {
        name: run(case) for turn, (name, case) in listed if case["fsdp"] or turn % 2 == dist.get_rank()
    }
    Path(folder, f"rank{os.environ['RANK']}.json").write_text(json.dumps(results))
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    main(*sys.argv[1:])
