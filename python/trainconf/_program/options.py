"""Turns the arguments of `add_argument` into an option's description."""

from __future__ import annotations

from .values import ABSENT, LITERALS, Option, Value, elements, external_name

_TAKES = {None: "one", "?": "optional", "+": "some", "*": "any", "...": "rest", "argparse.REMAINDER": "rest"}
_SWITCHES = {"store_true": True, "store_false": False}
_WITHOUT_VALUE = ("store_const", "append_const", "count", "help", "version", *_SWITCHES)
_WITH_VALUE = ("store", "append", "extend")
_TYPES = {
    "int": "int",
    "float": "float",
    "bool": "non_empty",
    "transformers.hf_argparser.string_to_bool": "bool",
}


class OpenError(Exception):
    """The flags cannot be fully known. The message says why."""


def literal(value: Value) -> Value:
    """The value as plain data, or ABSENT. JSON has no infinity, and the core's integers have 64 bits."""
    if type(value) in (int, float):
        return value if (abs(value) < 2**63 if type(value) is int else value - value == 0) else ABSENT
    if type(value) is str:
        return value if value.isascii() or value.encode(errors="replace").decode() == value else ABSENT
    if type(value) in LITERALS:
        return value
    parts = elements(value)
    if parts is None or not all(type(part) in LITERALS for part in parts):
        return ABSENT
    plain = [literal(part) for part in parts]
    return ABSENT if ABSENT in plain else plain


def describe(names: list[Value], keywords: dict[str, Value], file: str, line: int) -> list[Option]:
    """One option, or two for a switch that comes with its own negation."""
    if not names or not all(type(name) is str and name and literal(name) is name for name in names):
        raise OpenError("a flag is added under a computed name")
    flags = [name for name in names if name.startswith("-")]
    spelling = next((flag for flag in flags if flag.startswith("--")), names[0])
    name = keywords.get("dest") or (spelling.lstrip("-").replace("-", "_") if flags else spelling)
    if type(name) is not str or literal(name) is not name:
        raise OpenError(f"{spelling} is stored under a computed name")
    action = keywords.get("action") or "store"
    is_pair = external_name(action) == "argparse.BooleanOptionalAction"
    if not is_pair and action not in (*_WITH_VALUE, *_WITHOUT_VALUE):
        raise OpenError(f"{spelling} has an action of its own")
    takes, count = _takes(spelling, keywords.get("nargs")) if action in _WITH_VALUE else ("nothing", None)
    is_switch = is_pair or action in _SWITCHES
    const = _SWITCHES.get(action, True) if is_switch else literal(keywords.get("const"))
    converter = keywords.get("type")
    flag_type = "bool" if is_switch else _TYPES.get(external_name(converter), "text")
    # Choices are compared after conversion, which a function of the program's own could do in any way.
    is_plain = converter is None or external_name(converter) in ("str", *_TYPES)
    choices = literal(keywords.get("choices")) if is_plain else None
    option: Option = {
        "name": name,
        "flags": flags,
        "from_dataclass": False,
        "takes": takes,
        "count": count,
        "repeats": action in ("append", "append_const", "extend", "count"),
        "const": None if const is ABSENT else const,
        "flag_type": flag_type,
        "flag_choices": choices if type(choices) is list and choices else None,
        "required": keywords.get("required") is True if flags else takes in ("one", "some"),
        "unless_in_library": False,
        "file": file,
        "line": line,
    }
    set_default(option, keywords.get("default", not const if action in _SWITCHES else None))
    if not is_pair:
        return [option]
    # Either spelling satisfies a required pair, so neither is required alone.
    option["required"] = False
    negations = [f"--no-{flag[2:]}" for flag in flags if flag.startswith("--")]
    return [option, {**option, "flags": negations, "const": False}] if negations else [option]


def set_default(option: Option, value: Value) -> None:
    option["default"] = literal(value)
    if option["default"] is ABSENT:
        del option["default"]


def _takes(spelling: str, nargs: Value) -> tuple[str, int | None]:
    if type(nargs) is int and 0 < nargs < 2**31:
        return "one" if nargs == 1 else "some", nargs
    nargs = external_name(nargs) or nargs
    if type(nargs) in LITERALS and nargs in _TAKES:
        return _TAKES[nargs], None
    raise OpenError(f"{spelling} takes a computed number of values")
