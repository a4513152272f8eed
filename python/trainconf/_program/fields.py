"""The options that `HfArgumentParser` makes of a dataclass (`_parse_dataclass_field` in hf_argparser.py)."""

from __future__ import annotations

import ast
from typing import Any

from . import classes, expressions, libraries, options
from .options import OpenError
from .reading import Reading
from .values import (
    ABSENT,
    UNKNOWN,
    Class,
    External,
    Field,
    Generic,
    Items,
    Option,
    Unknown,
    Value,
    elements,
    external_name,
    force,
)

# Where a field is declared, and whether a library's field of the same name would replace it.
_Declared = tuple[Class, ast.AnnAssign, bool]
_NO_FIELDS = ("typing.ClassVar", "dataclasses.InitVar", "dataclasses.KW_ONLY")
_BOOL = External("transformers.hf_argparser.string_to_bool")


def library_classes(reading: Reading, cls: Value) -> list[str]:
    """The libraries' dataclasses among this class and its bases. Anything unreadable there is doubted."""
    found = []
    for link in _ancestry(cls):
        name = external_name(link)
        if type(link) is Class:
            if link.unreadable_because:
                reading.doubt(link.unreadable_because)
        elif libraries.is_settings_class(name):
            found.append(name)
        elif name and name not in libraries.PLAIN_BASES:
            short = name.rpartition(".")[2]
            reading.doubt(f"{short} is imported from a package that is not in this repository")
        elif not name:
            because = link.because if type(link) is Unknown else None
            reading.doubt(because or "one of the parser's dataclasses is made or chosen as the program runs")
    return found


def _ancestry(cls: Value) -> list[Value]:
    if type(cls) is not Class:
        return [cls]
    own = [link for link in cls.lineage if type(link) is Class]
    return [*own, *(base for link in own for base in link.bases if type(base) is not Class)]


def _annotated(cls: Class) -> dict[str, ast.AnnAssign]:
    declarations = (node for node in cls.node.body if isinstance(node, ast.AnnAssign))
    return {node.target.id: node for node in declarations if isinstance(node.target, ast.Name)}


def _declared(cls: Class, known: dict[Class, dict[str, _Declared]]) -> dict[str, _Declared]:
    """As `dataclasses` gathers them: each base's fields, inherited ones too, from the last base on."""
    if cls not in known:
        fields: dict[str, _Declared] = {}
        bases = cls.lineage[1:]
        if not cls.is_dataclass:
            bases = [next((link for link in bases if type(link) is not Class or link.is_dataclass), None)]
        for base in reversed(bases):
            if type(base) is Class:
                fields.update(_declared(base, known))
            elif libraries.is_settings_class(external_name(base)):
                fields = {name: (owner, node, True) for name, (owner, node, _) in fields.items()}
        if cls.is_dataclass:
            fields.update((name, (cls, node, False)) for name, node in _annotated(cls).items())
        known[cls] = fields
    return known[cls]


def own_options(reading: Reading, cls: Class) -> list[Option]:
    own = [link for link in cls.lineage if type(link) is Class]
    hints = {name: (link, node) for link in reversed(own) for name, node in _annotated(link).items()}
    reading.spend(len(own) * len(hints) // 16)
    found = []
    for name, (owner, node, unless_in_library) in _declared(cls, {}).items():
        hinted_in, hint = hints[name]
        written = expressions.evaluate(reading, hinted_in.body.outer or hinted_in.scope, hint.annotation)
        kind = _type(reading, hinted_in, written)
        if _origin(kind) in _NO_FIELDS:
            continue
        try:
            for option in _option(reading, name, kind, owner, node):
                found.append({**option, "from_dataclass": True, "unless_in_library": unless_in_library})
        except OpenError as error:
            reading.doubt(str(error))
    return found


def _option(reading: Reading, name: str, kind: Value, owner: Class, node: ast.AnnAssign) -> list[Option]:
    value = force(owner.body.names[name]) if name in owner.body.names else _inherited(owner, name)
    if (
        type(value) is Unknown
        and isinstance(node.value, ast.Call)
        and _may_be_field(reading, owner, node.value)
    ):
        raise OpenError(f"the field {name} is declared in a way that cannot be read")
    field = value.keywords if type(value) is Field else {"default": value, "metadata": {}}
    if not field.get("init", True):
        return []
    keywords = dict(field["metadata"])
    aliases = keywords.pop("aliases", ())
    default, factory = field.get("default", ABSENT), field.get("default_factory", ABSENT)
    if external_name(default) == "dataclasses.MISSING":
        default = ABSENT
    keywords.update(_by_type(_without_none(kind), default, has_factory=factory is not ABSENT))
    listed = elements(aliases)
    names = [f"--{name}", *((aliases,) if listed is None else listed)]
    return options.describe(names, keywords, owner.scope.module.file, node.lineno)


def _may_be_field(reading: Reading, owner: Class, node: ast.Call) -> bool:
    """Whether this call may give a `Field`, which could hold aliases, and not just a default."""
    name = external_name(expressions.evaluate(reading, owner.body, node.func))
    is_plain = name and ("." not in name or libraries.is_familiar(name))
    return not is_plain or name in libraries.FIELDS


def _inherited(owner: Class, name: str) -> Value:
    """The default of a field that is declared without one: a base's class attribute serves."""
    value = classes.member(owner, name, after=owner)
    if type(value) is Field:
        return value.keywords.get("default", ABSENT)
    has_library_base = any(libraries.is_settings_class(external_name(link)) for link in owner.lineage)
    return UNKNOWN if value is ABSENT and has_library_base else value


def _origin(kind: Value) -> str:
    return kind.origin if type(kind) is Generic else external_name(kind)


def _type(reading: Reading, owner: Class, kind: Value, depth: int = 0) -> Value:
    """The annotation with its quoted parts worked out."""
    reading.spend(1)
    if depth > 8:
        return UNKNOWN
    if type(kind) is str:
        try:
            quoted = ast.parse(kind, mode="eval").body
        except (SyntaxError, ValueError, MemoryError):
            return UNKNOWN
        return _type(reading, owner, expressions.evaluate(reading, owner.scope, quoted), depth + 1)
    if type(kind) is not Generic or kind.origin == "typing.Literal" or not kind.parameters:
        return kind
    parts = tuple(_type(reading, owner, part, depth + 1) for part in kind.parameters)
    if kind.origin == "typing.Annotated":
        return parts[0]
    return expressions.union(parts) if kind.origin == "typing.Union" else Generic(kind.origin, parts)


def _without_none(kind: Value) -> Value:
    """The member of a union that the parser goes by. `Optional[bool]` stays as it is."""
    if _origin(kind) != "typing.Union" or type(kind) is not Generic or len(kind.parameters) < 2:
        return kind
    members = kind.parameters
    # Releases differ in which of several types they pick.
    if len(members) > 2:
        takes_one = all(
            member is None or _origin(member) in ("str", "dict", "int", "float") for member in members
        )
        return External("str") if takes_one else UNKNOWN
    if None not in members:
        return members[0] if external_name(members[1]) == "str" else members[1]
    if "bool" in map(external_name, members):
        return kind
    return members[0] if members[1] is None else members[1]


def _by_type(kind: Value, default: Value, *, has_factory: bool) -> dict[str, Any]:
    origin = _origin(kind)
    if origin in ("bool", "typing.Union"):
        if origin != "bool" and default in (None, ABSENT):
            return {"type": _BOOL}
        return {
            "type": _BOOL,
            "nargs": "?",
            "const": True,
            "default": False if default is ABSENT else default,
        }
    keywords: dict[str, Any] = {"type": kind, "default": UNKNOWN if has_factory else default}
    if default is ABSENT and not has_factory:
        keywords.update(required=True, default=None)
    if type(kind) is Generic and origin == "typing.Literal":
        keywords.update(type=None, choices=kind.parameters)
    elif type(kind) is Class and libraries.ENUMS.intersection(map(external_name, kind.lineage)):
        keywords.update(type=None, choices=_enum_values(kind))
    elif origin in ("list", "typing.List"):
        keywords.update(type=kind.parameters[0] if type(kind) is Generic and kind.parameters else UNKNOWN)
        keywords.update(nargs="+")
    elif type(kind) is not Class and not (origin and ("." not in origin or libraries.is_familiar(origin))):
        # A type that cannot be read may be a list or a bool.
        keywords.update(type=UNKNOWN, nargs="*", required=False)
    return keywords


def _enum_values(enum: Class) -> Value:
    if enum.unreadable_because:
        return UNKNOWN
    members = (node for node in enum.node.body if isinstance(node, (ast.Assign, ast.AnnAssign)))
    targets = (node.targets[0] if isinstance(node, ast.Assign) else node.target for node in members)
    names = [expressions.last_name(target) for target in targets]
    return Items(tuple(enum.body.names.get(name, UNKNOWN) for name in names if not name.startswith("_")))
