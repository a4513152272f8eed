"""The DeepSpeed helpers of DisCo-style training scripts."""

from __future__ import annotations

import logging
import pprint
import sys
from typing import Any

from trainconf.compat import _common

__all__ = ["fp32_to_fp16", "get_deepspeed_config"]

_log = logging.getLogger(__name__)


def get_deepspeed_config(args: Any) -> dict[str, Any]:
    """A DeepSpeed config from parsed command-line arguments. `trainconf.build` replaces it."""
    _common.refuse_senseless_batch("local_train_batch_size", args.local_train_batch_size)
    config = {
        "train_micro_batch_size_per_gpu": args.local_train_batch_size,
        "gradient_accumulation_steps": getattr(args, "gradient_accumulate_steps", 1),
    }
    if args.deepspeed:
        config["fp16"] = {"enabled": True}
    else:
        config["amp"] = {"enabled": True, "opt_level": "O2"}
    if args.do_train and args.deepspeed:
        config["zero_optimization"] = {
            "stage": 2,
            "offload_optimizer": {"device": "cpu", "pin_memory": True},
            **dict.fromkeys(("contiguous_gradients", "overlap_comm", "reduce_scatter"), True),
            **dict.fromkeys(("reduce_bucket_size", "allgather_bucket_size"), 5e8),
            "round_robin_gradients": True,
        }
        config["zero_allow_untested_optimizer"] = True
    if args.do_train and (limit := getattr(args, "max_grad_norm", -1)) > 0:
        config["gradient_clipping"] = limit
    config["flops_profiler"] = {
        "enabled": False,
        "profile_step": 1,
        "module_depth": -1,
        "top_modules": 3,
        "detailed": True,
    }
    config["tensorboard"] = {"enabled": True, "output_path": args.log_dir, "job_name": "tensorboard_log"}

    _log.info("%s", pprint.pformat(config))
    _warn_of_misread_arguments(args, config)
    # These scripts train with a torch optimizer of their own.
    trains = bool(args.do_train)
    _common.warn_of_findings(config, host="deepspeed", client_optimizer=trains or None, trains=trains)
    return config


def _warn_of_misread_arguments(args: Any, config: dict[str, Any]) -> None:
    written = config["gradient_accumulation_steps"]
    if (meant := getattr(args, "gradient_accumulation_steps", written)) != written:
        _common.warn(
            f"gradient_accumulation_steps is {written!r}, not {meant!r}, because only the argument spelt "
            "gradient_accumulate_steps is read; set that one"
        )
    if isinstance(args.deepspeed, str) and args.deepspeed.lower() in ("false", "no", "off", "0"):
        _common.warn(f"fp16.enabled: deepspeed={args.deepspeed!r} is text and counts as true; pass False")
    if args.do_train and "gradient_clipping" not in config:
        _common.warn(
            "gradient_clipping is left out to mean off, but DeepSpeed 0.19.3 and later then clip at 1.0; "
            "set it to 0 in the result"
        )
    if hasattr(args.log_dir, "__fspath__"):
        _common.warn(
            "tensorboard.output_path: DeepSpeed takes text here, not a path object; pass str(log_dir)"
        )


def fp32_to_fp16(batch: Any) -> Any:
    """Cast the float32 tensors inside lists, tuples and dicts to float16, in plain copies of those.

    `trainconf.torch.cast_floating` replaces it, enters more kinds of container and keeps their types.
    """
    if isinstance(batch, dict):
        return {key: fp32_to_fp16(value) for key, value in batch.items()}
    if isinstance(batch, (list, tuple)):
        return (list if isinstance(batch, list) else tuple)(map(fp32_to_fp16, batch))
    torch = sys.modules.get("torch")  # there are no tensors before it is imported
    is_fp32 = torch is not None and isinstance(batch, torch.Tensor) and batch.dtype == torch.float32
    return batch.half() if is_fp32 else batch
