"""The config utilities of LLM Foundry, for OmegaConf objects and for plain dicts."""

from __future__ import annotations

import contextlib
import logging
import numbers
import sys
from collections.abc import Iterator, Mapping, MutableMapping
from typing import Any, Literal

import trainconf
from trainconf import _extras, _logging, _ranks
from trainconf.compat import _common

__all__ = [
    "calculate_batch_size_info",
    "log_config",
    "pop_config",
    "process_init_device",
    "update_batch_size_info",
]

_log = logging.getLogger(__name__)

_LARGEST_INTEGER = 2**63 - 1
_INIT_DEVICES = ("meta", "cpu", "mixed")
_16_BIT_NAMES = ("fp16", "float16", "amp_fp16", "bf16", "bfloat16", "amp_bf16")


def pop_config(
    cfg: Any, key: str, must_exist: bool = True, default_value: Any = None, convert: bool = False
) -> Any:
    """Remove `key` from `cfg` and return its value, as a plain dict or list if `convert` is set.

    A key that is absent or None gives `default_value`, or a `NameError` if it `must_exist`.
    """
    value = cfg.pop(key, None)
    if value is None:
        if must_exist:
            raise NameError(f"{key}: this setting is required, but the config does not have it")
        return default_value
    if not convert or isinstance(value, (dict, list)):
        return value
    if not _logging.is_omegaconf(value):
        raise ValueError(f"{key}: convert=True needs a map or a list, got {type(value).__name__}")
    return sys.modules["omegaconf"].OmegaConf.to_container(value)


def calculate_batch_size_info(
    global_batch_size: int, device_microbatch_size: int | Literal["auto"]
) -> tuple[int, int | Literal["auto"], int | Literal["auto"]]:
    """The batch of one device, its micro batch and the accumulation steps.

    A micro batch that is too large is reduced, and the steps are rounded up.
    `trainconf.solve_batch(round_up=True)` replaces it.
    """
    total: Any = global_batch_size
    micro = device_microbatch_size
    if not _is_number(total):
        raise TypeError(f"global_batch_size: expected a whole number, got {total!r}")
    _common.refuse_senseless_batch("global_batch_size", total)
    _common.refuse_senseless_batch("device_microbatch_size", micro)
    if total % 1:
        raise ValueError(f"global_batch_size: expected a whole number, got {total!r}")

    def solve(**known: Any) -> trainconf.Batch:
        try:
            return trainconf.solve_batch(world_size=_common.world_size(), global_batch=int(total), **known)
        except trainconf.ConfigError as error:
            raise ValueError(f"global_batch_size: {error}") from None

    whole = solve(accumulation=1).micro_batch
    per_device: Any = whole if isinstance(total, int) else type(total)(whole)
    if micro == "auto":
        return per_device, micro, "auto"
    if not isinstance(micro, int):
        raise ValueError(f'device_microbatch_size: expected an int or "auto", got {micro!r}')
    batch = solve(micro_batch=min(micro, _LARGEST_INTEGER), round_up=True)
    if batch.micro_batch != micro:
        _log.warning(
            "device_microbatch_size: %s exceeds the batch of one device, so %s is used", micro, whole
        )
        micro = per_device
    return per_device, micro, batch.accumulation


def update_batch_size_info(cfg: Any) -> Any:
    """Write the per-device batch sizes and `n_gpus` into `cfg`, and return it."""
    per_device, micro, accumulation = calculate_batch_size_info(
        _get(cfg, "global_train_batch_size"), _get(cfg, "device_train_microbatch_size")
    )
    _set(cfg, "n_gpus", _common.world_size())
    _set(cfg, "device_train_batch_size", per_device)
    _set(cfg, "device_train_microbatch_size", micro)
    _set(cfg, "device_train_grad_accum", accumulation)
    if "device_eval_batch_size" not in cfg:
        _set(cfg, "device_eval_batch_size", 1 if micro == "auto" else micro)
    return cfg


def process_init_device(
    model_cfg: Any, fsdp_config: MutableMapping[str, Any] | None
) -> contextlib.AbstractContextManager[None]:
    """The context to create the model in. Both arguments are changed to suit `init_device` and the dtype.

    `trainconf.plan_init` replaces it.
    """
    device = _get(model_cfg, "init_device") if "init_device" in model_cfg else "cpu"
    if device not in _INIT_DEVICES:
        raise AssertionError(f"init_device: expected one of {', '.join(_INIT_DEVICES)}, got {device!r}")
    if fsdp_config is None:
        if device == "mixed":
            raise NotImplementedError('init_device: "mixed" needs FSDP; add an FSDP config')
        if device == "meta":
            _common.warn('init_device: "meta" needs FSDP, so it is changed to "cpu"', UserWarning)
            _set(model_cfg, "init_device", "cpu")
        return contextlib.nullcontext()

    if device == "mixed":
        if not fsdp_config.get("sync_module_states"):
            _common.warn(
                'sync_module_states: init_device "mixed" needs it, so it is switched on', UserWarning
            )
            fsdp_config["sync_module_states"] = True
        fsdp_config.setdefault("use_orig_params", False)
        fsdp_config.setdefault("load_monolith_rank0_only", True)
    _keep_16_bit_weights(model_cfg.get("master_weights_dtype"), fsdp_config)
    return _empty_weights() if device == "meta" else contextlib.nullcontext()


def log_config(cfg: Any) -> None:
    """Print `cfg` and send it to the active runs of the trackers named in its `loggers`.

    Only rank 0 speaks, and secrets are hidden. `trainconf.log_config` replaces it.
    """
    senders = {"wandb": _logging.send_to_wandb, "mlflow": _logging.send_to_mlflow}
    # Every rank imports the trackers, so that a missing one stops all of them and none is left waiting.
    trackers = {name: _extras.require(name) for name in senders if name in cfg.get("loggers", {})}
    written = _logging.redacted(cfg, resolve=False)
    if _ranks.rank() != 0:
        return
    print(_to_yaml(written))
    for name, tracker in trackers.items():
        if tracker.run if name == "wandb" else tracker.active_run():
            senders[name](tracker, _logging.redacted(cfg, resolve=True))


def _keep_16_bit_weights(dtype: object, fsdp_config: MutableMapping[str, Any]) -> None:
    if dtype not in _16_BIT_NAMES:
        if str(dtype).lower().removeprefix("torch.") in _16_BIT_NAMES:
            _common.warn(f"master_weights_dtype: {dtype!r} is not recognised; write 'bf16' or 'fp16'")
        return
    if not fsdp_config:
        _common.warn("mixed_precision: an empty FSDP config is not adapted to 16-bit weights; use plan_init")
        return
    old = fsdp_config.get("mixed_precision")
    kept = old if isinstance(old, Mapping) else {}
    new = {
        "param_dtype": None,
        **{key: kept.get(key) for key in ("reduce_dtype", "buffer_dtype")},
        "keep_low_precision_grads": True,
    }
    lost = [repr(old)] if isinstance(old, str) else [str(key) for key in kept if key not in new]
    if lost:
        _common.warn(f"mixed_precision: 16-bit master weights drop {', '.join(lost)}; plan_init keeps it")
    fsdp_config["mixed_precision"] = new


@contextlib.contextmanager
def _empty_weights() -> Iterator[None]:
    """Imports torch on entry only."""
    from trainconf.torch import init_empty_weights

    with init_empty_weights():
        yield


def _to_yaml(tree: dict[Any, Any]) -> str:
    try:
        from omegaconf import OmegaConf
        from omegaconf.errors import OmegaConfBaseException
    except ModuleNotFoundError:
        return _logging.to_yaml(tree)
    try:
        return OmegaConf.to_yaml(tree)
    except OmegaConfBaseException:  # text in a plain dict that is no valid interpolation, or a None key
        return _logging.to_yaml(tree)


def _is_number(value: object) -> bool:
    return isinstance(value, numbers.Real)


def _uses_items(cfg: object) -> bool:
    """OmegaConf's objects take both forms, but raise other errors for items than for attributes."""
    return isinstance(cfg, Mapping) and not _logging.is_omegaconf(cfg)


def _get(cfg: Any, key: str) -> Any:
    return cfg[key] if _uses_items(cfg) else getattr(cfg, key)


def _set(cfg: Any, key: str, value: object) -> None:
    if _uses_items(cfg):
        cfg[key] = value
    else:
        setattr(cfg, key, value)
