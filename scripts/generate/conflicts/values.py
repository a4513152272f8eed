"""What an expression may be known to stand for. Anything else is a `Test` or None."""

import ast
from dataclasses import dataclass, field

from .code import Found
from .logic import FALSE, TRUE, Cases, Test, release_test, setting_test


@dataclass(frozen=True)
class Constant:
    """A literal, or a tuple of literals."""

    value: object


@dataclass(frozen=True)
class Name:
    """Something of this package or of another, by its absolute name."""

    dotted: str


@dataclass(frozen=True)
class Object:
    """An object of one of the package's own classes."""

    of: Found


@dataclass(frozen=True)
class VersionOf:
    """The installed version of a package."""

    package: str


@dataclass(frozen=True)
class Given:
    """A setting of the launch. Without a name, the object that holds them all."""

    name: str = ""


@dataclass(eq=False)
class Keywords:
    """A dict, with the cases in which each key is in it."""

    keys: dict[str, Cases] = field(default_factory=dict)
    values: dict[str, "Value"] = field(default_factory=dict)


Value = Constant | Name | Object | VersionOf | Given | Keywords | Test | None

_OPERATORS = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="}
# The facts of a launch, which are either on or off. A library holds each as an object, or as None.
FACTS = ("deepspeed", "fsdp", "fsdp2", "lora")


def truth(value: Value) -> Test:
    """A value as the test of an `if`."""
    match value:
        case Test():
            return value
        case Constant():
            return TRUE if value.value else FALSE
        case Given(name) if name:
            return setting_test(name)
    return Test()


def compared(left: Value, operator: ast.cmpop, right: Value) -> Test:
    """The test that a comparison makes."""
    is_negated = isinstance(operator, ast.NotEq | ast.IsNot | ast.NotIn)
    is_equality = isinstance(operator, ast.Eq | ast.NotEq | ast.Is | ast.IsNot)
    is_membership = isinstance(operator, ast.In | ast.NotIn)
    match left, right:
        case VersionOf(package), Constant(str(version)) if type(operator) in _OPERATORS:
            return release_test(package, _OPERATORS[type(operator)] + version)
        case Given(""), Constant(None) if is_equality:
            test = FALSE
        case Given(name), Constant(value) if name and is_equality:
            test = _is_one_of(name, (value,))
        case Given(name), Constant(tuple(values)) if name and is_membership:
            test = _is_one_of(name, values)
        case Constant(one), Constant(other) if is_equality:
            test = TRUE if one == other else FALSE
        case Constant(str(key)), Keywords() if is_membership and key in right.values:
            test = TRUE
        case _:
            return Test()
    return test.negated() if is_negated else test


def _is_one_of(name: str, values: tuple[object, ...]) -> Test:
    if name == "distributed_type":
        facts = [str(value).lower() for value in values]
        return setting_test(facts[0]) if len(facts) == 1 and facts[0] in FACTS else Test()
    if name == "fsdp_version":
        return setting_test("fsdp2") if values == (2,) else Test()
    if any(isinstance(value, tuple) for value in values):
        return Test()
    if values == (None,) and name in FACTS:
        return setting_test(name).negated()
    spelt = ("null" if value is None else str(value).lower() for value in values)
    return setting_test(name, *spelt) if values else FALSE
