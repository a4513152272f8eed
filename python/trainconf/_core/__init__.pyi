from collections.abc import ItemsView, Iterator, KeysView, Mapping, ValuesView
from pathlib import Path
from typing import Any, TypeAlias, final

from trainconf._types import ConfigLike, Format, PathLike

__all__ = [
    "Config",
    "ConfigError",
    "ConfigWarning",
    "__version__",
    "dumps",
    "fingerprint",
    "is_secret_name",
    "load",
    "merge",
    "micro_batches",
    "printable",
    "replace_secret_shapes",
    "save",
    "solve_batch",
    "write_text",
]

__version__: str

_Sizes: TypeAlias = tuple[int, int, int, int]

class ConfigError(ValueError):
    """A config or an argument is wrong. `key`, `line` and `column` say where, or are None."""

    key: str | None
    line: int | None
    column: int | None
    # The message without its file and key, for the command line to put after a flag.
    _cause: str | None

class ConfigWarning(UserWarning):
    """A config very likely does not do what was meant."""

@final
class Config(Mapping[str, Any]):
    """An immutable config, made from any mapping or the path of a file."""

    def __new__(cls, mapping: ConfigLike | None = None) -> Config: ...
    def merge(self, *others: ConfigLike) -> Config:
        """This config with the others laid over it. Sections merge by key; anything else replaces."""
    def override(self, *texts: str) -> Config:
        """This config with overrides applied: `a.b=1` sets or creates a key, and `~a.b` deletes one."""
    def to_dict(self) -> dict[str, Any]:
        """The content as fresh dicts and lists."""
    def get(self, key: str, default: Any = None) -> Any: ...
    def keys(self) -> KeysView[str]: ...
    def values(self) -> ValuesView[Any]: ...
    def items(self) -> ItemsView[str, Any]: ...
    def __getitem__(self, key: str, /) -> Any: ...
    def __contains__(self, key: object, /) -> bool: ...
    def __iter__(self) -> Iterator[str]: ...
    def __len__(self) -> int: ...
    def __eq__(self, other: object, /) -> bool: ...
    def __hash__(self) -> int: ...

def load(path: PathLike) -> Config:
    """Read a JSON, Hjson or YAML file as its author meant it."""

def save(config: ConfigLike, directory: PathLike, *, format: Format | None = None) -> Path:
    """Write a config into a folder, atomically, under a name made from its content."""

def merge(*configs: ConfigLike) -> dict[str, Any]:
    """Merge configs, later over earlier, into a dict that shares no container with them."""

def fingerprint(config: ConfigLike) -> str:
    """The id of a config's content, as 32 hex digits. Key order and number spelling do not count."""

def dumps(config: ConfigLike, format: Format) -> str: ...
def write_text(path: PathLike, text: str) -> None: ...
def printable(text: str) -> str: ...
def solve_batch(
    sizes: _Sizes, given: tuple[int | None, int | None, int | None], round_up: bool
) -> tuple[int, int, int, int, int]: ...
def micro_batches(sizes: _Sizes, global_batch: int) -> list[int]: ...
def is_secret_name(name: str) -> bool: ...
def replace_secret_shapes(text: str, replacement: str) -> str: ...
