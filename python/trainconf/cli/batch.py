"""`trainconf batch`."""

import argparse
import dataclasses
import json

import trainconf
from trainconf.cli._drawing import table
from trainconf.cli._flags import add_flag, add_flags, add_format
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
    add_flags(parser, "world_size", "global_batch", "micro_batch", "accumulation", required=["world_size"])
    for name in _PARALLEL:
        add_flag(parser, name, default=1)
    add_flags(parser, "round_up")
    add_format(parser, "text", "json")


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
    rows = [["global batch", "micro batch", "accumulation", "data-parallel ranks"]]
    for batch in batches:
        numbers = (batch.global_batch, batch.micro_batch, batch.accumulation, batch.data_parallel)
        rows.append([str(number) for number in numbers])
    print("\n".join(table(rows, ["right"] * 4)))
    return 0
