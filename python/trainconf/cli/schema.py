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
        summary="print a JSON Schema of configs or recipes, for editors",
        examples=[
            "> deepspeed.schema.json",
            "--deepspeed 0.16.9",
            "launcher",
            "axolotl --versions axolotl==0.21.0",
        ],
    )
    kinds = ["deepspeed", "launcher", "trl", "llamafactory", "swift", "axolotl"]
    parser.add_argument("kind", nargs="?", choices=kinds, default="deepspeed", help="(default: deepspeed)")
    add_flag(parser, "deepspeed", unless_given=NEWEST_UNLESS_INSTALLED)
    add_flags(parser, "versions")


def _run(options: argparse.Namespace) -> int:
    target = Options(None, None, *_release.asked(options.deepspeed), versions=options.versions)
    if options.kind == "deepspeed":
        text = core.json_schema(None, target)
    elif options.deepspeed is not None:
        raise ConfigError(
            f"--deepspeed: the keys of {options.kind} files do not depend on DeepSpeed's release"
        )
    elif options.kind == "launcher":
        text = core.launcher_schema(None, target)
    else:
        text = core.recipe_schema(options.kind, target)
    print(text.rstrip())
    return 0
