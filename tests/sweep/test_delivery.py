"""Iteration reuses what neighbouring runs share. None of that may show."""

import copy
import dataclasses
import pickle

from hypothesis import given, settings
from hypothesis import strategies as st

import trainconf as tc
from support.sweeps import AUTO, AXES, STAGE, quietly, sweep

SCALARS = st.sampled_from([None, True, False, 0, 1, 0.0, -0.0, 1.0, "", "1", "x" * 40])
KEYS = st.sampled_from("abc")
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner), max_leaves=6
)


def spoil(value):
    for inner in list(value.values() if isinstance(value, dict) else value):
        if isinstance(inner, dict | list):
            spoil(inner)
    value.clear()


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.lists(st.dictionaries(KEYS, VALUES), min_size=2, max_size=5))
def test_a_dict_owes_nothing_to_those_made_before_it(trees):
    for tree in trees:
        config = tc.Config(tree)
        for _ in range(2):
            made = config.to_dict()
            assert repr(made) == repr(tree)
            spoil(made)


def test_iterating_gives_what_indexing_gives():
    nested = {
        "params.data": [{"files": ["a"]}, {"files": ["b"], "n": 1}],
        "zero_optimization": [{"stage": 1}, {"stage": 2}],
    }
    trainer = {
        "trainer.per_device_train_batch_size": [1, None, 2],
        STAGE: [2, 3],
        "trainer.gradient_accumulation_steps": [1, 2],
    }
    for grid in (sweep(), sweep(AXES).sample(30), sweep(nested), sweep(trainer, AUTO)):
        runs = quietly(grid.runs)
        expected = [runs[place] for place in range(len(runs))]
        assert list(runs[::-1]) == expected[::-1] and quietly(list, quietly(grid.stream)) == expected
        for run, same in zip(runs, expected, strict=True):
            assert type(run) is tc.Run and repr(vars(run)) == repr(vars(same))
            assert run == pickle.loads(pickle.dumps(run)) == copy.copy(run) == dataclasses.replace(run)
            for own in (run.params, run.values, run.training_arguments):
                spoil(own)
