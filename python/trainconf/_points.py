"""The records that a sweep gives out."""

from __future__ import annotations

import operator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, SupportsIndex

from trainconf._batch import Batch
from trainconf._core import Config, ConfigError

if TYPE_CHECKING:
    from trainconf._core import sweep as _core

PICKLE_VERSION = 1


def readable(state: dict[str, Any], name: str) -> dict[str, Any]:
    """A pickle's state without its version, which must be one that is known here."""
    fields = dict(state)
    if fields.pop("version", None) != PICKLE_VERSION:
        raise ConfigError(f"this {name} was pickled by a later trainconf; upgrade to read it")
    return fields


def place(index: SupportsIndex, size: int, noun: str) -> int:
    """An index that may count from the end, as one that counts from the start."""
    number = operator.index(index)
    if not -size <= number < size:
        raise IndexError(f"there is no {noun} {number} among {size}")
    return number % size


class _Versioned:
    def __getstate__(self) -> dict[str, Any]:
        return {"version": PICKLE_VERSION, **vars(self)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(readable(state, type(self).__name__))


@dataclass(frozen=True)
class Point(_Versioned):
    """One point of a sweep, valid or not.

    `config` is the base with the axes' values laid over it, and `values` holds those values by key.
    `params` are your own hyperparameters, and `training_arguments` those of the Trainer that are given or
    swept. `batch` has all three batch numbers, if they can be derived.
    """

    __module__ = "trainconf"

    index: int
    config: Config = field(repr=False)
    world_size: int | None
    params: dict[str, Any] = field(hash=False)
    values: dict[str, Any] = field(hash=False)
    batch: Batch | None = field(repr=False)
    training_arguments: dict[str, Any] = field(default_factory=dict, kw_only=True, repr=False, hash=False)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({"training_arguments": {}, **state})


@dataclass(frozen=True)
class Run(Point):
    """A point without an error. `id` is what `run_id` gives for it, with `params | training_arguments`."""

    __module__ = "trainconf"

    world_size: int
    id: str


@dataclass(frozen=True)
class Outcome(_Versioned):
    """What became of a point.

    `reason` is None for a run. Otherwise it is the name of a rule, "constraint", "will-not-fit",
    "duplicate" or "skipped". `run` is the run that a valid point is, or repeats.
    """

    __module__ = "trainconf"

    point: Point
    reason: str | None
    message: str
    run: Run | None


@dataclass(frozen=True)
class Dropped(_Versioned):
    """How many points were dropped for one reason, and the first of them."""

    __module__ = "trainconf"

    count: int
    example: Outcome


def _fields(grid: _core.Sweep, index: int) -> dict[str, Any]:
    config, world_size, params, values, sizes, arguments = grid.point(index)
    batch = Batch(sizes[0], sizes[1], sizes[2], world_size, sizes[3]) if sizes and world_size else None
    fields = {"index": index, "config": config, "world_size": world_size, "params": params, "values": values}
    return {**fields, "batch": batch, "training_arguments": arguments}


def point_at(grid: _core.Sweep, index: int) -> Point:
    return Point(**_fields(grid, index))


def run_of(grid: _core.Sweep, row: _core._RunRow) -> Run:
    return Run(**_fields(grid, row[0]), id=row[1])


def outcome_of(grid: _core.Sweep, row: _core._OutcomeRow) -> Outcome:
    index, reason, message, run = row
    return Outcome(point_at(grid, index), reason, message, None if run is None else run_of(grid, run))


def dropped_of(grid: _core.Sweep, rows: list[_core._DroppedRow]) -> dict[str, Dropped]:
    return {str(example[1]): Dropped(count, outcome_of(grid, example)) for count, example in rows}
