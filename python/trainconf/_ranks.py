"""How many processes there are and which one this is, without importing torch."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from typing import Any

from trainconf._core import ConfigError

# The innermost launcher comes first: torchrun under srun is one Slurm task but many ranks.
# SLURM_NTASKS is no such variable, since a batch script has it too, and runs once.
SIZE_VARIABLES = (
    "WORLD_SIZE",
    "OMPI_COMM_WORLD_SIZE",
    "MV2_COMM_WORLD_SIZE",
    "PMI_SIZE",
    "SLURM_STEP_NUM_TASKS",
)
_RANK_VARIABLES = ("RANK", "OMPI_COMM_WORLD_RANK", "MV2_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID")


def distributed() -> Any | None:
    """`torch.distributed` if a process group is up. There can be none before torch is imported."""
    module = sys.modules.get("torch.distributed")
    return module if module is not None and module.is_available() and module.is_initialized() else None


def world_size(variables: Sequence[str] = SIZE_VARIABLES) -> int | None:
    """The size of the process group, else the first of `variables` that is set."""
    module = distributed()
    return int(module.get_world_size()) if module else _from_environment(variables, least=1)


def rank() -> int:
    """This process's rank in the process group, else in the launcher's environment, else 0."""
    module = distributed()
    if module:
        return int(module.get_rank())
    # Scripts that also run alone export RANK=-1 to say so.
    return max(0, _from_environment(_RANK_VARIABLES, least=-1) or 0)


def _from_environment(variables: Sequence[str], *, least: int) -> int | None:
    for name in variables:
        text = os.environ.get(name, "").strip()
        if not text:
            continue
        if not text.removeprefix("-").isdecimal() or int(text) < least:
            raise ConfigError(
                f"{name}: expected a whole number from {least} up in the environment, got {text!r}"
            )
        return int(text)
    return None
