"""The keywords that `estimate`, `plan` and `Budget` share. `estimate` describes them."""

import inspect
from collections.abc import Callable, Collection, Mapping
from typing import Any, Literal, TypeAlias, TypedDict, TypeVar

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
_DEFAULTS = {"attention": "sdpa", "padded": False, "lora_dropout": 0.0, "checkpointing": False}
_DEFAULTS |= dict.fromkeys(["kbit_upcast", "fused_layers", "keeps_logits"], False)

_Function = TypeVar("_Function", bound=Callable[..., Any])


def spelt_out(options: type) -> Callable[[_Function], _Function]:
    """Have `help` and `inspect` list a function's `**options` one by one."""

    def decorate(function: _Function) -> _Function:
        signature = inspect.signature(function)
        *own, _ = signature.parameters.values()
        shared = [
            inspect.Parameter(
                name, inspect.Parameter.KEYWORD_ONLY, default=_DEFAULTS.get(name), annotation=kind
            )
            for name, kind in options.__annotations__.items()
        ]
        vars(function)["__signature__"] = signature.replace(parameters=[*own, *shared])
        return function

    return decorate


def completed(given: Mapping[str, Any], options: type, caller: str) -> dict[str, Any]:
    """Every keyword's value, as the core takes it."""
    values = {name: given.get(name, _DEFAULTS.get(name)) for name in options.__annotations__}
    if unknown := given.keys() - values.keys():
        raise TypeError(f"{caller} has no argument {min(unknown)}")
    # PEFT keeps its target modules in a set.
    return {
        name: sorted(value) if isinstance(value, set | frozenset) else value for name, value in values.items()
    }
