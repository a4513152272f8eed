"""The types of the keywords of `build` and `build_launcher`. Keys of sections are DeepSpeed's own."""

from collections.abc import Sequence
from typing import Literal, Protocol, TypeAlias, TypedDict

from trainconf._types import PathLike


class TorchDtype(Protocol):
    """A `torch.dtype`, named without importing torch."""

    @property
    def is_floating_point(self) -> bool: ...


Auto: TypeAlias = Literal["auto"]
Dtype: TypeAlias = Literal["fp32", "fp16", "bf16", "float32", "float16", "bfloat16"] | TorchDtype
Device: TypeAlias = Literal["cpu", "nvme", "none"]


class LossScaling(TypedDict, total=False):
    loss_scale: float
    initial_scale_power: int
    loss_scale_window: int
    hysteresis: int
    consecutive_hysteresis: bool
    min_loss_scale: int


class Zero(TypedDict, total=False):
    overlap_comm: bool
    contiguous_gradients: bool
    reduce_scatter: bool
    reduce_bucket_size: float | Auto
    allgather_bucket_size: float
    round_robin_gradients: bool
    memory_efficient_linear: bool
    sub_group_size: float
    stage3_prefetch_bucket_size: float | Auto
    stage3_param_persistence_threshold: float | Auto
    stage3_max_live_parameters: float
    stage3_max_reuse_distance: float


class ActivationCheckpointing(TypedDict, total=False):
    partition_activations: bool
    cpu_checkpointing: bool
    contiguous_memory_optimization: bool
    number_checkpoints: int
    synchronize_checkpoint_boundary: bool
    profile: bool


class HybridEngine(TypedDict, total=False):
    max_out_tokens: int
    inference_tp_size: int
    release_inference_cache: bool
    pin_parameters: bool
    tp_gather_partition_size: int


class FlopsProfiler(TypedDict, total=False):
    profile_step: int
    module_depth: int
    top_modules: int
    detailed: bool
    output_file: PathLike


class FolderMonitor(TypedDict, total=False):
    output_path: PathLike
    job_name: str


class WandbMonitor(TypedDict, total=False):
    project: str
    group: str
    team: str


class Fsdp(TypedDict, total=False):
    version: Literal[1, 2]
    sharding: Literal["full", "grad_op", "hybrid"]
    wrap: str | Sequence[str] | int
    offload: bool
    activation_checkpointing: bool
    full_state_dict: bool
    cpu_ram_efficient_loading: bool
    sync_module_states: bool
    use_orig_params: bool
