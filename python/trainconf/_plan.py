"""`plan`: the ways to train a model that fit a cluster."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from trainconf import _release
from trainconf._check import check
from trainconf._core import Config, ConfigError, ConfigWarning, memory
from trainconf._memory import Estimate, _locate
from trainconf._memory_options import MemoryOptions, Size, completed, spelt_out
from trainconf._types import PathLike

if TYPE_CHECKING:
    from pathlib import Path

    from typing_extensions import Unpack

    from trainconf._model import ModelLike


@dataclass(frozen=True, kw_only=True)
class Plan:
    """One way to run that fits.

    `config` is for the Transformers Trainer or Accelerate. No config can switch checkpointing on: the script
    does, as with `TrainingArguments(**plan.trainer_arguments)`.
    """

    __module__ = "trainconf"

    stage: int
    offload: Literal["none", "optimizer", "all"]
    checkpointing: bool
    micro_batch: int
    accumulation: int
    nodes: int
    gpus_per_node: int
    deepspeed: str | None
    config: Config
    trainer_arguments: Config
    estimate: Estimate

    def save(self, directory: PathLike) -> tuple[Path, Path]:
        """Write the DeepSpeed JSON and the Accelerate YAML, and return their paths in that order."""
        return memory.save(self.config, (self.nodes, self.gpus_per_node), self.deepspeed, directory)

    def command(self, launcher: PathLike, *, script: PathLike = "train.py") -> str:
        """The shell command that starts a Trainer script with the saved Accelerate YAML.

        On several nodes, each runs it with `NODE_RANK` and `MASTER_ADDR` set.
        """
        return memory.launch_command(launcher, self.nodes, script, self.trainer_arguments)


class DoesNotFitError(ConfigError):
    """No plan fits.

    The closest lacks `gpu_excess` bytes on each GPU and `host_excess` bytes on each node. `fewest_gpus` would
    do; it is None if no number would.
    """

    __module__ = "trainconf"

    gpu_excess: int
    host_excess: int
    fewest_gpus: int | None


@spelt_out(MemoryOptions)
def plan(
    model: ModelLike,
    *,
    gpu_memory: Size,
    global_batch: int,
    seq_len: int,
    gpus_per_node: int,
    nodes: int = 1,
    host_memory: Size | None = None,
    precision: Literal["bf16", "fp16", "fp32"] | None = None,
    offload: bool = True,
    checkpointing: bool | None = None,
    deepspeed: str | None = None,
    **options: Unpack[MemoryOptions],
) -> list[Plan]:
    """The ways to train a model that fit a cluster, best first. Raises `DoesNotFitError` if there is none.

    Less offload comes first, then no checkpointing, then the lower stage. Each plan has the largest micro
    batch that fits. The keywords that are not listed here are `estimate`'s.

    Args:
        gpu_memory: A size such as "40GiB", or a name such as "H100".
        global_batch: Samples in one optimizer step, over all GPUs.
        host_memory: The most that offloading may take on each node; by default there is no limit.
        precision: By default bf16, or fp16 on a named GPU that has no bf16.
        offload: Whether offloading may be chosen.
        checkpointing: Whether the script checkpoints; by default both are tried.
    """
    values = {"seq_len": seq_len} | completed(options, MemoryOptions, "plan")
    release, _ = _release.chosen(deepspeed)
    found, shortfall = memory.plan(
        _locate(model, values["parameters"]),
        values,
        (nodes, gpus_per_node),
        (gpu_memory, host_memory),
        global_batch,
        precision,
        offload,
        checkpointing,
        release,
    )
    if shortfall is not None:
        error = DoesNotFitError(shortfall[0])
        error.gpu_excess, error.host_excess, error.fewest_gpus = shortfall[1:]
        raise error
    cluster: dict[str, Any] = {"nodes": int(nodes), "gpus_per_node": int(gpus_per_node), "deepspeed": release}
    plans = [Plan(estimate=Estimate(**fields.pop("estimate")), **fields, **cluster) for fields in found]
    _warn_of_defects(plans[0])
    return plans


def _warn_of_defects(best: Plan) -> None:
    """The release trains the best plan wrongly only if it does so with all of them."""
    world_size = best.nodes * best.gpus_per_node
    for finding in check(
        best.config, host="transformers", world_size=world_size, deepspeed=best.deepspeed
    ).findings:
        if finding.rule == "release-defect" and finding.severity == "warning":
            warnings.warn(finding.message, ConfigWarning, stacklevel=3)
