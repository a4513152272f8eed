"""`trainconf id`."""

import argparse

import trainconf
from trainconf._types import Host
from trainconf.cli._flags import add_flag, add_flags, pairs
from trainconf.cli._shared import Commands, add_command


def register(commands: Commands) -> None:
    """Add the subcommand."""
    parser = add_command(
        commands,
        "id",
        _run,
        summary="print a config's fingerprint, or with a world size and a release its run id",
        examples=["ds_config.json", "ds_config.json --world-size 8 --deepspeed 0.20.3 --param seed=1"],
    )
    parser.add_argument("files", nargs="+", metavar="FILE", help="a config; each gets one line")
    add_flags(parser, "world_size", "deepspeed", "param")
    add_flag(parser, "host", unless_given="deepspeed")


def _run(options: argparse.Namespace) -> int:
    target = (options.world_size, options.deepspeed)
    wants_run_id = any(flag is not None for flag in (*target, options.host, options.param))
    for file in options.files:
        if wants_run_id:
            host: Host = options.host or "deepspeed"
            print(
                trainconf.run_id(
                    file, world_size=target[0], deepspeed=target[1], host=host, params=pairs(options.param)
                )
            )
        else:
            print(trainconf.fingerprint(file))
    return 0
