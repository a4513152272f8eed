"""`trainconf schema`."""

import argparse

from trainconf import ConfigError, _release
from trainconf._core import schema as core
from trainconf._core.check import Options
from trainconf.cli._flags import NEWEST_UNLESS_INSTALLED, add_flag, add_flags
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
    add_flags(parser, "versions")


def _run(options: argparse.Namespace) -> int:
    target = Options(None, None, *_release.asked(options.deepspeed), versions=options.versions)
    if options.kind == "deepspeed":
        text = core.json_schema(None, target)
    elif options.deepspeed is None:
        text = core.launcher_schema(None, target)
    else:
        raise ConfigError(
            "--deepspeed: a launcher file's keys are Accelerate's, whatever DeepSpeed's release"
        )
    print(text.rstrip())
    return 0
