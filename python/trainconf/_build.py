"""Configs from typed keywords."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from trainconf import _build_types as types
from trainconf import _release
from trainconf._build_types import Auto
from trainconf._core import Config, ConfigWarning
from trainconf._core import build as _native
from trainconf._types import ConfigLike, Host, PathLike, Versions


def build(
    *,
    task: Literal["train", "eval"] = "train",
    host: Host | None = None,
    deepspeed: str | None = None,
    versions: Versions | None = None,
    world_size: int | None = None,
    global_batch: int | Auto | None = None,
    micro_batch: int | Auto | None = None,
    accumulation: int | Auto | None = None,
    precision: types.Dtype | Auto | None = None,
    autocast: bool = False,
    cast_inputs: bool = False,
    loss_scaling: types.LossScaling | None = None,
    accumulation_dtype: types.Dtype | None = None,
    stage: int | None = None,
    offload_optimizer: types.Device | None = None,
    offload_params: types.Device | None = None,
    nvme_path: PathLike | None = None,
    pin_memory: bool | None = None,
    gather_on_save: bool | None = None,
    quantize_frozen_weights: bool = False,
    hpz_partition_size: int | None = None,
    zero: types.Zero | None = None,
    optimizer: str | None = None,
    lr: float | Auto | None = None,
    betas: Sequence[float] | Auto | None = None,
    eps: float | Auto | None = None,
    weight_decay: float | Auto | None = None,
    optimizer_params: Mapping[str, Any] | None = None,
    scheduler: str | None = None,
    warmup_steps: int | Auto | None = None,
    total_steps: int | Auto | None = None,
    scheduler_params: Mapping[str, Any] | None = None,
    gradient_clipping: float | Auto | None = None,
    activation_checkpointing: types.ActivationCheckpointing | None = None,
    hybrid_engine: bool | types.HybridEngine = False,
    autotuning: bool | Mapping[str, Any] = False,
    flops_profiler: bool | types.FlopsProfiler = False,
    tensorboard: bool | PathLike | types.FolderMonitor = False,
    wandb: bool | types.WandbMonitor = False,
    csv: bool | PathLike | types.FolderMonitor = False,
    log_every: int | None = None,
    overrides: ConfigLike | None = None,
) -> Config:
    """Build a DeepSpeed config that passes `check` without a warning.

    Under Transformers and Accelerate, whatever the host can fill is `"auto"` unless it is given.
    A known defect of the release is avoided where a harmless key does that. If the keywords ask for it, the
    config is built all the same, with a `ConfigWarning`.

    Args:
        task: `"eval"` builds for forward passes only, without an optimizer.
        host: The library that reads the config; by default Transformers if any value is `"auto"`.
        deepspeed: The DeepSpeed release to build for, which outweighs `versions`.
        versions: The releases to build for, as in `check`; by default those installed, else the newest known.
        world_size: The number of processes. With it, the batch is completed and checked.
        global_batch: Samples in one optimizer step, over all processes.
        micro_batch: Samples in one forward pass of one process.
        accumulation: Forward passes in one optimizer step.
        precision: The dtype of the forward and backward passes; by default fp32.
        autocast: Keep fp32 weights, and compute in `precision` under `torch.autocast`.
        cast_inputs: Have the engine cast floating-point inputs to fp16.
        loss_scaling: The loss-scale keys of the `fp16` section.
        accumulation_dtype: The dtype that gradients are summed in.
        stage: The ZeRO stage, 0 to 3. By default 0, or 1 if the release trains the rest wrongly at 0.
        offload_optimizer: Where the optimizer's state goes.
        offload_params: Where idle parameters go, at stage 3.
        nvme_path: The folder for NVMe offload.
        pin_memory: Whether offloaded state is page-locked; by default it is.
        gather_on_save: Whether stage 3 gathers whole 16-bit weights to save them; by default it does.
        quantize_frozen_weights: At stage 3, store frozen weights, such as a LoRA base model's, in 8 bits.
        hpz_partition_size: The processes of one node, which then share a second copy of the weights.
        zero: More keys of `zero_optimization`, such as bucket sizes.
        optimizer: The optimizer that DeepSpeed creates. Without one, the script passes its own.
        lr: The learning rate, which is also the peak of a warm-up.
        betas: The decay rates of the optimizer's moments.
        eps: The term that keeps the optimizer from dividing by zero.
        weight_decay: Weight decay.
        optimizer_params: More arguments of the optimizer.
        scheduler: The scheduler that DeepSpeed creates; `"WarmupLR"` if only `warmup_steps` is given.
        warmup_steps: Optimizer steps of linear warm-up.
        total_steps: Optimizer steps in the whole run, for `"WarmupDecayLR"` and `"WarmupCosineLR"`.
        scheduler_params: More arguments of the scheduler.
        gradient_clipping: The largest gradient norm; by default 0, which is off.
        activation_checkpointing: Settings for a script that calls `deepspeed.checkpointing.configure`.
        hybrid_engine: The engine that both trains and generates: True, or its settings.
        autotuning: The autotuner: True, or its settings.
        flops_profiler: The FLOPs profiler: True, or its settings.
        tensorboard: The TensorBoard monitor: True, a folder, or its settings.
        wandb: The W&B monitor: True, or its settings.
        csv: The CSV monitor: True, a folder, or its settings.
        log_every: Optimizer steps between progress lines.
        overrides: Part of a DeepSpeed config, or its file. It wins over the keywords.

    Raises:
        ConfigError: naming a keyword that cannot work with the others, or would have no effect.
    """
    keywords = dict(locals())
    keywords["overrides"] = None if overrides is None else Config(overrides)
    keywords["deepspeed"] = _release.asked(deepspeed)[0]
    del keywords["versions"]
    if stage is None:
        del keywords["stage"]
    config, defects = _native.build(_with_dtype_names(keywords), versions)
    for defect in defects:
        warnings.warn(defect, ConfigWarning, stacklevel=2)
    return config


def build_launcher(
    *,
    world_size: int = 1,
    nodes: int = 1,
    node_rank: int | None = None,
    main_address: str | None = None,
    main_port: int | None = None,
    precision: types.Dtype | None = None,
    cpu: bool = False,
    deepspeed_config: PathLike | None = None,
    zero3_init: bool | None = None,
    hostfile: PathLike | None = None,
    deepspeed: str | None = None,
    versions: Versions | None = None,
    fsdp: bool | types.Fsdp = False,
) -> Config:
    """Build the config that `accelerate launch` reads: for DeepSpeed, FSDP, DDP or one process.

    Args:
        world_size: The number of processes on all nodes together.
        nodes: The number of machines.
        node_rank: Which machine the file is for. Several nodes need it, or a `hostfile`.
        main_address: The address of node 0. Several nodes need it.
        main_port: The port that the processes meet at; by default 29500.
        precision: The dtype of the passes. With DeepSpeed it must agree with the DeepSpeed file.
        cpu: Keep a single process on the CPU although there is a GPU.
        deepspeed_config: Use DeepSpeed with this file, such as `save` returns.
        zero3_init: Whether Transformers creates the model already sharded; by default it does at stage 3.
        hostfile: A DeepSpeed hostfile. With it, one `accelerate launch` starts every node through pdsh.
        deepspeed: The release to check `deepspeed_config` against, which outweighs `versions`.
        versions: The releases to build for, as in `check`; by default those installed, else the newest known.
        fsdp: Use FSDP: True, or its settings.

    Raises:
        ConfigError: naming a keyword that cannot work with the others, or would have no effect.
    """
    keywords = dict(locals())
    if deepspeed_config is not None:
        keywords["deepspeed"] = _release.asked(deepspeed)[0]
    del keywords["versions"]
    return _native.build_launcher(_with_dtype_names(keywords), versions)


def _with_dtype_names(keywords: dict[str, Any]) -> dict[str, Any]:
    for keyword in ("precision", "accumulation_dtype"):
        if hasattr(keywords.get(keyword), "is_floating_point"):
            keywords[keyword] = str(keywords[keyword])
    return keywords
