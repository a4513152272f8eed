"""What the oracle needs to reach DeepSpeed's rarer features on a CPU: models, and stand-ins for hardware.

A case names them under `model` and `stand_ins`, and under `calls` what its script does after `initialize`.
They run in a rank's own process, so nothing is undone.
"""

import importlib
import os
import sys
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any


def import_models() -> None:
    """Load what each rank would otherwise spend seconds importing."""
    for family in ("llama", "mixtral"):
        importlib.import_module(f"transformers.models.{family}.modeling_{family}")


def model(family: str) -> Any:
    """A tiny `Llama` or `Mixtral`, which maps one row of tokens to their logits."""
    transformers = sys.modules["transformers"]
    # Only a tensor of a megabyte or more goes to NVMe.
    sizes = {"vocab_size": 2**15, "hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1}
    heads = {"num_attention_heads": 2, "num_key_value_heads": 2}
    config = getattr(transformers, f"{family}Config")(**sizes, **heads, use_cache=False)
    sys.modules["torch"].manual_seed(0)
    built = getattr(transformers, f"{family}ForCausalLM")(config)
    built.register_forward_pre_hook(lambda _module, inputs: (inputs[0][None],))
    built.register_forward_hook(lambda _module, _inputs, outputs: outputs.logits[0])
    return built


# The swappers tell their own buffers from other tensors by asking which are pinned.
_PINNED: dict[int, Any] = {}


def _pin(tensor: Any, *_: Any, **__: Any) -> Any:
    _PINNED[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage()
    return tensor


def _is_pinned(tensor: Any) -> bool:
    return tensor.untyped_storage().data_ptr() in _PINNED


class _FileHandle:
    """Reads and writes at once, where DeepSpeed's own handle needs libaio."""

    def __init__(self, *_: Any, **__: Any) -> None:
        self._pending = 0

    def async_pread(self, tensor: Any, path: str, _offset: int = 0) -> int:
        torch = sys.modules["torch"]
        stored = torch.frombuffer(bytearray(Path(path).read_bytes()), dtype=tensor.dtype)
        tensor.data.copy_(stored[: tensor.numel()])
        self._pending += 1
        return 0

    def async_pwrite(self, tensor: Any, path: str, _offset: int = 0) -> int:
        Path(path).write_bytes(tensor.detach().view(sys.modules["torch"].uint8).numpy().tobytes())
        self._pending += 1
        return 0

    def wait(self) -> int:
        done, self._pending = self._pending, 0
        return done

    def new_cpu_locked_tensor(self, count: int, example: Any) -> Any:
        return _pin(example.new_empty(int(count)))

    def free_cpu_locked_tensor(self, _tensor: Any) -> None:
        pass

    def is_pinned(self, tensor: Any) -> bool:
        return _is_pinned(tensor)

    def get_alignment(self) -> int:
        return 512


class _Idle:
    def __init__(self, *_: Any, **__: Any) -> None:
        pass

    def __getattr__(self, name: str) -> Any:
        return lambda *_, **__: None


def _replace(module: str, **names: Any) -> None:
    vars(importlib.import_module(f"deepspeed.{module}")).update(names)


def _nvme() -> None:
    library = types.SimpleNamespace(aio_handle=_FileHandle)
    builder = sys.modules["deepspeed"].ops.op_builder.AsyncIOBuilder
    builder.load = lambda *_, **__: library
    accelerator = sys.modules["deepspeed"].get_accelerator()
    accelerator.is_pinned, accelerator.pin_memory = _is_pinned, _pin


def _super_offload() -> None:
    """Lifts the demand for CUDA, and starts no worker process. That is enough for `initialize`."""
    _replace("runtime.superoffload.superoffload_stage3", _validate_superoffload_accelerator=lambda: None)
    worker: Any = importlib.import_module("multiprocessing.context").SpawnProcess
    worker.start = lambda _self: None


def _reflow() -> None:
    """Reflow's kernels do nothing. That is enough for `initialize`."""
    for name in ("Adam", "Lion"):
        builder = {f"ReflowCPU{name}Builder": lambda: types.SimpleNamespace(load=_Idle)}
        _replace(f"runtime.reflow.reflow_cpu_{name.lower()}", **builder)


def _compiler() -> None:
    """DeepCompile's native part does nothing. That is enough for `engine.compile`."""
    for module in ("runtime.engine", "compile.init_z3"):
        _replace(module, get_deepcompile_handle=_Idle)
    _replace("compile.backend", register_custom_ops=_Idle)


def _no_builds() -> None:
    """Any other kernel is refused, where building it would take minutes."""

    def refuse(builder: Any, *_: Any) -> None:
        raise RuntimeError(f"the oracle has no stand-in for the kernel {builder.name}")

    importlib.import_module("deepspeed.ops.op_builder.builder").OpBuilder.jit_load = refuse


def _launcher() -> None:
    """The variables that the `deepspeed` command sets and other launchers do not."""
    os.environ.update(CROSS_SIZE="1", CROSS_RANK="0")


def _two_devices() -> None:
    sys.modules["deepspeed"].get_accelerator().device_count = lambda: 2


STAND_INS: dict[str, Callable[[], None]] = {
    "nvme": _nvme,
    "super_offload": _super_offload,
    "reflow": _reflow,
    "compiler": _compiler,
    "no_builds": _no_builds,
    "launcher": _launcher,
    "two_devices": _two_devices,
}


def _save_as_the_hosts_do(engine: Any) -> object:
    accelerate = importlib.import_module("accelerate")
    state = {"distributed_type": accelerate.DistributedType.DEEPSPEED, "deepspeed_config": engine.config}
    return accelerate.Accelerator.get_state_dict(types.SimpleNamespace(**state), engine)


CALLS: dict[str, Callable[[Any], object]] = {
    "compile": lambda engine: engine.compile(backend="eager"),
    "loader": lambda engine: engine.deepspeed_io(list(range(64))),
    "save": lambda engine: engine.save_checkpoint("checkpoint"),
    "save_weights": lambda engine: engine.save_16bit_model("weights"),
    "host_saves": _save_as_the_hosts_do,
    "checkpointing": lambda engine: sys.modules["deepspeed"].checkpointing.configure(None, engine.config),
}
