"""Measure what PyTorch holds while it trains a Transformers model on the CPU."""

import contextlib
import weakref
from dataclasses import dataclass

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from transformers import AutoConfig, AutoModelForCausalLM


class LiveBytes(TorchDispatchMode):
    """Counts the storages that operators create, for as long as they live."""

    def __init__(self, ignored=()):
        super().__init__()
        self.ignored = {tensor.untyped_storage()._cdata for tensor in ignored}
        self.watched = {}
        self.now = 0
        self.peak = 0

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        result = operator(*args, **(kwargs or {}))
        for tensor in tree_leaves(result):
            if isinstance(tensor, torch.Tensor) and not tensor.is_meta:
                self.watch(tensor.untyped_storage())
        # CUDA's kernel first multiplies the gradient by the output (aten/src/ATen/native/cuda/SoftMax.cu).
        is_softmax = operator is torch.ops.aten._softmax_backward_data.default
        self.peak = max(self.peak, self.now + (args[1].nbytes if is_softmax else 0))
        return result

    def watch(self, storage):
        key, size = storage._cdata, storage.nbytes()
        if key in self.ignored or key in self.watched:
            return

        def release(_):
            self.now -= size
            del self.watched[key]

        self.watched[key] = weakref.ref(storage, release)
        self.now += size


@dataclass
class Measured:
    parameters: int
    trainable_parameters: int
    saved_activations: int
    activation_peak: int


def drop_out_as_on_a_gpu(network):
    """Have the adapters call CUDA's dropout operator, whose mask takes a byte for each element."""
    for name, module in network.named_modules():
        if "lora_dropout" in name and isinstance(module, torch.nn.Dropout):
            module.forward = lambda tensor, rate=module.p: torch.native_dropout(tensor, rate, True)[0]


@contextlib.contextmanager
def autocast_as_on_a_gpu():
    """CUDA's autocast runs these two in fp32, and the CPU's does not."""

    def in_fp32(operator):
        def run(tensor, *arguments):
            with torch.autocast("cpu", enabled=False):
                return operator(tensor.float() if tensor.is_floating_point() else tensor, *arguments)

        return run

    with torch.library._scoped_library("aten", "IMPL") as library:
        library.impl("softmax.int", in_fp32(torch.softmax), "AutocastCPU")
        library.impl("pow.Tensor_Scalar", in_fp32(torch.pow), "AutocastCPU")
        yield


def build_model(model, *, dtype=torch.float32, attention="sdpa", checkpointing=False, **lora):
    """A model in training mode, without a cache, as the Trainer runs it."""
    config = AutoConfig.for_model(**{**model, "use_cache": False})
    network = AutoModelForCausalLM.from_config(config, dtype=dtype, attn_implementation=attention)
    if lora.get("lora_rank"):
        import peft

        adapters = peft.LoraConfig(
            r=lora["lora_rank"],
            target_modules=lora.get("lora_targets"),
            lora_dropout=lora.get("lora_dropout", 0.0),
            fan_in_fan_out=model["model_type"] == "gpt2",
        )
        # DeepSpeed casts the adapters with the rest of the model.
        network = peft.get_peft_model(network, adapters).to(dtype)
        drop_out_as_on_a_gpu(network)
    if checkpointing:
        network.activation_checkpointing_enable()
    return network.train()


def make_batch(vocab_size, micro_batch, seq_len, padded=False):
    ids = torch.randint(vocab_size, (micro_batch, seq_len))
    batch = {"input_ids": ids, "labels": ids}
    if padded:
        batch["attention_mask"] = torch.ones_like(ids, dtype=torch.bool)
        batch["attention_mask"][0, -1] = False
    return batch


def measure(model, *, micro_batch, seq_len, padded=False, autocast=False, **options):
    """One forward and backward pass, with the parameters' gradients already there, as under accumulation."""
    network = build_model(model, **options)
    trainable = [parameter for parameter in network.parameters() if parameter.requires_grad]
    for parameter in trainable:
        parameter.grad = torch.zeros_like(parameter)
    live = LiveBytes([*network.parameters(), *network.buffers(), *(p.grad for p in trainable)])
    saved = {}

    def note_saved(tensor):
        storage = tensor.untyped_storage()
        if storage._cdata not in live.ignored:
            saved[storage._cdata] = weakref.ref(storage)
        return tensor.detach()

    with live, autocast_as_on_a_gpu():
        batch = make_batch(model["vocab_size"], micro_batch, seq_len, padded)
        with (
            torch.autograd.graph.saved_tensors_hooks(note_saved, lambda tensor: tensor),
            torch.autocast("cpu", enabled=autocast),
        ):
            loss = network(**batch).loss
        saved_bytes = sum(storage().nbytes() for storage in saved.values() if storage() is not None)
        loss.backward()
    return Measured(
        parameters=sum(parameter.numel() for parameter in network.parameters()),
        trainable_parameters=sum(parameter.numel() for parameter in trainable),
        saved_activations=saved_bytes,
        activation_peak=live.peak,
    )
