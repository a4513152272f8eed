"""The keywords that `estimate`, `plan` and `Budget` share. `estimate` describes them."""

from collections.abc import Collection, Mapping
from typing import Any, Literal, TypeAlias, TypedDict

from trainconf._keywords import refuse_unknown

Attention: TypeAlias = Literal["sdpa", "eager", "flash_attention_2", "flash_attention_3"]
Quantization: TypeAlias = Literal["nf4", "nf4-double", "fp4", "fp4-double", "int8"]
Loss: TypeAlias = Literal["standard", "fused", "fused-linear", "chunked"]
Part: TypeAlias = Literal["embeddings", "head", "vision"]
Verdict: TypeAlias = Literal["fits", "tight", "does not fit"]
Size: TypeAlias = str | int


class MemoryOptions(TypedDict, total=False):
    attention: Attention
    padded: bool
    image_patches: int | None
    lora_rank: int | None
    lora_targets: str | Collection[str] | None
    lora_dropout: float
    quantization: Quantization | None
    kbit_upcast: bool
    frozen: Part | Collection[Part] | None
    frozen_layers: int | None
    optimizer: str | None
    loss: Loss | None
    fused_layers: bool
    keeps_logits: bool
    transformers: str | None
    parameters: int | None
    reserve: Size | None


class RunMemoryOptions(MemoryOptions, total=False):
    """Adds the choices that `plan` searches through."""

    checkpointing: bool
    micro_batch: int | None
    accumulation: int | None
    dtype: Literal["bf16", "fp16", "fp32"] | None
    mixed_precision: Literal["no", "bf16", "fp16"] | None


# The other keywords default to None.
DEFAULTS = {"attention": "sdpa", "padded": False, "lora_dropout": 0.0, "checkpointing": False}
DEFAULTS |= dict.fromkeys(["kbit_upcast", "fused_layers", "keeps_logits"], False)


def completed(given: Mapping[str, Any], options: type, caller: str) -> dict[str, Any]:
    """Every keyword's value, as the core takes it."""
    refuse_unknown(given, options, caller)
    values = {name: given.get(name, DEFAULTS.get(name)) for name in options.__annotations__}
    # PEFT keeps its target modules in a set.
    return {
        name: sorted(value) if isinstance(value, set | frozenset) else value for name, value in values.items()
    }
