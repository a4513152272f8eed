"""`trainconf resolve`."""

import argparse

import trainconf
from trainconf._core import dumps
from trainconf.cli._shared import Commands, add_command
from trainconf.cli._target import add_pairs_flag, add_target_flags, pairs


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
    add_target_flags(
        parser,
        host_default="inferred",
        release_help="the release (default: the installed one, else the newest)",
    )
    add_pairs_flag(parser, "--trainer-arg", "one of the Trainer's arguments")
    add_pairs_flag(parser, "--accelerate-arg", "something that the script gives to Accelerate")
    parser.add_argument("--hidden-size", type=int, metavar="N", help="the model's hidden size")
    parser.add_argument(
        "--total-steps", type=int, metavar="N", help="the optimizer steps that the Trainer plans"
    )
    parser.add_argument("--format", choices=["json", "yaml"], default="json", help="(default: json)")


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
    )
    print(dumps(resolved, options.format), end="")
    return 0
