"""Calls: the repository's functions are followed, and the library calls that matter are modelled."""

from __future__ import annotations

import ast

from . import classes, expressions, libraries, objects, parsers, paths, statements
from .files import UnreadableError
from .reading import MAX_CALL_DEPTH, Reading
from .values import (
    ABSENT,
    ARGV,
    ARGV_COUNT,
    ARGV_TAIL,
    FIRST_WORD,
    LITERALS,
    SETTINGS_DICT,
    UNKNOWN,
    Arguments,
    Class,
    External,
    Field,
    FilePath,
    Function,
    Instance,
    Items,
    Lazy,
    Method,
    Module,
    Parse,
    Parser,
    Scope,
    Settings,
    Super,
    Table,
    Test,
    Trainer,
    Unknown,
    Value,
    elements,
    external_name,
)

_READING_METHODS = frozenset({"count", "index", "keys", "items", "values", "get", "copy"})


def evaluate(reading: Reading, scope: Scope, node: ast.Call) -> Value:
    # Python evaluates the callee first, but the arguments say whether its module is worth reading.
    put_off = reading.modules and _is_unread_import(scope, node.func) and reading.is_decided
    callee = UNKNOWN if put_off else expressions.evaluate(reading, scope, node.func)
    arguments = _arguments(reading, scope, node)
    name = expressions.last_name(node.func)
    if put_off and ("train" in name.lower() or "main" in name or _holds_object(arguments.all())):
        callee = expressions.evaluate(reading, scope, node.func)
    if type(callee) in (Unknown, External):
        if name in libraries.LOG_METHODS:
            return UNKNOWN
        if external_name(callee) == "super" and scope.method_of:
            return Super(*scope.method_of)
        if not arguments.all() and libraries.may_read_command_line(external_name(callee) or f".{name}"):
            reading.second_reader = f"{name}() cannot be read, and may take the flags that are left over"
    reading.place = (scope.module.file, node.lineno)
    return call(reading, callee, arguments)


def _is_unread_import(scope: Scope, node: ast.expr) -> bool:
    while isinstance(node, ast.Attribute):
        node = node.value
    value = expressions.look_up(scope, node.id) if isinstance(node, ast.Name) else None
    return (type(value) is Lazy and value.work is not None) or (type(value) is Module and not value.started)


def _holds_object(values: tuple[Value, ...]) -> bool:
    return any(type(value) in (Settings, Trainer) for value in values)


def _arguments(reading: Reading, scope: Scope, node: ast.Call) -> Arguments:
    positional, complete = expressions.spread(reading, scope, node.args)
    named = {}
    for keyword in node.keywords:
        value = expressions.evaluate(reading, scope, keyword.value)
        if keyword.arg:
            named[keyword.arg] = value
        elif type(value) is Table and value.entries is not None:
            named.update(value.entries)
        else:
            complete = False
    return Arguments(positional, named, complete=complete)


def call(reading: Reading, callee: Value, arguments: Arguments) -> Value:
    if type(callee) is External:
        return _library(reading, callee.name, arguments)
    if type(callee) is Function:
        return follow(reading, callee, arguments)
    if type(callee) is Class:
        return classes.instantiate(reading, callee, arguments)
    if type(callee) is Method and type(callee.function) is Function:
        return follow(reading, callee.function, arguments.after(callee.receiver))
    if type(callee) is Method:
        return _method(reading, callee.receiver, str(callee.function), arguments)
    if type(callee) is Instance and callee.cls:
        method = classes.member(callee.cls, "__call__")
        if type(method) is Function:
            return follow(reading, method, arguments.after(callee))
    objects.escape(reading, arguments.all())
    return callee if type(callee) is Unknown else UNKNOWN


def follow(reading: Reading, function: Function, arguments: Arguments) -> Value:
    """Goes through the function's body with these arguments."""
    if function in reading.stack:
        if any(type(value) in (Parser, Parse) for value in arguments.all()):
            reading.doubt("the parser is built by a recursive function")
        objects.escape(reading, arguments.all())
        return UNKNOWN
    if len(reading.stack) >= MAX_CALL_DEPTH:
        raise UnreadableError(f"the program's calls nest more than {MAX_CALL_DEPTH} deep")
    given = tuple((type(value), value) if type(value) is not tuple else object() for value in arguments.all())
    key = (function, given, tuple(arguments.named), arguments.complete)
    if key in reading.uneventful_calls:
        return UNKNOWN
    events, outer = reading.events, reading.conditions
    reading.stack.append(function)
    scope = _enter(reading, function, arguments)
    if isinstance(function.node, ast.Lambda):
        scope.returned = expressions.evaluate(reading, scope, function.node.body)
    elif statements.block(reading, scope, function.node.body) is None:
        scope.returned = statements.merge(reading, scope.returned, None)
    reading.stack.pop()
    reading.conditions = outer
    if scope.returned in (ABSENT, None, UNKNOWN, statements.STOPPED):
        if events == reading.events:
            reading.uneventful_calls.add(key)
        # A generator also ends without a value, so None would be a guess.
        return UNKNOWN
    return scope.returned


def _enter(reading: Reading, function: Function, arguments: Arguments) -> Scope:
    declared, named = function.node.args, dict(arguments.named)
    ordered = [*declared.posonlyargs, *declared.args]
    defaults = [*[None] * (len(ordered) - len(declared.defaults)), *declared.defaults, *declared.kw_defaults]
    names = {parameter.arg: value for parameter, value in zip(ordered, arguments.positional, strict=False)}
    for parameter, default in zip([*ordered, *declared.kwonlyargs], defaults, strict=True):
        if parameter.arg in named:
            names[parameter.arg] = named.pop(parameter.arg)
        elif parameter.arg not in names:
            names[parameter.arg] = UNKNOWN
            if default and arguments.complete:
                names[parameter.arg] = expressions.evaluate(reading, function.scope, default)
    extra = tuple(arguments.positional[len(ordered) :])
    if declared.vararg:
        names[declared.vararg.arg] = extra if arguments.complete else UNKNOWN
    if declared.kwarg:
        names[declared.kwarg.arg] = Table(dict(named)) if arguments.complete else UNKNOWN
    if not arguments.complete:
        objects.escape(reading, (*extra, *named.values()))
    scope = Scope(function.scope.module, function.scope, names)
    if function.owner and arguments.positional:
        scope.method_of = (function.owner, arguments.positional[0])
    return scope


def decorate(reading: Reading, scope: Scope, function: Function, decorators: list[ast.expr]) -> Value:
    value: Value = function
    for node in reversed(decorators):
        decorator = expressions.evaluate(reading, scope, node)
        name = external_name(decorator)
        if name in ("staticmethod", "classmethod", "property", "functools.cached_property"):
            function.kind = "property" if name.endswith("property") else name
        elif type(decorator) is Function or (
            type(decorator) is Method and type(decorator.receiver) is Instance
        ):
            value = call(reading, decorator, Arguments([value], {}))
        elif libraries.package_of(name) in libraries.OTHER_PARSERS:
            _library(reading, name, Arguments([], {}))
        # Any other decorator, such as torch.no_grad(), is taken to call the function as it is.
    return value


def _method(reading: Reading, receiver: Value, name: str, arguments: Arguments) -> Value:
    first = arguments.get(0, "")
    if type(receiver) is Parser:
        return parsers.method(reading, receiver, name, arguments)
    if type(receiver) is Trainer:
        if name == "train":
            reading.events += 1
            reading.train_calls.append(reading.conditions)
            reading.trained.add(reading.conditions)
        return UNKNOWN
    if type(receiver) is FilePath:
        return paths.method(reading, receiver, name, arguments.positional)
    if receiver is FIRST_WORD and name == "endswith":
        suffixes = elements(first) or (first,)
        if all(type(end) is str and end.lstrip(".") in ("json", "yaml", "yml") for end in suffixes):
            return Test("first_argument", tuple(f".{end.lstrip('.')}" for end in suffixes))
    if receiver is SETTINGS_DICT and name in ("update", "setdefault", "pop"):
        keys = first.entries if type(first) is Table else None
        for key in [*(keys if keys is not None else arguments.positional[:1]), *arguments.named]:
            objects.note_assigned(reading, key)
        reading.assigns_unknown |= not arguments.complete
    if type(receiver) is str:
        return UNKNOWN
    if receiver is ARGV or receiver is ARGV_TAIL:
        if name not in _READING_METHODS:
            reading.doubt(objects.EDITS_ARGV)
        return UNKNOWN
    if type(receiver) is Table and name == "get" and type(first) is str and first in (receiver.entries or ()):
        return (receiver.entries or {})[first]
    objects.escape(reading, (receiver, *arguments.all()))
    return UNKNOWN


def _library(reading: Reading, name: str, arguments: Arguments) -> Value:
    first = arguments.get(0, "")
    if name in libraries.PARSERS:
        return parsers.create(reading, libraries.PARSERS[name], None, arguments)
    if name in libraries.FIELDS:
        return _field(arguments)
    if name in paths.FUNCTIONS:
        return paths.call(reading, name, arguments.positional) if arguments.complete else UNKNOWN
    if name == "len" and first is ARGV:
        return ARGV_COUNT
    if name == "len" and type(first) is Parse:
        return Test("leftovers", first)
    if name in libraries.ONLY_LOOK:
        return UNKNOWN
    if name in ("list", "tuple") and len(arguments.positional) == 1 and (parts := elements(first)):
        return Items(parts) if name == "list" else parts
    if name == "dict" and not arguments.positional and arguments.complete:
        return Table(dict(arguments.named))
    if name == "typing.cast":
        return arguments.get(1, "val")
    if name == "getattr" and type(wanted := arguments.get(1, "")) is str and len(arguments.positional) == 2:
        return objects.attribute(reading, first, wanted)
    if name == "setattr" and type(wanted := arguments.get(1, "")) is str:
        objects.set_attribute(reading, first, wanted, arguments.get(2, ""))
        return None
    if type(first) is Settings and (result := _on_settings(reading, name, first, arguments)):
        return result
    if name == "deepspeed.add_config_arguments" and type(parser := arguments.get(0, "parser")) is Parser:
        return parsers.add_library_flags(reading, parser, name)
    if name.startswith("sys.path."):
        paths.change_search_path(reading, name.removeprefix("sys.path."), arguments)
    elif name in libraries.EXITS:
        reading.may_exit_before_training |= bool(reading.parses) and not reading.train_calls
        return statements.STOPPED
    elif name in libraries.REFLECTION or (name == "vars" and not arguments.positional):
        reading.doubt(f"the program calls {name}()")
    elif libraries.package_of(name) in libraries.OTHER_PARSERS or name.endswith("OmegaConf.from_cli"):
        reading.doubt(f"the program reads its command line with {libraries.package_of(name)}")
    elif name in ("accelerate.Accelerator", "deepspeed.initialize"):
        reading.trains_with.add(libraries.package_of(name))
    elif libraries.bears_on_conflicts(name):
        reading.library_calls.add(name)
    objects.escape(reading, arguments.all())
    if libraries.is_trainer(name):
        reading.trains_with.add("transformers")
        return Trainer(None)
    return UNKNOWN


def _on_settings(reading: Reading, name: str, settings: Settings, arguments: Arguments) -> Value:
    if name == "vars":
        return SETTINGS_DICT
    if name == "setattr":
        objects.note_assigned(reading, UNKNOWN)
    if name == "dataclasses.replace":
        for key in arguments.named:
            objects.note_assigned(reading, key)
        reading.assigns_unknown |= not arguments.complete
    return settings if name in ("dataclasses.replace", "copy.copy", "copy.deepcopy") else None


def _field(arguments: Arguments) -> Value:
    if not arguments.complete or arguments.positional:
        return UNKNOWN
    keywords = dict(arguments.named)
    metadata = keywords.get("metadata") or Table({})
    if type(metadata) is not Table or metadata.entries is None:
        return UNKNOWN
    aliases = {"aliases": keywords["aliases"]} if keywords.get("aliases") else {}
    keywords["metadata"] = {**metadata.entries, **aliases}
    if type(keywords.get("init", True)) not in LITERALS:
        return UNKNOWN
    return Field(keywords)
