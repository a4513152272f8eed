"""What `argparse`, `HfArgumentParser` and `TrlParser` do when a program calls them."""

from __future__ import annotations

import os

from . import calls, classes, fields, objects, options, statements
from .files import UnreadableError
from .reading import MAX_PARSES, Reading
from .values import (
    ACTION,
    ARGV_TAIL,
    FIRST_WORD,
    UNKNOWN,
    Arguments,
    Class,
    Function,
    Items,
    Parse,
    Parser,
    Settings,
    Value,
    elements,
    external_name,
    force,
)

_PARSE_FLAGS = ("parse_args", "parse_known_args", "parse_intermixed_args", "parse_known_intermixed_args")
_PARSE_DATACLASSES = ("parse_args_into_dataclasses", "parse_args_and_config")
_PARSE_FILE = ("parse_json_file", "parse_yaml_file", "parse_dict")
_GROUPS = ("add_argument_group", "add_mutually_exclusive_group")
_PRINTS = ("print_help", "print_usage", "format_help", "format_usage", "get_default")
# A subclass that defines one of these, or a private method, may parse in any way.
_HOOKS = {*_PARSE_FLAGS, *_PARSE_DATACLASSES, *_GROUPS, "add_argument", "error", "exit", "set_defaults"}
_HARMLESS_KEYWORDS = {"prog", "usage", "description", "epilog", "formatter_class", "add_help", "color"}
_HARMLESS_KEYWORDS |= {"exit_on_error", "conflict_handler", "suggest_on_error", "dataclass_types"}


def create(reading: Reading, kind: str, cls: Class | None, arguments: Arguments) -> Parser:
    parser = reading.last_parser = Parser(cls, kind, reading.conditions)
    parser.other_modules_can_reach = reading.importing > 0
    reading.events += 1
    reading.uneventful_calls.clear()
    for link in cls.lineage if cls else ():
        if type(link) is not Class:
            if not external_name(link).endswith("Parser"):
                reading.doubt("the parser's class has a base that cannot be read")
        elif (
            any(name in _HOOKS or name.startswith("_") for name in link.body.names) or link.unreadable_because
        ):
            reading.doubt(f"{link.node.name} parses in a way of its own")
    if not arguments.complete or len(arguments.positional) > (3 if kind == "argparse" else 1):
        reading.doubt("the parser is made with computed arguments")
    for name, value in arguments.named.items():
        if name == "allow_abbrev" and type(value) is bool:
            parser.allow_abbrev = value
        elif name == "argument_default":
            parser.keeps_defaults = value is None
        elif name == "parents":
            _inherit(reading, parser, value)
        elif name not in _HARMLESS_KEYWORDS:
            reading.doubt(f"the parser is made with {name}")
    given = arguments.get(0, "dataclass_types") if kind != "argparse" else None
    if given is not None:
        listed = elements(given)
        parser.dataclasses = [given] if listed is None else list(listed)
    for dataclass in parser.dataclasses:
        parser.library_classes += fields.library_classes(reading, dataclass)
        if type(dataclass) is Class:
            parser.options += fields.own_options(reading, dataclass)
    if "unsloth" in reading.libraries and any(name.startswith("trl.") for name in parser.library_classes):
        reading.doubt("unsloth replaces TRL's dataclasses")
    return parser


def _inherit(reading: Reading, parser: Parser, parents: Value) -> None:
    listed = elements(parents)
    for parent in (UNKNOWN,) if listed is None else listed:
        if type(parent) is Parser:
            reading.spend(len(parent.options) + len(parent.library_classes))
            parser.options += [dict(option) for option in parent.options]
            parser.library_classes += parent.library_classes
            parser.other_modules_can_reach |= parent.other_modules_can_reach
        else:
            reading.doubt("the parser inherits from one that cannot be read")


def _change(reading: Reading, parser: Parser) -> None:
    reading.events += 1
    if not set(reading.conditions) <= set(parser.conditions):
        reading.doubt("some flags are added under a condition or in a loop")


def add_library_flags(reading: Reading, parser: Parser, name: str) -> Parser:
    _change(reading, parser)
    parser.library_classes.append(name)
    return parser


def method(reading: Reading, parser: Parser, name: str, arguments: Arguments) -> Value:
    if name == "add_argument":
        _add_argument(reading, parser, arguments)
        return ACTION
    if name in _GROUPS:
        parser.keeps_defaults &= "argument_default" not in arguments.named
        return parser
    if name in _PARSE_FLAGS:
        reading.assigns_unknown |= arguments.get(1, "namespace") is not None
        parse = _parse(reading, parser, arguments.get(0, "args"), refuses_unknown="known" not in name)
        return (Settings(None), parse) if "known" in name else Settings(None)
    if name in _PARSE_DATACLASSES:
        return _parse_dataclasses(reading, parser, name, arguments)
    if name in _PARSE_FILE:
        if arguments.get(0, name.removeprefix("parse_")) is FIRST_WORD and not reading.in_file_branch:
            reading.config_file_ways.add("first_argument")
            reading.config_file_suffixes.update((".json",) if "json" in name else (".yaml", ".yml"))
        reading.ignores_unknown_keys |= arguments.get(1, "allow_extra_keys", False) is not False
        return _filled(reading, parser)
    if name == "set_defaults":
        certain = set(reading.conditions) <= set(parser.conditions)
        reading.spend(len(parser.options) // 8)
        for option in parser.options:
            if option["name"] in arguments.named:
                options.set_default(option, arguments.named[option["name"]] if certain else UNKNOWN)
        # A default for an option that is added later, or for a library's, is not kept track of.
        own = {option["name"] for option in parser.options}
        parser.keeps_defaults &= arguments.complete and own.issuperset(arguments.named)
        if parser.library_classes:
            reading.assigns_unknown |= not arguments.complete
            for key in arguments.named.keys() - own:
                objects.note_assigned(reading, key)
        objects.escape(reading, arguments.all())
    elif name in ("error", "exit"):
        return statements.STOPPED
    elif name == "add_subparsers":
        reading.doubt("the program has subcommands")
    elif name not in _PRINTS:
        reading.doubt(f"the program calls {name}() on its parser")
    return UNKNOWN


def _add_argument(reading: Reading, parser: Parser, arguments: Arguments) -> None:
    _change(reading, parser)
    if not arguments.complete:
        reading.doubt("a flag is added with computed arguments")
        return
    try:
        added = options.describe(arguments.positional, arguments.named, *reading.place)
    except options.OpenError as error:
        reading.doubt(str(error))
        return
    # A flag that is declared again moves to the new option, under conflict_handler="resolve".
    taken = {flag for option in added for flag in option["flags"]}
    for earlier in [option for option in parser.options if not taken.isdisjoint(option["flags"])]:
        earlier["flags"] = [flag for flag in earlier["flags"] if flag not in taken]
        if not earlier["flags"]:
            parser.options.remove(earlier)
    reading.spend(len(parser.options) // 8)
    parser.options += added


def _parse(reading: Reading, parser: Parser, words: Value, *, refuses_unknown: bool) -> Value:
    """Notes a reading of the command line, and gives the words that it leaves over."""
    if reading.in_file_branch or elements(words) == ():
        return UNKNOWN
    if words is not None and words is not ARGV_TAIL:
        reading.doubt("the parser is given other words than the command line's")
    # Any module that imports a shared parser may add to it.
    while parser.other_modules_can_reach and reading.put_off:
        force(reading.put_off.pop())
    if len(reading.parses) == MAX_PARSES:
        raise UnreadableError(f"the program parses its command line more than {MAX_PARSES} times")
    parse = Parse(parser, reading.conditions, refuses_unknown=refuses_unknown)
    reading.events += 1
    reading.parses.append(parse)
    reading.parsed.add(reading.conditions)
    return parse


def _parse_dataclasses(reading: Reading, parser: Parser, name: str, arguments: Arguments) -> Value:
    keeps_rest = arguments.get(1, "return_remaining_strings", False)
    if type(keeps_rest) is not bool:
        reading.doubt("whether unknown flags are refused is decided as the program runs")
    folder, beside = os.path.split(os.path.splitext(reading.program)[0] + ".args")
    if name == "parse_args_and_config":
        reading.config_file_ways.add("--config")
        fails = arguments.get(2, "fail_with_unknown_args", True)
        reading.ignores_unknown_keys |= keeps_rest is not False or fails is not True
    elif arguments.get(3, "args_filename") is not None or arguments.get(4, "args_file_flag") is not None:
        reading.doubt("the parser takes more flags from a file")
    if arguments.named.get("look_for_args_file") is not False and beside in reading.files.names_in(folder):
        reading.doubt(f"the parser takes more flags from {beside}")
    rest = _parse(reading, parser, arguments.get(0, "args"), refuses_unknown=keeps_rest is False)
    results = _filled(reading, parser)
    if not all(option["from_dataclass"] for option in parser.options):
        results += (Settings(None),)
    if keeps_rest is not False:
        results += (Items(()), rest) if arguments.named.get("separate_remaining_strings") else (rest,)
    return results


def _filled(reading: Reading, parser: Parser) -> tuple[Value, ...]:
    results = tuple(Settings(cls if type(cls) is Class else None) for cls in parser.dataclasses)
    for settings in results:
        hook = classes.member(settings.cls, "__post_init__") if settings.cls else None
        if type(hook) is Function:
            calls.follow(reading, hook, Arguments([settings], {}))
    return results
