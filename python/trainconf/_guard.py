"""`guard`: a check from inside the training script."""

import os
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

from trainconf import _release
from trainconf._check import Finding, ModelKind, Report, check
from trainconf._core import ConfigError, ConfigWarning
from trainconf._core import check as _core
from trainconf._core.memory import Budget
from trainconf._types import Host


def guard(
    x: object,
    *,
    strict: bool = False,
    world_size: int | None = None,
    host: Host | None = None,
    client_optimizer: bool | None = None,
    model_kind: ModelKind | None = None,
    ignore: Iterable[str] | None = None,
    budget: Budget | None = None,
) -> Report:
    """Check the settings of this process, before its model is loaded.

    `x` is a `TrainingArguments`, a `DeepSpeedPlugin`, or a config or its path. The releases are the installed
    ones, and the world size is that of the process group or the launcher. The other keywords are `check`'s.

    Errors, and with `strict` warnings too, raise a `ConfigError` on every rank. Otherwise rank 0 gives a
    `ConfigWarning` for each warning. The ranks do not communicate, so none can be left waiting.
    """
    from trainconf import _ranks

    config, arguments, own_host = _parts(x)
    keywords: dict[str, Any] = {
        "training_arguments": arguments,
        "client_optimizer": client_optimizer,
        "model_kind": model_kind,
        "ignore": ignore,
        "budget": budget,
        "versions": "installed",
    }
    world_size, host = _ranks.world_size() if world_size is None else world_size, host or own_host
    if config is None:
        report = Report(
            _core.check_arguments(_core.Options(world_size, host, *_release.asked(None), **keywords))
        )
    else:
        report = check(config, world_size=world_size, host=host, **keywords)
    report.raise_for_errors()
    doubts = [_in_words(finding) for finding in report.findings if finding.severity == "warning"]
    if strict and doubts:
        raise ConfigError("\n".join(doubts))
    if doubts and _ranks.rank() == 0:
        for doubt in doubts:
            warnings.warn(doubt, ConfigWarning, stacklevel=2)
    return report


def _parts(x: Any) -> tuple[Any, object, Host | None]:
    """The config, the Trainer's arguments and the host. Classes are told by their fields, to import none."""
    if isinstance(x, Mapping | str | os.PathLike):
        return x, None, None
    if hasattr(x, "per_device_train_batch_size"):
        # Under `accelerate launch` the config reaches the arguments through a plugin alone.
        plugin = getattr(x, "deepspeed_plugin", None)
        return getattr(x, "deepspeed", None) or (plugin and _config_of(plugin)), x, None
    if hasattr(x, "hf_ds_config"):
        return _config_of(x), None, "accelerate"
    raise TypeError(f"guard takes a TrainingArguments, a DeepSpeedPlugin or a config, not {type(x).__name__}")


def _config_of(plugin: Any) -> dict[str, Any]:
    # Accelerate sets this key to infinity itself, whatever the user wrote.
    return {key: value for key, value in plugin.hf_ds_config.config.items() if key != "steps_per_print"}


def _in_words(finding: Finding) -> str:
    place = f"{finding.file}:{finding.line}:{finding.column}" if finding.file else ""
    return ": ".join(filter(None, [place, f"{finding.message} [{finding.rule}]"]))
