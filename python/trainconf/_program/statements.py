"""Follows statements. Where a test cannot be decided, both sides are followed and their names merged."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from typing import Any

from . import calls, classes, expressions, imports, objects
from .reading import Reading
from .values import (
    ABSENT,
    LITERALS,
    UNKNOWN,
    External,
    Function,
    Instance,
    Lazy,
    Marker,
    Parse,
    Scope,
    Settings,
    Test,
    Trainer,
    Unknown,
    Value,
    elements,
    force,
)

# How a block ends: None if it runs to its end, or one of these.
Ending = str | None
RETURNS, STOPS, JUMPS = "returns", "stops", "jumps"
STOPPED = Marker()  # the value of a call that ends the process
_CATCHES_REFUSAL = {"BaseException", "Exception", "SystemExit", "ValueError", "ArgumentError"}


def block(reading: Reading, scope: Scope, body: Sequence[ast.stmt]) -> Ending:
    reading.spend(len(body))
    for node in body:
        if ending := _STATEMENTS.get(type(node), _other)(reading, scope, node):
            return ending
    return None


def merge(reading: Reading, one: Value, other: Value) -> Value:
    """A value that is either of the two."""
    if one is other or other is ABSENT:
        return one
    if one is ABSENT:
        return other
    reading.spend(1)
    if type(one) is Lazy or type(other) is Lazy:
        if type(one) in (Lazy, External, Unknown, type(None)) and not isinstance(other, Instance):
            return Lazy(lambda: merge(reading, force(one), force(other)))
        return merge(reading, force(one), force(other))
    if type(one) is type(other):
        if (type(one) in LITERALS and one == other) or (type(one) is External and one.name == other.name):
            return one
        if type(one) is tuple and len(one) == len(other):
            return tuple(merge(reading, *pair) for pair in zip(one, other, strict=True))
    # What is done to these matters more than which object it is.
    for kept, lost in ((one, other), (other, one)):
        if type(kept) in (Settings, Trainer):
            objects.escape(reading, lost)
            return kept
    objects.escape(reading, (one, other))
    return UNKNOWN


def bind(reading: Reading, scope: Scope, name: str, value: Value) -> None:
    if outside := scope.declared_outside.get(name):
        if reading.conditions:
            value = merge(reading, outside.names.get(name, ABSENT), value)
        reading.uneventful_calls.clear()
        scope = outside
    scope.names[name] = value


def assign(reading: Reading, scope: Scope, target: ast.expr, value: Value) -> None:
    if isinstance(target, ast.Name):
        bind(reading, scope, target.id, value)
    elif isinstance(target, ast.Attribute):
        owner = expressions.evaluate(reading, scope, target.value)
        if type(owner) is Unknown and "arg" in expressions.last_name(target.value).lower():
            reading.assigned.add(target.attr)
        objects.set_attribute(reading, owner, target.attr, value)
    elif isinstance(target, ast.Subscript):
        owner = expressions.evaluate(reading, scope, target.value)
        objects.set_item(reading, owner, expressions.evaluate(reading, scope, target.slice), value)
    elif isinstance(target, ast.Starred):
        assign(reading, scope, target.value, value)
    elif isinstance(target, (ast.Tuple, ast.List)):
        for inner, part in zip(target.elts, _unpack(reading, target.elts, value), strict=True):
            assign(reading, scope, inner, part)


def _unpack(reading: Reading, targets: list[ast.expr], value: Value) -> Sequence[Value]:
    parts = elements(value)
    star = next((at for at, target in enumerate(targets) if isinstance(target, ast.Starred)), None)
    if parts is not None and star is None and len(parts) == len(targets):
        return parts
    if parts is not None and star is not None and len(parts) >= len(targets) - 1:
        end = len(parts) - (len(targets) - star - 1)
        return (*parts[:star], parts[star:end], *parts[end:])
    objects.escape(reading, value)
    return [value if type(value) is Settings else UNKNOWN] * len(targets)


def either(
    reading: Reading,
    scope: Scope,
    first: Callable[[], Ending],
    second: Callable[[], Ending] = lambda: None,
) -> Ending:
    """Follows two ways of which one is taken."""
    names, outer, branch = scope.names, reading.conditions, reading.new_branch()
    going_on, endings = [], []
    reading.spend(len(names) // 16)
    for side, way in ((True, first), (False, second)):
        scope.names, reading.conditions = dict(names), (*outer, (branch, side))
        ending = way()
        endings.append(ending)
        # After `break` or `continue` the names are still in use.
        if ending in (None, JUMPS):
            going_on.append((scope.names, reading.conditions, ending))
    reading.conditions = outer
    if not going_on:
        return RETURNS if RETURNS in endings else STOPS
    scope.names = names = going_on[0][0]
    if len(going_on) == 2:
        for name, value in going_on[1][0].items():
            if names.get(name, ABSENT) is not value:
                names[name] = merge(reading, names.get(name, ABSENT), value)
    # What follows an early return is conditional too.
    inner = [conditions for _, conditions, ending in going_on if ending is None]
    if len(inner) == 1 and (STOPS not in endings or len(inner[0]) > len(outer) + 1):
        reading.conditions = inner[0]
    elif any(len(conditions) > len(outer) + 1 for conditions in inner):
        reading.conditions = (*outer, (reading.new_branch(), True))
    return None if inner else JUMPS


def _if(reading: Reading, scope: Scope, node: ast.If) -> Ending:
    test = expressions.truth(expressions.evaluate(reading, scope, node.test))
    if type(test) is bool:
        return block(reading, scope, node.body if test else node.orelse)

    def side(body: list[ast.stmt], taken: bool) -> Ending:
        if type(test) is Test and test.when is taken:
            return _block_where(reading, scope, body, test)
        return block(reading, scope, body)

    return either(reading, scope, lambda: side(node.body, True), lambda: side(node.orelse, False))


def _block_where(reading: Reading, scope: Scope, body: list[ast.stmt], test: Test) -> Ending:
    """Follows a block in which the test's meaning holds."""
    conditions = reading.conditions
    if test.meaning == "do_train":
        reading.do_train_conditions.add(conditions[-1])
    if test.meaning in ("only_argument", "first_argument"):
        reading.config_file_ways.add(test.meaning)
        reading.config_file_suffixes.update(test.detail)
        reading.parsed.add(conditions)
        before, reading.in_file_branch = reading.in_file_branch, True
        ending = block(reading, scope, body)
        reading.in_file_branch = before
        return ending
    ending = block(reading, scope, body)
    if test.meaning == "leftovers" and ending == STOPS and reading.conditions == conditions:
        _refuse_leftovers(test.detail, conditions[:-1])
    return ending


def _refuse_leftovers(parse: Parse, conditions: Sequence[object]) -> None:
    if set(conditions) <= set(parse.conditions):
        parse.refuses_unknown = True


def _assert(reading: Reading, scope: Scope, node: ast.Assert) -> None:
    test = expressions.truth(expressions.evaluate(reading, scope, node.test))
    if type(test) is Test and test.meaning == "leftovers" and not test.when:
        _refuse_leftovers(test.detail, reading.conditions)


def repeat(reading: Reading, scope: Scope, body: Callable[[], Ending]) -> None:
    """Follows a body that runs any number of times, until a further round would tell nothing new."""
    outer, returned = reading.conditions, scope.returned
    while True:
        known = [name for name, value in scope.names.items() if type(value) is not Unknown]
        either(reading, scope, body)
        if not any(type(scope.names.get(name)) is Unknown for name in known):
            break
    if scope.returned is returned:
        reading.conditions = outer


def _loop(reading: Reading, scope: Scope, node: ast.For | ast.AsyncFor | ast.While) -> None:
    def body() -> Ending:
        if isinstance(node, ast.While):
            objects.escape(reading, expressions.evaluate(reading, scope, node.test))
        else:
            assign(reading, scope, node.target, item)
        return block(reading, scope, node.body)

    item = UNKNOWN if isinstance(node, ast.While) else expressions.any_item(reading, scope, node.iter)
    repeat(reading, scope, body)
    if node.orelse:
        either(reading, scope, lambda: block(reading, scope, node.orelse))


def _try(reading: Reading, scope: Scope, node: ast.Try) -> Ending:
    reading.spend(len(scope.names) // 16)
    before, parses, outer = dict(scope.names), len(reading.parses), reading.conditions
    ending = block(reading, scope, node.body)
    parsed_inside = len(reading.parses) > parses
    ending = ending or block(reading, scope, node.orelse)

    def handle(handler: ast.ExceptHandler) -> Ending:
        # The body may have stopped anywhere. Names that only the handler sets keep their old value.
        for name, value in before.items():
            if scope.names.get(name) is not value:
                scope.names[name] = merge(reading, value, scope.names.get(name, ABSENT))
        if handler.name:
            scope.names[handler.name] = UNKNOWN
        handled = block(reading, scope, handler.body)
        endings.append(handled)
        caught = [handler.type] if not isinstance(handler.type, ast.Tuple) else handler.type.elts
        swallows = any(kind is None or expressions.last_name(kind) in _CATCHES_REFUSAL for kind in caught)
        if parsed_inside and swallows and handled != STOPS:
            reading.open_because = reading.open_because or "the program catches its parser's errors"
        return handled

    endings = [ending]
    for handler in node.handlers:
        either(reading, scope, lambda handler=handler: handle(handler))  # type: ignore[misc]
    if ending and None in endings:
        reading.conditions, ending = (*outer, (reading.new_branch(), True)), None
    elif ending == STOPS:
        ending = next((other for other in endings if other != STOPS), STOPS)
    return block(reading, scope, node.finalbody) or ending


def _with(reading: Reading, scope: Scope, node: ast.With | ast.AsyncWith) -> Ending:
    for item in node.items:
        objects.escape(reading, expressions.evaluate(reading, scope, item.context_expr))
        if item.optional_vars:
            assign(reading, scope, item.optional_vars, UNKNOWN)
    return block(reading, scope, node.body)


def _match(reading: Reading, scope: Scope, node: ast.Match) -> None:
    def follow(case: ast.match_case) -> Ending:
        for part in ast.walk(case.pattern):
            if name := getattr(part, "name", None) or getattr(part, "rest", None):
                bind(reading, scope, name, UNKNOWN)
        if case.guard:
            expressions.evaluate(reading, scope, case.guard)
        return block(reading, scope, case.body)

    objects.escape(reading, expressions.evaluate(reading, scope, node.subject))
    for case in node.cases:
        repeat(reading, scope, lambda case=case: follow(case))  # type: ignore[misc]


def _expression(reading: Reading, scope: Scope, node: ast.Expr) -> Ending:
    return STOPS if expressions.evaluate(reading, scope, node.value) is STOPPED else None


def _assign(reading: Reading, scope: Scope, node: ast.Assign | ast.AnnAssign) -> None:
    if node.value:
        value = expressions.evaluate(reading, scope, node.value)
        for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
            assign(reading, scope, target, value)


def _update(reading: Reading, scope: Scope, node: ast.AugAssign) -> None:
    old, added = (expressions.evaluate(reading, scope, part) for part in (node.target, node.value))
    objects.escape(reading, (old, added))
    assign(reading, scope, node.target, UNKNOWN)


def _delete(reading: Reading, scope: Scope, node: ast.Delete) -> None:
    for target in node.targets:
        assign(reading, scope, target, UNKNOWN)


def _return(reading: Reading, scope: Scope, node: ast.Return) -> Ending:
    value = expressions.evaluate(reading, scope, node.value) if node.value else None
    scope.returned = merge(reading, scope.returned, value)
    return RETURNS


def _raise(reading: Reading, scope: Scope, node: ast.Raise) -> Ending:
    if node.exc:
        expressions.evaluate(reading, scope, node.exc)
    # A side that fails is no way around parsing or training.
    if reading.conditions:
        reading.parsed.add(reading.conditions)
        reading.trained.add(reading.conditions)
    return STOPS


def _declare(_reading: Reading, scope: Scope, node: ast.Global | ast.Nonlocal) -> None:
    for name in node.names:
        outer = scope.outer if isinstance(node, ast.Nonlocal) else None
        while outer and name not in outer.names:
            outer = outer.outer
        scope.declared_outside[name] = outer or scope.module.scope


def _function(reading: Reading, scope: Scope, node: ast.FunctionDef | ast.AsyncFunctionDef) -> None:
    function = Function(node, scope)
    if not node.decorator_list:
        bind(reading, scope, node.name, function)
        return
    decorated = Lazy(lambda: calls.decorate(reading, scope, function, node.decorator_list))
    reading.put_off.append(decorated)
    is_in_program = scope is scope.module.scope and scope.module.name == "__main__"
    bind(reading, scope, node.name, force(decorated) if is_in_program else decorated)


def _other(reading: Reading, scope: Scope, node: ast.stmt) -> Ending:
    """A statement of a Python newer than 3.10."""
    if hasattr(node, "handlers"):
        return _try(reading, scope, node)  # type: ignore[arg-type]
    if isinstance(name := getattr(node, "name", None), ast.Name):
        bind(reading, scope, name.id, UNKNOWN)
    return None


_STATEMENTS: dict[type, Callable[[Reading, Scope, Any], Ending]] = {
    ast.AnnAssign: _assign,
    ast.Assert: _assert,
    ast.Assign: _assign,
    ast.AsyncFor: _loop,
    ast.AsyncFunctionDef: _function,
    ast.AsyncWith: _with,
    ast.AugAssign: _update,
    ast.Break: lambda *_: JUMPS,
    ast.ClassDef: lambda *given: classes.define(*given),
    ast.Continue: lambda *_: JUMPS,
    ast.Delete: _delete,
    ast.Expr: _expression,
    ast.For: _loop,
    ast.FunctionDef: _function,
    ast.Global: _declare,
    ast.If: _if,
    ast.Import: lambda *given: imports.import_modules(*given),
    ast.ImportFrom: lambda *given: imports.import_names(*given),
    ast.Match: _match,
    ast.Nonlocal: _declare,
    ast.Raise: _raise,
    ast.Return: _return,
    ast.Try: _try,
    ast.While: _loop,
    ast.With: _with,
}
