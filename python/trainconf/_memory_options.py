"""The keywords that `estimate`, `plan` and `Budget` share. `estimate` describes them."""

import inspect
from collections.abc import Callable, Collection, Mapping
from typing import Any, Literal, TypeAlias, TypedDict, TypeVar

Attention: TypeAlias = Literal["sdpa", "eager", "flash_attention_2", "flash_attention_3"]
Size: TypeAlias = str | int


class MemoryOptions(TypedDict, total=False):
    attention: Attention
    padded: bool
    lora_rank: int | None
    lora_targets: str | Collection[str] | None
    lora_dropout: float
    parameters: int | None
    reserve: Size | None


class RunMemoryOptions(MemoryOptions, total=False):
    """Adds the two choices that `plan` searches through."""

    checkpointing: bool
    micro_batch: int | None


# The other keywords default to None.
_DEFAULTS = {"attention": "sdpa", "padded": False, "lora_dropout": 0.0, "checkpointing": False}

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
    if isinstance(values["lora_targets"], set | frozenset):
        values["lora_targets"] = sorted(values["lora_targets"])
    return values
