"""Memory estimates and budgets."""

from __future__ import annotations

import enum
import functools
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from trainconf import _release
from trainconf._core import Config, ConfigError, check, memory
from trainconf._keywords import spelt_out
from trainconf._launch import Launch
from trainconf._memory_options import DEFAULTS, RunMemoryOptions, Size, Verdict, completed
from trainconf._types import ConfigLike

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from trainconf._model import ModelLike

__all__ = ["Budget", "Estimate", "estimate"]


class _Left(enum.Enum):
    """An argument that is left out, where None has a meaning of its own."""

    TO_THE_LAUNCH = enum.auto()

    def __repr__(self) -> str:
        return "<as the launch says>"


@dataclass(frozen=True, kw_only=True)
class Estimate:
    """The memory of one GPU, in bytes, with the parameter counts and one node's host memory.

    `peak` is what the GPU must have: `model_states`, plus `reserve`, plus the larger of `optimizer_step` and
    the sum of `buckets`, `gathered_parameters` and `activation_peak`. `activation_peak` includes
    `saved_activations` and `logits_peak`. `notes` says what is measured, allowed for and assumed.

    `allocated` is the tensors alone, `reserved` adds the gaps that the allocator leaves on a GPU with room
    to spare, and `process` adds the CUDA context.
    """

    # Pickles name the public module, so that this file is free to move.
    __module__ = "trainconf"

    parameters: int
    trainable_parameters: int
    weights: int
    gradients: int
    optimizer_states: int
    model_states: int
    buckets: int
    gathered_parameters: int
    saved_activations: int
    logits_peak: int
    activation_peak: int
    optimizer_step: int
    reserve: int
    peak: int
    host_memory: int
    states_only: bool
    notes: tuple[str, ...]
    reserved: int = 0
    process: int = 0
    images_left_out: bool = False

    def __setstate__(self, state: dict[str, Any]) -> None:
        # An estimate that was stored without `reserved` and `process` has its reserve as the only allowance.
        vars(self).update({"reserved": state["peak"] - state["reserve"], "process": state["peak"]} | state)

    @property
    def allocated(self) -> int:
        """The most that tensors take, which is torch's `max_memory_allocated`."""
        return self.peak - self.reserve

    def verdict(self, gpu_memory: Size) -> Verdict:
        """Whether the run fits a GPU, given as a size such as "40GiB" or a name such as "H100".

        It "fits" if both `process` and `peak` do. It "does not fit" if the tensors and the CUDA context alone
        are too much. Between the two it is "tight", which is also the best that a parameter count can give,
        or a model with a vision tower without `image_patches`.
        """
        totals = (self.allocated, self.reserved, self.process, self.peak)
        return memory.verdict(totals, self.states_only or self.images_left_out, gpu_memory)

    def __str__(self) -> str:
        from trainconf._memory_report import breakdown

        return "\n".join([*breakdown(self), "", *self.notes])


class Budget(memory.Budget):
    """A model and the GPU that it must fit, for `check` and `Sweep`.

    `gpu_memory` is a size such as "40GiB" or a name such as "H100". The other keywords are `estimate`'s.
    The model and `seq_len` may be left out, for each script or recipe to state.
    """

    __module__ = "trainconf"
    __slots__ = ()

    @spelt_out(RunMemoryOptions, DEFAULTS)
    def __new__(
        cls,
        model: ModelLike | _Left = _Left.TO_THE_LAUNCH,
        *,
        gpu_memory: Size,
        seq_len: int | None = None,
        **options: Unpack[RunMemoryOptions],
    ) -> Budget:
        values = {"seq_len": seq_len} | completed(options, RunMemoryOptions, "Budget")
        located = None if isinstance(model, _Left) else _locate(model, values["parameters"])
        return super().__new__(cls, located, values, gpu_memory)

    def __reduce__(self) -> tuple[Callable[..., Budget], tuple[Config, ...]]:
        model, options = self._parts()
        make = functools.partial(type(self), gpu_memory=f"{self.gpu_memory}B", **options)
        return make, () if model is None else (model,)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Budget) and (self.gpu_memory, self._parts()) == (
            other.gpu_memory,
            other._parts(),
        )

    def __hash__(self) -> int:
        return hash((self.gpu_memory, self._parts()))

    def __repr__(self) -> str:
        model, options = self._parts()
        given = "".join(f", {name}={value!r}" for name, value in options.items() if value)
        size = memory.format_size(self.gpu_memory)
        name = "the launch's model" if model is None else model.get("model_type", "any model")
        return f"Budget(<{name}>, gpu_memory={size!r}{given})"


@spelt_out(RunMemoryOptions, DEFAULTS)
def estimate(
    model: ModelLike | Launch,
    config: ConfigLike | Launch | _Left | None = _Left.TO_THE_LAUNCH,
    *,
    world_size: int | _Left = _Left.TO_THE_LAUNCH,
    seq_len: int | _Left = _Left.TO_THE_LAUNCH,
    gpus_per_node: int | None = None,
    deepspeed: str | None = None,
    **options: Unpack[RunMemoryOptions],
) -> Estimate:
    """The memory that one GPU needs to train a model. Nothing is run.

    `estimate(launch)` takes a `Launch`, or the path of a script or a recipe, and needs nothing that this
    states. `estimate(model, launch)` gives it another model. Keywords win over the launch.

    Args:
        model: A Hugging Face `config.json`: a mapping, a file, a folder, a hub id or a Transformers config.
        config: A DeepSpeed config, a launcher config, or None for plain torch: one process, or DDP.
        world_size: The number of GPUs.
        seq_len: Tokens in a sample.
        checkpointing: Whether the script recomputes each layer in the backward pass.
        micro_batch: The script's micro batch, for a config that leaves it to `"auto"`.
        accumulation: The script's passes in one optimizer step, likewise.
        dtype: The dtype that the script loads the model in.
        mixed_precision: Accelerate's setting of that name, or the Trainer's `bf16` or `fp16`.
        gpus_per_node: The ranks that share a node's host memory; by default all, up to 8.
        attention: The model's `attn_implementation`.
        padded: Whether batches carry a padding mask.
        image_patches: The patches that a vision tower gets for one sample; 0 for text alone.
        lora_rank: PEFT's `r`. With it, only the adapters are trained.
        lora_targets: PEFT's `target_modules`: names, or "all-linear". By default PEFT's own choice.
        lora_dropout: PEFT's `lora_dropout`.
        quantization: How bitsandbytes stores the frozen weights. It needs adapters.
        kbit_upcast: Whether the script calls PEFT's `prepare_model_for_kbit_training`.
        frozen: The parts that are not trained: "embeddings", "head" and "vision".
        frozen_layers: The number of layers, from the first, that are not trained.
        optimizer: The Trainer's `optim`; by default "adamw_torch_fused".
        loss: "standard", "fused", "fused-linear" (as Liger's) or "chunked" (as TRL's).
        fused_layers: Whether norms and rotary embeddings are fused kernels.
        keeps_logits: Whether the script holds the model's output through the backward pass.
        transformers: The release of Transformers; by default the newest.
        parameters: A count that stands in for a model of any architecture, which may then be None. The
            result leaves activations out.
        reserve: A size that replaces the allowance for the CUDA context and fragmentation.
        deepspeed: The DeepSpeed release; by default the installed one, else the newest known.
    """
    values = {"seq_len": None if isinstance(seq_len, _Left) else seq_len} | completed(
        options, RunMemoryOptions, "estimate"
    )
    sizes = (None if isinstance(world_size, _Left) else world_size, gpus_per_node)
    # A default must not outweigh what a launch states.
    given = {name: values[name] for name in ("seq_len", *options)}
    if isinstance(config, _Left):
        if not isinstance(model, Launch | str | os.PathLike):
            raise TypeError(
                "estimate needs a model and a config, or else a Launch or the path of a script or recipe"
            )
        return _of_launch(None, given, model, sizes, deepspeed)
    if isinstance(model, Launch):
        raise TypeError("a Launch has its own config; call estimate(launch) or estimate(model, launch)")
    located = _locate(model, values["parameters"])
    if isinstance(config, Launch) or (isinstance(config, str | os.PathLike) and memory.is_launch(config)):
        return _of_launch(located, given, config, sizes, deepspeed)
    if isinstance(world_size, _Left) or isinstance(seq_len, _Left):
        raise TypeError("estimate needs world_size and seq_len, unless it is given a script or a recipe")
    release, _ = _release.chosen(deepspeed)
    return Estimate(**memory.estimate(located, values, config, (world_size, gpus_per_node), release))


def _of_launch(
    model: ConfigLike | None,
    keywords: dict[str, Any],
    launch: ConfigLike | Launch,
    sizes: tuple[int | None, int | None],
    deepspeed: str | None,
) -> Estimate:
    source, index, surroundings = launch._source if isinstance(launch, Launch) else (launch, None, {})
    options = check.Options(sizes[0], None, *_release.asked(deepspeed), **surroundings)
    return Estimate(**memory.estimate_launch(model, keywords, source, index, options, sizes[1]))


def _locate(model: ModelLike, parameters: int | None) -> ConfigLike:
    # Imported here to keep pathlib and json out of `import trainconf`.
    from trainconf._model import locate

    if model is None and parameters is None:
        raise ConfigError("model: give a config.json, its folder or a hub id, or else a parameter count")
    return {} if model is None else locate(model)
