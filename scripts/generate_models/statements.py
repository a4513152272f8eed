"""Reads statements and calls, for every config at once."""

import ast
import inspect
import zlib
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from transformers.configuration_utils import ALLOWED_ATTN_LAYER_TYPES

from .state import Program, State, finish, kind_of
from .values import (
    MISSING,
    Appended,
    Distinct,
    Formula,
    Function,
    Module,
    Raises,
    Repeated,
    Span,
    Step,
    Unknown,
    Unsupported,
    choose,
    counts_on,
    formula,
    has,
    is_plain,
    leaves,
    map_leaves,
    negation,
    node_of,
)

MUTATORS = ("append", "extend", "insert", "update", "setdefault", "remove", "sort")


class Statements(State):
    def __init__(self, name_program: Callable[[str, Any], str]) -> None:
        super().__init__()
        self.name_program = name_program
        # The settings that the config class in hand works out.
        self.derived: dict[str, Any] = {}

    def value(self, node: ast.expr) -> Any:
        raise NotImplementedError

    def truth(self, value: Any) -> Any:
        raise NotImplementedError

    def assign(self, target: ast.expr, value: Any) -> None:
        raise NotImplementedError

    def iterate(self, value: Any) -> Any:
        raise NotImplementedError

    def arithmetic(self, operator: ast.operator, left: Any, right: Any, in_place: bool = False) -> Any:
        raise NotImplementedError

    def block(self, statements: list[ast.stmt]) -> None:
        for at, statement in enumerate(statements):
            if isinstance(statement, ast.If) and leaves_early(statement):
                # Each branch runs to the end by itself, so that a return needs no step of its own.
                rest = statements[at + 1 :]
                return self.run_If(ast.If(statement.test, statement.body + rest, statement.orelse + rest))
            self.statement(statement)
            if isinstance(statement, ast.Return | ast.Continue) or "return" in self.names:
                break

    def statement(self, statement: ast.stmt) -> None:
        run = getattr(self, f"run_{type(statement).__name__}", None)
        try:
            if run is None:
                raise Unsupported(f"a {type(statement).__name__.lower()} statement")
            run(statement)
        except (Unsupported, Raises) as fault:
            if not hasattr(fault, "__notes__") and self.function:
                fault.add_note(f"{self.function.home.__name__}:{statement.lineno}")
            if isinstance(fault, Raises):
                raise
            fault.is_fatal |= builds_parts(statement)
            if self.program or fault.is_fatal or leaves_early(statement):
                raise
            for target in targets_of(statement):
                self.assign(target, Unknown(str(fault)))

    def run_Pass(self, statement: ast.stmt) -> None:
        pass

    run_Continue = run_Assert = run_Pass

    def run_Expr(self, statement: ast.Expr) -> None:
        result = self.value(statement.value)
        if isinstance(result, Step) and isinstance(result.node, tuple):
            self.emit(*result.node)

    def run_Raise(self, statement: ast.Raise) -> None:
        raise Raises(f"line {statement.lineno} raises")

    def run_Return(self, statement: ast.Return) -> None:
        self.names["return"] = statement.value and self.value(statement.value)

    def run_Assign(self, statement: ast.Assign) -> None:
        value = self.value(statement.value)
        if len(statement.targets) > 1:
            value = self.named(value)
        for target in statement.targets:
            self.assign(target, value)

    def run_AnnAssign(self, statement: ast.AnnAssign) -> None:
        if statement.value:
            self.assign(statement.target, self.value(statement.value))

    def run_AugAssign(self, statement: ast.AugAssign) -> None:
        left, right = self.value(statement.target), self.value(statement.value)
        self.assign(statement.target, self.arithmetic(statement.op, left, right, in_place=True))

    def run_Delete(self, statement: ast.Delete) -> None:
        for target in statement.targets:
            if isinstance(target, ast.Name):
                self.assign(target, MISSING)

    def run_FunctionDef(self, statement: ast.FunctionDef) -> None:
        assert self.function
        self.names[statement.name] = replace(self.function, node=statement, bound=(), closure=self.names)

    def run_If(self, statement: ast.If) -> None:
        condition = self.truth(self.value(statement.test))
        self.branch(condition, lambda: self.block(statement.body), lambda: self.block(statement.orelse))

    def run_Try(self, statement: ast.Try) -> None:
        # What needs another package is taken to be absent.
        imports = any(isinstance(inner, ast.Import | ast.ImportFrom) for inner in statement.body)
        self.block(statement.handlers[0].body if imports else statement.body)

    def run_With(self, statement: ast.With) -> None:
        context = ast.unparse(statement.items[0])
        if self.program is None or not ("no_grad" in context or "enabled=False" in context):
            return self.block(statement.body)
        outer, self.program.steps = self.program.steps, []
        try:
            self.block(statement.body)
            if "return" in self.names:
                self.names["return"] = self.store("return", self.names["return"])
        finally:
            steps, self.program.steps = self.program.steps, outer
        self.emit("without_gradients" if "no_grad" in context else "without_autocast", *steps)

    def run_For(self, statement: ast.For) -> None:
        items = self.iterate(self.value(statement.iter))
        if self.program and isinstance(items, Span) and ast.unparse(statement.iter).startswith("range(1, "):
            items = self.usual_range(statement.iter)

        def turn(item: Any) -> None:
            self.assign(statement.target, item)
            self.block(statement.body)

        if any(isinstance(inner, ast.Break | ast.Return) for inner in ast.walk(statement)):
            raise Unsupported("a loop that ends early")
        if isinstance(items, Distinct):
            for kind in self.layer_types():
                self.branch(formula("in", kind, items), lambda kind=kind: turn(kind), lambda: None)  # type: ignore[misc]
        elif not isinstance(items, Span):
            for item in items:
                turn(item)
        elif self.program:
            self.loop_over_layers(statement, items, turn)
        else:
            self.loop_that_appends(statement, items, turn)

    def usual_range(self, call: Any) -> list[int]:
        """A short loop of the forward pass is unrolled for its default bound. Any other is refused."""
        bound = self.value(call.args[1])
        usual = self.default_of(bound)
        if not isinstance(usual, int):
            raise Unsupported("a loop over something else than the layers")
        self.record(negation(formula("==", bound, usual)), Unsupported("another length of a loop"))
        return list(range(1, usual))

    def default_of(self, setting: Formula) -> Any:
        raise NotImplementedError

    def layer_types(self) -> list[str]:
        """A loop over a config's set of layer types is unrolled over these: the usual, and the file's."""
        assert self.function
        source = inspect.getsource(self.function.home)
        usual = ("full_attention", "sliding_attention")
        return [kind for kind in ALLOWED_ATTN_LAYER_TYPES if kind in usual or f'"{kind}"' in source]

    def counting(self, count: Any, turn: Callable[[Formula], Any]) -> Any:
        """Reads one turn of a loop for any value of its counter. Its checks hold for every turn."""
        level, checks = self.loops, len(self.checks)
        with self.using(loops=level + 1):
            result = turn(Formula(("index", level)))
        self.checks[checks:] = [
            self.only_here(("each", level, node_of(count), check, True)) if counts_on(check, level) else check
            for check in self.checks[checks:]
        ]
        return result

    def collect(self, count: Any, item: Any, is_kept: Any) -> Any:
        """The list that a loop makes."""
        if is_plain(item):
            return self.shared(Formula(("each", self.loops, node_of(count), node_of(item), node_of(is_kept))))
        return Repeated(count, self.loops, choose(is_kept, item, None))

    def shared(self, items: Formula) -> Formula:
        """Makes a list a setting of its own, so that it is worked out once for all layers."""
        if any(counts_on(items.node, level) for level in range(self.loops)):
            return items
        name = f"list {zlib.crc32(repr(items.node).encode()):08x}"
        self.derived[name] = items
        return Formula(name)

    def loop_that_appends(self, statement: ast.For, items: Span, turn: Callable[[Any], None]) -> None:
        calls = (node.func for node in ast.walk(statement) if isinstance(node, ast.Call))
        appends = [
            call.value
            for call in calls
            if isinstance(call, ast.Attribute) and call.attr in ("append", "extend")
        ]
        stores = (node for node in ast.walk(statement) if isinstance(node, ast.Subscript))
        overwritten = [node.value for node in stores if isinstance(node.ctx, ast.Store)]
        appends += [target for target in overwritten if isinstance(self.value(target), Formula)]
        lists = {ast.unparse(target): (target, self.value(target)) for target in appends}
        others = [target for target in targets_of(statement) if ast.unparse(target) not in lists]
        for target in others:
            self.assign(target, Unknown("a value that a loop changes"))
        for target, _ in lists.values():
            self.assign(target, Appended())
        self.counting(items.count, lambda index: turn(items.item(index)))
        for target, before in lists.values():
            appended = self.value(target)
            added = self.collect(items.count, appended.item, appended.is_kept)
            if appended.written is not MISSING:
                index = Formula(("index", self.loops))
                item = choose(formula("in", index, added), appended.written, formula("item", before, index))
                self.assign(target, self.collect(formula("len", before), item, True))
            else:
                self.assign(target, added if before == [] else self.arithmetic(ast.Add(), before, added))
        for target in others:
            self.assign(target, Unknown("a value that a loop changes"))

    def loop_over_layers(self, statement: ast.For, items: Span, turn: Callable[[Any], None]) -> None:
        program = self.running
        item = items.item(Formula(("index", self.loops)))
        lists = [
            part for part in leaves(self.module and self.module.attributes) if isinstance(part, Repeated)
        ]
        layers = next((part for part in lists if any(part.item is inner for inner in flat(item))), None)
        if layers is None and len(lists) == 1 and lists[0].count == items.count:
            layers = lists[0]
        if layers is None or layers.level != self.loops or program.layers:
            raise Unsupported("a loop over something else than the layers")
        # What one layer passes to the next needs a variable from the start.
        for name in [target.id for target in targets_of(statement) if isinstance(target, ast.Name)]:
            if self.names.get(name, MISSING) is None and not name.startswith("all_"):
                self.names[name] = self.store(name, Step(None, "any"))
        varying: list[str] = []
        outer, program.steps, program.layers = program.steps, [], (layers, varying)
        try:
            self.counting(items.count, lambda index: turn(item))
        finally:
            steps, program.steps, program.layers = program.steps, outer, None
        self.emit("layers", "#layer", self.location(layers), ("list", *dict.fromkeys(varying)), *steps)

    def invoke(self, function: Function, arguments: list[Any], keywords: dict[str, Any]) -> Any:
        """Reads a call. In the forward pass a function that does anything becomes a program of its own."""
        names = (function.closure or {}) | self.bind(function, arguments, keywords)
        if self.program is None:
            return self.run_body(function, names)
        program, given = Program(), {}

        def as_input(leaf: Any, name: str) -> Any:
            if not isinstance(leaf, Step):
                return leaf
            given[name] = leaf.node
            program.arguments.append(name)
            return Step(name, leaf.kind)

        names = {name: map_leaves(value, as_input, name) for name, value in names.items()}
        with self.using(program=program):
            result = self.run_body(function, names)
        if not program.steps and all(leaf.node in given for leaf in leaves(result) if isinstance(leaf, Step)):
            return map_leaves(result, lambda x, _: Step(given[x.node], x.kind) if isinstance(x, Step) else x)
        if isinstance(result, dict):
            raise Unsupported("a function that gives a mapping of tensors")
        with self.using(program=program):
            last = self.lift(result) if has(result, Step) else None
        body, taken, settings = finish(program, last, set(given))
        name = self.name_program(getattr(function.node, "name", "function"), body)
        call = ("call", node_of(name), *(given[name] for name in taken), *map(self.lift, settings))
        if has(result, Step):
            return Step(call, kind_of(result))
        self.emit(*call)
        return result

    def run_body(self, function: Function, names: dict[str, Any]) -> Any:
        with self.using(function=function, names=dict(names)):
            if isinstance(function.node, ast.Lambda):
                return self.value(function.node.body)
            self.block(function.node.body)
            result = self.names.get("return")
            return None if result is MISSING else result

    def bind(self, function: Function, arguments: list[Any], keywords: dict[str, Any]) -> dict[str, Any]:
        signature, keywords = function.node.args, dict(keywords)
        arguments = [*function.bound, *arguments]
        positional = [argument.arg for argument in signature.posonlyargs + signature.args]
        by_keyword = [argument.arg for argument in signature.kwonlyargs]
        defaults: dict[str, ast.expr | None] = dict(zip(by_keyword, signature.kw_defaults, strict=True))
        defaults |= dict(zip(reversed(positional), reversed(signature.defaults), strict=False))
        names = dict(zip(positional, arguments, strict=False))
        for name in positional[len(names) :] + by_keyword:
            if name in keywords:
                names[name] = keywords.pop(name)
            elif default := defaults.get(name):
                with self.using(function=function, names={}):
                    names[name] = self.value(default)
            else:
                raise Unsupported(f"a call without {name}")
        if signature.vararg:
            names[signature.vararg.arg] = tuple(arguments[len(positional) :])
        if signature.kwarg:
            names[signature.kwarg.arg] = keywords.get("**", keywords)
        return names

    def forward_program(self, module: Module, forward: Function, names: dict[str, Any], held: int) -> Any:
        """Reads a module's forward pass. Each step in `names` is an input, kept if used or among `held`."""
        program = Program([leaf.node for leaf in leaves(names) if isinstance(leaf, Step)])
        with self.using(program=program, module=module, checks=module.checks, path=[]):
            result = self.run_body(forward, names)
            body, taken, settings = finish(program, self.lift(result), set(program.arguments[held:]))
        return self.name_program(module.cls.__name__, body), taken, settings, held, kind_of(result)


def flat(item: Any) -> list[Any]:
    return [inner for part in item for inner in flat(part)] if isinstance(item, tuple) else [item]


def leaves_early(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.If | ast.With):
        return any(map(leaves_early, statement.body + getattr(statement, "orelse", [])))
    return isinstance(statement, ast.Return | ast.Continue)


def builds_parts(statement: ast.stmt) -> bool:
    """Whether it makes a module or a parameter, going by the capitals of class names."""
    calls = (ast.unparse(node.func) for node in ast.walk(statement) if isinstance(node, ast.Call))
    names = (call.rpartition(".")[2] for call in calls)
    harmless = ("Buffer", "Error", "Config", "Warning")
    return any(
        (name[:1].isupper() and not name.endswith(harmless)) or "from_config" in name for name in names
    )


def targets_of(statement: ast.stmt) -> list[ast.expr]:
    """The names and attributes that it may change."""
    found: list[ast.expr] = []
    for node in ast.walk(statement):
        if isinstance(node, ast.Attribute) and node.attr in MUTATORS:
            found.append(node.value)
        elif isinstance(node, ast.expr) and isinstance(getattr(node, "ctx", None), ast.Store):
            found.append(node.value if isinstance(node, ast.Subscript) else node)
    return [
        node
        for node in found
        if (isinstance(node, ast.Name) and node.id != "kwargs")
        or (isinstance(node, ast.Attribute) and ast.unparse(node.value) == "self")
    ]
