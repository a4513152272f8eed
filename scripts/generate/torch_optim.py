"""The optimizers and schedulers of torch, which a DeepSpeed config may name, and their parameters."""

import ast
from collections.abc import Iterator

from .fetch import Source
from .spans import Table, Tables

_FOLDER = "torch/optim"
_BASES = ("Optimizer", "LRScheduler")


def _classes(source: Source) -> Iterator[ast.ClassDef]:
    exports = (
        node for node in source.tree(f"{_FOLDER}/__init__.py").body if isinstance(node, ast.ImportFrom)
    )
    modules = [(node.module or "").rpartition(".")[2] for node in exports]
    for path in (f"{_FOLDER}/{module}.py" for module in [*modules, "lr_scheduler"]):
        if path in source.paths:
            yield from (node for node in source.tree(path).body if isinstance(node, ast.ClassDef))


def _parameters(definition: ast.ClassDef) -> list[str]:
    """Those after `self` and the one that DeepSpeed supplies."""
    methods = (node for node in definition.body if isinstance(node, ast.FunctionDef))
    signature = next(method.args for method in methods if method.name == "__init__")
    return [argument.arg for argument in [*signature.args[2:], *signature.kwonlyargs]]


def read(release: str) -> Tables:
    """The names of one release: each class, and each of its parameters after a dot."""
    keys: Table = {}
    for definition in _classes(Source("torch", release)):
        if definition.name not in _BASES and not definition.name.startswith("_"):
            keys[definition.name] = {}
            keys |= {f"{definition.name}.{name}": {} for name in _parameters(definition)}
    return {"keys": keys}
