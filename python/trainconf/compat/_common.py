"""What the drop-in modules share: the size of the job, and warnings about the configs they return."""

from __future__ import annotations

import numbers
import sys
import warnings
from collections.abc import Mapping
from typing import Any

import trainconf
from trainconf import ConfigError, ConfigWarning, _ranks
from trainconf._types import Host


def known_world_size() -> int | None:
    return _ranks.world_size(["WORLD_SIZE"])


def world_size() -> int:
    return known_world_size() or 1


def refuse_senseless_batch(name: str, size: object) -> None:
    """Refuse zero, negative and bool sizes. Other odd values are left to the caller."""
    if isinstance(size, bool) or (isinstance(size, numbers.Real) and size <= 0):
        raise ConfigError(f"{name}: a batch size is a whole number from 1 up, got {size!r}")


def warn(message: str, category: type[Warning] = ConfigWarning) -> None:
    """Warn at the line that called into this package, however many of its functions lie between."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("trainconf.compat."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def warn_of_findings(
    config: Mapping[str, Any],
    *,
    host: Host | None,
    world_size: int | None = None,
    client_optimizer: bool | None = None,
    trains: bool = True,
) -> None:
    """Give a `ConfigWarning` for each error and warning that `check` finds."""
    # Wrong gradients do no harm where none are computed.
    ignore = None if trains else ["release-defect"]
    try:
        findings = trainconf.check(
            config, world_size=world_size, host=host, client_optimizer=client_optimizer, ignore=ignore
        ).findings
    except (ConfigError, TypeError) as error:
        warn(f"the config could not be checked: {error}")
        return
    for finding in findings:
        # A finding in another file is about the DeepSpeed config, whose builder has given it already.
        if finding.severity != "note" and finding.file is None:
            cure = f" (to fix: {finding.fix.title})" if finding.fix else ""
            warn(f"{finding.message}{cure} [{finding.rule}]")
