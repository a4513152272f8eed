"""What `trainconf sweep` prints."""

import json
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from trainconf import Dropped, Run, Runs, Sweep
from trainconf._core import printable
from trainconf.cli._drawing import table

_JSON_VERSION = 1


def as_text(sweep: Sweep, count: int, dropped: Mapping[str, Dropped], shown: Sequence[Run]) -> str:
    """A row for each fate of a point, and the runs to be shown."""
    rows = [("points", "outcome", "first example")]
    for reason, each in dropped.items():
        rows.append((f"{each.count:,}", reason, f"point {each.example.point.index}: {each.example.message}"))
    rows.append((f"{count:,}", "run" if count == 1 else "runs", ""))
    points = f"{len(sweep):,} point{'s' * (len(sweep) != 1)}"
    release = f"DeepSpeed {sweep.deepspeed}, " if sweep._grid.may_use_deepspeed else ""
    lines = [f"{points} for {release}host {sweep.host}", ""]
    lines += table(rows, ["right", "left", "left"])
    if shown:
        lines.append("")
    for run in shown:
        values = (f"{key}={json.dumps(value, separators=(',', ':'))}" for key, value in run.values.items())
        lines.append(" ".join([run.id, *values]))
    if 0 < len(shown) < count:
        lines.append(f"and {count - len(shown):,} more")
    return "\n".join(map(printable, lines))


def written_text(written: Mapping[str, str], runs: Runs, *, dry_run: bool) -> str:
    """A line for each output, with the command that starts a script's copy or submits the jobs."""
    lines = [f"{'would write' if dry_run else 'wrote'} {path}" for path in written.values()]
    grid = runs.sweep._grid
    if "out" in written and runs and grid.kind == "script" and not dry_run:
        copy = Path(written["out"], runs[0].id, grid.inputs()[0][0].name)
        command = f"bash {shlex.quote(str(copy))}"
        if not Path.cwd().samefile(folder := str(grid.starting_folder)):
            command = f"cd {shlex.quote(folder)} && bash {shlex.quote(str(copy.absolute()))}"
        lines.append(f"start the first with: {command}")
    if "slurm" in written and not dry_run:
        lines.append(f"submit with: bash {shlex.quote(written['slurm'].rstrip('/') + '/submit.sh')}")
    return "\n".join(map(printable, lines))


def as_json(sweep: Sweep, count: int, dropped: Mapping[str, Dropped], written: Mapping[str, str]) -> str:
    """The same for a program."""

    def entry(reason: str, each: Dropped) -> dict[str, Any]:
        example = each.example
        run_id = example.run and example.run.id
        first = {"index": example.point.index, "message": example.message, "run_id": run_id}
        return {"reason": reason, "count": each.count, "example": first}

    summary = {
        "version": _JSON_VERSION,
        "deepspeed": sweep.deepspeed,
        "host": sweep.host,
        "points": len(sweep),
        "runs": count,
        "dropped": [entry(*item) for item in dropped.items()],
        "written": written,
    }
    return json.dumps(summary, indent=2)
