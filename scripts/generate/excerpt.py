"""Single definitions taken out of a release's source and run alone.

Importing a release takes seconds, starts torch, and fails beside a torch of another age. The definitions that
declare arguments need only each other and the standard library, so each is run when its name is first used.
"""

import ast
import builtins
import copy
import importlib.util
import re
import sys
from collections.abc import Iterator
from typing import Any

from .fetch import Source

# A default that depends on what is installed is recorded as it is beside current libraries.
_IS_AVAILABLE = re.compile(r"is_\w+_available")
_IS_RECENT = re.compile(r"is_torch_greater_or_equal_than_\w+")


def stand_in(name: str) -> type:
    """An empty class in place of one that is not read, such as another package's."""
    return type(name, (), {})


class Package:
    """One release's modules. A name in `given` has that value in each of them, and is not read."""

    def __init__(self, source: Source, **given: Any) -> None:
        self.source = source
        self.given = given
        self._modules: dict[str, Module] = {}

    def path(self, module: str) -> str | None:
        """The file of a dotted name, if the release has it."""
        stem = module.replace(".", "/")
        return next(
            (path for path in (f"{stem}.py", f"{stem}/__init__.py") if path in self.source.paths), None
        )

    def __getitem__(self, name: str) -> "Module":
        if name not in self._modules:
            self._modules[name] = Module(self, name)
        return self._modules[name]


class Module:
    """A module whose attributes are defined on first use. Another package's module has only stand-ins."""

    def __init__(self, package: Package, name: str) -> None:
        self._package, self._name = package, name
        self._path = package.path(name)
        # Python looks among the builtins for a name that the globals lack.
        # Dataclasses look `__name__` up among the imported modules.
        self._globals: dict[str, Any] = {
            "__name__": __name__,
            "__file__": self._path,
            "__builtins__": Names(self),
        }

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        if name not in self._globals:
            self._globals[name] = self._define(name)
        return self._globals[name]

    def _define(self, name: str) -> Any:
        if _IS_AVAILABLE.fullmatch(name):
            return lambda *_: True
        if _IS_RECENT.fullmatch(name):
            return True
        if name in self._package.given:
            return self._package.given[name]
        if self._path is None:
            return stand_in(name)
        if self._path.endswith("__init__.py") and self._package.path(f"{self._name}.{name}"):
            return self._package[f"{self._name}.{name}"]
        for statement in _binding(self._package.source.tree(self._path).body, name):
            code = compile(ast.Module([statement], []), self._path, "exec", dont_inherit=True)
            exec(code, self._globals)
            return self._globals[name]
        raise AttributeError(f"{self._path} of {self._package.source.release} does not define {name}")

    def _import(self, name: str, _globals: Any, scope: Any, wanted: Any = (), level: int = 0) -> Any:
        if level:
            parent = str(self._path).rpartition("/")[0].replace("/", ".")
            name = importlib.util.resolve_name("." * level + name, parent)
        name = "typing" if name == "typing_extensions" else name
        top = name.partition(".")[0]
        if top in sys.stdlib_module_names or top == "packaging":
            return __import__(name, fromlist=wanted or ())
        # Only a function imports without a scope, and it does so to try an optional package.
        if scope is None and self._package.path(top) is None:
            raise ModuleNotFoundError(name)
        return self._package[name if wanted else top]


class Names(dict[str, Any]):
    """The builtins and a module's own names, as a scope to evaluate in."""

    def __init__(self, module: Module) -> None:
        super().__init__(vars(builtins), __import__=module._import)
        self._module = module

    def __missing__(self, name: str) -> Any:
        return getattr(self._module, name)


def _is_dataclass(node: ast.ClassDef) -> bool:
    return any(map(_makes_dataclass, node.decorator_list))


def _makes_dataclass(decorator: ast.expr) -> bool:
    return ast.unparse(decorator).removeprefix("dataclasses.").startswith("dataclass")


def _binding(body: list[ast.stmt], name: str) -> Iterator[ast.stmt]:
    """The statements that define a name, cut down to that name, also under `if`, `try` and `with`."""
    for statement in body:
        match statement:
            case ast.Import() | ast.ImportFrom():
                for alias in statement.names:
                    if (alias.asname or alias.name.partition(".")[0]) == name:
                        single = copy.copy(statement)
                        single.names = [alias]
                        yield single
            case ast.ClassDef() if statement.name == name and _is_dataclass(statement):
                fields = copy.copy(statement)
                fields.decorator_list = list(filter(_makes_dataclass, statement.decorator_list))
                fields.body = [part for part in statement.body if not isinstance(part, ast.FunctionDef)]
                fields.body.append(ast.copy_location(ast.Pass(), statement))
                yield fields
            case ast.ClassDef() | ast.FunctionDef() if statement.name == name:
                yield statement
            case ast.Assign(targets=[ast.Name(id=bound)]) | ast.AnnAssign(target=ast.Name(id=bound)):
                if bound == name:
                    yield statement
            case ast.If() | ast.Try():
                yield from _binding([*statement.body, *statement.orelse], name)
            case ast.With():
                yield from _binding(statement.body, name)
