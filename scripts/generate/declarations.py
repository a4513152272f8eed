"""A release's classes and constants, read from the syntax of its source.

The training frameworks declare their keys in modules that import half of their package, so unlike in
`excerpt` nothing of theirs is run. What is not a plain declaration is unknown.
"""

import ast
import builtins
import dataclasses
import enum
import functools
import importlib.util
import typing
from collections.abc import Iterator
from typing import Any

from .fetch import Source


class NotConstantError(Exception):
    """The value of an expression is only known when the program runs."""


@dataclasses.dataclass(frozen=True)
class Class:
    """A class statement, and the file that holds it."""

    path: str
    node: ast.ClassDef

    @property
    def methods(self) -> dict[str, ast.FunctionDef]:
        """Those that it defines itself."""
        return {part.name: part for part in self.node.body if isinstance(part, ast.FunctionDef)}


@dataclasses.dataclass(frozen=True)
class Field:
    """An annotated name of a class."""

    owner: Class
    annotation: ast.expr
    value: ast.expr | None

    @property
    def options(self) -> dict[str, ast.expr]:
        """The keywords of its `field(...)` or `Field(...)`. A plain value is the keyword `default`."""
        match self.value:
            case None:
                return {}
            case ast.Call(ast.Name("field" | "Field"), positional, keywords):
                named = {keyword.arg: keyword.value for keyword in keywords if keyword.arg}
                return {**dict(zip(["default"], positional, strict=False)), **named}
        return {"default": self.value}


def _top_level(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """A module's statements. Of two branches the later is the usual one, so it comes first."""
    for statement in body:
        if isinstance(statement, ast.If):
            yield from _top_level([*statement.orelse, *statement.body])
        elif isinstance(statement, ast.Try):
            yield from _top_level(statement.body)
        else:
            yield statement


class Declarations:
    """Resolves the names of one release."""

    def __init__(self, source: Source) -> None:
        # A source archive keeps its package under src/.
        self.paths = {path.removeprefix("src/"): path for path in source.paths}
        self.tree = functools.cache(lambda path: source.tree(self.paths[path]))
        self._source = source
        self._types: dict[Class, type] = {}
        self._classes: dict[type, Class] = {}

    def text(self, path: str) -> str:
        """One file's text."""
        return self._source.text(self.paths[path])

    def _file(self, importer: str, statement: ast.ImportFrom) -> str | None:
        package = importer.rpartition("/")[0].replace("/", ".")
        module = importlib.util.resolve_name("." * statement.level + (statement.module or ""), package)
        stem = module.replace(".", "/")
        return next((path for path in (f"{stem}.py", f"{stem}/__init__.py") if path in self.paths), None)

    def find(self, path: str, name: str) -> tuple[str, ast.AST] | None:
        """The definition of a name that a file uses, with the file that holds it."""
        for statement in _top_level(self.tree(path).body):
            match statement:
                case ast.ClassDef() | ast.FunctionDef() if statement.name == name:
                    return path, statement
                case ast.Assign([ast.Name(bound)], value) | ast.AnnAssign(ast.Name(bound), _, value):
                    if bound == name and value:
                        return self.find(path, value.id) if isinstance(value, ast.Name) else (path, value)
                case ast.ImportFrom():
                    for alias in statement.names:
                        if (alias.asname or alias.name) not in (name, "*"):
                            continue
                        other, original = self._file(path, statement), alias.name.replace("*", name)
                        if other not in (None, path) and (found := self.find(str(other), original)):
                            return found
        return None

    def class_named(self, path: str, name: str) -> Class | None:
        """The class that a file means by a name, unless it is another package's."""
        found = self.find(path, name)
        return Class(found[0], found[1]) if found and isinstance(found[1], ast.ClassDef) else None

    def _type(self, declared: Class) -> type:
        if declared not in self._types:
            bases = (self.class_named(declared.path, ast.unparse(base)) for base in declared.node.bases)
            made = type(declared.node.name, tuple(self._type(base) for base in bases if base), {})
            self._types[declared], self._classes[made] = made, declared
        return self._types[declared]

    def lineage(self, declared: Class) -> list[Class]:
        """A class and its bases within the package, in the order in which Python looks for a name."""
        return [self._classes[base] for base in self._type(declared).__mro__[:-1]]

    def fields(self, declared: Class) -> dict[str, Field]:
        """The fields that a class declares or inherits, and that its constructor takes."""
        found = {
            part.target.id: Field(owner, part.annotation, part.value)
            for owner in reversed(self.lineage(declared))
            for part in owner.node.body
            if isinstance(part, ast.AnnAssign) and isinstance(part.target, ast.Name)
        }
        return {
            name: field
            for name, field in found.items()
            if "ClassVar" not in ast.unparse(field.annotation) and "init" not in field.options
        }

    def members(self, declared: Class) -> dict[str, Any] | None:
        """The values of an enumeration of texts, by name. Only such members equal what a recipe writes."""
        bases = {ast.unparse(base) for base in declared.node.bases}
        if not (bases >= {"str", "Enum"} or "StrEnum" in bases) or "_missing_" in declared.methods:
            return None
        assignments = [part for part in declared.node.body if isinstance(part, ast.Assign)]
        return {
            ast.unparse(part.targets[0]): self.constant(declared.path, part.value) for part in assignments
        }

    def constant(self, path: str, node: ast.AST) -> Any:
        """The value of an expression that is made of literals, constants and members of enumerations."""
        match node:
            case ast.Constant(value) if value is None or isinstance(value, bool | int | float | str):
                return value
            case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as value)):
                return -value
            case ast.BinOp(ast.Constant(int(left)), ast.Mult(), ast.Constant(int(right))):
                return left * right
            case ast.List(items) | ast.Tuple(items) | ast.Set(items):
                return [self.constant(path, item) for item in items]
            case ast.Call(ast.Name("frozenset" | "set" | "tuple"), [items]):
                return self.constant(path, items)
            case ast.Dict(keys, values) if all(keys):
                pairs = zip(filter(None, keys), values, strict=True)
                return {str(self.constant(path, key)): self.constant(path, value) for key, value in pairs}
            case ast.Name(name) if found := self.find(path, name):
                return self.constant(*found)
            case ast.Attribute(ast.Name(name), member) if declared := self.class_named(path, name):
                if member in (members := self.members(declared) or {}):
                    return members[member]
        raise NotConstantError

    def default(self, field: Field) -> Any:
        """A field's default, or `dataclasses.MISSING` if it must be given."""
        match field.options:
            case {"default": ast.Constant(value)} if value is ...:
                return dataclasses.MISSING
            case {"default": value} | {"default_factory": ast.Lambda(body=value)}:
                return self.constant(field.owner.path, value)
            case {"default_factory": ast.Name("list" | "dict" as name)}:
                return getattr(builtins, name)()
            case {"default_factory": _}:
                raise NotConstantError
        return dataclasses.MISSING

    def hint(self, path: str, node: ast.AST) -> Any:
        """An annotation as a type. A class with fields is `dict`, and what cannot be told is `Any`."""
        match node:
            case ast.Constant(None):
                return type(None)
            case ast.BinOp(left, ast.BitOr(), right):
                return self._union(path, [left, right])
            case ast.Subscript(generic, inside):
                items = inside.elts if isinstance(inside, ast.Tuple) else [inside]
                return self._generic(path, ast.unparse(generic).rpartition(".")[2].lower(), items)
            case ast.Name("bool" | "int" | "float" | "str" | "list" | "dict" | "List" | "Dict" as name):
                return getattr(builtins, name.lower())
            case ast.Name(name) if found := self.find(path, name):
                return self.hint(*found)
            case ast.ClassDef():
                if members := self.members(Class(path, node)):
                    return enum.Enum(node.name, members, type=str)
                return dict if self.fields(Class(path, node)) else Any
        return Any

    def _union(self, path: str, members: list[ast.expr]) -> Any:
        return vars(typing)["Union"][tuple(self.hint(path, member) for member in members)]

    def _generic(self, path: str, name: str, items: list[ast.expr]) -> Any:
        match name:
            case "optional":
                return self._union(path, [*items, ast.Constant(None)])
            case "union":
                return self._union(path, items)
            case "annotated" if "Validator" not in ast.unparse(ast.Tuple(items)):
                return self.hint(path, items[0])
            case "list" | "conlist":
                return vars(builtins)["list"][self.hint(path, items[0])]
            case "dict":
                return dict
            case "literal":
                try:
                    return vars(typing)["Literal"][tuple(self.constant(path, item) for item in items)]
                except NotConstantError:
                    return str
        return Any
