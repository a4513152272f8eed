"""Attributes and items, and what is lost when a value reaches code that cannot be read."""

from __future__ import annotations

from . import calls, classes, imports, libraries, paths, statements
from .reading import Reading
from .values import (
    ABSENT,
    ACTION,
    ARGV,
    ARGV_TAIL,
    LITERALS,
    SETTINGS_DICT,
    UNKNOWN,
    Arguments,
    Class,
    External,
    FilePath,
    Function,
    Instance,
    Items,
    Method,
    Module,
    Parse,
    Parser,
    Settings,
    Super,
    Table,
    Test,
    Trainer,
    Unknown,
    Value,
)

EDITS_ARGV = "the program edits sys.argv"
EDITS_PARSER = "the program reaches into its parser"
_INERT = frozenset({*LITERALS, Unknown, External, Class, Module, Test})
_PARSER_TEXTS = frozenset({"description", "epilog", "formatter_class", "prog", "usage"})


def escape(reading: Reading, value: Value) -> None:
    """Gives up what is known of a value, because anything may now be done with it."""
    if type(value) in _INERT:
        return
    waiting, seen = [value], set()
    while waiting:
        value = waiting.pop()
        kind = type(value)
        if kind in _INERT or id(value) in seen:
            continue
        seen.add(id(value))
        reading.spend(1)
        if kind is tuple:
            waiting += value
        elif kind is Items:
            waiting += value.values or ()
            value.values = None
        elif kind is Table:
            waiting += (value.entries or {}).values()
            value.entries = None
        elif kind is Parser or value is ACTION:
            reading.doubt("the parser is handed to code that cannot be read")
        elif isinstance(value, Instance):
            waiting += value.attributes.values()
        elif kind is Parse and not value.refuses_unknown:
            reading.doubt("the program passes unknown flags on")
        elif (value is ARGV or value is ARGV_TAIL) and not reading.in_file_branch:
            reading.doubt("the program reads or edits sys.argv in a way of its own")
        elif kind is Method:
            waiting += (value.receiver, value.function)
        elif kind is Function and not value.escaped:
            value.escaped = True
            outer = reading.conditions
            reading.conditions = (*outer, (reading.new_branch(), True))
            calls.follow(reading, value, Arguments([], {}, complete=False))
            reading.conditions = outer


def attribute(reading: Reading, owner: Value, name: str) -> Value:
    kind = type(owner)
    if kind is Unknown:
        return owner
    if kind is External or kind is Module:
        return imports.member(reading, owner, name)
    if kind is Class:
        if name == "__dataclass_fields__":
            reading.doubt(f"the program reaches into the fields of {owner.node.name}")
        return _bound(reading, classes.member(owner, name), owner, owner)
    if kind is Super:
        cls = owner.receiver if type(owner.receiver) is Class else getattr(owner.receiver, "cls", None)
        found = classes.member(cls or owner.after, name, after=owner.after)
        if found is not ABSENT:
            return _bound(reading, found, owner.receiver, cls)
        # A library's own __init__ or __post_init__ does nothing to what is tracked here.
        return Method(owner.receiver, name) if type(owner.receiver) in (Parser, Trainer) else UNKNOWN
    if isinstance(owner, Instance):
        return _instance_attribute(reading, owner, name)
    if kind is FilePath and name == "parent":
        return paths.ancestor(owner, 0)
    return Method(owner, name)


def _instance_attribute(reading: Reading, owner: Instance, name: str) -> Value:
    if type(owner) is Trainer and name == "train":
        return Method(owner, name)
    if name in owner.attributes:
        return owner.attributes[name]
    found = classes.member(owner.cls, name) if owner.cls else ABSENT
    if type(found) in (Function, Parser):
        return _bound(reading, found, owner, owner.cls)
    if type(owner) is Parser:
        if name.startswith("_") or name == "dataclass_types":
            # Reading the list of dataclasses is what the usual YAML loaders do.
            if not reading.in_file_branch:
                reading.doubt(EDITS_PARSER)
            return UNKNOWN
        return UNKNOWN if name in _PARSER_TEXTS else Method(owner, name)
    if type(owner) is Trainer and name == "args":
        return Settings(None)
    if type(owner) is Settings:
        reading.opens_deepspeed_config |= name == "deepspeed_config"
        if name == "do_train":
            return Test(name)
        if name == "__dict__":
            return SETTINGS_DICT
    elif name == "__dict__":
        escape(reading, owner)
    return UNKNOWN


def _bound(reading: Reading, found: Value, receiver: Value, cls: Class | None) -> Value:
    if type(found) is not Function:
        return UNKNOWN if found is ABSENT else found
    if found.kind == "classmethod":
        return Method(cls, found)
    if found.kind == "staticmethod" or type(receiver) is Class:
        return found
    if found.kind == "property":
        return calls.follow(reading, found, Arguments([receiver], {}))
    return Method(receiver, found)


def set_attribute(reading: Reading, owner: Value, name: str, value: Value) -> None:
    kind = type(owner)
    if kind is Settings:
        note_assigned(reading, name)
    elif (kind is Parser and name not in _PARSER_TEXTS) or owner is ACTION:
        reading.doubt(EDITS_PARSER)
    elif kind is External:
        _patch_library(reading, owner.name, name)
    elif kind is Module or kind is Class:
        if kind is Module:
            imports.read(reading, owner)
        names = owner.scope.names if kind is Module else owner.body.names
        names[name] = statements.merge(reading, names.get(name, UNKNOWN), value)
        reading.uneventful_calls.clear()
        return
    elif isinstance(owner, Instance):
        # Literals are not kept, since any method that is not followed could change them.
        kept = value if isinstance(value, (Instance, Parse, Function, Class, Method)) else UNKNOWN
        if kept is UNKNOWN:
            escape(reading, value)
        if reading.conditions:
            kept = statements.merge(reading, owner.attributes.get(name, ABSENT), kept)
        owner.attributes[name] = kept
        return
    escape(reading, value)


def _patch_library(reading: Reading, owner: str, name: str) -> None:
    patched = libraries.usual_name(f"{owner}.{name}")
    if patched == "sys.argv":
        reading.doubt(EDITS_ARGV)
    elif patched == "sys.path":
        reading.search_path_is_known = False
    elif owner in libraries.PARSERS or patched in libraries.PARSERS or libraries.holds_flags(patched):
        reading.doubt(f"the program replaces {patched}")


def set_item(reading: Reading, owner: Value, key: Value, value: Value) -> None:
    if owner is SETTINGS_DICT:
        note_assigned(reading, key)
    elif owner is ARGV or owner is ARGV_TAIL:
        reading.doubt(EDITS_ARGV)
    elif type(owner) is External and owner.name == "sys.path":
        reading.search_path_is_known = False
    escape(reading, (owner, value))


def note_assigned(reading: Reading, name: Value) -> None:
    if type(name) is str and name.isprintable():
        reading.assigned.add(name)
    elif not reading.in_file_branch:
        reading.assigns_unknown = True
