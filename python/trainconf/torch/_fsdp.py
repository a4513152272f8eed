"""Turn FSDP settings written as plain data into the objects that torch takes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import torch
from torch.distributed.fsdp import BackwardPrefetch, CPUOffload, MixedPrecision, ShardingStrategy

from trainconf import ConfigError, _ranks
from trainconf.torch._cast import floating_dtype
from trainconf.torch._meta import materialiser

_ENUMS = {"sharding_strategy": ShardingStrategy, "backward_prefetch": BackwardPrefetch}


def keywords(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Keywords for `FullyShardedDataParallel`."""
    result = dict(settings)
    for key, enum in _ENUMS.items():
        if isinstance(name := result.get(key), str):
            if name.upper() not in enum.__members__:
                raise ConfigError(f"fsdp.{key}: expected one of {', '.join(enum.__members__)}, got {name!r}")
            result[key] = enum[name.upper()]
    if isinstance(offload := result.get("cpu_offload"), bool):
        result["cpu_offload"] = CPUOffload(offload_params=offload)
    if isinstance(policy := result.get("mixed_precision"), Mapping):
        fields = dict(policy)
        for key, value in policy.items():
            if key.endswith("_dtype") and value is not None:
                fields[key] = floating_dtype(value, f"fsdp.mixed_precision.{key}")
        result["mixed_precision"] = MixedPrecision(**fields)
    return result


def with_placement(keywords: dict[str, Any], model: torch.nn.Module) -> dict[str, Any]:
    """Adds `device_id` and `param_init_fn`, unless the settings have their own."""
    here = torch.device("cuda", torch.cuda.current_device()) if torch.cuda.is_available() else "cpu"
    device = torch.device(keywords.get("device_id", here))
    # Weights that rank 0 sends need no values of their own.
    are_sent = keywords.get("sync_module_states") and _ranks.rank() > 0
    fill = materialiser(model, device, initialise=not are_sent)
    return {"device_id": device, "param_init_fn": fill} | keywords
