"""Finds the source of functions and methods, or of the stand-ins that take their place."""

import ast
import functools
import inspect
import sys
from types import ModuleType
from typing import Any

from .stand_ins import experts, kernels, layers, models
from .values import Function

STAND_INS = (
    {
        name: found
        for file in (experts, kernels, layers, models)
        for name, found in vars(file).items()
        if getattr(found, "__module__", None) == file.__name__
    }
    | layers.ALIKE
    | models.ALIKE
)


@functools.cache
def definitions(file: ModuleType) -> dict[str, Any]:
    """The functions of a file, and the methods of its classes. Decorators play no part."""
    found: dict[str, Any] = {}
    for node in ast.parse(inspect.getsource(file)).body:
        if isinstance(node, ast.FunctionDef):
            found[node.name] = node
        elif isinstance(node, ast.ClassDef):
            methods = [method for method in node.body if isinstance(method, ast.FunctionDef)]
            found |= {f"{node.name}.{method.name}": method for method in reversed(methods)}
    return found


def function_of(function: Any) -> Function | None:
    function = inspect.unwrap(function)
    home = sys.modules[function.__module__]
    node = definitions(home).get(function.__name__)
    return node and Function(node, home)


def method_of(cls: type, name: str, after: type | None = None) -> Function | None:
    """The method that an instance of `cls` has, or the one that `super()` gives inside the class `after`."""
    if node := definitions(models).get(f"AnyClass.{name}"):
        return Function(node, models, cls)
    order = cls.__mro__[cls.__mro__.index(after) + 1 :] if after else cls.__mro__
    for owner in order:
        is_read = owner.__module__.startswith(("transformers.models.", "transformers.activations"))
        for source in filter(None, [STAND_INS.get(owner.__name__), owner if is_read else None]):
            home = sys.modules[source.__module__]
            if node := definitions(home).get(f"{source.__name__}.{name}"):
                return Function(node, home, owner)
    return None


def has_decorator(function: Function, *names: str) -> bool:
    decorators = getattr(function.node, "decorator_list", [])
    return any(ast.unparse(decorator).rpartition(".")[2] in names for decorator in decorators)
