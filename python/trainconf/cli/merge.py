"""`trainconf merge`."""

import argparse
from pathlib import Path

import trainconf
from trainconf._core import dumps, printable
from trainconf.cli._flags import add_flag, add_format
from trainconf.cli._shared import Commands, add_command, print_config


def register(commands: Commands) -> None:
    """Add the subcommand."""
    parser = add_command(
        commands,
        "merge",
        _run,
        summary="merge files and overrides, later over earlier",
        examples=["base.json bf16.yaml", "base.json zero_optimization.stage=3 '~fp16' --out configs"],
    )
    parser.add_argument(
        "layers", nargs="+", metavar="FILE|OVERRIDE", help="a file, key=value, or ~key to delete"
    )
    add_format(parser, "json", "yaml", unless_given="json, but yaml for a launcher file that is saved")
    add_flag(parser, "out", unless_given="print the config")


def _is_override(layer: str) -> bool:
    if "=" not in layer:
        return layer.startswith("~") and "/" not in layer
    try:
        return not Path(layer).is_file()
    except OSError:  # too long to be a file's name
        return True


def _run(options: argparse.Namespace) -> int:
    config = trainconf.Config()
    for layer in options.layers:
        config = config.override(layer) if _is_override(layer) else config.merge(layer)
    if options.out is None:
        print_config(dumps(config, options.format or "json"))
    else:
        print(printable(str(trainconf.save(config, options.out, format=options.format))))
    return 0
