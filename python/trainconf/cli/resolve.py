"""`trainconf resolve`."""

import argparse

import trainconf
from trainconf._core import dumps
from trainconf.cli._flags import NEWEST_UNLESS_INSTALLED, add_flag, add_flags, add_format, pairs
from trainconf.cli._shared import Commands, add_command, print_config


def register(commands: Commands) -> None:
    """Add the subcommand."""
    parser = add_command(
        commands,
        "resolve",
        _run,
        summary='print a config with every "auto" filled and the batch complete',
        examples=[
            "ds_config.json --world-size 8",
            "zero3.json --world-size 8 --hidden-size 4096 --trainer-arg per_device_train_batch_size=4",
        ],
    )
    parser.add_argument("file", metavar="FILE", help="a DeepSpeed config")
    add_flags(parser, "world_size")
    add_flag(parser, "host", unless_given="inferred")
    add_flag(parser, "deepspeed", unless_given=NEWEST_UNLESS_INSTALLED)
    add_flags(parser, "versions")
    add_flags(parser, "trainer_arg", "accelerate_arg", "hidden_size", "total_steps")
    add_format(parser, "json", "yaml")


def _run(options: argparse.Namespace) -> int:
    resolved = trainconf.resolve(
        options.file,
        world_size=options.world_size,
        host=options.host,
        deepspeed=options.deepspeed,
        training_arguments=pairs(options.trainer_arg),
        accelerate_arguments=pairs(options.accelerate_arg),
        hidden_size=options.hidden_size,
        total_steps=options.total_steps,
        versions=options.versions,
    )
    print_config(dumps(resolved, options.format))
    return 0
