"""Builders of DeepSpeed and Accelerate files, and their md5 file names. Not a drop-in for DeepSpeed-Chat."""

from __future__ import annotations

import json
import os
from typing import Any

from trainconf import ConfigError, _extras
from trainconf._core import compat as _native
from trainconf._core.compat import get_config_md5
from trainconf.compat import _common

__all__ = [
    "get_accelerate_config",
    "get_config_md5",
    "get_eval_ds_config",
    "get_train_ds_config",
    "save_temp_config",
]


def save_temp_config(
    config: Any, config_type: str, tmp_dir: str | os.PathLike[str] = ".tmp", format: str = "json"
) -> str:
    """Write `config` to `<tmp_dir>/<config_type>.<8 digits of its md5>.<format>` and return that path.

    The file appears whole or not at all. If another config has the name already, this one gets 32 digits.
    """
    folder = os.fspath(tmp_dir)
    digest = get_config_md5(config)
    prefix = f"{config_type}"
    if {"/", os.sep} & set(prefix):
        raise ConfigError(
            f"config_type: the value starts a file name and cannot hold a separator, got {prefix!r}"
        )
    text = _serialize(config, format)
    name = _native.save_without_overwriting(folder, prefix, digest, format, text.encode())
    path = os.path.join(folder, name)  # noqa: PTH118 (a Path would respell the caller's folder)
    print(f"Saving {config_type} config to {path}")
    return path


def _serialize(config: Any, format: str) -> str:
    if format == "json":
        try:
            return json.dumps(config, allow_nan=False)
        except ValueError:
            _common.warn("the config holds NaN or infinity, which DeepSpeed reads back as text; use a number")
            return json.dumps(config)
    if format == "yaml":
        text: str = _extras.require("yaml").dump(_without_python_tags(config, {}))
        return text
    raise ValueError(f"format: expected 'json' or 'yaml', got {format!r}")


def _without_python_tags(value: Any, copies: dict[int, Any]) -> Any:
    """Built-in types only: PyYAML tags the others, and Accelerate's reader refuses the tags."""
    if id(value) in copies:  # a container that occurs twice stays one YAML anchor
        return copies[id(value)]
    if isinstance(value, dict):
        pairs = [
            (_without_python_tags(key, copies), _without_python_tags(value[key], copies)) for key in value
        ]
        return copies.setdefault(id(value), dict(pairs))
    if isinstance(value, (list, tuple)):
        items = [_without_python_tags(item, copies) for item in value]
        return items if value == () else copies.setdefault(id(value), items)
    return value if type(value) in (str, int, float, bool, type(None)) else json.loads(json.dumps(value))


def get_train_ds_config(
    stage: int = 2,
    offload: bool = False,
    enable_hybrid_engine: bool = False,
    inference_tp_size: int = 1,
    release_inference_cache: bool = False,
    pin_parameters: bool = True,
    pin_memory: bool = True,
    tp_gather_partition_size: int = 8,
    max_out_tokens: int = 512,
    enable_mixed_precision_lora: bool = False,
) -> dict[str, Any]:
    """A training config whose batch, precision and clipping are `"auto"`. `trainconf.build` replaces it."""
    zero = {
        "stage": stage,
        "offload_param": _offload(offload, pin_memory),
        "offload_optimizer": _offload(offload, pin_memory),
        "stage3_param_persistence_threshold": 10_000.0,
        "stage3_max_live_parameters": 30_000_000.0,
        "stage3_prefetch_bucket_size": 30_000_000.0,
        "stage3_gather_16bit_weights_on_model_save": True,
        "memory_efficient_linear": False,
    }
    world_size = None
    if enable_mixed_precision_lora:
        zero["zero_quantized_nontrainable_weights"] = True
        world_size, gpus = _common.world_size(), _gpu_count()
        if gpus != world_size:
            zero["zero_hpz_partition_size"] = gpus
    config = _for_a_host(zero, training=True)
    config["hybrid_engine"] = {
        "enabled": enable_hybrid_engine,
        "max_out_tokens": max_out_tokens,
        "inference_tp_size": inference_tp_size,
        "release_inference_cache": release_inference_cache,
        "pin_parameters": pin_parameters,
        "tp_gather_partition_size": tp_gather_partition_size,
    }
    _warn_of_named_device(offload)
    _common.warn_of_findings(config, host=None, world_size=world_size)
    return config


def get_eval_ds_config(offload: bool, pin_memory: bool = True, stage: int = 0) -> dict[str, Any]:
    """An evaluation config. `trainconf.build(task="eval")` replaces it."""
    zero = {
        "stage": stage,
        "stage3_param_persistence_threshold": 10_000.0,
        "offload_param": _offload(offload, pin_memory),
        "memory_efficient_linear": False,
    }
    config = _for_a_host(zero, training=False)
    _warn_of_named_device(offload)
    if stage in (1, 2):
        _common.warn(
            f"zero_optimization.stage: stage {stage} shards an optimizer, and DeepSpeed refuses to start it "
            "without one; evaluate with stage=0 or stage=3"
        )
    _common.warn_of_findings(config, host=None, trains=False)
    return config


def get_accelerate_config(
    task: str = "train",
    distributed: bool = True,
    deepspeed: bool = False,
    stage: int = 2,
    offload: bool = False,
    pin_memory: bool = True,
    mixed_precision: str = "no",
    num_machines: int = 1,
    num_processes: int = 1,
    tmp_dir: str | None = ".tmp",
) -> dict[str, Any]:
    """An Accelerate launcher config. With `deepspeed`, it also saves the DeepSpeed file under `tmp_dir`.

    `trainconf.build_launcher` replaces it.
    """
    config: dict[str, Any] = {
        "compute_environment": "LOCAL_MACHINE",
        "debug": False,
        "distributed_type": "MULTI_GPU" if distributed else "NO",
        "downcast_bf16": "no",
        "gpu_ids": "all",
        "machine_rank": 0,
        "main_training_function": "main",
        "num_machines": num_machines,
        "num_processes": num_processes,
        "rdzv_backend": "static",
        "same_network": True,
        "tpu_env": [],
        "tpu_use_cluster": False,
        "tpu_use_sudo": False,
        "use_cpu": offload,
        "deepspeed_config": {},
    }
    if deepspeed:
        if tmp_dir is None:
            raise TypeError("tmp_dir: expected the folder for the DeepSpeed file, got None")
        builder = get_eval_ds_config if task == "eval" else get_train_ds_config
        path = save_temp_config(
            builder(stage=stage, offload=offload, pin_memory=pin_memory), "deepspeed", tmp_dir
        )
        config["distributed_type"] = "DEEPSPEED"
        config["deepspeed_config"] = {"deepspeed_config_file": path, "zero_init_flag": True}
        _warn_of_arguments_lost_with_deepspeed(task, distributed, mixed_precision)
    else:
        config["mixed_precision"] = mixed_precision
        _warn_of_arguments_lost_without_deepspeed(task, stage, offload, pin_memory)
    _common.warn_of_findings(config, host=None)
    return config


def _for_a_host(zero: dict[str, Any], *, training: bool) -> dict[str, Any]:
    config = {
        "train_batch_size": "auto",
        "gradient_accumulation_steps": "auto",
        "train_micro_batch_size_per_gpu": "auto",
        "zero_optimization": zero,
        "fp16": {"enabled": "auto", "loss_scale_window": 100},
        "bf16": {"enabled": "auto"},
        "gradient_clipping": "auto",
        "prescale_gradients": False,
        "wall_clock_breakdown": False,
    }
    if not training:
        del config["gradient_accumulation_steps"], config["bf16"]
    return config


def _offload(offload: object, pin_memory: object) -> dict[str, object]:
    return {"device": "cpu" if offload else "none", "pin_memory": pin_memory}


def _gpu_count() -> int:
    from trainconf.torch import gpu_count

    return gpu_count()


def _warn_of_named_device(offload: object) -> None:
    if isinstance(offload, str) and offload not in ("", "cpu"):
        _common.warn(
            f'zero_optimization.offload_param.device: offload={offload!r} counts as true, which means "cpu"; '
            "pass True or False, or choose the device with trainconf.build"
        )


def _warn_of_arguments_lost_with_deepspeed(
    task: object, distributed: object, mixed_precision: object
) -> None:
    if mixed_precision != "no":
        _common.warn(
            f"mixed_precision: {mixed_precision!r} is written to neither file, so the job trains in fp32; "
            "pass --mixed_precision to accelerate launch, or use trainconf.build(precision=...)"
        )
    if task not in ("train", "eval"):
        _common.warn(f"task: {task!r} builds a training config; pass 'train' or 'eval'")
    if not distributed:
        _common.warn("distributed_type: deepspeed=True overrides distributed=False; drop one of them")


def _warn_of_arguments_lost_without_deepspeed(
    task: object, stage: object, offload: object, pin_memory: object
) -> None:
    changed = {"task": task != "train", "stage": stage != 2, "pin_memory": not pin_memory}
    if names := [name for name, differs in changed.items() if differs]:
        _common.warn(f"{', '.join(names)}: no effect without DeepSpeed; pass deepspeed=True or leave it out")
    if offload:
        _common.warn(
            "use_cpu: offload=True sets it, which offloads nothing and can move the whole job to the CPU; "
            "offload needs deepspeed=True"
        )
