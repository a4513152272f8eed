"""The names, attributes and steps of a reading, and how two branches of it become one."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import torch

from .values import (
    MISSING,
    Appended,
    Block,
    Choice,
    Formula,
    Function,
    Module,
    Raises,
    Repeated,
    Step,
    Stored,
    Unknown,
    Unreachable,
    Unsupported,
    choose,
    conjunction,
    counts_on,
    has,
    is_plain,
    leaves,
    map_leaves,
    negation,
    node_of,
    operator_of,
    walk,
)

DTYPES = {
    torch.bool: "bool",
    torch.int32: "int32",
    torch.int64: "int64",
    torch.bfloat16: "half",
    torch.float16: "half",
    torch.float32: "float32",
    torch.complex64: "complex64",
}
# The name under which a subclass of Linear or Embedding holds the layer itself.
OWN = "_own"


@dataclass
class Program:
    """The steps of one function of the forward pass. Its inputs are its arguments, and then its settings."""

    arguments: list[str] = field(default_factory=list)
    settings: dict[Formula, str] = field(default_factory=dict)
    steps: list[Any] = field(default_factory=list)
    temporaries: int = 0
    # Inside the loop over the layers: the list, and the settings that differ from layer to layer.
    layers: tuple[Repeated, list[str]] | None = None


class State:
    def __init__(self) -> None:
        self.names: dict[Any, Any] = {}
        self.attributes: dict[tuple[Any, str], Any] = {}
        self.function: Function | None = None
        # The conditions that lead here, from the start of the module's constructor or forward pass.
        self.path: list[Formula | Step] = []
        self.checks: list[Any] = []
        self.loops = 0
        self.is_in_tower = False
        self.program: Program | None = None
        self.module: Module | None = None

    @contextmanager
    def using(self, **changes: Any) -> Iterator[None]:
        before = {name: getattr(self, name) for name in changes}
        vars(self).update(changes)
        try:
            yield
        finally:
            vars(self).update(before)

    @property
    def running(self) -> Program:
        if self.program is None:
            raise Unsupported("a tensor operation outside the forward pass")
        return self.program

    def emit(self, *node: Any) -> None:
        self.running.steps.append(node)

    def temporary(self) -> str:
        self.running.temporaries += 1
        return f"#{self.running.temporaries}"

    def store(self, name: str, value: Any) -> Any:
        """Gives each step in the value a variable, so that it lives as long as the name does in Python."""
        moves: dict[str, Any] = {}

        def place(leaf: Any, variable: str) -> Any:
            if not isinstance(leaf, Step) or leaf.node == ("attention",):
                return leaf
            if leaf.node != variable:
                moves[variable] = leaf.node
            return Step(variable, leaf.kind)

        stored = map_leaves(value, place, name)
        if len(moves) > 1:
            self.emit("unpack", ("list", *moves), ("list", *moves.values()))
        elif moves:
            self.emit("set", *moves.popitem())
        return stored

    def named(self, value: Any) -> Any:
        """The same value in a form that can be used twice."""
        return self.store(self.temporary(), value) if operator_of(value) and has(value, Step) else value

    def lift(self, value: Any) -> Any:
        """The value as an operand of a step."""
        match value:
            case Step(node):
                return node
            case Formula():
                return self.setting(value)
            case Choice(condition, then, otherwise) if not is_plain(value):
                return ("if", self.lift(condition), self.lift(then), self.lift(otherwise))
            case tuple() | list():
                return ("list", *map(self.lift, value))
            case slice():
                return ("range", *map(self.lift, (value.start, value.stop, value.step)))
            case torch.dtype() if value in DTYPES:
                return ("dtype", node_of(DTYPES[value]))
            case Stored(is_parameter=True):
                return ("weight", self.location(value))
            case Stored(shape, dtype):
                return ("buffer", self.lift(shape), dtype and ("dtype", node_of(dtype)))
            case Module():
                return self.location(value)
        return ("ellipsis",) if value is ... else node_of(value)

    def setting(self, value: Formula) -> Any:
        program = self.running
        if not (program.layers and counts_on(value.node, program.layers[0].level)):
            return program.settings.setdefault(value, f"={len(program.settings)}")
        layers, varying = program.layers
        if value.node == ("index", layers.level):
            return "#layer"
        each = Formula(("each", layers.level, node_of(layers.count), ("maybe", value.node), True))
        variable = program.settings.setdefault(each, f"={len(program.settings)}")
        varying.append(variable)
        return ("item", variable, "#layer")

    def location(self, wanted: Any) -> Any:
        """The way from the running module to one of its parts."""

        def search(value: Any) -> tuple[Any, ...] | None:
            inside: list[tuple[tuple[Any, ...], Any]] = []
            match value:
                case _ if value is wanted:
                    return ()
                case Module(attributes=entries) | dict(entries):
                    inside = [((node_of("" if key == OWN else key),), item) for key, item in entries.items()]
                case list() | tuple():
                    inside = [((node_of(str(at)),), item) for at, item in enumerate(value)]
                case Choice(_, then, otherwise):
                    inside = [((), then), ((), otherwise)]
                case Repeated() if self.program and self.program.layers and self.program.layers[0] is value:
                    inside = [(("#layer",), value.item)]
                case Repeated():
                    inside = [((0,), value.item)]
            ways = ((*way, *rest) for way, item in inside if (rest := search(item)) is not None)
            return next(ways, None)

        way = search(self.module)
        if way is None:
            raise Unsupported("a part of another module")
        return ("part", *way)

    def branch(self, condition: Any, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
        """Follows both ways from a condition that is not known yet. A way that fails becomes a check."""
        if not isinstance(condition, Formula | Step):
            return then() if condition else otherwise()
        if condition in self.path or negation(condition) in self.path:
            return then() if condition in self.path else otherwise()
        program = self.program or Program()
        names, attributes, steps, checks = self.names, self.attributes, program.steps, len(self.checks)
        ways: list[Way] = []
        faults: list[tuple[Any, Exception]] = []
        for holds, follow in ((condition, then), (negation(condition), otherwise)):
            self.names, self.attributes, program.steps = dict(names), dict(attributes), []
            try:
                with self.using(path=[*self.path, holds]):
                    ways.append(Way(follow(), self.names, self.attributes, program.steps))
            except (Raises, Unsupported) as fault:
                faults.append((holds, fault))
            finally:
                self.names, self.attributes, program.steps = names, attributes, steps
        unsupported = [fault for _, fault in faults if isinstance(fault, Unsupported)]
        if not ways or (unsupported and isinstance(condition, Step)):
            del self.checks[checks:]
            raise unsupported[0] if unsupported else faults[0][1]
        if faults:
            self.record(*faults[0])
            self.names, self.attributes = ways[0].names, ways[0].attributes
            steps.extend(ways[0].steps)
            return ways[0].result
        return self.join(condition, *ways)

    def check(self, node: Any) -> None:
        """Adds a check, which is made only if the config leads here."""
        self.checks.append(self.only_here(node))

    def only_here(self, node: Any) -> Any:
        condition = conjunction([condition for condition in self.path if isinstance(condition, Formula)])
        return node if condition is True else ("if", condition.node, node, None)

    def note(self, trait: str, holds: Any = True) -> None:
        """Says something of the module, such as that it needs a package."""
        conditions = [condition for condition in (*self.path, holds) if isinstance(condition, Formula)]
        if holds is not False:
            self.checks.append(("trait", node_of(trait), node_of(conjunction(conditions))))

    def record(self, condition: Formula | Step, fault: Exception) -> None:
        path = [*self.path, condition]
        of_config = [condition for condition in path if isinstance(condition, Formula)]
        if isinstance(fault, Unsupported):
            self.checks.append(("not_covered", node_of(conjunction(of_config)), node_of(str(fault))))
        elif not isinstance(fault, Unreachable) and of_config == path:
            match node_of(conjunction(of_config)):
                case ("not", ("==", ("%", whole, part), 0)):
                    self.checks.append(("divides", part, whole))
                case node:
                    self.checks.append(("refuse", node))

    def unchanged(self, owner: Any, name: str) -> Any:
        """An attribute in a branch that does not set it."""
        return owner.attribute(self, name) if hasattr(owner, "sections") else MISSING

    def join(self, condition: Formula | Step, first: "Way", second: "Way") -> Any:
        def merge(name: Any, a: Any, b: Any) -> Any:
            if a is b or (type(a) is type(b) and a == b and not has(a, Step)):
                return a
            if isinstance(a, Appended) and isinstance(b, Appended):
                items = [item for item in (a.item, b.item) if item is not MISSING]
                is_kept, written = choose(condition, a.is_kept, b.is_kept), (a if a.is_kept else b).written
                return Appended(merge(name, items[0], items[-1]), is_kept, written)
            is_stepped = isinstance(condition, Step) or has([a, b], Step)
            if isinstance(a, dict) and isinstance(b, dict):
                return {k: merge(f"{name}[{k}]", a.get(k, MISSING), b.get(k, MISSING)) for k in a | b}
            if isinstance(a, tuple | list) and isinstance(b, tuple | list) and len(a) == len(b):
                return type(a)(
                    merge(f"{name}[{at}]", *pair) for at, pair in enumerate(zip(a, b, strict=True))
                )
            if not is_stepped:
                return choose(condition, a, b)
            if self.program is None:
                return Unknown("a choice by the attention's implementation")
            if a is MISSING or b is MISSING:
                return b if a is MISSING else a
            try:
                nodes = [self.lift(a), self.lift(b)]
            except Unsupported as fault:
                return Unknown(str(fault))
            for way, node in zip((first, second), nodes, strict=True):
                if node != name:
                    way.moves[name] = node
            return Step(name, common_kind(a, b))

        def merged(a: dict[Any, Any], b: dict[Any, Any]) -> dict[Any, Any]:
            return {key: merge(str(key), a.get(key, MISSING), b.get(key, MISSING)) for key in a | b}

        self.names = merged(first.names, second.names)
        for key in first.attributes.keys() ^ second.attributes.keys():
            for way in (first, second):
                way.attributes.setdefault(key, self.unchanged(*key))
        self.attributes = merged(first.attributes, second.attributes)
        results = [first.result, second.result]
        is_expression = not any(way.steps or way.moves for way in (first, second))
        if is_expression and any(isinstance(result, Step) for result in results):
            return Step(("if", self.lift(condition), *map(self.lift, results)), common_kind(*results))
        result = merge(self.temporary() if self.program else "", *results)
        if any(way.steps or way.moves for way in (first, second)):
            self.emit("if", self.lift(condition), first.node(), second.node())
        return result


@dataclass
class Way:
    """Where one branch ends."""

    result: Any
    names: dict[Any, Any]
    attributes: dict[tuple[Any, str], Any]
    steps: list[Any]
    # What it must put into variables, so that both branches leave their values in the same ones.
    moves: dict[str, Any] = field(default_factory=dict)

    def node(self) -> Any:
        moves = [("unpack", ("list", *self.moves), ("list", *self.moves.values()))] if self.moves else []
        steps = [*self.steps, *moves]
        return ("do", *steps) if len(steps) > 1 else next(iter(steps), None)


def kind_of(value: Any) -> str:
    if isinstance(value, Step):
        return value.kind
    if isinstance(value, Stored):
        return "tensor"
    is_size = all(
        leaf is not None and (is_plain(leaf) or kind_of_leaf(leaf) == "size") for leaf in leaves(value)
    )
    return "size" if is_size else "any"


def kind_of_leaf(leaf: Any) -> str | None:
    return leaf.kind if isinstance(leaf, Step) else None


def common_kind(a: Any, b: Any) -> str:
    return kind_of(a) if kind_of(a) == kind_of(b) else "any"


def finish(program: Program, result: Any, optional: set[str]) -> tuple[Any, list[str], list[Formula]]:
    """The program with numbered variables, and the arguments and settings that it takes.

    Those that it never reads are left out: all settings, and the arguments in `optional`.
    """
    body = ("do", *program.steps, result) if program.steps else result
    used = dict.fromkeys(node for node in walk(body) if isinstance(node, str))
    arguments = [name for name in program.arguments if name in used or name not in optional]
    settings = {setting: name for setting, name in program.settings.items() if name in used}
    order = dict.fromkeys([*arguments, *settings.values(), *used])
    numbers = {name: f"v{number}" for number, name in enumerate(order)}

    def renamed(node: Any) -> Any:
        if isinstance(node, tuple) and node[0] != "quote":
            return (node[0], *map(renamed, node[1:]))
        return numbers[node] if isinstance(node, str) else node

    return renamed(body), arguments, list(settings)


def holds_parts(value: Any) -> bool:
    """Whether there are parameters inside."""
    return any(
        isinstance(leaf, Block)
        or (isinstance(leaf, Stored) and leaf.is_parameter)
        or (isinstance(leaf, Repeated) and holds_parts(leaf.item))
        or (isinstance(leaf, Module) and holds_parts(leaf.attributes))
        for leaf in leaves(value)
    )
