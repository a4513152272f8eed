"""`trainconf status`."""

import argparse
import json
from typing import Any

from trainconf._core import printable
from trainconf._core import sweep as _core
from trainconf.cli._drawing import table
from trainconf.cli._flags import add_format
from trainconf.cli._shared import COULD_NOT_RUN, FOUND_FAULTS, Commands, add_command, complain

_SHOWN_FAILURES = 20
_MEANINGS = {
    "done": "",
    "running": "",
    "waiting": "",
    "failed": "submit.sh submits them again",
    "changed": "finished under another command or release; submit.sh --rerun submits them",
    "unsubmitted": "submit.sh submits them",
    "unknown": "submitted, but Slurm could not be asked",
}
_ALWAYS_SHOWN = ("done", "running", "waiting", "failed")


def register(commands: Commands) -> None:
    """Add the subcommand."""
    parser = add_command(
        commands,
        "status",
        _run,
        summary="count the done, running, waiting and failed runs of a sweep's Slurm jobs",
        examples=["jobs", "jobs --format json"],
    )
    parser.add_argument("folder", metavar="DIR", help="the folder that sweep --slurm wrote")
    add_format(parser, "text", "json")


def _run(options: argparse.Namespace) -> int:
    status = _core.status(options.folder)
    print(json.dumps(status, indent=2) if options.format == "json" else _as_text(status))
    if status["queue_error"]:
        complain(OSError(status["queue_error"]))
        return COULD_NOT_RUN
    return FOUND_FAULTS if status["counts"]["failed"] else 0


def _as_text(status: dict[str, Any]) -> str:
    rows = [("runs", "state", "")]
    for state, count in status["counts"].items():
        if count or state in _ALWAYS_SHOWN:
            rows.append((f"{count:,}", state, _MEANINGS[state] if count else ""))
    lines = table(rows, ["right", "left", "left"])
    failed = [run for run in status["runs"] if run["state"] == "failed"]
    for run in failed[:_SHOWN_FAILURES]:
        values = (f"{key}={json.dumps(value)}" for key, value in (run["values"] or {}).items())
        where = run["log"] or f"task {run['task']} left no log"
        lines += ["", " ".join(["failed:", run["id"], *values]), f"  {where}"]
    if len(failed) > _SHOWN_FAILURES:
        lines += ["", f"and {len(failed) - _SHOWN_FAILURES:,} more, which --format json lists"]
    return "\n".join(map(printable, lines))
