"""The data files, and how each is generated."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from . import accelerate, transformers
from .spans import Tables

DATA = Path(__file__).resolve().parents[2] / "rust/core/data"


@dataclass(frozen=True)
class Library:
    """One data file. It covers the releases of `package` from `oldest` on."""

    package: str
    oldest: str
    file: Path
    read: Callable[[str], Tables]
    alphabetical: bool = False


LIBRARIES = {
    "accelerate": Library("accelerate", "0.20.0", DATA / "accelerate/keys.json", accelerate.read),
    "transformers": Library("transformers", "4.28.0", DATA / "transformers/keys.json", transformers.read),
}
