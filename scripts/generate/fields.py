"""The facts of a dataclass's fields, with the flags that Transformers' parser makes of them."""

import argparse
import ast
import copy
import dataclasses
import enum
import pathlib
import types
import typing
from typing import Any

from . import flags
from .excerpt import Module, Names
from .spans import Facts, Table

_SCALARS = {bool: "bool", int: "int", float: "float", str: "text", pathlib.Path: "text", dict: "map"}


def forget_unions() -> None:
    """Empty typing's caches, where an earlier release's union would decide the order of an equal one."""
    for clear in vars(typing)["_cleanups"]:
        clear()


def _members(hint: Any) -> list[Any]:
    is_union = typing.get_origin(hint) in (typing.Union, types.UnionType)
    return list(typing.get_args(hint)) if is_union else [hint]


def _is_enum(hint: Any) -> bool:
    return isinstance(hint, enum.EnumMeta)


def _single_type(hint: Any) -> Facts:
    origin = typing.get_origin(hint) or hint
    if _is_enum(hint):
        return {"type": "choice", "choices": [member.value for member in hint]}
    if origin is typing.Literal:
        return {"type": "choice", "choices": list(typing.get_args(hint))}
    if origin in (list, tuple):
        items = {item for item in typing.get_args(hint) if item is not ...}
        item = _single_type(items.pop()) if len(items) == 1 else {"type": "any"}
        return {**({"type": "any"} if "list" in item else item), "list": True}
    return {"type": _SCALARS.get(origin, "any")}


def _type(hint: Any, converted: bool) -> Facts:
    members = [member for member in _members(hint) if member is not type(None)]
    if converted and any(map(_is_enum, members)):
        members = [member for member in members if member is not str]
    if set(members) == {int, float}:
        members = [float]
    kinds = [_single_type(member) for member in members]
    if all(kind == kinds[0] for kind in kinds):
        return kinds[0]
    facts: Facts = {"type": "any"}
    facts["either"] = list(dict.fromkeys("list" if "list" in kind else kind["type"] for kind in kinds))
    for kind in kinds:
        # Such a field also takes its list as one text, with spaces between the words.
        if "list" in kind and "choices" in kind:
            facts["words"] = kind["choices"]
    return facts


def _converted(declaration: ast.ClassDef) -> set[str]:
    """The fields that `__post_init__` passes through a class, as in `self.optim = Names(self.optim)`."""
    methods = [part for part in declaration.body if getattr(part, "name", None) == "__post_init__"]
    converted, copied_into = set(), {}
    for node in (node for method in methods for node in ast.walk(method)):
        match node:
            case ast.Assign([ast.Attribute(attr=name)], ast.Call(ast.Name(), [ast.Attribute(attr=read)])):
                converted |= {name} & {read}
            case ast.Assign([ast.Attribute(attr=name)], ast.Attribute(ast.Name("self"), old_name)):
                copied_into[old_name] = name
    return converted | {old_name for old_name, name in copied_into.items() if name in converted}


def _flag(field: dataclasses.Field[Any], hint: Any, parser_class: Any) -> Facts:
    parser = argparse.ArgumentParser(add_help=False)
    resolved = copy.copy(field)
    resolved.type = hint
    try:
        parser_class._parse_dataclass_field(parser, resolved)
    except (ValueError, TypeError):
        # The parser refuses most unions, and with them the whole class.
        return {"breaks_parser": True}
    return flags.describe(parser)[field.name]


def describe(module: Module, declaration: ast.ClassDef, parser_class: Any) -> Table:
    """The fields that a class declares itself and that its constructor takes."""
    declared = getattr(module, declaration.name)
    own = type("Own", (), {"__annotations__": vars(declared).get("__annotations__", {})})
    hints = typing.get_type_hints(own, {}, Names(module))
    by_name = {field.name: field for field in dataclasses.fields(declared) if field.init}
    converted = _converted(declaration)
    table: Table = {}
    for name, hint in hints.items():
        if field := by_name.get(name):
            table[name] = _field(field, hint, _flag(field, hint, parser_class), name in converted)
    return table


def describe_field(field: dataclasses.Field[Any], hint: Any, parser_class: Any) -> Facts:
    """One field. Without a parser's class it has no flag."""
    return _field(field, hint, _flag(field, hint, parser_class) if parser_class else {}, converted=False)


def _field(field: dataclasses.Field[Any], hint: Any, flag: Facts, converted: bool) -> Facts:
    facts = _type(hint, converted)
    default = field.default if field.default_factory is dataclasses.MISSING else field.default_factory()
    if default is None or type(None) in _members(hint):
        facts["nullable"] = True
    if default is dataclasses.MISSING:
        facts["required"] = True
    else:
        facts["default"] = flags.plain(default)
    # The parser drops the default of some lists, and gives a bool one where it has none.
    if "default" in flag and flag["default"] != facts.get("default", dataclasses.MISSING):
        facts["flag_default"] = flag["default"]
    return facts | {fact: value for fact, value in flag.items() if fact != "default"}
