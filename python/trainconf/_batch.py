"""The batch equation: global = micro x accumulation x data-parallel size."""

from dataclasses import dataclass

from trainconf import _core


@dataclass(frozen=True)
class Batch:
    """A solved batch equation. `world_size` counts processes, and `data_parallel` model replicas."""

    # Pickles name the public module, so that this file is free to move.
    __module__ = "trainconf"

    global_batch: int
    micro_batch: int
    accumulation: int
    world_size: int
    data_parallel: int


def solve_batch(
    *,
    world_size: int,
    global_batch: int | None = None,
    micro_batch: int | None = None,
    accumulation: int | None = None,
    tensor_parallel: int = 1,
    pipeline_parallel: int = 1,
    sequence_parallel: int = 1,
    round_up: bool = False,
) -> Batch:
    """Derive the missing batch numbers as DeepSpeed does, or name the nearest values that work.

    The parallel sizes describe a script that passes an `mpu`. With `round_up`, the micro batch is clamped
    to one rank's share and the accumulation is rounded up, so the result's global batch may be larger.
    """
    sizes = (world_size, tensor_parallel, pipeline_parallel, sequence_parallel)
    return Batch(*_core.solve_batch(sizes, (global_batch, micro_batch, accumulation), round_up))


def micro_batches(
    *,
    world_size: int,
    global_batch: int,
    tensor_parallel: int = 1,
    pipeline_parallel: int = 1,
    sequence_parallel: int = 1,
) -> list[int]:
    """Every micro batch that reaches the global batch exactly, in rising order."""
    sizes = (world_size, tensor_parallel, pipeline_parallel, sequence_parallel)
    return _core.micro_batches(sizes, global_batch)
