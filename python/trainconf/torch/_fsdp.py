"""Turn FSDP settings written as plain data into the objects that torch takes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from torch.distributed.fsdp import BackwardPrefetch, CPUOffload, MixedPrecision, ShardingStrategy

from trainconf import ConfigError
from trainconf.torch._cast import floating_dtype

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
