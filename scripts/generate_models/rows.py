"""Writes what was read as rows: programs, modules and families. Equal rows are kept once."""

import json
from collections.abc import Iterator
from typing import Any

from transformers.modeling_layers import GradientCheckpointingLayer

from .modules import expert_layout, is_model, is_plain_layer
from .state import OWN, holds_parts
from .values import Block, Choice, Module, Repeated, Stored, counts_on, node_of, to_json, walk

# These pass a loop's counter on, so they tell no two layers alike.
ARITHMETIC = ("+", "-", "*", "/")


class Table:
    """Rows under names. A row takes the name of the first thing that has it."""

    def __init__(self) -> None:
        self.rows: dict[str, Any] = {}
        self.names: dict[str, str] = {}

    def add(self, name: str, row: Any) -> str:
        key = repr(row)
        if key not in self.names:
            free = (f"{name}#{number}" if number > 1 else name for number in range(1, len(self.rows) + 2))
            self.names[key] = next(name for name in free if name not in self.rows)
            self.rows[self.names[key]] = row
        return self.names[key]


class Modules(Table):
    def part(self, value: Any, seen: set[int]) -> Any:
        """The formula that builds an attribute's parameters, or None if it has none."""
        if isinstance(value, Choice):
            ways = [self.part(value.then, seen), self.part(value.otherwise, seen)]
            return ways[0] if ways[0] == ways[1] else ("if", value.condition.node, *ways)
        if not holds_parts(value) or id(value) in seen:
            return None
        match value:
            case Block(node):
                return node
            case Stored(shape, dtype):
                kind = "fixed_tensor" if value.is_fixed else "fp32_tensor" if dtype == "float32" else "tensor"
                return (kind, *map(node_of, shape))
            case Repeated(count, level, item):
                inner = self.part(item, seen)
                varying = dict.fromkeys(
                    node for whole in self.formulas(inner) for node in traits(whole, level)
                )
                return ("repeat", level, node_of(count), inner, *varying)
            case Module() if is_plain_layer(value):
                return value.attributes[OWN].node
            case Module():
                return self.module(value, seen)
        entries = value if isinstance(value, dict) else dict(enumerate(value))
        return self.named("ModuleList", {"parts": self.parts(entries, seen)})

    def parts(self, attributes: dict[Any, Any], seen: set[int]) -> dict[str, Any]:
        parts = {}
        for name, value in attributes.items():
            if (part := self.part(value, seen)) is not None:
                parts["" if name == OWN else str(name)] = part
                # A second name for the same part brings no parameters.
                seen = seen | {id(value)}
        return parts

    def module(self, module: Module, seen: set[int]) -> Any:
        passes = [
            (node_of(program), held, *(setting.node for setting in settings))
            for _, (program, _, settings, held, _) in module.passes
        ]
        row = {
            "role": role_of(module),
            "parts": self.parts(module.attributes, seen),
            "checks": list(dict.fromkeys(module.checks)),
            "passes": [("pass", *each) for each in passes],
        }
        return self.named(module.cls.__name__, {key: value for key, value in row.items() if value})

    def named(self, name: str, row: dict[str, Any]) -> Any:
        """A module that reads only one section is written without it, so that other types share its row."""
        formulas = formulas_of(row)
        key = next((node[1] for whole in formulas for node in walk(whole) if is_call(node, "section")), None)
        if key is None or not all(is_within(whole, key) for whole in formulas):
            return ("module", node_of(self.add(name, row)))
        inner = {"role": row["role"]} if "role" in row else {}
        inner["parts"] = {part: within(whole) for part, whole in row["parts"].items()}
        inner |= {field: list(map(within, row[field])) for field in ("checks", "passes") if field in row}
        return ("section", key, self.named(name, inner))

    def formulas(self, part: Any) -> Iterator[Any]:
        """The formulas of a part, and of all modules inside it."""
        yield part
        yield from self.inside(part)

    def inside(self, part: Any) -> Iterator[Any]:
        if is_call(part, "module"):
            for inner in formulas_of(self.rows[json.loads(part[1][1])]):
                yield from self.formulas(inner)
        elif is_call(part, "section"):
            yield from (("section", part[1], inner) for inner in self.inside(part[2]))
        elif is_call(part, "if") or is_call(part, "repeat"):
            for operand in part[2:4]:
                yield from self.inside(operand)


def formulas_of(row: dict[str, Any]) -> list[Any]:
    return [*row.get("parts", {}).values(), *row.get("checks", []), *row.get("passes", [])]


def is_call(node: Any, operator: str) -> bool:
    return isinstance(node, tuple) and node[0] == operator


def is_within(node: Any, key: str) -> bool:
    if not isinstance(node, tuple) or node[0] == "quote":
        return not isinstance(node, str)
    if node[0] == "section":
        return bool(node[1] == key)
    return node[0] not in ("module", "base") and all(is_within(operand, key) for operand in node[1:])


def within(node: Any) -> Any:
    if not isinstance(node, tuple) or node[0] == "quote":
        return node
    return node[2] if node[0] == "section" else (node[0], *map(within, node[1:]))


def names_after(operator: str, whole: Any) -> list[str]:
    calls = (node for node in walk(whole) if isinstance(node, tuple) and node[0] == operator)
    return [json.loads(call[1][1]) for call in calls]


def traits(node: Any, level: int) -> Iterator[Any]:
    """The smallest parts of a formula that decide how it varies from layer to layer."""
    if is_call(node, "section"):
        yield from (("section", node[1], inner) for inner in traits(node[2], level))
    elif counts_on(node, level):
        operands = [operand for operand in node[1:] if counts_on(operand, level)]
        is_whole = node[0] not in ("pass", "linear", "tensor", "repeat", "embedding")
        if (
            is_count(node, level)
            or (is_whole and any(is_count(operand, level) for operand in operands))
            or node[0] == "each"
        ):
            yield node
        else:
            for operand in operands:
                yield from traits(operand, level)


def is_count(node: Any, level: int) -> bool:
    """Whether it differs for every layer."""
    is_arithmetic = isinstance(node, tuple) and node[0] in ARITHMETIC
    return node == ("index", level) or (is_arithmetic and any(is_count(inner, level) for inner in node[1:]))


def role_of(module: Module) -> str | None:
    name = module.cls.__name__
    if issubclass(module.cls, GradientCheckpointingLayer):
        return "layer"
    if is_model(module):
        return "model"
    if expert_layout(module.cls) or name.endswith("Experts"):
        return "experts"
    return "rms_norm" if name.endswith("RMSNorm") else None


def render(rows: dict[str, Any]) -> str:
    """One line for each row, sorted, so that the core can find one without parsing the others."""
    texts = {name: json.dumps(plain(row), separators=(",", ":")) for name, row in rows.items()}
    lines = (f"{json.dumps(name)}:{texts[name]}" for name in sorted(rows))
    return "{\n" + ",\n".join(lines) + "\n}\n"


def plain(row: Any) -> Any:
    if isinstance(row, dict):
        return {key: value if key == "default" else plain(value) for key, value in row.items()}
    return [plain(item) for item in row] if isinstance(row, list) else to_json(row)
