"""The releases that are installed here, found without importing them."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Mapping

from trainconf import TYPE_CHECKING
from trainconf._core import ConfigError
from trainconf._core.check import installed_on

if TYPE_CHECKING:
    from trainconf._types import Versions


@functools.cache
def _packages() -> dict[str, str]:
    # importlib.metadata takes longer to import than the rest of a check takes to run.
    return installed_on([folder for folder in sys.path if isinstance(folder, str)])


def installed(package: str = "deepspeed") -> str | None:
    """The version of a package, if it is installed."""
    return _packages().get(package)


def named(deepspeed: str) -> str:
    """The release that the user has named. `"installed"` stands for the one here."""
    if not isinstance(deepspeed, str):
        raise TypeError(f'deepspeed: must be a version such as "0.20.3", or "installed", not {deepspeed!r}')
    if deepspeed != "installed":
        return deepspeed
    version = installed()
    if version is None:
        raise ConfigError('deepspeed: "installed" was asked for, but DeepSpeed is not installed here')
    return version


def chosen(deepspeed: str | None) -> tuple[str | None, bool]:
    """The release to check against, and whether it is the installed one. None is the newest known."""
    if deepspeed is None:
        return installed(), True
    return named(deepspeed), deepspeed == "installed"


def asked(deepspeed: str | None) -> tuple[str | None, bool]:
    """As `chosen`, for `Options`. Where none is named, the core looks for it as `versions` says."""
    return (None, True) if deepspeed is None else chosen(deepspeed)


def kept(versions: Versions | None) -> Versions | None:
    """A copy of `versions` that means the same later, and from another folder."""
    if isinstance(versions, Mapping):
        return dict(versions)
    if versions in ("installed", "project") or not isinstance(versions, str | os.PathLike):
        return versions
    from pathlib import Path  # slow to import, and the command line does not come here

    path = Path(versions)
    return path.absolute() if path.exists() else versions
