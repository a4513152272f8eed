"""The DeepSpeed helpers of CompVis-style training scripts."""

from __future__ import annotations

from typing import Any

from trainconf import _ranks
from trainconf.compat import _common

__all__ = ["all_gather_my", "get_ds_config"]


def all_gather_my(tensor_in: Any) -> Any:
    """Every rank's tensor, joined on dimension 0; `tensor_in` itself without a process group.

    `trainconf.torch.all_gather` replaces it, and its errors reach the caller.
    """
    if _ranks.distributed() is None:
        return tensor_in
    from trainconf.torch import all_gather

    return all_gather(tensor_in)


def get_ds_config(cfg: Any) -> dict[str, Any]:
    """A DeepSpeed config from the attributes of an experiment's settings. `trainconf.build` replaces it."""
    _common.refuse_senseless_batch("data.batch_size", cfg.data.batch_size)
    precision, optim = cfg.mixed_precision, cfg.optim
    config = {
        "train_micro_batch_size_per_gpu": cfg.data.batch_size,
        "gradient_accumulation_steps": cfg.accum,
        "gradient_accumulation_dtype": "fp32",
        "steps_per_print": cfg.log_every * cfg.accum,
        "optimizer": {"type": optim.name, "params": {"lr": optim.lr, "weight_decay": optim.wd}},
        "scheduler": _warmup(optim.lr, cfg.lrschedule.warmup_steps),
        "gradient_clipping": cfg.max_grad_norm,
        "prescale_gradients": False,
        "bf16": {"enabled": precision == "bf16"},
        "fp16": {
            "enabled": precision == "fp16",
            "auto_cast": True,
            "loss_scale": 0,
            "initial_scale_power": 48,
            "loss_scale_window": 1000,
            "hysteresis": 2,
            "consecutive_hysteresis": False,
            "min_loss_scale": 1,
        },
        "wall_clock_breakdown": False,
        "activation_checkpointing": dict.fromkeys(
            ("partition_activations", "contiguous_memory_optimization", "cpu_checkpointing"), True
        ),
        "zero_optimization": _zero(cfg.ds.zero_stage),
    }
    if precision not in ("bf16", "fp16", "fp32", "no", None, False):
        _common.warn(
            f"bf16.enabled, fp16.enabled: mixed_precision={precision!r} leaves both off; use bf16 or fp16"
        )
    _common.warn_of_findings(config, host="deepspeed")
    return config


def _warmup(lr: object, steps: object) -> dict[str, Any]:
    params = {"warmup_min_lr": 0, "warmup_max_lr": lr, "warmup_type": "linear", "warmup_num_steps": steps}
    return {"type": "WarmupLR", "params": params}


def _zero(stage: object) -> dict[str, Any]:
    overlapped = {"overlap_comm": True, "contiguous_gradients": True}
    sections: list[dict[str, Any]] = [
        {},
        {},
        {
            "allgather_partitions": True,
            "reduce_scatter": True,
            **dict.fromkeys(("allgather_bucket_size", "reduce_bucket_size"), 50_000_000),
            **overlapped,
            "cpu_offload": False,
        },
        {
            **overlapped,
            **dict.fromkeys(
                ("sub_group_size", "stage3_max_live_parameters", "stage3_max_reuse_distance"), 1e9
            ),
            "stage3_gather_16bit_weights_on_model_save": True,
            **{f"offload_{part}": {"device": "cpu", "pin_memory": True} for part in ("optimizer", "param")},
        },
    ]
    for number, section in enumerate(sections):
        if stage == number:
            return {"stage": number, **section}
    raise ValueError(f"ds.zero_stage: expected 0, 1, 2 or 3, got {stage!r}")
