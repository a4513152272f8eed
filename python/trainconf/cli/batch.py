"""`trainconf batch`."""

import argparse
import dataclasses
import json

import trainconf
from trainconf.cli._shared import Commands, add_command

_PARALLEL = ("tensor_parallel", "pipeline_parallel", "sequence_parallel")


def register(commands: Commands) -> None:
    """Add the subcommand."""
    parser = add_command(
        commands,
        "batch",
        _run,
        summary="solve the batch equation, or list the micro batches that reach a global batch",
        examples=["--world-size 16 --global-batch 512 --micro-batch 4", "--world-size 16 --global-batch 512"],
    )
    parser.add_argument("--world-size", type=int, required=True, metavar="N", help="the number of processes")
    parser.add_argument("--global-batch", type=int, metavar="N", help="samples in one optimizer step")
    parser.add_argument("--micro-batch", type=int, metavar="N", help="samples in one pass of one process")
    parser.add_argument("--accumulation", type=int, metavar="N", help="passes in one optimizer step")
    for name in _PARALLEL:
        flag = "--" + name.replace("_", "-")
        parser.add_argument(
            flag, type=int, default=1, metavar="N", help="as in the script's mpu (default: 1)"
        )
    parser.add_argument(
        "--round-up", action="store_true", help="round the accumulation up instead of refusing"
    )
    parser.add_argument("--format", choices=["text", "json"], default="text", help="how to print the result")


def _run(options: argparse.Namespace) -> int:
    shared = {name: getattr(options, name) for name in ("world_size", "global_batch", *_PARALLEL)}
    micros = [options.micro_batch]
    if options.global_batch is not None and options.micro_batch is None and options.accumulation is None:
        micros = trainconf.micro_batches(**shared)
    batches = [
        trainconf.solve_batch(
            **shared, micro_batch=micro, accumulation=options.accumulation, round_up=options.round_up
        )
        for micro in micros
    ]
    if options.format == "json":
        print(json.dumps([dataclasses.asdict(batch) for batch in batches], indent=2))
        return 0
    print("global batch  micro batch  accumulation  data-parallel ranks")
    for batch in batches:
        print(f"{batch.global_batch:12}{batch.micro_batch:13}{batch.accumulation:14}{batch.data_parallel:21}")
    return 0
