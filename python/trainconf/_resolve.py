"""`resolve`, `run_id` and `diff`: a config's effective settings."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from trainconf import _release
from trainconf._core import Config, ConfigError
from trainconf._core import check as _core
from trainconf._types import ConfigLike, Host, Versions


@dataclass(frozen=True)
class Difference:
    """A setting that differs in effect. A side is None where the setting has no value or no effect."""

    __module__ = "trainconf"

    path: str
    a: Any
    b: Any


def resolve(
    config: ConfigLike,
    *,
    world_size: int | None = None,
    host: Host | None = None,
    deepspeed: str | None = None,
    training_arguments: object = None,
    accelerate_arguments: Mapping[str, Any] | None = None,
    hidden_size: int | None = None,
    total_steps: int | None = None,
    versions: Versions | None = None,
) -> Config:
    """The config with every `"auto"` filled as the host would, and all three batch numbers written out.

    For a launcher config, that is the DeepSpeed config which it names or stands for. If it runs no
    DeepSpeed, it is the launcher config with every setting that its launch reads, defaults included.

    If something is missing, the `ConfigError` names each key and what it needs. `total_steps` is the number
    of optimizer steps that the Trainer plans. docs/hosts.md lists the names in `accelerate_arguments`.
    `versions` is as in `launches`.
    """
    if host is None and accelerate_arguments is not None and training_arguments is None:
        host = "accelerate"
    options = _core.Options(
        world_size, host, *_release.asked(deepspeed), training_arguments, versions=versions
    )
    return _core.resolve(config, options, hidden_size, total_steps, accelerate_arguments)


def run_id(
    config: ConfigLike,
    *,
    world_size: int | None = None,
    deepspeed: str | None = None,
    host: Host = "deepspeed",
    params: Mapping[str, Any] | None = None,
    scheme: int | None = None,
) -> str:
    """An id that is equal for two configs only if DeepSpeed would do the same with them.

    The release is never guessed; `deepspeed="installed"` asks for the one here. `params` are your own
    hyperparameters, which count in the id. `scheme` is the number that the id starts with: by default 1,
    and 2 for the few runs that scheme 1 takes for others and for a launcher config. That states its own
    world size, and needs a release only if it runs DeepSpeed.
    """
    if host is None:
        raise TypeError("run_id needs a host, which cannot be None")
    release = None if deepspeed is None else _release.named(deepspeed)
    try:
        return _core.run_id(config, _core.Options(world_size, host, release), params, scheme)
    except ConfigError as error:
        if (error.key, None) in (("world_size", world_size), ("deepspeed", deepspeed)):
            raise TypeError(str(error)) from None  # as for any other missing argument
        raise


def diff(
    a: ConfigLike,
    b: ConfigLike | None = None,
    *,
    world_size: int | None = None,
    host: Host | None = None,
    deepspeed: str | tuple[str, str] | None = None,
    versions: Versions | None = None,
) -> list[Difference]:
    """The settings that differ in effect, sorted by path.

    `deepspeed` may be a pair of releases, one for each side. Without `b`, that compares `a` with itself.
    `versions` is as in `launches`.
    """
    is_pair = isinstance(deepspeed, tuple | list)
    if b is None and not is_pair:
        raise TypeError("diff needs two configs, or one config and a pair of releases")
    releases = deepspeed if isinstance(deepspeed, tuple | list) else (deepspeed, deepspeed)
    if len(releases) != 2:
        raise TypeError(f"deepspeed: must be one release or two, not {len(releases)}")
    first, second = (
        _core.Options(world_size, host, *_release.asked(release), versions=versions) for release in releases
    )
    return [Difference(*row) for row in _core.diff(a, first, a if b is None else b, second)]
