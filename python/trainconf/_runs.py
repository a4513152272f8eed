"""`Runs` and `RunStream`: the distinct valid points of a sweep, held or passed on."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, SupportsIndex, TypeAlias, overload

from trainconf import _points
from trainconf._core import ConfigError, ConfigWarning
from trainconf._core import sweep as _core
from trainconf._points import Dropped, Outcome, Run
from trainconf._slurm_options import sbatch_options
from trainconf._types import PathLike

if TYPE_CHECKING:
    from pathlib import Path

    from trainconf._sweep import Sweep

Progress: TypeAlias = Callable[[int, int], object]
Launcher: TypeAlias = Literal["torchrun", "accelerate", "none"]
# The bare ids to skip, the threads, whether runs are unique, and the ids to skip whose runs are known.
_ScanArguments: TypeAlias = tuple[list[str], int | None, bool, list[str]]

# The default of slurm.conf.
MAX_ARRAY_SIZE = 1001


def warn(messages: Iterable[str], stacklevel: int = 3) -> None:
    for message in messages:
        warnings.warn(message, ConfigWarning, stacklevel=stacklevel)


# It is not a subclass of Sequence, because Polars would then read it row by row instead of as Arrow.
class Runs:
    """The points of a sweep that have no error, one for each run id, in order. `Sweep.runs` makes it.

    It has a length, indices and slices. Polars and PyArrow read it as a table.
    """

    __module__ = "trainconf"
    __slots__ = ("_runs", "_skipped_files", "_sweep")

    def __init__(self, sweep: Sweep, runs: _core.Runs, skipped_files: Sequence[str] = ()) -> None:
        self._sweep, self._runs, self._skipped_files = sweep, runs, skipped_files

    @property
    def sweep(self) -> Sweep:
        """The sweep that the runs are points of."""
        return self._sweep

    @property
    def dropped(self) -> dict[str, Dropped]:
        """The sweep's other points by reason. A shard or a slice keeps the account of the whole sweep."""
        return _points.dropped_of(self._sweep._grid, self._runs.dropped())

    def ids(self) -> list[str]:
        """The run ids, in order."""
        return self._runs.ids()

    def get(self, id: str) -> Run | None:
        """The run with this id, if it is here."""
        row = self._runs.find(id)
        return None if row is None else _points.run_of(self._sweep._grid, row)

    def outcome(self, index: int) -> Outcome:
        """What became of the point `sweep[index]`."""
        row = self._runs.outcome(_points.place(index, len(self._sweep), "point"))
        return _points.outcome_of(self._sweep._grid, row)

    def shard(self, index: int, count: int) -> Runs:
        """Every `count`th run, from the one at `index`. The `count` shards share out the runs."""
        return Runs(self._sweep, self._runs.shard(index, count), self._skipped_files)

    def write_manifest(self, path: PathLike, *, progress: Progress | None = None) -> None:
        """Write a JSON Lines file with a header and a line for each run. It appears whole or not at all.

        It replaces only a manifest, and keeps the runs of one that was given to `skip`.
        """
        self._runs.write_manifest(path, self._skipped_files, progress)

    def write_configs(self, directory: PathLike, *, progress: Progress | None = None) -> Path:
        """Write `manifest.jsonl`, whose path is returned, and `ID.json` for each run.

        If the base is a script, a recipe or a launcher file, each run gets a folder `ID` instead, with a
        copy of that file and of the configs that it names.
        """
        warn(self._sweep._grid.copy_warnings())
        return self._runs.write_configs(directory, progress)

    def write_slurm(
        self,
        directory: PathLike,
        command: str | Sequence[object],
        *,
        gpus_per_node: int,
        launcher: Launcher = "torchrun",
        sbatch: Mapping[str, object] | None = None,
        request_gpus: bool = True,
        gpu_type: str | None = None,
        cpus_per_process: int | None = None,
        setup: str | Sequence[str] = (),
        max_running: int | None = None,
        max_submitted: int | None = None,
        max_array_size: int = MAX_ARRAY_SIZE,
        progress: Progress | None = None,
    ) -> Path:
        """Write the configs, Slurm job arrays and `submit.sh`, whose path is returned.

        Args:
            directory: Where to write. The nodes must see it under the same path.
            command: The training script and its arguments. `{config}`, `{id}`, `{index}` and any name that a
                constraint can use, such as `{params.seed}`, are filled in for each run.
            gpus_per_node: The most processes on one node.
            launcher: What starts the processes on each node. With `"none"` the command does so itself.
            sbatch: Further options by long name, such as `{"time": "2:00:00", "exclusive": True}`.
            request_gpus: Whether to ask Slurm for a GPU for each process.
            gpu_type: The cluster's name for the kind of GPU, such as `"h100"`.
            cpus_per_process: The CPUs to ask for. One by default, unless `sbatch` settles the number.
            setup: Lines of bash that run before the launcher, such as `"module load cuda"`.
            max_running: The most runs that train at one time.
            max_submitted: The most runs that `submit.sh` lets be in the queue at one time.
            max_array_size: The cluster's `MaxArraySize`.
            progress: Called now and then with the amount done and the total.
        """
        options = sbatch_options(sbatch)
        keywords = {
            "launcher": launcher,
            "gpus_per_node": gpus_per_node,
            "request_gpus": request_gpus,
            "gpu_type": gpu_type,
            "cpus_per_process": cpus_per_process,
            "max_running": max_running,
            "max_submitted": max_submitted,
            "max_array_size": max_array_size,
        }
        lines = [setup] if isinstance(setup, str) else setup
        jobs = _core.Jobs(self._sweep._grid, directory, words(command), lines, options, keywords)
        submit, about_earlier_runs = jobs.write(self._runs, progress)
        warn([*jobs.undelivered(self._sweep._grid), *about_earlier_runs])
        return submit

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """The runs as an Arrow stream: ids, indices, world sizes, batch numbers and a column for each key."""
        return self._runs.arrow_stream()

    def __len__(self) -> int:
        return len(self._runs)

    @overload
    def __getitem__(self, index: SupportsIndex) -> Run: ...
    @overload
    def __getitem__(self, index: slice) -> Runs: ...
    def __getitem__(self, index: SupportsIndex | slice) -> Run | Runs:
        if isinstance(index, slice):
            places = range(len(self))[index]
            step = places.step if len(places) > 1 else 1
            return Runs(
                self._sweep, self._runs.slice(max(places.start, 0), step, len(places)), self._skipped_files
            )
        row = self._runs.at(_points.place(index, len(self), "run"))
        assert row is not None
        return _points.run_of(self._sweep._grid, row)

    def __iter__(self) -> Iterator[Run]:
        return iter(self._runs)

    def __contains__(self, run: object) -> bool:
        id = run.id if isinstance(run, Run) else run
        return isinstance(id, str) and self._runs.find(id) is not None

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Runs):
            return NotImplemented
        return self._runs.pack()[0] == other._runs.pack()[0] and self._sweep == other._sweep

    def __hash__(self) -> int:
        return hash((self._sweep, len(self)))

    def __repr__(self) -> str:
        return f"<Runs: {len(self):,} of {len(self._sweep):,} points>"

    def __getstate__(self) -> dict[str, Any]:
        runs, skipped = self._runs.pack()
        state = {"sweep": self._sweep, "runs": runs, "skipped": skipped, "dropped": self._runs.dropped()}
        return {"version": _points.PICKLE_VERSION, **state, "skipped_files": self._skipped_files}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = _points.readable(state, "Runs")
        self._sweep, self._skipped_files = state["sweep"], state.get("skipped_files", ())
        self._runs = _core.Runs(self._sweep._grid, state["runs"], state["skipped"], state["dropped"])


def words(command: str | Sequence[object]) -> list[str]:
    """A command as a list of words. Text is split as a shell would split it, but nothing is expanded."""
    if not isinstance(command, str):
        return [os.fsdecode(word) if isinstance(word, bytes | os.PathLike) else str(word) for word in command]
    import shlex

    try:
        return shlex.split(command)
    except ValueError as error:
        raise ConfigError(f"command: {str(error).lower()}") from None


class RunStream(Iterator[Run]):
    """The runs of a sweep, one after another, as they are found. `Sweep.stream` makes it.

    A copy or a pickle goes on from the same run, without `progress`. To get there it walks the sweep again.
    """

    __module__ = "trainconf"

    def __init__(
        self,
        sweep: Sweep,
        scan: _core.Scan,
        arguments: _ScanArguments,
        progress: Progress | None,
        skipped_files: Sequence[str] = (),
    ) -> None:
        self._skipped_files = skipped_files
        self._sweep, self._scan, self._arguments, self._progress = sweep, scan, arguments, progress
        self._grid = sweep._grid
        self._ready: Iterator[Run] = iter(())
        self._passed_on = 0
        self._started = self._ended = False

    @property
    def dropped(self) -> dict[str, Dropped]:
        """The points dropped so far, by reason. The stream looks ahead, so it is exact only at the end."""
        return _points.dropped_of(self._grid, self._scan.dropped())

    def write_manifest(self, path: PathLike) -> int:
        """Write every run to a manifest instead of passing it on, and return their number."""
        if self._started:
            raise RuntimeError(
                "this stream has been started, so the manifest would lack runs; make a new one"
            )
        self._started = True
        self._passed_on = self._scan.write_manifest(path, self._skipped_files, self._progress)
        self._end()
        return self._passed_on

    def __next__(self) -> Run:
        self._started = True
        run = next(self._ready, None)
        if run is None:
            self._ready, _ = self._scan.next_runs(0, self._progress)
            run = next(self._ready, None)
        if run is None:
            self._end()
            raise StopIteration
        self._passed_on += 1
        return run

    def __getstate__(self) -> dict[str, Any]:
        position = (self._passed_on, self._started, self._ended)
        return {
            "version": _points.PICKLE_VERSION,
            "sweep": self._sweep,
            "scan": self._arguments,
            "position": position,
            "skipped_files": self._skipped_files,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = _points.readable(state, "RunStream")
        sweep, arguments = state["sweep"], state["scan"]
        RunStream.__init__(
            self, sweep, _core.Scan(sweep._grid, *arguments), arguments, None, state.get("skipped_files", ())
        )
        self._passed_on, self._started, self._ended = state["position"]
        # A stream that has ended has also looked past its last run.
        behind = self._passed_on + self._ended
        while behind > 0:
            self._ready, count = self._scan.next_runs(behind, None)
            behind = behind - count if count else 0

    def _end(self) -> None:
        if not self._ended:
            self._ended = True
            warn(self._scan.idle_axes(), stacklevel=4)
