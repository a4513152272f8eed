"""Show a config on the console and record it in W&B and MLflow."""

from __future__ import annotations

import enum
import math
import numbers
import os
import re
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from trainconf import _extras, _ranks
from trainconf._core import ConfigError, ConfigWarning, dumps, is_secret_name, load
from trainconf._types import ConfigLike

_MAX_DEPTH = 100
_ENVIRONMENT_REFERENCE = r"\$\{\s*oc\.env:\s*(\w+)"
_MLFLOW_NAME_LENGTH = 250
_MLFLOW_VALUE_LENGTH = 6000


def log_config(
    config: ConfigLike,
    *,
    console: bool = True,
    wandb: bool = False,
    mlflow: bool = False,
    redact: Iterable[str] = (),
    prefix: str = "",
) -> None:
    """Print a config and record it in the active runs, on rank 0 only and without its secrets.

    It can be called again with changed values. A tracker that is not installed, has no active run or fails
    gets a `ConfigWarning`: an error on rank 0 alone would leave the other ranks waiting.

    Args:
        config: Any Mapping or a path. OmegaConf's interpolations are resolved.
        console: Print it as YAML.
        wandb: Update the config of the active W&B run.
        mlflow: Log it, under dotted keys, as parameters of the active MLflow run. MLflow never changes a
            parameter, so a later value is kept in the tag of the same name.
        redact: More keys to hide, by name or by dotted path.
        prefix: Trackers get the config under this key, apart from what the Trainer logs under the same names.
    """
    if isinstance(config, (str, os.PathLike)):
        config = load(config)
    if not isinstance(config, Mapping):
        raise TypeError(f"config: expected a Mapping or a path, got {type(config).__name__}")
    # Every rank reads the config, so that a fault in it stops all of them.
    tree = redacted(config, resolve=True, keys=[redact] if isinstance(redact, str) else redact)
    if _ranks.rank() != 0:
        return
    if console:
        print(to_yaml(tree), end="", flush=True)
    tree = {prefix: tree} if prefix else tree
    for name, wanted, send, data in (
        ("wandb", wandb, send_to_wandb, tree),
        ("mlflow", mlflow, send_to_mlflow, dict(_flatten(tree, ""))),
    ):
        if not wanted:
            continue
        try:
            tracker = _extras.require(name)
        except ModuleNotFoundError as error:
            warnings.warn(f"the config was not logged: {error}", ConfigWarning, stacklevel=2)
            continue
        try:
            cause = None if send(tracker, data) else "has no active run; start one first"
        except Exception as error:
            cause = f"raised {type(error).__name__}: {error}"
        if cause:
            warnings.warn(f"the config was not logged: {name} {cause}", ConfigWarning, stacklevel=2)


def is_omegaconf(value: object) -> bool:
    module = sys.modules.get("omegaconf")
    return module is not None and module.OmegaConf.is_config(value)


def _plain(value: Any, *, resolve: bool, path: str = "", depth: int = 0) -> Any:
    """A copy made of dicts, lists and scalars. A log takes any value, so unknown ones become text."""
    if depth > _MAX_DEPTH:
        raise ConfigError(f"{path[:80]}...: nested more than {_MAX_DEPTH} deep, or it contains itself")
    if is_omegaconf(value):
        value = sys.modules["omegaconf"].OmegaConf.to_container(value, resolve=resolve)
    if isinstance(value, Mapping):
        prefix = f"{path}." if path else ""
        return {
            _scalar(key): _plain(item, resolve=resolve, path=f"{prefix}{key}", depth=depth + 1)
            for key, item in value.items()
        }
    if isinstance(value, (list, tuple)):
        return [_plain(item, resolve=resolve, path=path, depth=depth + 1) for item in value]
    return _scalar(value)


def _scalar(value: object) -> object:
    if isinstance(value, enum.Enum):
        return value.name
    if isinstance(value, getattr(sys.modules.get("numpy"), "bool_", bool)):
        return bool(value)
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, numbers.Integral):
        return int(value)
    return float(value) if isinstance(value, numbers.Real) else str(value)


def redacted(config: Mapping[Any, Any], *, resolve: bool, keys: Iterable[str] = ()) -> dict[Any, Any]:
    """A plain copy without secrets, which include what it takes from variables such as `HF_TOKEN`."""
    from trainconf._redact import Redactor

    names = re.findall(_ENVIRONMENT_REFERENCE, repr(_plain(config, resolve=False)))
    texts = [os.environ.get(name, "") for name in names if is_secret_name(name)]
    tree = _plain(config, resolve=resolve)
    result: dict[Any, Any] = Redactor(tree, keys=keys, texts=texts)(tree)
    return result


def to_yaml(tree: Mapping[Any, Any]) -> str:
    return dumps(_storable(tree), "yaml")


def _storable(value: Any) -> Any:
    """Spell as text what a `Config` cannot hold."""
    if isinstance(value, dict):
        return {_storable(str(key)): _storable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_storable(item) for item in value]
    if isinstance(value, str):
        return value.encode(errors="backslashreplace").decode()
    unfit = isinstance(value, float) and not math.isfinite(value)
    return str(value) if unfit or (isinstance(value, int) and abs(value) >= 2**63) else value


def _flatten(tree: Mapping[Any, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in tree.items():
        if isinstance(value, dict) and value:
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def send_to_wandb(wandb: Any, tree: Mapping[Any, Any]) -> bool:
    """Update the active run's config. False if there is no active run."""
    if not wandb.run:
        return False
    wandb.run.config.update({str(key): value for key, value in tree.items()}, allow_val_change=True)
    return True


def send_to_mlflow(mlflow: Any, params: Mapping[Any, Any]) -> bool:
    """Log new keys as parameters and changed ones as tags. False if there is no active run."""
    active = mlflow.active_run()
    if not active:
        return False
    values: dict[str, str] = {}
    for key, value in params.items():
        name = base = _mlflow_name(str(key))
        copies = 1
        while name in values:
            copies += 1
            name = f"{base[: _MLFLOW_NAME_LENGTH - 10]}-{copies}"
        values[name] = str(value)[:_MLFLOW_VALUE_LENGTH]
    stored = mlflow.get_run(active.info.run_id).data
    values = _without_file_clashes(values, stored.params)
    new = {name: value for name, value in values.items() if name not in stored.params}
    changed = {
        name: value
        for name, value in values.items()
        if name in stored.params and value != stored.tags.get(name, stored.params[name])
    }
    if new:
        mlflow.log_params(new, synchronous=True)
    if changed:
        mlflow.set_tags(changed, synchronous=True)
    return True


def _without_file_clashes(values: dict[str, str], stored: Iterable[str]) -> dict[str, str]:
    """MLflow's file store keeps `a` as a file and `a/b` in a folder, so of the two the later is renamed."""
    files = set(stored)
    folders = {folder for name in files for folder in _folders_of(name)}
    renamed = {}
    for name, value in values.items():
        if not files.isdisjoint(_folders_of(name)):
            name = name.replace("/", "_")
        while name in folders or name in renamed:
            name += "_"
        renamed[name] = value
        files.add(name)
        folders.update(_folders_of(name))
    return renamed


def _folders_of(name: str) -> list[str]:
    return [name[:at] for at, character in enumerate(name) if character == "/"]


def _mlflow_name(key: str) -> str:
    """MLflow takes few characters in a name, and no name that is not a normal relative path."""
    parts = re.sub(r"[^\w./ -]", "_", key)[:_MLFLOW_NAME_LENGTH].split("/")
    return "/".join(re.sub(r"^\.\.|^\.?$", "_", part) for part in parts)[:_MLFLOW_NAME_LENGTH]
