"""Where each rank creates the model under FSDP, and the FSDP settings that this requires."""

from __future__ import annotations

import contextlib
import dataclasses
import warnings
from collections.abc import Mapping
from typing import Any, Literal

from trainconf import _ranks
from trainconf._core import ConfigError, ConfigWarning
from trainconf._core import build as _native

_DEVICES = ("cpu", "meta", "mixed")
_TARGETS = ("torch", "composer")
_PRESETS = ("FULL", "DEFAULT", "PURE")
_COMPOSER_ONLY = "load_monolith_rank0_only"


@dataclasses.dataclass(frozen=True, kw_only=True)
class InitPlan:
    """The result of `plan_init`.

    Attributes:
        device: Where this rank creates the model.
        fsdp: The FSDP settings to use, as plain data, or None without FSDP.
    """

    # Pickles name the public module, so that this file is free to move.
    __module__ = "trainconf"

    device: Literal["cpu", "meta"]
    fsdp: dict[str, Any] | None

    def context(self) -> contextlib.AbstractContextManager[None]:
        """The context to create the model in."""
        if self.device == "cpu":
            return contextlib.nullcontext()
        from trainconf.torch import init_empty_weights

        return init_empty_weights()

    def fsdp_keywords(self, model: Any = None) -> dict[str, Any]:
        """`fsdp` as keywords for torch's `FullyShardedDataParallel`, with objects in place of names.

        With the model, they also say which device it goes to and how its meta parameters get their values.
        """
        if self.fsdp is None:
            raise ConfigError(
                "fsdp: this plan was made without FSDP; pass fsdp={} to plan_init for its defaults"
            )
        from trainconf.torch import _fsdp

        keywords = _fsdp.keywords(self.fsdp)
        return keywords if model is None else _fsdp.with_placement(keywords, model)


def plan_init(
    device: Literal["cpu", "meta", "mixed"] = "cpu",
    *,
    fsdp: Mapping[str, Any] | None = None,
    master_weights_dtype: object = None,
    precision: object = None,
    target: Literal["torch", "composer"] = "torch",
    rank: int | None = None,
) -> InitPlan:
    """Decide where to create the model and which FSDP settings go with that. No argument is changed.

    Args:
        device: `"meta"` creates no weights. `"mixed"` creates them on rank 0, which sends them to the rest.
        fsdp: FSDP settings. `{}` is FSDP with its defaults, and None is no FSDP.
        master_weights_dtype: The dtype the weights are kept in. If it has 16 bits, FSDP is told to cast
            neither the weights nor their gradients.
        precision: The dtype that a `mixed_precision` preset (`"PURE"`, `"DEFAULT"`) computes in. By default
            it is `master_weights_dtype`.
        target: The library that will read the settings.
        rank: This process's rank. By default it comes from the process group or the launcher.
    """
    _one_of("device", device, _DEVICES)
    _one_of("target", target, _TARGETS)
    master = _dtype(master_weights_dtype, "master_weights_dtype")
    compute = _dtype(precision, "precision") or master
    if rank is not None and (isinstance(rank, bool) or not isinstance(rank, int) or rank < 0):
        raise ConfigError(f"rank: expected a whole number from 0 up, got {rank!r}")
    if fsdp is None:
        if device == "mixed":
            raise ConfigError('device: "mixed" needs FSDP to send out the weights of rank 0; pass fsdp={}')
        if device == "meta":
            message = 'device: without FSDP nothing gives "meta" weights their memory, so "cpu" is used'
            warnings.warn(message, ConfigWarning, stacklevel=2)
        return InitPlan(device="cpu", fsdp=None)
    if not isinstance(fsdp, Mapping):
        raise ConfigError(f"fsdp: expected a Mapping or None, got {fsdp!r}")

    settings: dict[str, Any] = _copied(fsdp)
    if target == "torch" and _COMPOSER_ONLY in settings:
        raise ConfigError(
            f'fsdp.{_COMPOSER_ONLY}: only Composer reads it; remove it or pass target="composer"'
        )
    _settle_precision(settings, master, compute, target)
    if device != "mixed":
        return InitPlan(device=device, fsdp=settings)

    if not settings.setdefault("sync_module_states", True):
        raise ConfigError('fsdp.sync_module_states: device="mixed" needs it, since only rank 0 has weights')
    if target == "composer":
        settings.setdefault("use_orig_params", False)
        settings.setdefault(_COMPOSER_ONLY, True)
    first = (_ranks.rank() if rank is None else rank) == 0
    return InitPlan(device="cpu" if first else "meta", fsdp=settings)


def _settle_precision(settings: dict[str, Any], master: str | None, compute: str | None, target: str) -> None:
    policy = settings.get("mixed_precision")
    narrow = master in ("fp16", "bf16")
    if isinstance(policy, str):
        _one_of("fsdp.mixed_precision", policy.upper(), _PRESETS)
        if narrow or target == "torch":
            policy = settings["mixed_precision"] = _expand(policy.upper(), compute)
    if not narrow:
        return
    if dataclasses.is_dataclass(policy) and not isinstance(policy, type):
        policy = {field.name: getattr(policy, field.name) for field in dataclasses.fields(policy)}
    if not isinstance(policy, (dict, type(None))):
        raise ConfigError(f"fsdp.mixed_precision: expected a Mapping or a preset's name, got {policy!r}")
    dtypes = dict.fromkeys(("param_dtype", "reduce_dtype", "buffer_dtype"))
    settings["mixed_precision"] = (
        dtypes | (policy or {}) | {"param_dtype": None, "keep_low_precision_grads": True}
    )


def _expand(preset: str, compute: str | None) -> dict[str, str | None]:
    """The dtypes that Composer gives to a preset."""
    if preset == "FULL":
        return dict.fromkeys(("param_dtype", "reduce_dtype", "buffer_dtype"))
    if compute is None:
        raise ConfigError(
            f'precision: the preset "{preset}" in fsdp.mixed_precision needs a dtype to compute in'
        )
    reduce = compute if preset == "PURE" else "fp32"
    return {"param_dtype": compute, "reduce_dtype": reduce, "buffer_dtype": compute}


def _dtype(value: object, keyword: str) -> str | None:
    return None if value is None else _native.dtype_name(str(value), keyword)


def _one_of(keyword: str, value: object, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise ConfigError(f"{keyword}: expected one of {', '.join(choices)}, got {value!r}")


def _copied(value: Any) -> Any:
    """Fresh containers around the same leaves, which may be process groups or classes."""
    if isinstance(value, Mapping):
        return {key: _copied(item) for key, item in value.items()}
    return [_copied(item) for item in value] if isinstance(value, list) else value
