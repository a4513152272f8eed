"""What a name in a program can stand for.

Text, numbers, booleans, None and tuples stand for themselves. These are plain classes because
importing `dataclasses` would take longer than reading a program.
"""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import Any

Value = Any
Option = dict[str, Any]
# One side of a branch whose test cannot be decided: the branch's number, and which side.
Condition = tuple[int, bool]
Conditions = tuple[Condition, ...]
LITERALS = (str, int, float, bool, type(None))


class Unknown:
    """A value that reading cannot tell."""

    def __init__(self, because: str | None = None) -> None:
        self.because = because


UNKNOWN = Unknown()


class Marker:
    """A value of which only the role matters."""


ABSENT = Marker()
ARGV = Marker()  # sys.argv itself
ARGV_TAIL = Marker()  # sys.argv[1:]
ARGV_COUNT = Marker()  # len(sys.argv)
FIRST_WORD = Marker()  # sys.argv[1]
ACTION = Marker()  # what add_argument returns
SETTINGS_DICT = Marker()  # vars(args)


class Lazy:
    """A value that is worked out when first used, so that most imports are never read."""

    def __init__(self, work: Callable[[], Value]) -> None:
        self.work: Callable[[], Value] | None = work
        self.value: Value = UNKNOWN


def force(value: Value) -> Value:
    while type(value) is Lazy:
        if value.work:
            work, value.work = value.work, None
            value.value = force(work())
        value = value.value
    return value


class External:
    """A builtin, or a name from outside the repository, such as `transformers.Trainer`."""

    def __init__(self, name: str) -> None:
        self.name = name


def external_name(value: Value) -> str:
    return value.name if type(value) is External else ""


class Items:
    """A list or set. `values` is None once it may have been changed."""

    def __init__(self, values: tuple[Value, ...] | None) -> None:
        self.values = values


def elements(value: Value) -> tuple[Value, ...] | None:
    if type(value) is Items:
        return value.values
    return value if type(value) is tuple else None


class Table:
    """A dict. `entries` is None once it may have been changed."""

    def __init__(self, entries: dict[Value, Value] | None) -> None:
        self.entries = entries


class FilePath:
    """A `pathlib.Path`."""

    def __init__(self, text: str) -> None:
        self.text = text


class Generic:
    """A type with parameters, such as `list[int]`. `Optional` and `|` become `typing.Union`."""

    def __init__(self, origin: str, parameters: tuple[Value, ...]) -> None:
        self.origin = origin
        self.parameters = parameters


class Scope:
    """The names of a module, a class body or one call of a function."""

    def __init__(self, module: Module, outer: Scope | None, names: dict[str, Value]) -> None:
        self.module = module
        self.outer = outer
        self.names = names
        self.declared_outside: dict[str, Scope] = {}
        self.returned: Value = ABSENT
        # In a class body: the class. In a method: what `super()` needs.
        self.defining: Class | None = None
        self.method_of: tuple[Class, Value] | None = None


class Module:
    """A module of the repository. `file` is empty for a package without `__init__.py`."""

    def __init__(self, name: str, file: str, folders: list[str], parent: Module | None) -> None:
        self.name = name
        self.file = file
        self.folders = folders
        self.parent = parent
        self.scope = Scope(self, None, {"__name__": name, "__file__": file})
        self.started = False
        self.starred_libraries: list[str] = []


class Function:
    def __init__(self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda, scope: Scope) -> None:
        self.node = node
        self.owner = scope.defining
        self.scope = self.owner.scope if self.owner else scope
        self.kind = "plain"  # or staticmethod, classmethod, property
        self.escaped = False


class Class:
    def __init__(self, node: ast.ClassDef, scope: Scope) -> None:
        self.node = node
        self.scope = scope
        self.body = Scope(scope.module, scope, {})
        self.bases: list[Value] = []
        self.lineage: list[Value] = [self]  # the method resolution order
        self.is_dataclass = False
        self.unreadable_because: str | None = None


class Field:
    """A call of `dataclasses.field`."""

    def __init__(self, keywords: dict[str, Value]) -> None:
        self.keywords = keywords


class Method:
    """An attribute that is about to be called: a function of the repository, or a method's name."""

    def __init__(self, receiver: Value, function: Function | str) -> None:
        self.receiver = receiver
        self.function = function


class Super:
    def __init__(self, after: Class, receiver: Value) -> None:
        self.after = after
        self.receiver = receiver


class Instance:
    """An object, of a class of the repository if `cls` is given."""

    def __init__(self, cls: Class | None) -> None:
        self.cls = cls
        self.attributes: dict[str, Value] = {}


class Trainer(Instance):
    """A Trainer of Transformers or TRL."""


class Settings(Instance):
    """The result of parsing: a namespace or a filled dataclass."""


class Parser(Instance):
    """An argument parser, or one of its groups."""

    def __init__(self, cls: Class | None, kind: str, conditions: Conditions) -> None:
        super().__init__(cls)
        self.kind = kind
        self.conditions = conditions
        self.options: list[Option] = []
        self.library_classes: list[str] = []
        self.dataclasses: list[Value] = []
        self.allow_abbrev = True
        self.keeps_defaults = True
        self.other_modules_can_reach = False


class Parse:
    """One reading of the command line. It also stands for the words that were left over."""

    def __init__(self, parser: Parser, conditions: Conditions, *, refuses_unknown: bool) -> None:
        self.parser = parser
        self.conditions = conditions
        self.refuses_unknown = refuses_unknown
        self.options = [dict(option) for option in parser.options]
        self.library_classes = list(parser.library_classes)


class Test:
    """A truth value that is unknown but has a meaning, which holds when the value equals `when`.

    The meanings are "do_train", "leftovers" (of the `Parse` in `detail`), "one_argument", and
    "first_argument" or "only_argument" (it is a file with one of the suffixes in `detail`).
    """

    def __init__(self, meaning: str, detail: Value = None, *, when: bool = True) -> None:
        self.meaning = meaning
        self.detail = detail
        self.when = when


class Arguments:
    """The arguments of a call. `complete` is False if `*` or `**` spread something unknown."""

    def __init__(self, positional: list[Value], named: dict[str, Value], *, complete: bool = True) -> None:
        self.positional = positional
        self.named = named
        self.complete = complete

    def get(self, index: int, name: str, default: Value = None) -> Value:
        if index < len(self.positional):
            return self.positional[index]
        return self.named.get(name, default if self.complete else UNKNOWN)

    def all(self) -> tuple[Value, ...]:
        return (*self.positional, *self.named.values())

    def after(self, receiver: Value) -> Arguments:
        return Arguments([receiver, *self.positional], self.named, complete=self.complete)
