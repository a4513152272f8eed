"""An Optuna sampler that draws only valid runs that the study has not tried."""

from __future__ import annotations

import contextlib
import json
import threading
from collections.abc import Sequence
from typing import Any

try:
    import optuna
except ModuleNotFoundError as error:
    if error.name != "optuna":
        raise
    _ADVICE = "optuna is not installed; install it with: pip install 'trainconf[optuna]'"
    raise ModuleNotFoundError(_ADVICE, name="optuna") from None
from optuna.distributions import BaseDistribution, CategoricalDistribution
from optuna.trial import FrozenTrial, TrialState

from trainconf import Run, Runs
from trainconf._points import run_of

__all__ = ["RunSampler"]

_RUN_ID = "run_id"
# It is not the sampler's own, so that a sampler pickles.
_LOCK = threading.RLock()


class RunSampler(optuna.samplers.BaseSampler):
    """Lets another sampler search a sweep's axes, and moves each proposal to the nearest untried run.

    No trial is spent on a config that cannot start or that repeats a run, and the study stops when the runs
    are used up. Each axis is a categorical parameter, and each trial has the user attribute `run_id`.

    Args:
        runs: What `Sweep.runs` gave.
        sampler: Proposes the values, and samples any other parameter. By default a `TPESampler`.
        seed: Seeds that default, and the choice between runs that are equally near.
    """

    def __init__(
        self, runs: Runs, sampler: optuna.samplers.BaseSampler | None = None, *, seed: int | None = None
    ) -> None:
        if not isinstance(runs, Runs):
            raise TypeError(f"runs: must be what Sweep.runs() gives, not {type(runs).__name__}")
        self._runs, self._seed = runs, seed or 0
        if isinstance(sampler, optuna.samplers.BruteForceSampler):
            raise TypeError(
                "sampler: a BruteForceSampler must be given each point that it proposes, valid or not; "
                "a RandomSampler also tries every run once here"
            )
        self._sampler = sampler or optuna.samplers.TPESampler(seed=seed)
        self._space = {", ".join(axis.keys): _choices(axis.rows()) for axis in runs.sweep._grid.axes}
        # The runs drawn for trials that have not recorded them yet, by study and trial.
        self._drawn: dict[tuple[str, int], str] = {}

    def suggest(self, trial: optuna.Trial) -> Run:
        """The run of a trial. A trial with enqueued values is pruned unless they are those of a new run."""
        grid = self._runs.sweep._grid
        values = {name: trial.suggest_categorical(name, each.choices) for name, each in self._space.items()}
        positions = self._positions(values)
        row = self._runs._runs.nearest(positions, (), 0)
        if row is None or grid.positions(row[0]) != positions:
            raise optuna.TrialPruned("these values are not those of a run")
        with _LOCK:
            # Another process may have drawn the run too. As both claim before they look, one will see it.
            trial.set_user_attr(_RUN_ID, row[1])
            if row[1] in self._recorded(_rivals(trial)):
                trial.set_user_attr(_RUN_ID, None)
                raise optuna.TrialPruned(f"another trial has run {row[1]}")
        return run_of(grid, row)

    def infer_relative_search_space(
        self, study: optuna.Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        """The axes, and what the other sampler samples jointly."""
        return {**self._sampler.infer_relative_search_space(study, trial), **self._space}

    def sample_relative(
        self, study: optuna.Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        """The other sampler's proposal, with the axes moved to the nearest untried run."""
        joint = self._sampler.infer_relative_search_space(study, trial)
        values = self._sampler.sample_relative(study, trial, joint)
        for name, each in self._space.items():
            if name not in values:
                draw = self._sampler.sample_independent
                values[name] = each.choices[0] if each.single() else draw(study, trial, name, each)
        with _LOCK:
            taken = self._recorded(_all_trials(study))
            taken.update(id for (name, _), id in self._drawn.items() if name == study.study_name)
            row = self._runs._runs.nearest(self._positions(values), taken, self._seed + trial.number)
            if row is None:
                _stop(study)
                raise optuna.TrialPruned("every run of the sweep has been tried")
            self._drawn[study.study_name, trial.number] = row[1]
        positions = self._runs.sweep._grid.positions(row[0])
        return values | {
            name: each.choices[at] for (name, each), at in zip(self._space.items(), positions, strict=True)
        }

    def sample_independent(
        self, study: optuna.Study, trial: FrozenTrial, param_name: str, param_distribution: BaseDistribution
    ) -> Any:
        """Leave a parameter that is no axis to the other sampler."""
        return self._sampler.sample_independent(study, trial, param_name, param_distribution)

    def before_trial(self, study: optuna.Study, trial: FrozenTrial) -> None:
        """Tell the other sampler."""
        self._sampler.before_trial(study, trial)

    def after_trial(
        self, study: optuna.Study, trial: FrozenTrial, state: TrialState, values: Sequence[float] | None
    ) -> None:
        """Tell the other sampler, and stop the study if no run is left."""
        self._sampler.after_trial(study, trial, state, values)
        with _LOCK:
            self._drawn.pop((study.study_name, trial.number), None)
        trials = _all_trials(study)
        is_retry_due = any(each.state == TrialState.WAITING and _RUN_ID in each.user_attrs for each in trials)
        if len(self._recorded(trials)) == len(self._runs) and not is_retry_due:
            _stop(study)

    def reseed_rng(self) -> None:
        """Reseed the other sampler."""
        self._sampler.reseed_rng()

    def _positions(self, values: dict[str, Any]) -> list[int]:
        return [int(each.to_internal_repr(values[name])) for name, each in self._space.items()]

    def _recorded(self, trials: list[FrozenTrial]) -> set[str]:
        ids = (trial.user_attrs.get(_RUN_ID) for trial in trials)
        return {id for id in ids if isinstance(id, str) and id in self._runs}


def _all_trials(study: optuna.Study) -> list[FrozenTrial]:
    # Under a HyperbandPruner, the study that a sampler is given lists only the trials of one bracket.
    return study._storage.get_all_trials(study._study_id, deepcopy=False)


def _rivals(trial: optuna.Trial) -> list[FrozenTrial]:
    """The other trials, without the failed ones that this one was made to repeat."""
    trials = _all_trials(trial.study)
    (own,) = (each for each in trials if each.number == trial.number)
    left_out = {trial.number, *own.system_attrs.get("retry_history", ())}
    return [each for each in trials if each.number not in left_out]


def _choices(rows: list[list[Any]]) -> CategoricalDistribution:
    """Optuna stores only scalars and finds them by equality, so anything else is named by its JSON."""
    labels: list[Any] = [row[0] if len(row) == 1 else row for row in rows]
    labels = [json.dumps(label) if isinstance(label, list | dict) else label for label in labels]
    if len(set(labels)) < len(labels):
        labels = [f"{at}: {label}" for at, label in enumerate(labels)]
    return CategoricalDistribution(labels)


def _stop(study: optuna.Study) -> None:
    # Outside `optimize`, as with ask and tell, there is no loop to stop.
    with contextlib.suppress(RuntimeError):
        study.stop()
