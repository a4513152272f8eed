"""`trainconf diff`."""

import argparse
import dataclasses
import json

import trainconf
from trainconf._core import printable
from trainconf.cli._flags import NEWEST_UNLESS_INSTALLED, add_flag, add_flags, add_format
from trainconf.cli._shared import FOUND_FAULTS, Commands, add_command


def register(commands: Commands) -> None:
    """Add the subcommand."""
    parser = add_command(
        commands,
        "diff",
        _run,
        summary="list the settings that differ in effect; exit 1 if there are any",
        examples=["old.json new.json --world-size 8", "ds_config.json --deepspeed 0.16.9 --deepspeed 0.20.3"],
    )
    parser.add_argument("a", metavar="FILE", help="a config")
    parser.add_argument(
        "b", nargs="?", metavar="OTHER", help="the config to compare it with, unless two releases are"
    )
    add_flags(parser, "world_size")
    add_flag(parser, "host", unless_given="inferred")
    add_flag(parser, "deepspeed", unless_given=NEWEST_UNLESS_INSTALLED, repeats=True)
    add_flags(parser, "versions")
    add_format(parser, "text", "json")


def _run(options: argparse.Namespace) -> int:
    releases = options.deepspeed or []
    deepspeed = tuple(releases) if len(releases) > 1 else next(iter(releases), None)
    differences = trainconf.diff(
        options.a,
        options.b,
        world_size=options.world_size,
        host=options.host,
        deepspeed=deepspeed,
        versions=options.versions,
    )
    if options.format == "json":
        print(json.dumps([dataclasses.asdict(difference) for difference in differences], indent=2))
    else:
        for each in differences:
            print(f"{printable(each.path)}: {json.dumps(each.a)} -> {json.dumps(each.b)}")
    return FOUND_FAULTS if differences else 0
