"""`trainconf diff`."""

import argparse
import dataclasses
import json

import trainconf
from trainconf._core import printable
from trainconf.cli._shared import FOUND_FAULTS, Commands, add_command
from trainconf.cli._target import add_target_flags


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
    parser.add_argument("b", nargs="?", metavar="OTHER", help="the config to compare it with")
    add_target_flags(parser, host_default="inferred", release_help=None)
    parser.add_argument(
        "--deepspeed",
        action="append",
        default=[],
        metavar="VERSION",
        help="the release; give two to compare them",
    )
    parser.add_argument("--format", choices=["text", "json"], default="text", help="(default: text)")


def _run(options: argparse.Namespace) -> int:
    releases = options.deepspeed
    deepspeed = tuple(releases) if len(releases) > 1 else next(iter(releases), None)
    differences = trainconf.diff(
        options.a, options.b, world_size=options.world_size, host=options.host, deepspeed=deepspeed
    )
    if options.format == "json":
        print(json.dumps([dataclasses.asdict(difference) for difference in differences], indent=2))
    else:
        for each in differences:
            print(f"{printable(each.path)}: {json.dumps(each.a)} -> {json.dumps(each.b)}")
    return FOUND_FAULTS if differences else 0
