"""Finds a model's `config.json`, on disk or on the Hugging Face Hub."""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol, TypeAlias

from trainconf._core import ConfigError, printable
from trainconf._types import ConfigLike


class TransformersConfig(Protocol):
    """A `transformers.PreTrainedConfig`, without importing it."""

    def to_json_string(self, use_diff: bool = ...) -> str: ...


ModelLike: TypeAlias = ConfigLike | TransformersConfig | None

_FILE_NAME = "config.json"
_HUB_ID = r"(\w[\w.-]*/)?\w[\w.-]*"
_DTYPE_KEYS = ("dtype", "torch_dtype")


def locate(model: ConfigLike | TransformersConfig) -> ConfigLike:
    """The model's config, as a mapping or as the path of a file."""
    if isinstance(model, Mapping):
        entries = _as_in_a_file(model).items()
        return {key: _as_in_a_file(value) if isinstance(value, Mapping) else value for key, value in entries}
    if hasattr(model, "to_json_string"):
        return dict(json.loads(model.to_json_string(use_diff=False)))
    if not isinstance(model, str | os.PathLike):
        raise TypeError(f"model: must be a mapping, a file, a folder or a hub id, not {type(model).__name__}")
    if os.fspath(model) == "":
        raise ConfigError("model: is empty; give a config.json, its folder, or a hub id")
    path = Path(model)
    if path.is_dir():
        return path / _FILE_NAME
    if isinstance(model, str) and not path.exists() and _is_hub_id(model):
        return _download(model)
    return path


def _as_in_a_file(section: Mapping[str, Any]) -> dict[str, Any]:
    """A config in memory may hold a torch.dtype, and labels under numbers, which decide no size."""
    dtypes = {key: str(section[key]) for key in _DTYPE_KEYS if section.get(key) is not None}
    return {key: value for key, value in section.items() if key != "id2label"} | dtypes


def _is_hub_id(text: str) -> bool:
    is_file_name = text.lower().endswith((".json", ".yaml", ".yml"))
    return not is_file_name and re.fullmatch(_HUB_ID, text, re.ASCII) is not None


def _download(name: str) -> str:
    try:
        from huggingface_hub import hf_hub_download
    except ImportError as error:
        raise ImportError(
            f"there is no file or folder {name}; to fetch it from the Hugging Face Hub, "
            "run: pip install 'trainconf[hub]'"
        ) from error
    try:
        return str(hf_hub_download(name, _FILE_NAME))
    except Exception as error:
        # The hub's errors have no common base: they come from it, from its HTTP client and from the system.
        reason = printable(" ".join(str(error).split()))
        raise OSError(
            f"there is no file or folder {name}, and the Hugging Face Hub gave no config for it: {reason}"
        ) from error
