"""The facts of command-line flags, read from an argparse parser."""

import argparse
import enum
import pathlib
from collections.abc import Callable
from typing import Any
from unittest import mock

from .spans import Facts, Table

_TAKES = {None: "one", 0: "nothing", "?": "optional", "+": "some", "*": "any", argparse.REMAINDER: "rest"}
_TYPES = {"int": "int", "float": "float", "string_to_bool": "bool", "str_to_bool": "bool", "str": "text"}


def plain(value: Any) -> Any:
    """A default or a choice as JSON holds it."""
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, pathlib.PurePath):
        return str(value)
    return value


def _conversion(action: argparse.Action) -> Facts:
    name = getattr(action.type or str, "__name__", str(action.type))
    if name in _TYPES:
        return {"flag_type": _TYPES[name]}
    if action.choices is not None:
        return {"flag_type": "text"}
    # Python's own `bool` is one of these: it reads "false" as true.
    return {"flag_type": "text", "converter": name.strip("<>")}


def _facts(action: argparse.Action) -> Facts:
    facts: Facts = {"flags": list(action.option_strings)} if action.option_strings else {"positional": True}
    facts["takes"] = _TAKES[action.nargs]
    if action.const is not None:
        facts["const"] = action.const
    if action.nargs != 0:
        facts |= _conversion(action)
    if action.choices is not None:
        facts["flag_choices"] = plain(list(action.choices))
    if isinstance(action, argparse._AppendAction):
        facts["repeats"] = True
    # argparse calls the rest of the line required, and accepts an empty one.
    if action.required and action.nargs != argparse.REMAINDER:
        facts["required"] = True
    elif action.option_strings and action.default is not argparse.SUPPRESS:
        facts["default"] = plain(action.default)
    return facts


def describe(parser: argparse.ArgumentParser) -> Table:
    """Each argument by the name that it is stored under."""
    table: Table = {}
    for action in parser._actions:
        if action.dest not in table:
            table[action.dest] = _facts(action)
        elif action.const is False:
            table[action.dest]["negation"] = list(action.option_strings)
        else:
            raise ValueError(f"{action.option_strings} is a second flag for {action.dest}, and no negation")
    return table


def parser_of(parse: Callable[[list[str]], Any]) -> argparse.ArgumentParser:
    """The parser of a function that builds one and uses it at once."""
    with mock.patch.object(argparse.ArgumentParser, "parse_args", lambda parser, *_, **__: parser):
        parser: argparse.ArgumentParser = parse([])
    return parser
