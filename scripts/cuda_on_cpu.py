"""Lets a DeepSpeed release that has no working CPU accelerator train on the CPU.

The release keeps its CUDA accelerator, and so takes the code paths that it takes on a GPU. The accelerator
puts tensors on the CPU, where work is done at once, so streams and events have nothing to wait for.
"""

import contextlib
import sys
import types
from typing import Any

_SILENT = "set_device synchronize empty_cache range_push range_pop reset_peak_memory_stats"
_SILENT += " reset_max_memory_allocated reset_max_memory_cached"
_EMPTY = "memory_allocated max_memory_allocated memory_cached max_memory_cached"
_EMPTY += " memory_reserved max_memory_reserved"
_TENSORS = "BFloat16 Byte Double Float Half Int Long"


class _Finished:
    """A stream or an event whose work is always done."""

    def __init__(self, *_: Any, **__: Any) -> None:
        pass

    def query(self) -> bool:
        return True

    def elapsed_time(self, _: Any) -> float:
        return 1.0

    def _wait(self, *_: Any) -> None:
        pass

    synchronize = wait_stream = wait_event = wait = record = _wait


def _gives(value: Any) -> Any:
    return lambda *_, **__: value


def _by_type(tensors: list[Any]) -> list[tuple[str, list[Any]]]:
    groups: dict[str, list[Any]] = {}
    for tensor in tensors:
        groups.setdefault(tensor.type(), []).append(tensor)
    return list(groups.items())


def redirect(accelerator: Any) -> None:
    """Turn DeepSpeed's CUDA accelerator into one that uses the CPU."""
    torch = sys.modules["torch"]
    answers: dict[str, Any] = {
        **dict.fromkeys(_SILENT.split()),
        **dict.fromkeys(_EMPTY.split(), 0),
        **dict.fromkeys(["device_name", "current_device_name"], "cpu"),
        **dict.fromkeys(["current_stream", "default_stream"], _Finished()),
        **dict.fromkeys(["stream", "device"], contextlib.nullcontext()),
        **dict.fromkeys(["is_available", "is_bf16_supported", "is_fp16_supported", "on_accelerator"], True),
        **dict.fromkeys(["total_memory", "available_memory"], 2**34),
        "current_device": "cpu",
        "device_count": 1,
        "memory_stats": {"num_alloc_retries": 0},
        "communication_backend_name": "gloo",
    }
    members = {name: _gives(answer) for name, answer in answers.items()}
    members |= {f"{kind}Tensor": getattr(torch, f"{kind}Tensor") for kind in _TENSORS.split()}
    members |= {"Stream": _Finished, "Event": _Finished, "pin_memory": lambda _, tensor, **__: tensor}
    accelerator.__class__ = type("CudaOnCpu", (type(accelerator),), members)
    torch.Tensor.record_stream = _gives(None)
    # The engine looks for a device's name in the name of a gradient's type, where the CPU has none.
    engine = sys.modules["deepspeed.runtime.engine"]
    if "supported_dtypes" not in engine.split_half_float_double_sparse.__code__.co_names:
        vars(engine)["split_half_float_double_sparse"] = _by_type
    # The oldest releases compile an extension that only calls these two functions of torch's.
    if builder := accelerator.get_op_builder("UtilsBuilder"):
        flatten, unflatten = torch._utils._flatten_dense_tensors, torch._utils._unflatten_dense_tensors
        builder.load = _gives(types.SimpleNamespace(flatten=flatten, unflatten=unflatten))
