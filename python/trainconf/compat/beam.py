"""The DeepSpeed config generator of beam-ds."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

from trainconf import _extras
from trainconf._core.compat import recursive_dict_update
from trainconf._types import Host
from trainconf.compat import _common
from trainconf.compat._beam_options import BeamParam, DeepspeedConfig

__all__ = [
    "BeamParam",
    "DeepspeedConfig",
    "deepspeed_config_generator",
    "deepspeed_dtype_mapper",
    "recursive_dict_update",
    "recursive_to_dict",
]

_DTYPES = {"float32": "fp32", "float16": "fp16", "bfloat16": "bf16"}
_FRAMEWORKS = ("deepspeed", "accelerate", "torch", "amp")
_CHECKPOINTING_DEFAULTS = {
    "partition_activations": False,
    "cpu_checkpointing": False,
    "contiguous_memory_optimization": False,
    "number_checkpoints": None,
    "synchronize_checkpoint_boundary": False,
    "profile": False,
}


def deepspeed_dtype_mapper(dtype: str) -> str:
    """DeepSpeed's name for `"float32"`, `"float16"` or `"bfloat16"`; a `KeyError` for anything else."""
    return _DTYPES[dtype]


def recursive_to_dict(obj: Any) -> Any:
    """A copy of nested dicts, of any subclass, as plain dicts. Lists are not entered."""
    return {key: recursive_to_dict(value) for key, value in obj.items()} if isinstance(obj, dict) else obj


def deepspeed_config_generator(hparams: Any) -> dict[str, Any]:
    """A DeepSpeed config from a `DeepspeedConfig`, or a dict. `trainconf.build` replaces it."""
    get = hparams.get
    framework = get("training_framework", "deepspeed")
    batch_name = "batch_size" if get("batch_size_train") is None else "batch_size_train"
    _common.refuse_senseless_batch(batch_name, get(batch_name))

    config = {
        "train_micro_batch_size_per_gpu": get("batch_size_train") or get("batch_size"),
        "gradient_accumulation_steps": get("accumulate"),
    }
    if (stage := get("zero_stage", 2)) is not None:
        config["zero_optimization"] = {"stage": stage, **_offload(get, "param"), **_offload(get, "optimizer")}
        gather = "stage3_gather_16bit_weights_on_model_save"
        config[gather] = get(gather, False)
    if framework == "deepspeed":
        config["optimizer"] = _optimizer(get)
    config["activation_checkpointing"] = {
        key: get(key, value) for key, value in _CHECKPOINTING_DEFAULTS.items()
    }
    if get("autotuning", False):
        config["autotuning"] = {"enabled": True}
    precision = deepspeed_dtype_mapper(get("model_dtype", "float32"))
    config.update({name: {"enabled": precision == name} for name in ("fp16", "bf16")})
    train_steps, eval_steps = get("epoch_length_train", None), get("epoch_length_eval", None)
    if framework != "accelerate" and train_steps is not None and eval_steps is not None:
        config["steps_per_print"] = train_steps + eval_steps
    if (file := get("deepspeed_config", None)) is not None:
        recursive_dict_update(config, _read(file))

    _warn_of_unread_parameters(get, config)
    host: Host = "accelerate" if framework == "accelerate" else "deepspeed"
    _common.warn_of_findings(config, host=host, world_size=_common.known_world_size())
    return config


def _offload(get: Any, part: str) -> dict[str, Any]:
    device = get(f"offload_{part}_device", None)
    if device is None:
        return {}
    return {f"offload_{part}": {"device": device, "pin_memory": get(f"offload_{part}_pin_memory", False)}}


def _optimizer(get: Any) -> dict[str, Any]:
    name = get("deepspeed_optimizer", "AdamW")
    params = {"lr": get("lr-dense")}
    if (decay := get("weight_decay", None)) is not None:
        params["weight_decay"] = decay
    if "adam" in name.lower():
        params.update(betas=[get("momentum", 0.8), get("beta2", 0.999)], eps=get("eps", 1e-8))
    return {"type": name, "params": params}


def _read(file: str | os.PathLike[str]) -> dict[Any, Any]:
    """Read with `json` and PyYAML, since the numbers and errors of `trainconf.load` differ from theirs."""
    path = Path(file)
    data = path.read_bytes()
    content = None
    if path.suffix == ".json":
        content = json.loads(data.decode())
    elif path.suffix in (".yaml", ".yml"):
        content = _extras.require("yaml").safe_load(data.decode())
    if not isinstance(content, dict):
        # The class is the original's.
        raise AttributeError(f"deepspeed_config: expected a map in a .json, .yaml or .yml file: {path}")
    return content


def _warn_of_unread_parameters(get: Any, config: dict[str, Any]) -> None:
    framework = get("training_framework", "deepspeed")
    if framework not in _FRAMEWORKS:
        _common.warn(
            f"optimizer: none is written for training_framework={framework!r}; "
            f"choose one of {', '.join(_FRAMEWORKS)}"
        )
    if framework == "deepspeed" and get("lr-dense") is None and get("lr_dense") is not None:
        _common.warn(
            "optimizer.params.lr: a plain dict is asked for 'lr-dense', not lr_dense; rename that key"
        )
    if get("grad_accum_dtype") is not None and "data_types" not in config:
        _common.warn(
            "data_types.grad_accum_dtype: the parameter grad_accum_dtype is never written; "
            "set this key in the deepspeed_config file"
        )
    offloads = get("offload_param_device") is not None or get("offload_optimizer_device") is not None
    if offloads and "zero_optimization" not in config:
        _common.warn("zero_optimization: zero_stage=None drops the offload settings too; give a stage")
