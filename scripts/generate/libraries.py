"""The data files, and how each is generated."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from . import (
    accelerate,
    axolotl,
    deepspeed,
    deepspeed_launcher,
    llamafactory,
    swift,
    torch_optim,
    torchrun,
    transformers,
    trl,
)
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
    unobtainable: tuple[str, ...] = ()


# Its setup needs torch and pydantic 1, so pip can neither download nor install it.
_BROKEN_DEEPSPEED = ("0.11.0",)

LIBRARIES = {
    "accelerate": Library("accelerate", "0.20.0", DATA / "accelerate/keys.json", accelerate.read),
    "deepspeed": Library(
        "deepspeed",
        "0.9.0",
        DATA / "deepspeed/keys.json",
        deepspeed.read,
        alphabetical=True,
        unobtainable=_BROKEN_DEEPSPEED,
    ),
    "transformers": Library("transformers", "4.28.0", DATA / "transformers/keys.json", transformers.read),
    "trl": Library("trl", "0.9.0", DATA / "trl/keys.json", trl.read),
    "llamafactory": Library("llamafactory", "0.9.0", DATA / "llamafactory/keys.json", llamafactory.read),
    "swift": Library("ms-swift", "3.0.0", DATA / "swift/keys.json", swift.read),
    "axolotl": Library("axolotl", "0.8.0", DATA / "axolotl/keys.json", axolotl.read),
    "torch-optim": Library("torch", "2.0.0", DATA / "torch/optim.json", torch_optim.read, alphabetical=True),
    "torchrun": Library("torch", "2.0.0", DATA / "torchrun/keys.json", torchrun.read),
    "deepspeed-launcher": Library(
        "deepspeed",
        "0.9.0",
        DATA / "deepspeed/launcher.json",
        deepspeed_launcher.read,
        unobtainable=_BROKEN_DEEPSPEED,
    ),
}
