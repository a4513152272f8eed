"""The conditions under which a framework refuses to start, as steps that the core follows.

A step is `["if", test, steps, steps]`, `["set", name, value]`, `["refuse"]`, `["return"]`,
`["call", routine]` or `["forget"]`, which makes every key unknown. A name that starts with `$` belongs to its
routine. A value is a literal or `[operator, *operands]`, and `["?"]` stands for all that depends on more than
the recipe. rust/core/src/libraries/recipes/startup/ gives them their meaning.
"""

import ast
import copy
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

from .declarations import Class, Declarations, NotConstantError
from .spans import Table

Step = list[Any]
UNKNOWN = ["?"]

_ARITHMETIC = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Mod: "%", ast.FloorDiv: "//"}
_COMPARISONS = {ast.Eq: "==", ast.Is: "is", ast.Lt: "<", ast.LtE: "<=", ast.In: "in"}
_NEGATIONS = {ast.NotEq: "==", ast.IsNot: "is", ast.NotIn: "in"}
_MIRRORED = {ast.Gt: "<", ast.GtE: "<="}
_SKIPS_PARTS = (ast.BoolOp, ast.IfExp, ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_MUTATORS = {"append", "extend", "insert", "remove", "pop", "update", "setdefault", "clear", "add", "sort"}


def _literal(value: Any) -> Any:
    if isinstance(value, dict):
        return UNKNOWN if value else ["map"]
    return ["list", *map(_literal, value)] if isinstance(value, list) else value


def _walk(tree: Any) -> Iterator[Step]:
    if isinstance(tree, list):
        yield tree
        for part in tree:
            yield from _walk(part)


class _Substitute(ast.NodeTransformer):
    def __init__(self, name: str, value: Any) -> None:
        self._name, self._value = name, value

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return ast.Constant(self._value) if node.id == self._name else node


@dataclass
class Routines:
    """The routines of one release, by name."""

    declarations: Declarations
    # Expressions of the source that the core can tell from the launch, with the core's name for each.
    facts: dict[str, Any] = field(default_factory=dict)
    # The variables whose attributes are the recipe's keys.
    holders: Collection[str] = ("self",)
    steps: dict[str, list[Step]] = field(default_factory=dict)

    def call(self, path: str, function: ast.FunctionDef, owner: Class | None, of: Class | None) -> Step:
        """The step that runs a function. `owner` defines it, and `of` is the class of `self`."""
        name = ".".join([*dict.fromkeys(each.node.name for each in (of, owner) if each), function.name])
        if name not in self.steps:
            self.steps[name] = []
            self.steps[name] = Translator(self, path, function, owner, of).block(function.body)
        return ["call", name]

    def validate(self, path: str, function: ast.FunctionDef, key: str) -> Step:
        """The step that runs pydantic's validator of one field, which sees only a value that is written."""
        name, variable = f"{function.name}({key})", f"${function.args.args[1].arg}"
        body = Translator(self, path, function, None, None).block(function.body)
        results = [part.value for part in ast.walk(function) if isinstance(part, ast.Return)]
        is_kept = all(result and f"${ast.unparse(result)}" == variable for result in results)
        is_kept = is_kept and ["set", variable] not in (step[:2] for step in _walk(body))
        self.steps[name] = [["set", variable, ["written", key, None]], *body]
        changes = [] if is_kept else [["set", key, UNKNOWN]]
        return ["if", ["is", ["written", key, None], None], [], [["call", name], *changes]]

    def method(self, of: Class, name: str, among: list[Class] | None = None) -> list[Step]:
        """The step that runs a method, if the package defines it."""
        lineage = self.declarations.lineage(of) if among is None else among
        owner = next((each for each in lineage if name in each.methods), None)
        return [self.call(owner.path, owner.methods[name], owner, of)] if owner else []

    def table(self, entries: dict[str, list[Step]], wanted: Collection[str] = ()) -> Table:
        """The routines without the steps that lead neither to a refusal nor to one of the `wanted` keys."""
        steps = self.steps | entries
        while True:
            read = {name: _names_read(body) for name, body in steps.items()}
            keys = {key for names in read.values() for key in names if not key.startswith("$")} | {*wanted}
            called = {step[1] for step in _walk([*steps.values()]) if step[:1] == ["call"]} | {*entries}
            pruned = {
                name: _pruned(steps[name], keys | read[name], steps) for name in steps if name in called
            }
            pruned = {name: body for name, body in pruned.items() if name in entries or _acts(body)}
            if pruned == steps:
                return {name: {"steps": body} for name, body in steps.items()}
            steps = pruned


def _names_read(steps: list[Step]) -> set[str]:
    return {part[1] for part in _walk(steps) if part[:1] in (["key"], ["written"])}


def _acts(steps: list[Step]) -> bool:
    return any(part[:1] in (["set"], ["refuse"], ["call"], ["forget"]) for part in _walk(steps))


def _pruned(steps: list[Step], live: set[str], routines: Collection[str], is_sure: bool = True) -> list[Step]:
    kept: list[Step] = []
    for step in steps:
        match step:
            case ["if", test, *branches]:
                sure = is_sure and test != UNKNOWN
                then, otherwise = (_pruned(branch, live, routines, sure) for branch in branches)
                if then or otherwise:
                    kept.append(["if", test, then, otherwise])
            case ["set", name, _] if name not in live:
                pass
            case ["call", name] if name not in routines:
                pass
            case ["refuse"] if not is_sure:
                pass
            case _:
                kept.append(step)
    return kept


class Translator:
    """Turns one function into steps."""

    def __init__(
        self, routines: Routines, path: str, function: ast.FunctionDef, owner: Class | None, of: Class | None
    ) -> None:
        self._routines, self._declarations = routines, routines.declarations
        self._path, self._owner, self._of = path, owner, of
        parameters = [parameter.arg for parameter in function.args.args]
        stored = [node for node in ast.walk(function) if isinstance(node, ast.Name)]
        self._locals = {*parameters, *(node.id for node in stored if isinstance(node.ctx, ast.Store))}
        # A pydantic validator of the raw input takes it as a mapping.
        is_raw = any(
            "model_validator(mode='before')" in ast.unparse(mark) for mark in function.decorator_list
        )
        self._mapping = parameters[1] if is_raw else None
        self._constants: dict[str, ast.expr] = {}
        # The keys whose value a variable may be, so that changing the one changes the other.
        self._aliases: dict[str, set[str]] = {}

    def block(self, body: list[ast.stmt]) -> list[Step]:
        """The steps of some statements."""
        return [step for statement in body for step in self._statement(statement)]

    def _perhaps(self, steps: list[Step]) -> list[Step]:
        return [["if", UNKNOWN, steps, []]]

    def _statement(self, node: ast.stmt) -> list[Step]:
        match node:
            case ast.If(test, body, orelse):
                return [*self._effects(test), ["if", self.value(test), self.block(body), self.block(orelse)]]
            case ast.Raise():
                return [["refuse"]]
            case ast.Assert(test):
                return [["if", self.value(test), [], [["refuse"]]]]
            case ast.Return(result):
                return [*(self._effects(result) if result else []), ["return"]]
            case ast.Assign([target], value) | ast.AnnAssign(target, _, ast.expr() as value):
                if isinstance(target, ast.Name):
                    self._constants[target.id] = ast.Name("") if target.id in self._constants else value
                return [*self._effects(value), *self._assign(target, self.value(value))]
            case ast.AugAssign(target, operator, value):
                return self._assign(target, self.value(ast.BinOp(target, operator, value)))
            case ast.Assign(targets) | ast.Delete(targets):
                return [step for target in targets for step in self._assign(target, UNKNOWN)]
            case ast.Expr(value):
                return self._effects(value)
            case ast.With(body=body):
                return self.block(body)
            case ast.For(target, over, body, orelse):
                leaves = any(isinstance(part, ast.Break | ast.Continue) for part in ast.walk(node))
                if not leaves and (rounds := self._unrolled(target, over, body)) is not None:
                    return [step for each in rounds for step in self.block(each)]
                return self._perhaps([*self._assign(target, UNKNOWN), *self.block(body + orelse)])
            case ast.FunctionDef() | ast.ClassDef():
                return []
        inner = [part for part in ast.walk(node) if isinstance(part, ast.ExceptHandler | ast.match_case)]
        own = [part for part in ast.iter_child_nodes(node) if isinstance(part, ast.stmt)]
        return self._perhaps(self.block([*own, *(statement for part in inner for statement in part.body)]))

    def _unrolled(self, target: ast.expr, over: ast.expr, body: list[Any]) -> list[list[Any]] | None:
        """A loop's body for each item, if the items are constants."""
        try:
            items = self._constant(self._constants.get(over.id, over) if isinstance(over, ast.Name) else over)
        except NotConstantError:
            return None
        if not isinstance(target, ast.Name) or not isinstance(items, list | dict):
            return None
        return [[_Substitute(target.id, item).visit(copy.deepcopy(part)) for part in body] for item in items]

    def _constant(self, node: ast.expr) -> Any:
        if any(isinstance(part, ast.Name) and part.id in self._locals for part in ast.walk(node)):
            raise NotConstantError
        return self._declarations.constant(self._path, node)

    def _name(self, node: ast.expr) -> str | None:
        """The key or variable that an expression names."""
        match node:
            case ast.Attribute(ast.Name(holder), name) if holder in self._routines.holders:
                return name
            case ast.Subscript(ast.Name(self._mapping), ast.Constant(str(name))):
                return name
            case ast.Name(name) if name in self._locals:
                return f"${name}"
        return None

    def _assign(self, target: ast.expr, value: Any) -> list[Step]:
        if name := self._name(target):
            if name.startswith("$"):
                self._aliases.setdefault(name, set()).update(_names_read([value]))
            return [["set", name, value]]
        match target:
            case ast.Tuple(parts):
                return [step for part in parts for step in self._assign(part, UNKNOWN)]
            case ast.Subscript(whole) | ast.Attribute(whole):
                return self._changed(whole)
        return []

    def _changed(self, whole: ast.expr) -> list[Step]:
        """The steps for a change inside a value."""
        if isinstance(whole, ast.Name) and whole.id == self._mapping:
            return [["forget"]]
        names = _names_read([self.value(whole)])
        if isinstance(whole, ast.Name):
            self._constants[whole.id] = ast.Name("")
        names |= {key for name in names for key in self._aliases.get(name, ())}
        return [["set", name, UNKNOWN] for name in sorted(names)]

    def _effects(self, node: ast.expr) -> list[Step]:
        """What computing an expression changes or refuses."""
        steps: list[Step] = []
        skippable = [part for part in ast.walk(node) if isinstance(part, _SKIPS_PARTS)]
        unsure = {inner for part in skippable for inner in ast.walk(part)}
        for part in ast.walk(node):
            if isinstance(part, ast.NamedExpr):
                steps += self._assign(part.target, self.value(part.value))
            elif isinstance(part, ast.Call):
                steps += self._perhaps(self._call(part)) if part in unsure else self._call(part)
        return steps

    def _call(self, call: ast.Call) -> list[Step]:
        routines, of = self._routines, self._of
        match call:
            case ast.Call(ast.Name("setattr"), [ast.Name(holder), name, value]) if holder in routines.holders:
                is_named = isinstance(name, ast.Constant)
                return [["set", self._constant(name), self.value(value)] if is_named else ["forget"]]
            case ast.Call(ast.Attribute(ast.Name(self._mapping), "pop"), [ast.Constant(name), *_]):
                return [["set", name, UNKNOWN]]
            case ast.Call(ast.Attribute(ast.Name("self"), name)) if of:
                return routines.method(of, name)
            case ast.Call(ast.Attribute(ast.Call(ast.Name("super")), name)) if of and self._owner:
                lineage = self._declarations.lineage(of)
                return routines.method(of, name, lineage[lineage.index(self._owner) + 1 :])
            case ast.Call(ast.Attribute(ast.Name(base), name), [ast.Name("self"), *_]) if of:
                declared = self._declarations.class_named(self._path, base)
                if declared in self._declarations.lineage(of):
                    return routines.method(of, name, self._declarations.lineage(declared))
            case ast.Call(ast.Attribute(whole, name)) if name in _MUTATORS:
                return self._changed(whole)
            case ast.Call(ast.Name(name), [_, *_] as given) if not of:
                found = self._declarations.find(self._path, name)
                if found and isinstance(function := found[1], ast.FunctionDef):
                    pairs = zip(given, function.args.args, strict=False)
                    if all(ast.unparse(value) == each.arg in routines.holders for value, each in pairs):
                        return [routines.call(found[0], function, None, None)]
        return []

    def value(self, node: ast.expr) -> Any:
        """An expression in the core's terms."""
        if (text := ast.unparse(node)) in self._routines.facts:
            return self._routines.facts[text]
        if name := self._name(node):
            return self._key(name)
        try:
            return _literal(self._constant(node))
        except NotConstantError:
            value = self._computed(node)
        # These two can have a result although an operand is unknown.
        is_lost = (
            isinstance(value, list) and UNKNOWN in value[1:3] and value[0] not in ("and", "or", "written")
        )
        return UNKNOWN if is_lost else value

    def _key(self, name: str) -> Any:
        for owner in self._declarations.lineage(self._of) if self._of else []:
            match owner.methods.get(name):
                case ast.FunctionDef(body=[ast.Return(ast.expr() as result)], decorator_list=[_, *_]):
                    return self.value(result) if owner.path == self._path else UNKNOWN
        return ["key", name]

    def _computed(self, node: ast.expr) -> Any:
        match node:
            case ast.BoolOp(operator, values):
                return ["and" if isinstance(operator, ast.And) else "or", *map(self.value, values)]
            case ast.UnaryOp(ast.Not(), operand):
                return ["not", self.value(operand)]
            case ast.BinOp(left, operator, right) if type(operator) in _ARITHMETIC:
                return [_ARITHMETIC[type(operator)], self.value(left), self.value(right)]
            case ast.Compare(left, operators, rights):
                tests = list(map(self._comparison, operators, [left, *rights], rights))
                return tests[0] if len(tests) == 1 else ["and", *tests]
            case ast.IfExp(test, body, orelse):
                return ["either", self.value(test), self.value(body), self.value(orelse)]
            case ast.NamedExpr(target):
                return self.value(target)
            case ast.List(items) | ast.Tuple(items) | ast.Set(items):
                return ["list", *map(self.value, items)]
            case ast.Attribute(whole, name) | ast.Subscript(whole, ast.Constant(str(name))):
                return ["item", self.value(whole), name, UNKNOWN]
            case ast.ListComp(item, [loop]) | ast.GeneratorExp(item, [loop]):
                return self._comprehension(item, loop)
            case ast.Call():
                return self._result(node)
        return UNKNOWN

    def _comparison(self, operator: ast.cmpop, left: ast.expr, right: ast.expr) -> Any:
        kind, operands = type(operator), [self.value(left), self.value(right)]
        if kind in (ast.In, ast.NotIn) and isinstance(right, ast.Name) and right.id == self._mapping:
            return UNKNOWN
        if UNKNOWN in operands:
            return UNKNOWN
        if kind in _NEGATIONS:
            return ["not", [_NEGATIONS[kind], *operands]]
        return [_MIRRORED[kind], *operands[::-1]] if kind in _MIRRORED else [_COMPARISONS[kind], *operands]

    def _comprehension(self, item: ast.expr, loop: ast.comprehension) -> Any:
        match item, loop.iter, loop.ifs:
            case ast.Call(ast.Attribute(_, "strip")), ast.Call(
                ast.Attribute(text, "split"), [ast.Constant(",")]
            ), []:
                return ["split", self.value(text)]
        rounds = self._unrolled(loop.target, loop.iter, [item, *loop.ifs])
        if rounds is None:
            return UNKNOWN
        pairs = ([["and", True, *map(self.value, tests)], self.value(each)] for each, *tests in rounds)
        return ["filter", *(part for pair in pairs for part in pair)]

    def _result(self, call: ast.Call) -> Any:
        holders = self._routines.holders
        match call.func, call.args:
            case ast.Attribute(whole, "get"), [ast.Constant(str(name)), *rest]:
                default = self.value(rest[0]) if rest else None
                if isinstance(whole, ast.Name) and whole.id == self._mapping:
                    return ["written", name, default]
                return ["item", self.value(whole), name, default]
            case ast.Name("getattr"), [ast.Name(holder), ast.Constant(str(name)), *_] if holder in holders:
                return self._key(name)
            case ast.Name("hasattr"), [ast.Name("self"), ast.Constant(name)] if self._of:
                return name in self._declarations.fields(self._of) or UNKNOWN
            case ast.Name("isinstance"), [ast.Name(self._mapping), ast.Name("dict")]:
                return True
            case ast.Name("isinstance"), [operand, ast.Name("str" | "list" as kind)]:
                return [f"is_{kind}", self.value(operand)]
            case ast.Name("len" | "int" | "str" | "any" as name), [operand]:
                return [name, self.value(operand)]
            case ast.Name("list"), [ast.Call(ast.Name("map"), [ast.Name("float"), items])]:
                # The items stay text, which no check compares with a number.
                return self.value(items)
            case ast.Name("bool"), [operand]:
                return ["not", ["not", self.value(operand)]]
            case ast.Name("split_arg"), [operand]:
                return ["split", self.value(operand)]
            case ast.Attribute(text, "lower" | "startswith" as name), operands:
                return [name, self.value(text), *map(self.value, operands)]
        return UNKNOWN
