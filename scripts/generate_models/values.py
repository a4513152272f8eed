"""What a name can stand for while source is read without a config."""

import ast
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any


class Unsupported(Exception):
    """The source does something that the data cannot express."""

    # Parameters may be lost with the statement, so it cannot be passed over.
    is_fatal = False


class Raises(Exception):
    """Transformers itself stops here."""


class Unreachable(Raises):
    """A branch that uses what exists only under another condition."""


@dataclass(frozen=True)
class Formula:
    """A value that follows from the config. A text names a setting; a tuple is an operator and operands."""

    node: Any


@dataclass(frozen=True)
class Step:
    """A value of the forward pass. Its kind is "tensor", "size", or "any", which may be None."""

    node: Any
    kind: str = "tensor"


@dataclass(frozen=True)
class Choice:
    """One of two things that no formula can hold, such as modules."""

    condition: Formula
    then: Any
    otherwise: Any


@dataclass(frozen=True)
class Unknown:
    """The result of a statement that could not be followed. It is a fault only if it is used."""

    reason: str


class Missing:
    """An attribute or a key that is not there."""


MISSING = Missing()


@dataclass(frozen=True)
class Span:
    """A sequence whose length is a formula."""

    count: Any
    item: Callable[[Formula], Any]


@dataclass(frozen=True)
class Distinct:
    """The set of a list's items."""

    items: Formula


@dataclass(frozen=True)
class Appended:
    """What one turn of a loop adds to a list."""

    item: Any = MISSING
    is_kept: Any = False
    # If the turn writes this constant into the list instead, `item` is the place.
    written: Any = MISSING


@dataclass(eq=False)
class Repeated:
    """A list of modules, which `item` gives in terms of the loop counter of this level."""

    count: Any
    level: int
    item: Any


@dataclass(eq=False)
class Stored:
    """A tensor that a module makes when it is built. Without a dtype it has the model's."""

    shape: tuple[Any, ...]
    dtype: str | None = None
    is_parameter: bool = False
    is_fixed: bool = False


@dataclass(eq=False)
class Block:
    """A part that the core builds itself: a linear layer, an embedding, or a section's model."""

    node: Any


@dataclass(eq=False)
class Module:
    cls: Any
    attributes: dict[str, Any] = field(default_factory=dict)
    checks: list[Any] = field(default_factory=list)
    # For each way of calling it: the arguments that are fixed, and the program for them.
    passes: list[tuple[Any, Any]] = field(default_factory=list)


@dataclass(frozen=True)
class Function:
    """Source to read when it is called."""

    node: ast.FunctionDef | ast.Lambda
    home: ModuleType
    owner: type | None = None
    bound: tuple[Any, ...] = ()
    closure: Any = None


@dataclass(frozen=True)
class Native:
    """A function of the generator, which gets the reader before its arguments."""

    function: Callable[..., Any]


class Special:
    """An object that says itself what its attributes and items are."""

    def attribute(self, reader: Any, name: str) -> Any:
        raise Unsupported(f"{type(self).__name__}.{name}")

    def item(self, reader: Any, key: Any) -> Any:
        raise Unsupported(f"an item of {type(self).__name__}")

    def contains(self, reader: Any, key: Any) -> Any:
        raise Unsupported(f"a search of {type(self).__name__}")


def leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, dict):
        value = list(value.values())
    elif isinstance(value, Choice):
        value = [value.condition, value.then, value.otherwise]
    elif isinstance(value, slice):
        value = [value.start, value.stop, value.step]
    if isinstance(value, tuple | list):
        for item in value:
            yield from leaves(item)
    else:
        yield value


def map_leaves(value: Any, change: Callable[[Any, str], Any], name: str = "") -> Any:
    """The same containers around changed leaves. `change` also gets a name for the leaf's place."""
    if isinstance(value, dict):
        return {key: map_leaves(item, change, f"{name}[{key}]") for key, item in value.items()}
    if isinstance(value, tuple | list):
        items = [map_leaves(item, change, f"{name}[{at}]") for at, item in enumerate(value)]
        return items if isinstance(value, list) else tuple(items)
    return change(value, name)


def has(value: Any, *kinds: type) -> bool:
    return any(isinstance(leaf, kinds) for leaf in leaves(value))


def is_constant(value: Any) -> bool:
    return all(leaf is None or isinstance(leaf, int | float | str) for leaf in leaves(value))


def is_plain(value: Any) -> bool:
    """Whether a formula can hold it."""
    return all(isinstance(leaf, Formula) or is_constant(leaf) for leaf in leaves(value))


def node_of(value: Any) -> Any:
    match value:
        case Formula(node):
            return node
        case Choice(condition, then, otherwise):
            return ("if", condition.node, node_of(then), node_of(otherwise))
        case None | Missing():
            return None
        case float() if abs(value) > 1e30:
            return 1e30 if value > 0 else -1e30
        case int() | float():
            return value
        case str() | tuple() | list() | dict() if is_constant(value) and "Infinity" not in json.dumps(value):
            return ("quote", json.dumps(value))
        case tuple() | list():
            return ("list", *map(node_of, value))
        case dict():
            return ("map", *(node_of(part) for entry in value.items() for part in entry))
        case Distinct(items):
            return items.node
        case Unknown(reason):
            raise Unsupported(reason)
    raise Unsupported(f"a formula of {type(value).__name__}")


def formula(operator: str, *operands: Any) -> Formula:
    return Formula((operator, *map(node_of, operands)))


def operator_of(value: Any) -> str | None:
    is_call = isinstance(value, Formula | Step) and isinstance(value.node, tuple)
    return str(value.node[0]) if is_call else None


def negation(value: Any) -> Any:
    if isinstance(value, Step):
        return Step(("not", value.node), "size")
    if not isinstance(value, Formula):
        return not value
    if operator_of(value) == "not" and operator_of(Formula(value.node[1])) in ("not", "is_null", "==", "has"):
        return Formula(value.node[1])
    return formula("not", value)


def conjunction(conditions: list[Formula]) -> Any:
    whole: Any = True
    for condition in reversed(list(dict.fromkeys(conditions))):
        whole = condition if whole is True else formula("and", condition, whole)
    return whole


def choose(condition: Any, then: Any, otherwise: Any) -> Any:
    if not isinstance(condition, Formula):
        return then if condition else otherwise
    if then is otherwise or (type(then) is type(otherwise) and then == otherwise):
        return then
    if operator_of(condition) == "not":
        return choose(Formula(condition.node[1]), otherwise, then)
    if not is_plain([then, otherwise]):
        return Choice(condition, then, otherwise)
    if condition == formula("is_null", otherwise):
        return formula("else", otherwise, then)
    return formula("if", condition, then, otherwise)


def walk(node: Any) -> Iterator[Any]:
    yield node
    if isinstance(node, tuple) and node[0] != "quote":
        for operand in node[1:]:
            yield from walk(operand)


def counts_on(node: Any, level: int) -> bool:
    """Whether a formula varies with the counter of a loop around it."""
    if not isinstance(node, tuple) or node[:2] == ("each", level):
        return False
    return node == ("index", level) or any(counts_on(operand, level) for operand in node[1:])


def to_json(node: Any) -> Any:
    if not isinstance(node, tuple):
        return node
    return ["quote", json.loads(node[1])] if node[0] == "quote" else [to_json(operand) for operand in node]
