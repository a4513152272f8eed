"""Reads expressions. What follows from the config becomes a formula, and what needs tensors a step."""

import ast
import builtins
import functools
import inspect
import operator
from dataclasses import replace
from typing import Any

import torch

from . import modules, python, tensors
from .source import STAND_INS, definitions, function_of
from .state import holds_parts, kind_of
from .statements import Statements
from .values import (
    MISSING,
    Appended,
    Choice,
    Distinct,
    Formula,
    Function,
    Module,
    Native,
    Raises,
    Repeated,
    Span,
    Special,
    Step,
    Stored,
    Unknown,
    Unreachable,
    Unsupported,
    choose,
    formula,
    has,
    is_constant,
    negation,
    node_of,
    operator_of,
)

ARITHMETIC: dict[type, tuple[str, Any]] = {
    ast.Add: ("+", operator.add),
    ast.Sub: ("-", operator.sub),
    ast.Mult: ("*", operator.mul),
    ast.Div: ("/", operator.truediv),
    ast.FloorDiv: ("//", operator.floordiv),
    ast.Mod: ("%", operator.mod),
    ast.Pow: ("**", operator.pow),
    ast.MatMult: ("matmul", operator.matmul),
    ast.BitOr: ("|", operator.or_),
    ast.BitAnd: ("&", operator.and_),
    ast.BitXor: ("^", operator.xor),
}
NEVER_NULL = {"+", "-", "*", "/", "//", "%", "**", "int", "len", "list", "each", "not", "==", "min", "max"}


class Reader(Statements):
    def value(self, node: ast.expr) -> Any:
        read = getattr(self, f"read_{type(node).__name__}", None)
        if read is None:
            raise Unsupported(f"the expression {type(node).__name__}")
        return read(node)

    def either(self, choice: Choice, use: Any) -> Any:
        return self.branch(choice.condition, lambda: use(choice.then), lambda: use(choice.otherwise))

    def known(self, value: Any) -> Any:
        if value is MISSING:
            raise Unreachable("a name or an attribute is missing")
        if isinstance(value, Unknown):
            raise Unsupported(value.reason)
        if isinstance(value, Choice) and has(value, Unknown, type(MISSING)):
            return self.either(value, self.known)
        return value

    def truth(self, value: Any) -> Any:
        match value:
            case Choice():
                return self.either(value, self.truth)
            case Repeated(count):
                return count
            case Distinct(items):
                return items
        return value if isinstance(value, Formula | Step) else bool(value)

    def read_Constant(self, node: ast.Constant) -> Any:
        return node.value

    def read_Name(self, node: ast.Name) -> Any:
        assert self.function
        name, home = node.id, self.function.home
        if name in self.names:
            return self.known(self.names[name])
        if own := python.BY_NAME.get(name) or modules.BY_NAME.get(name):
            return own
        if inspect.isfunction(STAND_INS.get(name)):
            return function_of(STAND_INS[name])
        if name in definitions(home):
            return Function(definitions(home)[name], home)
        return self.known(getattr(home, name, getattr(builtins, name, MISSING)))

    def read_NamedExpr(self, node: ast.NamedExpr) -> Any:
        self.assign(node.target, self.value(node.value))
        return self.value(node.target)

    def read_Lambda(self, node: ast.Lambda) -> Any:
        assert self.function
        return replace(self.function, node=node, bound=(), closure=self.names)

    def read_JoinedStr(self, node: ast.JoinedStr) -> Any:
        parts = [
            self.value(part.value if isinstance(part, ast.FormattedValue) else part) for part in node.values
        ]
        return (
            "".join(map(str, parts)) if is_constant(parts) else Unknown("a text that depends on the config")
        )

    def read_Slice(self, node: ast.Slice) -> Any:
        return slice(*(part and self.value(part) for part in (node.lower, node.upper, node.step)))

    def read_Tuple(self, node: ast.Tuple | ast.List | ast.Set) -> Any:
        items = self.sequence(node.elts)
        return tuple(items) if isinstance(items, list) and not isinstance(node, ast.List) else items

    read_List = read_Set = read_Tuple

    def sequence(self, nodes: list[ast.expr]) -> Any:
        """A list, or a step or formula if a starred item has no fixed length."""
        whole: Any = []
        for node in nodes:
            part = self.value(node.value) if isinstance(node, ast.Starred) else [self.value(node)]
            whole = part if whole == [] else self.arithmetic(ast.Add(), whole, part)
            whole = list(whole) if isinstance(whole, tuple) else whole
        return whole

    def read_Dict(self, node: ast.Dict) -> Any:
        whole: dict[Any, Any] = {}
        for key, item in zip(node.keys, node.values, strict=True):
            whole |= {self.value(key): self.value(item)} if key else python.entries(self.value(item))
        return whole

    def read_ListComp(self, node: ast.ListComp | ast.GeneratorExp | ast.SetComp | ast.DictComp) -> Any:
        if len(node.generators) > 1:
            raise Unsupported("a nested comprehension")
        loop, is_mapping = node.generators[0], isinstance(node, ast.DictComp)
        made = ast.Tuple([node.key, node.value]) if isinstance(node, ast.DictComp) else node.elt

        def turn(item: Any) -> tuple[Any, Any]:
            with self.using(names=dict(self.names)):
                self.assign(loop.target, item) if isinstance(loop.target, ast.Tuple) else None
                self.names |= {loop.target.id: item} if isinstance(loop.target, ast.Name) else {}
                is_kept = self.truth(self.value(ast.BoolOp(ast.And(), [ast.Constant(True), *loop.ifs])))
                return (self.value(made) if is_kept is not False else None), is_kept

        items = self.iterate(self.value(loop.iter))
        is_by_layer_type = is_mapping and ast.unparse(loop.iter).endswith("layer_types")
        if is_by_layer_type and isinstance(items, Span) and isinstance(loop.target, ast.Name):
            items = Distinct(self.value(loop.iter))
        if isinstance(items, Distinct) and is_mapping:

            def entry(kind: str) -> Any:
                return self.branch(formula("in", kind, items), lambda: turn(kind)[0][1], lambda: MISSING)

            return {kind: entry(kind) for kind in self.layer_types()}
        if isinstance(items, Distinct):
            items = self.iterate(items.items)
        if isinstance(items, Span):
            item, is_kept = self.counting(items.count, lambda index: turn(items.item(index)))
            if is_mapping and item[0] != Formula(("index", self.loops)):
                raise Unsupported("a mapping whose keys depend on the config")
            # A mapping from the counter is a list with gaps.
            if is_mapping:
                item, is_kept = choose(is_kept, Formula(node_of(item[1])), None), True
            return self.collect(items.count, item, is_kept)
        turns = [turn(item) for item in items]
        if all(isinstance(item, str) for item, _ in turns) and has(turns, Formula):
            kept = [choose(is_kept, [item], []) for item, is_kept in turns]
            return Distinct(functools.reduce(lambda first, rest: formula("+", first, rest), kept))
        if not is_constant([is_kept for _, is_kept in turns]):
            raise Unsupported("a filter that depends on the config")
        return (dict if is_mapping else list)(item for item, is_kept in turns if is_kept)

    read_GeneratorExp = read_SetComp = read_DictComp = read_ListComp

    def iterate(self, value: Any) -> Any:
        match value:
            case Span() | Distinct():
                return value
            case Formula():
                return Span(formula("len", value), lambda index: formula("item", value, index))
            case Repeated():
                return Span(value.count, lambda index: self.item(value, index))
            case list() | tuple() | dict() | range() | str() | set():
                return list(value)
        raise Unsupported(f"a loop over {type(value).__name__}")

    def read_IfExp(self, node: ast.IfExp) -> Any:
        condition = self.truth(self.value(node.test))
        return self.branch(condition, lambda: self.value(node.body), lambda: self.value(node.orelse))

    def read_BoolOp(self, node: ast.BoolOp) -> Any:
        first, is_and = self.value(node.values[0]), isinstance(node.op, ast.And)
        if len(node.values) == 1:
            return first
        holds, rest = self.truth(first), ast.BoolOp(node.op, node.values[1:])
        goes_on = holds if is_and else negation(holds)
        if isinstance(holds, Formula | Step):
            # `x and False` is false whatever x is, which spares what lies behind it.
            with self.using(checks=[], names=dict(self.names)):
                if all(map(python.is_pure, rest.values)) and python.attempt(self, rest) is (not is_and):
                    return not is_and
        result = self.branch(goes_on, lambda: self.value(rest), lambda: first)
        if operator_of(result) == "if" and isinstance(result, Formula) and isinstance(first, Formula):
            others = [node for node in result.node[2:] if node != first.node]
            return Formula(("and" if is_and else "or", first.node, others[0])) if len(others) == 1 else result
        return result

    def read_UnaryOp(self, node: ast.UnaryOp) -> Any:
        value = self.value(node.operand)
        if isinstance(node.op, ast.Not):
            return negation(self.truth(value))
        if isinstance(node.op, ast.Invert):
            return self.compare("==", value, 0)
        return self.arithmetic(ast.Mult(), value, -1) if isinstance(node.op, ast.USub) else value

    def read_BinOp(self, node: ast.BinOp) -> Any:
        return self.arithmetic(node.op, self.value(node.left), self.value(node.right))

    def arithmetic(self, operator: ast.operator, left: Any, right: Any, in_place: bool = False) -> Any:
        if type(operator) not in ARITHMETIC:
            raise Unsupported(f"the operator {type(operator).__name__}")
        symbol, compute = ARITHMETIC[type(operator)]
        if isinstance(left, Repeated) or isinstance(right, Repeated):
            return [part for side in (left, right) for part in (side if isinstance(side, list) else [side])]
        if isinstance(left, Choice):
            return self.either(left, lambda left: self.arithmetic(operator, left, right, in_place))
        if isinstance(right, Choice):
            return self.either(right, lambda right: self.arithmetic(operator, left, right, in_place))
        if left is None or right is None:
            raise Unreachable("arithmetic on None")
        if isinstance(left, tuple | list) and isinstance(right, tuple | list):
            return type(left)([*left, *right])
        if isinstance(left, Step | Stored) or isinstance(right, Step | Stored):
            return tensors.arithmetic(self, symbol, left, right, in_place)
        if isinstance(left, Formula) or isinstance(right, Formula):
            if symbol == "^":
                return negation(formula("==", left, right))
            return formula({"|": "or", "&": "and"}.get(symbol, symbol), left, right)
        return python.for_real(compute, left, right)

    def read_Compare(self, node: ast.Compare) -> Any:
        if len(node.ops) > 1:
            rest = ast.Compare(node.comparators[0], node.ops[1:], node.comparators[1:])
            first = ast.Compare(node.left, node.ops[:1], node.comparators[:1])
            return self.value(ast.BoolOp(ast.And(), [first, rest]))
        left, right, kind = self.value(node.left), self.value(node.comparators[0]), type(node.ops[0])
        if kind in (ast.Gt, ast.GtE):
            left, right = right, left
        symbols = {ast.Lt: "<", ast.Gt: "<", ast.LtE: "<=", ast.GtE: "<=", ast.In: "in", ast.NotIn: "in"}
        result = self.compare(symbols.get(kind, "=="), left, right)
        if kind in (ast.NotEq, ast.IsNot, ast.NotIn):
            return result if kind_of(result) == "tensor" else negation(result)
        return result

    def compare(self, symbol: str, left: Any, right: Any) -> Any:
        if isinstance(left, Choice):
            return self.either(left, lambda left: self.compare(symbol, left, right))
        if symbol == "==" and right is None:
            if isinstance(left, Step) and left.kind == "any":
                return Step(("is_null", left.node), "size")
            is_open = isinstance(left, Formula) and operator_of(left) not in NEVER_NULL
            return formula("is_null", left) if is_open else left is None
        if symbol == "in" and isinstance(right, Special):
            return right.contains(self, left)
        if symbol == "in" and isinstance(right, dict | set | frozenset):
            right = sorted(right)
        if has([left, right], Step, Stored):
            kind = "tensor" if "tensor" in (kind_of(left), kind_of(right)) else "size"
            return Step((symbol, self.lift(left), self.lift(right)), kind)
        if has([left, right], Formula, Distinct):
            return formula(symbol, left, right)
        functions = {"==": operator.eq, "<": operator.lt, "<=": operator.le, "in": lambda a, b: a in b}
        return python.for_real(functions[symbol], left, right)

    def read_Attribute(self, node: ast.Attribute) -> Any:
        return self.known(self.attribute(self.value(node.value), node.attr))

    def attribute(self, owner: Any, name: str) -> Any:
        """The attribute, or MISSING."""
        if isinstance(owner, Module | Special) and (owner, name) in self.attributes:
            return self.attributes[owner, name]
        match owner:
            case Choice():
                return self.either(owner, lambda owner: self.attribute(owner, name))
            case Special():
                return owner.attribute(self, name)
            case Module():
                return modules.attribute(self, owner, name)
            case Step() | Stored():
                return tensors.attribute(self, owner, name)
            case Appended() if name in ("append", "extend"):
                return python.append_once(owner)
            case Formula() | Repeated() | dict() | list() | tuple():
                return python.method(owner, name)
            case type() if issubclass(owner, torch.nn.Module) or owner.__name__.startswith("Auto"):
                return modules.class_attribute(owner, name)
        if inspect.ismodule(owner) and owner.__name__ in tensors.NAMESPACES:
            return tensors.function(owner, name)
        return getattr(owner, name, MISSING)

    def read_Subscript(self, node: ast.Subscript) -> Any:
        return self.known(self.item(self.value(node.value), self.value(node.slice)))

    def item(self, container: Any, key: Any) -> Any:
        match container:
            case Choice():
                return self.either(container, lambda container: self.item(container, key))
            case Special():
                return container.item(self, key)
            case Step() | Stored():
                return tensors.item(self, container, key)
            case Repeated() if isinstance(key, slice) and key.start is None and key.step is None:
                return container
            case Repeated() if key == Formula(("index", container.level)):
                return container.item
            case Repeated() if isinstance(key, int) and isinstance(container.item, Module) and self.program:
                # The first stands for any, so they must all be alike.
                if not modules.is_plain_layer(container.item) and holds_parts(container.item):
                    raise Unsupported("one layer of a list")
                return container.item
            case None:
                raise Unreachable("an item of None")
            case dict() if isinstance(key, Formula):
                return self.select(key, [entry for entry in container.items() if entry[1] is not MISSING])
            case dict() if isinstance(key, Step):
                # A class for each implementation of attention. The eager one says what the others must do.
                return container.get("sdpa", container.get("eager"))
        if not has([container, key], Formula) or (
            isinstance(container, tuple | list | dict) and is_constant(key)
        ):
            return python.for_real(operator.getitem, container, key)
        if isinstance(key, slice) and key.step is None:
            return formula("slice", container, key.start, key.stop)
        return formula("item", container, key)

    def select(self, key: Formula, entries: list[tuple[Any, Any]]) -> Any:
        if not entries:
            raise Raises("a missing key")
        (name, value), rest = entries[0], entries[1:]
        return self.branch(formula("==", key, name), lambda: value, lambda: self.select(key, rest))

    def assign(self, target: ast.expr, value: Any) -> None:
        match target:
            case ast.Name(name):
                if isinstance(self.names.get(name), Step) and self.program and not has(value, Step):
                    self.emit("set", name, None)
                self.names[name] = self.store(name, value) if self.program else value
            case ast.Attribute(owner, name):
                self.set_attribute(self.value(owner), name, value)
            case ast.Subscript(container, key):
                changed = python.with_item(self, self.value(container), self.value(key), value)
                self.assign(container, changed)
            case ast.Tuple(targets) | ast.List(targets):
                self.unpack(targets, value)
            case _:
                raise Unsupported("a starred target")

    def set_attribute(self, owner: Any, name: str, value: Any) -> None:
        if isinstance(owner, Choice):
            self.either(owner, lambda owner: self.set_attribute(owner, name, value))
        elif isinstance(owner, Module | Special) and self.program is None:
            aliases = getattr(getattr(owner, "cls", None), "attribute_map", {})
            if not (
                isinstance(owner, Special) and name.startswith("rope_") and isinstance(value, dict | Special)
            ):
                self.attributes[owner, aliases.get(name, name)] = value

    def unpack(self, targets: list[ast.expr], value: Any) -> None:
        if isinstance(value, Step) or (has(value, Step) and all(isinstance(each, Step) for each in value)):
            names = [target.id if isinstance(target, ast.Name) else self.temporary() for target in targets]
            self.emit("unpack", ("list", *names), self.lift(value))
            whole = "size" if kind_of(value) == "size" else "any"
            kinds = [whole] * len(names) if isinstance(value, Step) else [each.kind for each in value]
            value = [Step(name, kind) for name, kind in zip(names, kinds, strict=True)]
        for at, target in enumerate(targets):
            self.assign(target, value if isinstance(value, Unknown) else self.item(value, at))

    def read_Call(self, node: ast.Call) -> Any:
        if dotted_name(node.func).startswith(python.WITHOUT_EFFECT):
            return None
        callee, arguments = self.value(node.func), self.sequence(node.args)
        keywords: dict[str, Any] = {}
        for keyword in node.keywords:
            value = self.value(keyword.value)
            keywords |= {keyword.arg: value} if keyword.arg else python.entries(value)
        # A shape that is spread over the arguments may as well be one argument.
        result = self.call(callee, arguments if isinstance(arguments, list) else [arguments], keywords)
        if not isinstance(result, python.Changed):
            return result
        assert isinstance(node.func, ast.Attribute)
        target = node.func.value
        if not isinstance(target, ast.Name | ast.Attribute | ast.Subscript):
            return result.owner
        self.assign(target, result.owner)
        return result.result

    def call(self, callee: Any, arguments: list[Any], keywords: dict[str, Any]) -> Any:
        match callee:
            case Choice():
                return self.either(callee, lambda callee: self.call(callee, arguments, keywords))
            case None:
                raise Unreachable("a call of None")
            case Function():
                return self.invoke(callee, arguments, keywords)
            case Native(function):
                try:
                    return function(self, *arguments, **keywords)
                except TypeError as error:
                    # Raised by the call itself, it means arguments that the generator does not know.
                    if error.__traceback__ and error.__traceback__.tb_next:
                        raise
                    raise Unsupported(str(error)) from None
            case Module() | modules.SectionModel():
                return modules.run(self, callee, arguments, keywords)
            case type():
                return modules.instantiate(self, callee, arguments, keywords)
        return python.call(self, callee, arguments, keywords)


def dotted_name(node: ast.expr) -> str:
    return (
        f"{dotted_name(node.value)}.{node.attr}"
        if isinstance(node, ast.Attribute)
        else getattr(node, "id", "")
    )
