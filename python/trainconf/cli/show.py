"""`trainconf show`."""

import argparse
import json
import sys
from collections.abc import Iterator
from typing import Any

from trainconf import ConfigError
from trainconf._core import check as core
from trainconf._core import printable
from trainconf.cli._drawing import table
from trainconf.cli._flags import add_flags, add_format
from trainconf.cli._launch_flags import add_launch_flags, read_launch_flags
from trainconf.cli._shared import Commands, add_command, wants_colour


def register(commands: Commands) -> None:
    """Add the subcommand."""
    parser = add_command(
        commands,
        "show",
        _run,
        summary="show what a launch will run, and where each value comes from",
        examples=["train.slurm", "train.sh --env NPROC=8 --format json", "ds_config.json --world-size 8"],
    )
    parser.add_argument(
        "file", nargs="?", metavar="FILE", help="a script, a recipe, a config, or - for standard input"
    )
    add_launch_flags(parser)
    add_flags(parser, "trainer_arg")
    add_format(parser, "text", "json")


def _lines(shown: dict[str, Any]) -> Iterator[str]:
    from rich.text import Text

    launches = shown["launches"]
    for number, launch in enumerate(launches, 1):
        if number > 1:
            yield ""
        which = f": launch {number} of {len(launches)}" if len(launches) > 1 else ""
        yield printable(shown["file"]) + which
        answers = [(name.replace("_", " "), answer) for name, answer in launch["values"].items()]
        rows = []
        for name, answer in [*answers, *launch["releases"].items()]:
            is_known = answer["source"] != "unknown"
            value = Text(printable(str(answer["value"])), "bold") if is_known else Text("unknown", "yellow")
            rows.append((name, value, Text(printable(answer["message"]), "dim")))
        for line in table(rows, ["left"] * 3, colour=wants_colour(sys.stdout)):
            yield f"  {line}"
        yield from (f"  not known: {printable(reason)}" for reason in launch["unchecked"])
    yield from (f"  not known: {printable(reason)}" for reason in shown["unchecked"])


def _run(options: argparse.Namespace) -> int:
    if (options.file is None) == (options.command is None):
        raise ConfigError("give one file, or else --command")
    paths, flags = read_launch_flags(options, [] if options.file is None else [options.file], {})
    shown = core.show(next(iter(paths), None), flags)
    print(json.dumps(shown, indent=2) if options.format == "json" else "\n".join(_lines(shown)))
    return 0
