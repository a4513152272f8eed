"""`convert`: the same run under the other library."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from trainconf import _release
from trainconf._core import Config, build, check
from trainconf._types import ConfigLike, PathLike

if TYPE_CHECKING:
    from pathlib import Path


@dataclass(frozen=True)
class Conversion:
    """A converted config: Accelerate's for FSDP 2, or DeepSpeed's.

    `lost` has a line for each thing that could not be carried over or will differ. `trainer_arguments` holds
    what the old config decided and the script now must.
    """

    __module__ = "trainconf"

    config: Config
    lost: list[str]
    trainer_arguments: Config
    # The old launcher's machines, to go with a DeepSpeed config.
    _launcher: Config | None = field(repr=False)

    def save(self, directory: PathLike) -> list[Path]:
        """Write the files and return their paths. The last is the one for `accelerate launch`."""
        return build.save_conversion(self.config, self._launcher, directory)


def convert(
    config: ConfigLike,
    *,
    to: Literal["fsdp2", "deepspeed"],
    world_size: int | None = None,
    deepspeed: str | None = None,
) -> Conversion:
    """The same run under FSDP 2 or under ZeRO, with what is lost on the way.

    Args:
        config: A DeepSpeed config, or a launcher config for DeepSpeed, FSDP 1 or FSDP 2.
        world_size: The number of processes, where the config does not say.
        deepspeed: The DeepSpeed release; by default the installed one, else the newest known.
    """
    return Conversion(*build.convert(config, to, check.Options(world_size, None, *_release.asked(deepspeed))))
