"""The run ids that `skip=` stands for."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from trainconf._core import ConfigError, printable
from trainconf._points import Run
from trainconf._runs import Runs

if TYPE_CHECKING:
    from pathlib import Path

_ID = r"[0-9]+-[0-9a-f]{32}"
_MANIFEST = {"format": "trainconf-manifest", "version": 1, "id_scheme": 1}


def ids(skip: object, target: dict[str, Any]) -> Iterator[str]:
    """The ids of ids, runs and paths, or of a collection of them. `target` has the release and the host."""
    if isinstance(skip, Run):
        yield skip.id
    elif isinstance(skip, Runs):
        yield from skip.ids()
    elif isinstance(skip, str) and re.fullmatch(_ID, skip):
        yield skip
    elif isinstance(skip, str | os.PathLike):
        yield from _ids_at(skip, target)
    elif isinstance(skip, Iterable) and not isinstance(skip, bytes):
        for item in skip:
            # Text in a collection is an id, so that a damaged one is reported as such.
            yield from [item] if isinstance(item, str) else ids(item, target)
    else:
        raise TypeError(f"skip: must be run ids, runs, or the path of a manifest or a folder, not {skip!r}")


def _ids_at(name: str | os.PathLike[str], target: dict[str, Any]) -> Iterator[str]:
    from pathlib import Path

    path = Path(name)
    if path.is_dir():
        # A folder of Slurm jobs holds every run's config, but only those in done/ have finished.
        folder = path / "done" if (path / "submit.sh").is_file() else path
        stems = (entry.name.split(".")[0] for entry in folder.iterdir())
        yield from (stem for stem in stems if re.fullmatch(_ID, stem))
        return
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for number, line in enumerate(map(str.strip, file), 1):
            if re.fullmatch(_ID, line):
                yield line
            elif line:
                yield from _ids_in_record(line, target, path, number)


def _ids_in_record(line: str, target: dict[str, Any], path: Path, number: int) -> Iterator[str]:
    import json

    def refusal(cause: str) -> ConfigError:
        error = ConfigError(printable(f"{path}:{number}: {cause}"))
        error.line = number
        return error

    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        record = None
    if isinstance(record, dict) and record.get("format") == _MANIFEST["format"]:
        for key, value in (_MANIFEST | {key: target[key] for key in ("deepspeed", "host")}).items():
            if record.get(key) != value:
                raise refusal(f"the manifest's {key} is {record.get(key)}, not {value}, so no id would match")
    elif isinstance(record, dict) and re.fullmatch(_ID, str(record.get("id"))):
        yield record["id"]
    else:
        raise refusal("the line is neither a run id nor a line of a manifest")
