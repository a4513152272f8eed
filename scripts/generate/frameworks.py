"""What the generators of LLaMA-Factory's, ms-swift's and Axolotl's keys share."""

import dataclasses
import functools
import importlib.metadata
import json
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement

from . import fields
from .declarations import Class, Declarations, Field, NotConstantError
from .excerpt import Package
from .fetch import Source, requirement_lines
from .spans import Facts, Table


@functools.cache
def trainer_names() -> frozenset[str]:
    """The names of the Trainer's arguments in any release."""
    file = Path(__file__).resolve().parents[2] / "rust/core/data/transformers/keys.json"
    return frozenset(json.loads(file.read_text())["keys"])


@functools.cache
def _parser_class() -> Any:
    source = Source("transformers", importlib.metadata.version("transformers"))
    return Package(source)["transformers.hf_argparser"].HfArgumentParser


def requirements(package: str, release: str) -> Table:
    """The releases of Transformers that a framework can be installed with."""
    listed = map(Requirement, requirement_lines(package, release))
    on_linux = {"extra": "", "sys_platform": "linux", "python_version": "3.12"}
    return {
        each.name: {"range": str(each.specifier)}
        for each in listed
        if each.name == "transformers"
        and each.specifier
        and (not each.marker or each.marker.evaluate(on_linux))
    }


def required_class(declarations: Declarations, path: str, name: str) -> Class:
    """A class without which the release cannot be described."""
    declared = declarations.class_named(path, name)
    if declared is None:
        raise ValueError(f"{path} has no class {name}")
    return declared


def describe(declarations: Declarations, name: str, declared: Field, *, as_flag: bool) -> Facts:
    """The facts of a field, and with `as_flag` those of the flag that Transformers' parser makes of it."""
    fields.forget_unions()
    hint = declarations.hint(declared.owner.path, declared.annotation)
    try:
        default = declarations.default(declared)
        # A prompt is the framework's own prose, and no rule needs it.
        is_told = not (isinstance(default, str) and len(default.split()) > 1)
    except NotConstantError:
        default, is_told = None, False
    is_mutable = isinstance(default, list | dict)
    field: Any = (
        dataclasses.field(default_factory=lambda: default)
        if is_mutable
        else dataclasses.field(default=default)
    )
    field.name = name
    facts = fields.describe_field(field, hint, _parser_class() if as_flag else None)
    # Which member of a union the parser takes depends on what Python has cached, so no text is refused.
    if facts.get("converter") in ("dict", "Dict"):
        del facts["converter"]
    if not is_told:
        del facts["default"]
        facts["default_is_computed"] = True
    return facts


def dataclass_keys(declarations: Declarations, declared: Class) -> Table:
    """The fields of a class that Transformers' parser fills, apart from the Trainer's own."""
    found = declarations.fields(declared)
    return {name: describe(declarations, name, field, as_flag=True) for name, field in found.items()}
