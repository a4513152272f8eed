"""`Sweep`, and the seeded draws that make random axes."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, SupportsIndex, TypeAlias, overload

from trainconf import _points, _release
from trainconf._core import Config, ConfigError, memory, printable
from trainconf._core import sweep as _core
from trainconf._core.check import Options
from trainconf._memory import Budget
from trainconf._points import Dropped, Outcome, Point, Run
from trainconf._runs import Progress, Runs, RunStream, warn
from trainconf._types import ConfigLike, Host, PathLike, Versions

__all__ = ["Dropped", "Outcome", "Point", "Run", "RunStream", "Runs", "Sweep", "log_uniform", "uniform"]

Axes: TypeAlias = Mapping[Any, Iterable[Any]] | Sequence[str | _core.Axis]
Skip: TypeAlias = Iterable[str | Run | os.PathLike[str]] | PathLike


def uniform(low: float, high: float, count: int, *, step: float | None = None, seed: int = 0) -> list[float]:
    """`count` seeded draws from `low` to `high`, for an axis. A larger count adds to the end of the list.

    With `step`, only `low`, `low + step` and so on are drawn, and integers give integers. Equal arguments
    give equal lists, so two keys with the same bounds need different seeds to be independent.
    """
    return _core.draw(False, (low, high, count, step, seed))


def log_uniform(
    low: float, high: float, count: int, *, step: float | None = None, seed: int = 0
) -> list[float]:
    """As `uniform`, but spread evenly over the orders of magnitude."""
    return _core.draw(True, (low, high, count, step, seed))


class Sweep(Sequence[Point]):
    """A lazy grid of configs. The last axis varies fastest.

    Args:
        base: What the axes' values are laid over: a DeepSpeed config, a launcher config, a recipe, or the
            path of one of these or of a script.
        axes: Maps a dotted key to its values, or a tuple of keys to tuples that vary together. `"world_size"`
            is a key too, `"trainer.NAME"` is an argument of the Trainer, and `"params.NAME"` is a
            hyperparameter of your own. A list of texts in Hydra's spelling, such as
            `"zero_optimization.stage=2,3"`, will do as well.
        deepspeed: The release, or `"installed"`. A DeepSpeed config needs it; any other base has the one that
            `check` finds.
        host: The library that reads the config. By default it is inferred.
        world_size: The number of processes, unless it is an axis.
        params: Hyperparameters of your own that every run has.
        training_arguments: Arguments of the Trainer that every run has.
        where: Conditions that a run must meet, such as `"micro_batch * world_size <= 256"`.
        ignore: Rules whose errors drop no point.
        budget: The model and the GPU that a run must fit.
        versions: Where the releases of the other libraries come from, as in `check`.
        cwd: The folder that a launch starts in, as in `check`.
        env: The variables that are set when a script starts, as in `check`.
    """

    __module__ = "trainconf"
    __slots__ = ("_grid", "_held")

    def __init__(
        self,
        base: ConfigLike | _core.Base,
        axes: Axes,
        *,
        deepspeed: str | None = None,
        host: Host | None = None,
        world_size: int | None = None,
        params: Mapping[str, Any] | None = None,
        training_arguments: object = None,
        where: str | Iterable[str] | None = None,
        ignore: str | Iterable[str] | None = None,
        budget: Budget | None = None,
        versions: Versions | None = None,
        cwd: PathLike | None = None,
        env: Mapping[str, object] | None = None,
    ) -> None:
        if not isinstance(budget, memory.Budget | None):
            raise TypeError(f"budget: must be a trainconf.Budget, not {type(budget).__name__}")
        # The keywords that the core cannot give back.
        self._held: dict[str, Any] = {"budget": budget, "versions": _release.kept(versions)}
        self._held["env"] = None if env is None else dict(env)
        release = _release.asked(None) if deepspeed is None else (_release.named(deepspeed), False)
        target = (world_size, host, *release, training_arguments)
        folder = None if cwd is None else os.path.realpath(cwd)
        options = Options(*target, ignore=_texts(ignore, "ignore"), cwd=folder, **self._held)
        self._grid = _core.Sweep(
            base, _axes(axes), options, {} if params is None else params, _texts(where, "where")
        )

    @classmethod
    def load(
        cls,
        path: PathLike,
        *,
        base: ConfigLike | None = None,
        count: int | None = None,
        seed: int | None = None,
        **options: Any,
    ) -> Sweep:
        """Read a sweep file: trainconf's own, or W&B's with the method `grid` or `random`.

        `base` and the `options`, which are `Sweep`'s keywords, replace what the file says. `count` and `seed`
        draw that many points.
        """
        return cls._defined_by(_core.read_file(path, (base, count, seed), list(options)), options)

    @classmethod
    def _defined_by(cls, definition: _core._Definition, keywords: dict[str, Any]) -> Sweep:
        base, axes, sample, options, budget = definition
        sweep = cls(base, axes, **{"budget": budget and _budget(budget), **options, **keywords})
        return sweep if sample is None else sweep.sample(sample[0], seed=sample[1])

    @property
    def base(self) -> Config:
        """The base config. That of a script is its DeepSpeed config."""
        return self._grid.base

    @property
    def axes(self) -> dict[str | tuple[str, ...], list[Any]]:
        """The axes, in the form that `Sweep` takes."""
        return dict(_plain_axis(axis) for axis in self._grid.axes)

    @property
    def deepspeed(self) -> str:
        """The release."""
        return self._grid.deepspeed

    @property
    def host(self) -> Host:
        """The library that reads the configs."""
        return self._grid.host

    def sample(self, count: int, *, seed: int = 0) -> Sweep:
        """A sweep of `count` of the points, drawn without replacement. A larger count adds to its end."""
        sample = object.__new__(type(self))
        sample._grid, sample._held = self._grid.sample(count, seed), self._held
        return sample

    def runs(
        self, *, skip: Skip | None = None, threads: int | None = None, progress: Progress | None = None
    ) -> Runs:
        """The points that have no error, one for each run id, in order.

        It warns of a useless axis, and of runs that the release trains wrongly.

        Args:
            skip: Runs to leave out: ids, runs, a manifest, a file of ids, or a folder of files named by id.
            threads: By default, one for each core. The result does not depend on it.
            progress: Called about twenty times a second with the points done and the total.
        """
        earlier = _Skipped(self._grid, skip)
        runs, warnings = self._scan(earlier, threads, True).finish(progress)
        warn(warnings)
        return Runs(self, runs, earlier.files)

    def stream(
        self,
        *,
        skip: Skip | None = None,
        unique: bool = True,
        threads: int | None = None,
        progress: Progress | None = None,
    ) -> RunStream:
        """As `runs`, but each run is passed on when it is found, for a grid that is too large to hold.

        The stream remembers the ids that it has seen. Without `unique` it remembers nothing, and passes on
        points that repeat a run too.
        """
        earlier = _Skipped(self._grid, skip)
        arguments = (earlier.bare_ids, threads, unique, earlier.known_ids)
        return RunStream(self, self._scan(earlier, threads, unique), arguments, progress, earlier.files)

    def _scan(self, earlier: _Skipped, threads: int | None, unique: bool) -> _core.Scan:
        scan = _core.Scan(self._grid, earlier.bare_ids, threads, unique, earlier.known_ids)
        warn(self._grid.misspelt_axes(), stacklevel=4)
        return scan

    def __len__(self) -> int:
        return self._grid.size

    @overload
    def __getitem__(self, index: SupportsIndex) -> Point: ...
    @overload
    def __getitem__(self, index: slice) -> list[Point]: ...
    def __getitem__(self, index: SupportsIndex | slice) -> Point | list[Point]:
        if isinstance(index, slice):
            return [self[place] for place in range(len(self))[index]]
        return _points.point_at(self._grid, _points.place(index, len(self), "point"))

    def __iter__(self) -> Iterator[Point]:
        return (self[index] for index in range(len(self)))

    def __contains__(self, point: object) -> bool:
        if not isinstance(point, Point) or not 0 <= point.index < len(self):
            return False
        return vars(self[point.index]).items() <= vars(point).items()

    def __eq__(self, other: object) -> bool:
        return self.__getstate__() == other.__getstate__() if isinstance(other, Sweep) else NotImplemented

    def __hash__(self) -> int:
        return hash((self.base, len(self)))

    def __repr__(self) -> str:
        shape = " x ".join(str(len(axis)) for axis in self._grid.axes) or "1"
        drawn = "drawn from " if self._grid.samples else ""
        return f"<Sweep: {len(self):,} points ({drawn}{shape}), DeepSpeed {self.deepspeed}, host {self.host}>"

    def __getstate__(self) -> dict[str, Any]:
        return {
            "version": _points.PICKLE_VERSION,
            "base": self.base,
            "files": self._grid.inputs(),
            "axes": [(axis.keys, axis.rows()) for axis in self._grid.axes],
            "options": self._grid.options() | self._held,
            "samples": self._grid.samples,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = _points.readable(state, "Sweep")
        axes = {tuple(keys): rows for keys, rows in state["axes"]}
        base, options = state["base"], state["options"]
        # Version 0.1.0 had no arguments of the Trainer, so its `trainer.` axes set a section of the config.
        if "training_arguments" not in options and any(
            key.split(".")[0] == "trainer" for keys in axes for key in keys
        ):
            base = {**base, "trainer": base.get("trainer", {})}
        if files := state.get("files"):
            base = _core.Base(files)
        Sweep.__init__(self, base, axes, **options)
        for count, seed in state["samples"]:
            self._grid = self._grid.sample(count, seed)


def _budget(arguments: _core._BudgetArguments) -> Budget:
    fields, file, model_path = arguments
    model = fields.pop("model", None)
    try:
        if model is None and "parameters" not in fields:
            return Budget(**fields)
        return Budget(model_path or model, **fields)
    except (ConfigError, TypeError) as error:
        start = printable(f"{file}: budget") if file else "budget"
        raise ConfigError(f"{start}: {error}") from None


class _Skipped:
    """The ids that `skip` names, and the files that they come from.

    A bare id of scheme 1 may be that of a run which now has one of scheme 2. With a config there is no doubt.
    """

    def __init__(self, grid: _core.Sweep, skip: object) -> None:
        self.bare_ids: list[str] = []
        self.known_ids: list[str] = []
        self.files: list[str] = []
        if skip is not None:
            self._add(grid, skip)

    def _add(self, grid: _core.Sweep, skip: object) -> None:
        if isinstance(skip, Run):
            self.known_ids.append(_core.present_id(grid, skip.id, skip.config, skip.world_size))
        elif isinstance(skip, Runs):
            self.known_ids += skip._runs.present_ids()
        elif isinstance(skip, str) and _core.is_run_id(skip):
            self.bare_ids.append(skip)
        elif isinstance(skip, str | os.PathLike):
            self.files.append(os.path.realpath(skip))
            warn(filter(None, [_core.other_target(skip, grid)]), stacklevel=5)
            bare, known = _core.stored_ids(skip, grid)
            self.bare_ids += bare
            self.known_ids += known
        elif isinstance(skip, Iterable) and not isinstance(skip, bytes):
            for item in skip:
                # Text in a collection is an id, so that a damaged one is reported as such.
                if isinstance(item, str):
                    self.bare_ids.append(item)
                else:
                    self._add(grid, item)
        else:
            raise TypeError(
                f"skip: must be run ids, runs, or the path of a manifest or a folder, not {skip!r}"
            )


def _axes(axes: Axes) -> list[_core.Axis]:
    if isinstance(axes, Mapping):
        return [_axis(key, values) for key, values in axes.items()]
    if isinstance(axes, str | bytes) or not isinstance(axes, Sequence):
        raise TypeError(f"axes: must be a mapping of keys to values, or a list of texts, not {axes!r}")
    return [axis if isinstance(axis, _core.Axis) else _core.Axis.parse(axis) for axis in axes]


def _axis(key: object, values: Any) -> _core.Axis:
    if not (isinstance(key, str) or (isinstance(key, tuple) and all(isinstance(each, str) for each in key))):
        raise TypeError(f"axes: a key must be dotted text or a tuple of such, not {key!r}")
    # A set has no fixed order, so the points would be numbered differently in each process.
    if isinstance(values, str | bytes | Mapping | set | frozenset) or not isinstance(values, Iterable):
        name = printable(key if isinstance(key, str) else ", ".join(key))
        raise TypeError(f"{name}: an axis is a list of values, not {type(values).__name__}")
    return _core.Axis.single(key, values) if isinstance(key, str) else _core.Axis.zipped(key, values)


def _plain_axis(axis: _core.Axis) -> tuple[str | tuple[str, ...], list[Any]]:
    if len(axis.keys) == 1:
        return axis.keys[0], [value for (value,) in axis.rows()]
    return tuple(axis.keys), [tuple(row) for row in axis.rows()]


def _texts(given: str | Iterable[str] | None, name: str) -> list[str]:
    if given is None:
        return []
    texts = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    for text in texts:
        if not isinstance(text, str):
            raise TypeError(f"{name}: must be text or a list of texts, not {type(text).__name__}")
    return texts
