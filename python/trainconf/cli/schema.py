"""`trainconf schema`."""

import argparse

from trainconf import _release
from trainconf._core import schema as core
from trainconf.cli._shared import Commands, add_command


def register(commands: Commands) -> None:
    """Add the subcommand."""
    parser = add_command(
        commands,
        "schema",
        _run,
        summary="print a JSON Schema of DeepSpeed configs, for editors",
        examples=["> deepspeed.schema.json", "--deepspeed 0.16.9"],
    )
    parser.add_argument(
        "--deepspeed",
        metavar="VERSION",
        help="the release (default: the installed one, else the newest known)",
    )


def _run(options: argparse.Namespace) -> int:
    release, _ = _release.chosen(options.deepspeed)
    print(core.json_schema(release).rstrip())
    return 0
