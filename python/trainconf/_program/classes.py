"""The repository's classes: their bases, members and instances."""

from __future__ import annotations

import ast

from . import calls, expressions, libraries, objects, parsers, statements
from .reading import Reading
from .values import (
    ABSENT,
    UNKNOWN,
    Arguments,
    Class,
    External,
    Function,
    Generic,
    Instance,
    Lazy,
    Scope,
    Trainer,
    Value,
    external_name,
    force,
)

_DECLARATIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Assign, ast.AnnAssign, ast.Pass)


def define(reading: Reading, scope: Scope, node: ast.ClassDef) -> None:
    # The class is built when first used, from the names as they are now: `class A(A)` is common.
    as_now, conditions = Scope(scope.module, scope, dict(scope.names)), reading.conditions
    only_declares = all(map(_only_declares, node.body))
    reading.spend(len(scope.names) // 16 + len(node.body))

    def build() -> Class:
        cls = Class(node, scope)
        if not only_declares:
            cls.unreadable_because = f"the body of {node.name} does more than declare fields"
        outer, reading.conditions = reading.conditions, conditions
        _build(reading, cls, as_now)
        reading.conditions = outer
        return cls

    later = Lazy(build)
    reading.put_off.append(later)
    is_decorated = any(expressions.last_name(part) != "dataclass" for part in node.decorator_list)
    has_effects = not only_declares or (is_decorated and scope.module.name == "__main__")
    statements.bind(reading, scope, node.name, force(later) if has_effects else later)


def _only_declares(node: ast.stmt) -> bool:
    value = getattr(node, "value", None)
    if isinstance(value, ast.Call) and expressions.last_name(value.func) == "add_argument":
        return False
    return isinstance(node, _DECLARATIONS) or isinstance(value, ast.Constant)


def _build(reading: Reading, cls: Class, scope: Scope) -> None:
    node = cls.node
    for base_node in node.bases:
        base = expressions.evaluate(reading, scope, base_node)
        cls.bases.append(External(base.origin) if type(base) is Generic else base)
    ancestors = sum(len(base.lineage) if type(base) is Class else 1 for base in cls.bases)
    reading.spend(ancestors * ancestors * len(cls.bases) // 16)
    cls.lineage = _linearize(cls)
    if any(keyword.arg == "metaclass" for keyword in node.keywords):
        cls.unreadable_because = f"{node.name} has a metaclass"
    for decorator in node.decorator_list:
        called = decorator.func if isinstance(decorator, ast.Call) else decorator
        if external_name(expressions.evaluate(reading, scope, called)) == "dataclasses.dataclass":
            cls.is_dataclass = True
        else:
            cls.unreadable_because = f"{node.name} is changed by @{expressions.last_name(called)}"
            calls.call(reading, expressions.evaluate(reading, scope, decorator), Arguments([cls], {}))
    cls.body = Scope(scope.module, scope, {})
    cls.body.defining = cls
    statements.block(reading, cls.body, node.body)


def _linearize(cls: Class) -> list[Value]:
    """Python's order for looking up members, as far as the bases are known."""
    chains = [list(base.lineage) if type(base) is Class else [base] for base in cls.bases]
    chains = [[_identity(link) for link in chain] for chain in (*chains, cls.bases)]
    order: list[Value] = [cls]
    while chains := [chain for chain in chains if chain]:
        free = (chain[0] for chain in chains if not any(chain[0] in other[1:] for other in chains))
        head = next(free, chains[0][0])
        order.append(External(head) if type(head) is str else head)
        chains = [[link for link in chain if link != head] for chain in chains]
    return order


def _identity(base: Value) -> Value:
    return base if type(base) is Class else external_name(base) or UNKNOWN


def member(cls: Class, name: str, after: Class | None = None) -> Value:
    """A class attribute as the repository defines it, or ABSENT."""
    start = cls.lineage.index(after) + 1 if after in cls.lineage else 0
    for link in cls.lineage[start:]:
        if type(link) is Class and name in link.body.names:
            return force(link.body.names[name])
    return ABSENT


def instantiate(reading: Reading, cls: Class, arguments: Arguments) -> Value:
    bases = [external_name(link) for link in cls.lineage]
    for base in bases:
        if base in libraries.PARSERS:
            return parsers.create(reading, libraries.PARSERS[base], cls, arguments)
        if libraries.package_of(base) in libraries.OTHER_PARSERS:
            return calls.call(reading, External(base), arguments)
    instance = Instance(cls)
    if any(map(libraries.is_trainer, bases)):
        reading.trains_with.add("transformers")
        instance = Trainer(cls)
    constructor = member(cls, "__init__")
    if type(constructor) is Function:
        calls.follow(reading, constructor, arguments.after(instance))
    else:
        objects.escape(reading, arguments.all())
    return instance
