"""`plan`: the ways to train a model that fit a cluster."""

from __future__ import annotations

import warnings
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from trainconf import _release
from trainconf._check import check
from trainconf._core import Config, ConfigError, ConfigWarning, memory
from trainconf._keywords import spelt_out
from trainconf._memory import Estimate, _locate
from trainconf._memory_options import DEFAULTS, MemoryOptions, Size, completed
from trainconf._slurm_options import sbatch_options
from trainconf._types import PathLike

if TYPE_CHECKING:
    from pathlib import Path

    from typing_extensions import Unpack

    from trainconf._model import ModelLike

Strategy: TypeAlias = Literal["single", "ddp", "fsdp2", "zero"]
Method: TypeAlias = Literal["full", "lora", "qlora"]


@dataclass(frozen=True, kw_only=True)
class Plan:
    """One way to run that fits.

    Under ZeRO, `config` is the DeepSpeed config, for the Transformers Trainer or Accelerate. Under any other
    `strategy` it is the launcher config, and `stage` is the ZeRO stage that shards the same. The script
    switches checkpointing on, as with `TrainingArguments(**plan.trainer_arguments)`. It also sets up adapters
    and quantization, which `model_arguments` gives under the names of TRL's `ModelConfig`.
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
    strategy: Strategy = "zero"
    method: Method = "full"
    model_arguments: Config = field(default_factory=Config)

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A plan that was stored without the last three fields had adapters as the only way to train a part.
        estimate = state["estimate"]
        method = "lora" if estimate.trainable_parameters < estimate.parameters else "full"
        vars(self).update({"strategy": "zero", "method": method, "model_arguments": Config()} | state)

    def save(self, directory: PathLike) -> tuple[Path, Path]:
        """Write the config and the Accelerate YAML, and return both paths. Without ZeRO it is one file."""
        return memory.save(self.config, (self.nodes, self.gpus_per_node), self.deepspeed, directory)

    def command(self, launcher: PathLike, *, script: PathLike = "train.py") -> str:
        """The shell command that starts a Trainer script with the saved Accelerate YAML.

        On several nodes, each runs it with `NODE_RANK` and `MASTER_ADDR` set.
        """
        return memory.launch_command(launcher, self.nodes, script, self._arguments())

    def write_slurm(
        self,
        directory: PathLike,
        *,
        script: PathLike = "train.py",
        sbatch: Mapping[str, object] | None = None,
        setup: str | Sequence[str] = (),
    ) -> Path:
        """Write the files and a Slurm script that starts them, and return the path of that script.

        Args:
            directory: Where to write. The nodes must see it under the same path.
            sbatch: Further options by long name, such as `{"time": "2:00:00", "exclusive": True}`.
            setup: Lines of bash that run before the launcher, such as `"module load cuda"`.
        """
        options, lines = sbatch_options(sbatch), [setup] if isinstance(setup, str) else setup
        files = (directory, self.save(directory)[1], script)
        return memory.write_job(files, (self.nodes, self.gpus_per_node), self._arguments(), lines, options)

    def _arguments(self) -> Config:
        return self.trainer_arguments.merge(self.model_arguments)


class DoesNotFitError(ConfigError):
    """No plan fits.

    The closest lacks `gpu_excess` bytes on each GPU and `host_excess` bytes on each node. `fewest_gpus` would
    do; it is None if no number would.
    """

    __module__ = "trainconf"

    gpu_excess: int
    host_excess: int
    fewest_gpus: int | None


@spelt_out(MemoryOptions, DEFAULTS)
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
    strategies: Literal["all"] | Strategy | Collection[Strategy] | None = None,
    methods: Method | Collection[Method] | None = None,
    **options: Unpack[MemoryOptions],
) -> list[Plan]:
    """The ways to train a model that fit a cluster, best first. Raises `DoesNotFitError` if there is none.

    What fits comes before what is tight. Then come full training before adapters, less offload, no
    checkpointing and the lower stage. Each plan has the largest micro batch that earns its verdict. The
    keywords that are not listed here are `estimate`'s.

    Args:
        gpu_memory: A size such as "40GiB", or a name such as "H100".
        global_batch: Samples in one optimizer step, over all GPUs.
        host_memory: The most that offloading may take on each node; by default there is no limit.
        precision: By default bf16, or fp16 on a named GPU that has no bf16.
        offload: Whether offloading may be chosen.
        checkpointing: Whether the script checkpoints; by default both are tried.
        strategies: Any of "single" (one GPU), "ddp", "fsdp2" and "zero", or "all". By default only ZeRO.
        methods: Any of "full", "lora" and "qlora". By default the one that the other keywords describe.
    """
    values = {"seq_len": seq_len} | completed(options, MemoryOptions, "plan")
    release, _ = _release.chosen(deepspeed)
    scope = {"strategies": strategies, "methods": methods}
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
        {
            name: sorted(value) if isinstance(value, set | frozenset) else value
            for name, value in scope.items()
        },
    )
    if shortfall is not None:
        error = DoesNotFitError(shortfall[0])
        error.gpu_excess, error.host_excess, error.fewest_gpus = shortfall[1:]
        raise error
    plans = [
        Plan(estimate=Estimate(**fields.pop("estimate")), **fields, deepspeed=release) for fields in found
    ]
    if plans[0].strategy == "zero":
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
