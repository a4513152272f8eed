from typing import Any, TypeVar

__all__ = ["get_config_md5", "recursive_dict_update", "save_without_overwriting"]

_Base = TypeVar("_Base")

def get_config_md5(dict: object) -> str:
    """The md5 of `json.dumps(dict)`, in hexadecimal. Key order and the spelling of numbers count."""

def recursive_dict_update(d: _Base, u: Any) -> _Base:
    """Merge the dicts of `u` into those of `d`, in place, and return `d`. Other values replace."""

def save_without_overwriting(folder: str, prefix: str, id: str, extension: str, content: bytes) -> str: ...
