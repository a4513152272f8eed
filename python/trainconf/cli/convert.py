"""`trainconf convert`."""

import argparse
import json
import sys

import trainconf
from trainconf._core import dumps, printable
from trainconf.cli._flags import NEWEST_UNLESS_INSTALLED, add_flag, add_flags, add_format, given
from trainconf.cli._shared import Commands, add_command, print_config


def register(commands: Commands) -> None:
    """Add the subcommand."""
    parser = add_command(
        commands,
        "convert",
        _run,
        summary="convert between ZeRO and FSDP 2, or from FSDP 1, and say what will differ",
        examples=[
            "zero3.yaml --to fsdp2",
            "ds_config.json --to fsdp2 --world-size 8 > fsdp2.yaml",
            "fsdp.yaml --to deepspeed --out configs",
        ],
    )
    parser.add_argument("file", metavar="FILE", help="a DeepSpeed config, or a launcher file")
    add_flags(parser, "to", "world_size", required=["to"])
    add_flag(parser, "deepspeed", unless_given=NEWEST_UNLESS_INSTALLED)
    add_format(parser, "text", "json")
    add_flag(parser, "out", unless_given="print the config")


def _run(options: argparse.Namespace) -> int:
    done = trainconf.convert(options.file, **given(options, ("to", "world_size", "deepspeed")))
    written = [] if options.out is None else [str(path) for path in done.save(options.out)]
    if options.format == "json":
        configs = {"config": done.config.to_dict(), "trainer_arguments": done.trainer_arguments.to_dict()}
        print(json.dumps({"version": 1, **configs, "lost": done.lost, "written": written}, indent=2))
        return 0
    if written:
        print("\n".join(map(printable, written)), flush=True)
    else:
        print_config(dumps(done.config, "yaml" if options.to == "fsdp2" else "json"))
    if done.lost:
        print(
            "Lost or different:", *(f"  {printable(line)}" for line in done.lost), sep="\n", file=sys.stderr
        )
    return 0
