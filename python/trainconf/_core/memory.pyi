from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from typing_extensions import Self, disjoint_base

from trainconf._core import Config
from trainconf._core.check import Flags, Options
from trainconf._types import ConfigLike, PathLike

__all__ = [
    "Budget",
    "estimate",
    "estimate_launch",
    "fits",
    "format_size",
    "gpu_bytes",
    "gpu_names",
    "is_launch",
    "launch_command",
    "plan",
    "save",
    "verdict",
    "write_job",
]

@disjoint_base
class Budget:
    def __new__(cls, model: ConfigLike | None, options: ConfigLike, gpu_memory: str | int) -> Self: ...
    @property
    def gpu_memory(self) -> int: ...
    def _parts(self) -> tuple[Config | None, Config]: ...

def estimate(
    model: ConfigLike,
    options: ConfigLike,
    config: ConfigLike | None,
    sizes: tuple[int, int | None],
    deepspeed: str | None,
) -> dict[str, Any]: ...
def plan(
    model: ConfigLike,
    options: ConfigLike,
    sizes: tuple[int, int],
    memories: tuple[str | int, str | int | None],
    global_batch: int,
    precision: str | None,
    offload: bool,
    checkpointing: bool | None,
    deepspeed: str | None,
    scope: ConfigLike,
) -> tuple[list[dict[str, Any]], tuple[str, int, int, int | None] | None]: ...
def save(
    config: Config, sizes: tuple[int, int], deepspeed: str | None, directory: PathLike
) -> tuple[Path, Path]: ...
def launch_command(launcher: PathLike, nodes: int, script: PathLike, arguments: Config) -> str: ...
def verdict(
    totals: tuple[int, int, int, int], is_partial: bool, gpu_memory: str | int
) -> Literal["fits", "tight", "does not fit"]: ...
def estimate_launch(
    model: ConfigLike | None,
    keywords: ConfigLike,
    launch: ConfigLike,
    index: int | None,
    options: Options,
    gpus_per_node: int | None,
) -> dict[str, Any]: ...
def is_launch(file: PathLike) -> bool: ...
def fits(
    file: PathLike | None, flags: Flags, gpus_per_node: int | None
) -> tuple[int | None, list[dict[str, Any]]]: ...
def write_job(
    files: tuple[PathLike, PathLike, PathLike],
    sizes: tuple[int, int],
    arguments: Config,
    setup: Sequence[str],
    sbatch: Sequence[str],
) -> Path: ...
def gpu_bytes(gpu_memory: str | int) -> int: ...
def gpu_names() -> list[str]: ...
def format_size(size: int) -> str: ...
