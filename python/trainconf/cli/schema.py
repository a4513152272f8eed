"""`trainconf schema`."""

import argparse

from trainconf import ConfigError, _release
from trainconf._core import schema as core
from trainconf.cli._flags import NEWEST_UNLESS_INSTALLED, add_flag
from trainconf.cli._shared import Commands, add_command


def register(commands: Commands) -> None:
    """Add the subcommand."""
    parser = add_command(
        commands,
        "schema",
        _run,
        summary="print a JSON Schema of DeepSpeed or launcher configs, for editors",
        examples=["> deepspeed.schema.json", "--deepspeed 0.16.9", "launcher"],
    )
    parser.add_argument(
        "kind", nargs="?", choices=["deepspeed", "launcher"], default="deepspeed", help="(default: deepspeed)"
    )
    add_flag(parser, "deepspeed", unless_given=NEWEST_UNLESS_INSTALLED)


def _run(options: argparse.Namespace) -> int:
    if options.kind == "deepspeed":
        text = core.json_schema(_release.chosen(options.deepspeed)[0])
    elif options.deepspeed is None:
        text = core.launcher_schema(_release.installed("accelerate"))
    else:
        raise ConfigError(
            "--deepspeed: a launcher file's keys are Accelerate's, whatever DeepSpeed's release"
        )
    print(text.rstrip())
    return 0
