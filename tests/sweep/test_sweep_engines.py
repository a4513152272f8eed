"""A real Optuna study and a real Hydra app."""

import importlib.util
import json
import math
import pickle
import sys

import pytest

import trainconf as tc
from support import ROOT, ranks
from support.sweeps import AXES, LR, MICRO, STAGE, sweep

optuna = pytest.importorskip("optuna")
from trainconf.optuna import RunSampler  # noqa: E402

EXAMPLES = ROOT / "examples" / "sweep"


def search(runs, objective=lambda run, trial: 0.0, trials=100, jobs=1, inner=None, **study_options):
    sampler = RunSampler(runs, inner, seed=0)
    study = optuna.create_study(sampler=sampler, **study_options)
    study.optimize(lambda trial: objective(sampler.suggest(trial), trial), n_trials=trials, n_jobs=jobs)
    return study


def tried(study):
    return [trial.user_attrs["run_id"] for trial in study.trials if trial.state.name == "COMPLETE"]


@pytest.mark.parametrize("inner", [None, optuna.samplers.RandomSampler(seed=0)], ids=["tpe", "random"])
def test_each_run_is_tried_once_and_then_the_study_stops(inner):
    runs = sweep().runs()
    study = search(runs, lambda run, trial: trial.suggest_float("x", 0, 1), inner=inner)
    assert (sorted(tried(study)), len(study.trials)) == (sorted(runs.ids()), 24)
    for trial in study.trials:
        assert trial.params == {**runs.get(trial.user_attrs["run_id"]).values, "x": trial.value}


def test_parallel_trials_differ():
    runs = sweep().runs()
    assert sorted(tried(search(runs, jobs=4))) == sorted(runs.ids())


def test_a_study_under_hyperband_tries_each_run_once_and_stops():
    def objective(run, trial):
        trial.report(run.index, 1)
        trial.should_prune()
        return run.index

    runs = sweep().runs()
    study = search(runs, objective, trials=400, pruner=optuna.pruners.HyperbandPruner(1, 27))
    assert (sorted(tried(study)), len(study.trials)) == (sorted(runs.ids()), len(runs))


@pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")
def test_a_preempted_trial_is_retried_with_its_run():
    runs = sweep().runs()[:2]
    sampler = RunSampler(runs)
    study = optuna.create_study(sampler=sampler)
    preempted = study.ask()
    lost = sampler.suggest(preempted)
    optuna.storages.RetryHeartbeatStaleTrialCallback()(
        study, study.tell(preempted, state=optuna.trial.TrialState.FAIL)
    )
    study.optimize(lambda trial: sampler.suggest(trial).index, n_trials=10)
    assert (tried(study)[0], sorted(tried(study)), len(study.trials)) == (lost.id, sorted(runs.ids()), 3)


@pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")
def test_a_brute_force_sampler_is_refused_at_once():
    with pytest.raises(TypeError, match="a RandomSampler also tries every run once"):
        RunSampler(sweep().runs(), optuna.samplers.BruteForceSampler())


def test_the_search_learns():
    def loss(run, _):
        return abs(math.log10(run.values[LR]) + 4) + (run.values[STAGE] != 2) + (run.values[MICRO] != 4)

    axes = {STAGE: [1, 2, 3], MICRO: [1, 3, 4, 8], LR: [1e-6, 1e-5, 1e-4, 1e-3], "params.seed": range(30)}
    values = [trial.value for trial in search(sweep(axes).runs(), loss, trials=60).trials]
    # Drawing at random gives 2.33 on average.
    assert min(values) == 0 and sum(values[-20:]) / 20 < 1.3


def test_a_stored_study_resumes_over_awkward_values(tmp_path):
    axes = {
        (STAGE, "params.mix"): [(2, [1, 2]), (3, {"a": 1})],
        "params.x": [1, True, None],
        "params.one": [0],
    }
    runs = sweep(axes).sample(5).runs()
    options = {"storage": f"sqlite:///{tmp_path}/study.db", "study_name": "s", "load_if_exists": True}
    search(runs, trials=2, **options)
    study = search(runs, **options)
    assert (sorted(tried(study)), len(study.trials)) == (sorted(runs.ids()), 5)
    assert [trial.state.name for trial in search(runs, **options).trials[5:]] == ["PRUNED"]
    assert isinstance(pickle.loads(pickle.dumps(study.sampler)), RunSampler)


def test_enqueued_values_are_held_to_the_same_rules():
    runs = sweep().runs()
    sampler = RunSampler(runs)
    study = optuna.create_study(sampler=sampler)
    good = {key: values[0] for key, values in AXES.items()}
    for values in (good, good, {**good, MICRO: 3}):
        study.enqueue_trial(values)
    study.optimize(lambda trial: sampler.suggest(trial).index, n_trials=3)
    assert [trial.state.name for trial in study.trials] == ["COMPLETE", "PRUNED", "PRUNED"]
    assert tried(study) == [runs[0].id]


@pytest.mark.skipif(not importlib.util.find_spec("deepspeed"), reason="needs DeepSpeed")
def test_the_optuna_example_trains(tmp_path):
    done = ranks.run([sys.executable, EXAMPLES / "optuna_study.py", "--trials", 2], cwd=tmp_path)
    assert done.returncode == 0, done.stdout[-4000:]
    assert done.stdout.splitlines()[-1].startswith("best of 2: run 1-")


def test_the_hydra_example_sweeps_its_own_config(tmp_path):
    pytest.importorskip("hydra")
    done = ranks.run(
        [sys.executable, EXAMPLES / "hydra_app.py", "lr=3e-4", "axes.stage=[1,2,3]"], cwd=tmp_path
    )
    assert "6 runs of 12 points" in done.stdout, done.stdout
    for line in map(json.loads, (tmp_path / "configs" / "manifest.jsonl").read_text().splitlines()[1:]):
        assert tc.load(tmp_path / "configs" / f"{line['id']}.json")["optimizer"]["params"]["lr"] == 3e-4
