"""Imports of the optional packages, with the command that installs a missing one."""

from __future__ import annotations

import importlib
from typing import Any

_REQUIREMENTS = {
    "torch": "'trainconf[torch]'",
    "wandb": "'trainconf[wandb]'",
    "mlflow": "'trainconf[mlflow]'",
    "yaml": "pyyaml",
}


def require(package: str) -> Any:
    """Import `package`, or raise a `ModuleNotFoundError` that says what to install."""
    try:
        return importlib.import_module(package)
    except ModuleNotFoundError as error:
        if error.name != package:
            raise
        message = f"{package} is not installed; install it with: pip install {_REQUIREMENTS[package]}"
        raise ModuleNotFoundError(message, name=package) from None
