"""The arguments of `accelerate launch` and the top-level keys of its config file."""

import argparse
import ast
import dataclasses
import typing
from collections.abc import Iterator

from . import flags
from .excerpt import Package
from .fetch import Source
from .spans import Table, Tables

_FILE_KINDS = {"cluster": "ClusterConfig", "sagemaker": "SageMakerConfig"}
# The arguments whose choices are the members of an enum in utils/dataclasses.py.
_ENUMS = {"distributed_type": "DistributedType", "dynamo_backend": "DynamoBackend"}


def read(release: str) -> Tables:
    """What one release accepts."""
    package = Package(Source("accelerate", release))
    keys = flags.describe(_parser(package))
    for name, facts in _file_keys(package).items():
        keys[name] = keys.get(name, {}) | facts
    for name in _read_from_arguments(package.source):
        keys.setdefault(name, {})
    for name, enum in _ENUMS.items():
        members = getattr(package["accelerate.utils.dataclasses"], enum)
        keys[name]["choices"] = [member.value for member in members]
    return {"keys": keys}


def _parser(package: Package) -> argparse.ArgumentParser:
    """The parser of the subcommand. It has the class of the command's own, which may add dashed spellings."""
    command = package["accelerate.commands.accelerate_cli"]
    parent = getattr(command, "CustomArgumentParser", argparse.ArgumentParser)()
    launch = package["accelerate.commands.launch"]
    parser: argparse.ArgumentParser = launch.launch_command_parser(parent.add_subparsers())
    return parser


def _file_keys(package: Package) -> Table:
    module = package["accelerate.commands.config.config_args"]
    table: Table = {}
    for kind, class_name in _FILE_KINDS.items():
        for field in dataclasses.fields(getattr(module, class_name)):
            facts = table.setdefault(field.name, {"file": []})
            facts["file"].append(kind)
            if field.name.endswith("_config") and dict in (field.type, *typing.get_args(field.type)):
                facts["type"] = "section"
            elif kind == "cluster" and field.default is not dataclasses.MISSING:
                facts["file_default"] = flags.plain(field.default)
    # The loader takes old forms out of the file before it looks for unknown keys.
    for node in ast.walk(package.source.tree("accelerate/commands/config/config_args.py")):
        match node:
            case ast.Subscript(ast.Name("config_dict"), ast.Constant(str(name)), ast.Del()) | ast.Call(
                ast.Attribute(ast.Name("config_dict"), "pop"), [ast.Constant(str(name)), *_]
            ):
                table.setdefault(name, {"file": list(_FILE_KINDS), "converted": True})
    return table


def _read_from_arguments(source: Source) -> Iterator[str]:
    """The arguments that the launcher looks for without counting on them."""
    for node in ast.walk(source.tree("accelerate/utils/launch.py")):
        match node:
            case ast.Call(ast.Name("getattr" | "hasattr"), [ast.Name("args"), ast.Constant(str(name)), *_]):
                yield name
