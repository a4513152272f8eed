"""Works out expressions. Whatever goes into one that cannot be worked out has escaped."""

from __future__ import annotations

import ast
import builtins
from collections.abc import Callable
from typing import Any

from . import calls, imports, objects, paths, statements
from .reading import MAX_TEXT, Reading
from .values import (
    ABSENT,
    ARGV,
    ARGV_COUNT,
    ARGV_TAIL,
    FIRST_WORD,
    LITERALS,
    UNKNOWN,
    Class,
    External,
    FilePath,
    Function,
    Generic,
    Items,
    Method,
    Parse,
    Parser,
    Scope,
    Settings,
    Table,
    Test,
    Value,
    elements,
    external_name,
    force,
)


def evaluate(reading: Reading, scope: Scope, node: ast.expr) -> Value:
    reading.spend(1)
    if type(node) is ast.Constant:
        return node.value if type(node.value) in LITERALS else UNKNOWN
    return _EXPRESSIONS.get(type(node), _other)(reading, scope, node)


def last_name(node: ast.expr) -> str:
    return node.id if isinstance(node, ast.Name) else getattr(node, "attr", "")


def look_up(scope: Scope, name: str) -> Value:
    """The value of a name, which may still be `Lazy`."""
    inner: Scope | None = scope.declared_outside.get(name, scope)
    while inner:
        if name in inner.names:
            return inner.names[name]
        inner = inner.outer
    if hasattr(builtins, name):
        return External(name)
    return imports.from_starred_library(scope.module, name) or UNKNOWN


def truth(value: Value) -> Value:
    """True, False, a `Test` or unknown."""
    if type(value) in LITERALS or type(value) is tuple:
        return bool(value)
    if type(value) is Parse:
        return Test("leftovers", value)
    if type(value) in (Parser, Class, Function):
        return True
    return value if type(value) is Test else UNKNOWN


def any_item(reading: Reading, scope: Scope, node: ast.expr) -> Value:
    """What a loop over this expression can be given."""
    value = evaluate(reading, scope, node)
    parts = elements(value)
    if parts and all(type(part) is Settings for part in parts):
        return parts[0]
    objects.escape(reading, value if parts is None else parts)
    return UNKNOWN


def _other(reading: Reading, scope: Scope, node: ast.expr) -> Value:
    for part in ast.iter_child_nodes(node):
        if isinstance(part, ast.expr):
            objects.escape(reading, evaluate(reading, scope, part))
    return UNKNOWN


def spread(reading: Reading, scope: Scope, nodes: list[ast.expr]) -> tuple[list[Value], bool]:
    """The values up to the first `*` of something unknown, and whether those are all."""
    values: list[Value] = []
    complete = True
    for node in nodes:
        starred = isinstance(node, ast.Starred)
        value = evaluate(reading, scope, node.value if isinstance(node, ast.Starred) else node)
        parts = elements(value) if starred else (value,)
        if parts is None or not complete or len(values) + len(parts) > MAX_TEXT:
            complete = False
            objects.escape(reading, value)
        else:
            values += parts
            reading.spend(len(parts) // 16)
    return values, complete


def _sequence(reading: Reading, scope: Scope, node: ast.Tuple | ast.List | ast.Set) -> Value:
    values, complete = spread(reading, scope, node.elts)
    if not complete:
        objects.escape(reading, tuple(values))
        return UNKNOWN
    return tuple(values) if isinstance(node, ast.Tuple) else Items(tuple(values))


def _dict(reading: Reading, scope: Scope, node: ast.Dict) -> Value:
    entries, complete = {}, True
    for key_node, value_node in zip(node.keys, node.values, strict=True):
        key = evaluate(reading, scope, key_node) if key_node else ABSENT
        value = evaluate(reading, scope, value_node)
        if type(key) in LITERALS:
            entries[key] = value
        elif key is ABSENT and type(value) is Table and value.entries is not None:
            entries.update(value.entries)
        else:
            complete = False
            objects.escape(reading, value)
    table = Table(entries)
    if not complete:
        objects.escape(reading, table)
    return table


def union(parts: tuple[Value, ...]) -> Value:
    members: dict[object, Value] = {}
    for part in parts:
        is_union = type(part) is Generic and part.origin == "typing.Union"
        for member in part.parameters if is_union else (part,):
            members.setdefault(external_name(member) or id(member), member)
    return Generic("typing.Union", tuple(members.values())) if len(members) != 1 else parts[0]


def _subscript(reading: Reading, scope: Scope, node: ast.Subscript) -> Value:
    owner = evaluate(reading, scope, node.value)
    if isinstance(node.slice, ast.Slice):
        bounds = (node.slice.lower, node.slice.upper, node.slice.step)
        return _slice(reading, owner, [bound and evaluate(reading, scope, bound) for bound in bounds])
    key = evaluate(reading, scope, node.slice)
    if owner is ARGV or owner is ARGV_TAIL:
        if owner is ARGV and key == 0:
            return reading.program
        return FIRST_WORD if key == (1 if owner is ARGV else 0) else UNKNOWN
    if type(owner) is External:
        parameters = key if type(key) is tuple else (key,)
        if owner.name in ("typing.Optional", "typing.Union"):
            return union((*parameters, None) if owner.name == "typing.Optional" else parameters)
        if owner.name.startswith("typing.") or owner.name in ("list", "dict", "tuple", "dataclasses.InitVar"):
            return Generic(owner.name, parameters)
    parts = elements(owner)
    if parts is not None and type(key) is int and -len(parts) <= key < len(parts):
        return parts[key]
    if type(owner) is Table and owner.entries and type(key) in LITERALS and key in owner.entries:
        return owner.entries[key]
    if type(owner) is Method and type(owner.receiver) is FilePath and owner.function == "parents":
        return paths.ancestor(owner.receiver, key)
    objects.escape(reading, owner)
    return UNKNOWN


def _slice(reading: Reading, owner: Value, bounds: list[Value]) -> Value:
    if owner is ARGV and bounds == [1, None, None]:
        return ARGV_TAIL
    parts = elements(owner)
    if parts is not None and all(type(bound) in (int, type(None)) for bound in bounds) and bounds[2] != 0:
        return parts[slice(*bounds)] if type(owner) is tuple else Items(parts[slice(*bounds)])
    # Another slice of sys.argv is a copy, and a parser that is given it is open.
    if owner is not ARGV:
        objects.escape(reading, owner)
    return UNKNOWN


def _binary(reading: Reading, scope: Scope, node: ast.BinOp) -> Value:
    left, right = evaluate(reading, scope, node.left), evaluate(reading, scope, node.right)
    if isinstance(node.op, ast.Add) and type(left) is type(right):
        if type(left) in (str, tuple) and len(left) + len(right) <= MAX_TEXT:
            return left + right
        if (
            type(left) is Items
            and left.values
            and right.values
            and len(left.values + right.values) < MAX_TEXT
        ):
            return Items(left.values + right.values)
    if isinstance(node.op, ast.Div) and type(left) is FilePath:
        return paths.call(reading, "pathlib.Path", [left, right])
    if isinstance(node.op, ast.BitOr) and {type(left), type(right)} & {External, Generic, Class, type(None)}:
        return union((left, right))
    if not (isinstance(node.op, ast.Mod) and type(left) is str):
        objects.escape(reading, (left, right))
    return UNKNOWN


def _unary(reading: Reading, scope: Scope, node: ast.UnaryOp) -> Value:
    value = evaluate(reading, scope, node.operand)
    if isinstance(node.op, ast.USub) and type(value) in (int, float):
        return -value
    test = truth(value) if isinstance(node.op, ast.Not) else UNKNOWN
    if type(test) is Test:
        return Test(test.meaning, test.detail, when=not test.when)
    return not test if type(test) is bool else UNKNOWN


def _compare(reading: Reading, scope: Scope, node: ast.Compare) -> Value:
    left, right, *more = (evaluate(reading, scope, part) for part in (node.left, *node.comparators))
    operator = type(node.ops[0])
    if not reading.in_file_branch and (
        left is FIRST_WORD or (right in (ARGV, ARGV_TAIL) and left is not None)
    ):
        reading.doubt("the program looks for words on its command line by itself")
    if more:
        return UNKNOWN
    if left is ARGV_COUNT and operator is ast.Eq and right == 2:
        return Test("one_argument")
    if type(left) is Test and left.meaning == "leftovers" and right == 0:
        if operator in (ast.Eq, ast.NotEq, ast.Gt):
            return Test(left.meaning, left.detail, when=left.when is (operator is not ast.Eq))
    elif operator in (ast.Eq, ast.NotEq) and type(left) in LITERALS and type(right) in LITERALS:
        return (left == right) is (operator is ast.Eq)
    elif operator in (ast.Is, ast.IsNot) and right is None:
        if type(left) in (*LITERALS, tuple, Items, Table, Parser, Class) or left in (ARGV, ARGV_TAIL):
            return (left is None) is (operator is ast.Is)
    elif type(left) is Parse or type(right) is Parse:
        objects.escape(reading, (left, right))
    return UNKNOWN


def _boolean(reading: Reading, scope: Scope, node: ast.BoolOp) -> Value:
    decides = isinstance(node.op, ast.Or)
    outer, undecided = reading.conditions, []
    for part in node.values:
        value = evaluate(reading, scope, part)
        test = truth(value)
        if test is decides or part is node.values[-1]:
            undecided.append(value)
            break
        if type(test) is not bool:
            undecided.append(value)
            reading.conditions = (*outer, (reading.new_branch(), True))
    reading.conditions = outer
    if len(undecided) == 1:
        return undecided[0]
    tests = [value for value in undecided if type(value) is Test and value.when]
    files = [test for test in tests if test.meaning == "first_argument"]
    if files and (not decides or len(files) == len(undecided)):
        alone = any(test.meaning == "one_argument" for test in tests)
        suffixes = tuple(suffix for test in files for suffix in test.detail)
        return Test("only_argument" if alone else "first_argument", suffixes)
    objects.escape(reading, tuple(undecided))
    return UNKNOWN


def _choose(reading: Reading, scope: Scope, node: ast.IfExp) -> Value:
    test = truth(evaluate(reading, scope, node.test))
    if type(test) is bool:
        return evaluate(reading, scope, node.body if test else node.orelse)
    values: list[Value] = []
    statements.either(
        reading,
        scope,
        lambda: values.append(evaluate(reading, scope, node.body)),
        lambda: values.append(evaluate(reading, scope, node.orelse)),
    )
    return statements.merge(reading, *values)


def _text(reading: Reading, scope: Scope, node: ast.JoinedStr) -> Value:
    parts: list[Value] = []
    for part in node.values:
        if isinstance(part, ast.FormattedValue):
            value = evaluate(reading, scope, part.value)
            parts.append(value if part.conversion == -1 and not part.format_spec else UNKNOWN)
        else:
            parts.append(evaluate(reading, scope, part))
    if all(type(part) is str for part in parts) and sum(map(len, parts)) <= MAX_TEXT:
        return "".join(parts)
    return UNKNOWN


def _comprehension(
    reading: Reading, scope: Scope, node: ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp
) -> Value:
    inner, outer = Scope(scope.module, scope, {}), reading.conditions
    for loop in node.generators:
        statements.assign(reading, inner, loop.target, any_item(reading, inner, loop.iter))
        reading.conditions = (*outer, (reading.new_branch(), True))
        for test in loop.ifs:
            evaluate(reading, inner, test)
    _other(reading, inner, node)
    reading.conditions = outer
    return UNKNOWN


def _named(reading: Reading, scope: Scope, node: ast.NamedExpr) -> Value:
    value = evaluate(reading, scope, node.value)
    statements.assign(reading, scope, node.target, value)
    return value


def _attribute(reading: Reading, scope: Scope, node: ast.Attribute) -> Value:
    return objects.attribute(reading, evaluate(reading, scope, node.value), node.attr)


_EXPRESSIONS: dict[type, Callable[[Reading, Scope, Any], Value]] = {
    ast.Attribute: _attribute,
    ast.BinOp: _binary,
    ast.BoolOp: _boolean,
    ast.Call: lambda *given: calls.evaluate(*given),
    ast.Compare: _compare,
    ast.Dict: _dict,
    ast.DictComp: _comprehension,
    ast.GeneratorExp: _comprehension,
    ast.IfExp: _choose,
    ast.JoinedStr: _text,
    ast.Lambda: lambda _, scope, node: Function(node, scope),
    ast.List: _sequence,
    ast.ListComp: _comprehension,
    ast.Name: lambda _, scope, node: force(look_up(scope, node.id)),
    ast.NamedExpr: _named,
    ast.Set: _sequence,
    ast.SetComp: _comprehension,
    ast.Subscript: _subscript,
    ast.Tuple: _sequence,
    ast.UnaryOp: _unary,
}
