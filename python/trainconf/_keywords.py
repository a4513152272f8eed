"""Keywords that several functions share are declared once, as a `TypedDict`, and taken as `**options`."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

_Function = TypeVar("_Function", bound=Callable[..., Any])


def spelt_out(options: type, defaults: Mapping[str, object]) -> Callable[[_Function], _Function]:
    """Have `help`, `inspect` and `typing` list a function's `**options` one by one, by default None."""

    def decorate(function: _Function) -> _Function:
        signature = inspect.signature(function)
        *own, rest = signature.parameters.values()
        shared = [
            inspect.Parameter(
                name, inspect.Parameter.KEYWORD_ONLY, default=defaults.get(name), annotation=kind
            )
            for name, kind in options.__annotations__.items()
        ]
        vars(function)["__signature__"] = signature.replace(parameters=[*own, *shared])
        hints = {name: hint for name, hint in function.__annotations__.items() if name != rest.name}
        function.__annotations__ = hints | options.__annotations__
        return function

    return decorate


def refuse_unknown(given: Mapping[str, object], options: type, caller: str) -> None:
    if unknown := given.keys() - options.__annotations__.keys():
        raise TypeError(f"{caller} has no argument {min(unknown)}")
