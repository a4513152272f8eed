"""`launches` and `Launch`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from trainconf import _release
from trainconf._core import check as _core
from trainconf._types import PathLike, Versions


@dataclass(frozen=True)
class Launch:
    """One training launch of a script. What is not known is None or absent, and `unknown` says why."""

    __module__ = "trainconf"

    launcher: str | None
    program: str | None
    nodes: int | None
    world_size: int | None
    deepspeed_config: Path | None
    accelerate_config: Path | None
    recipe: Path | None
    arguments: dict[str, Any]
    versions: dict[str, str]
    unknown: dict[str, str]
    # Enough to read the launch again, for `check`: the file, which of its launches, and the keywords.
    _source: tuple[Path, int, dict[str, Any]] = field(repr=False, compare=False)


def launches(
    path: PathLike,
    *,
    cwd: PathLike | None = None,
    env: Mapping[str, str] | None = None,
    versions: Versions | None = None,
) -> list[Launch]:
    """The training launches on the path that a script takes, in order. Nothing is run.

    The script is read as if started from `cwd` without arguments. `env` holds the variables that its caller
    would set; this process's own are not read.

    `versions` says where the libraries' releases come from: `"installed"`, `"project"`, the path of a
    requirements, lock or environment file or of a Python environment, or a mapping from package to version or
    range. By default each is the installed one, else the project's.
    """
    keywords: dict[str, Any] = {
        "cwd": None if cwd is None else Path(cwd).absolute(),
        "env": None if env is None else dict(env),
        "versions": _release.kept(versions),
    }
    options = _core.Options(None, None, *_release.asked(None), **keywords)
    found = []
    for index, row in enumerate(_core.launches(path, options)):
        for name in ("deepspeed_config", "accelerate_config", "recipe"):
            row[name] = row[name] and Path(row[name])
        found.append(Launch(**row, _source=(Path(path).absolute(), index, keywords)))
    return found
