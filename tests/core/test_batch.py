"""The batch equation against DeepSpeed's own."""

import itertools
import json
import pickle
import re
import sys

import numpy as np
import pytest

import trainconf as tc
from support import ranks

NAMES = ["global_batch", "micro_batch", "accumulation"]
GRID = [[1, 2, 3, 8], [None, 1, 6, 8, 24, 50, 96], [None, 1, 2, 3, 16], [None, 1, 2, 5]]
ASK_DEEPSPEED = """
import json, sys, types
from deepspeed.runtime import config as module

module.dist.get_rank = lambda *_, **__: 0
keys = ["train_batch_size", "train_micro_batch_size_per_gpu", "gradient_accumulation_steps"]
answers = []
for replicas, *numbers in json.loads(sys.argv[1]):
    mpu = types.SimpleNamespace(get_data_parallel_world_size=lambda: replicas)
    try:
        read = module.DeepSpeedConfig({key: n for key, n in zip(keys, numbers) if n is not None}, mpu=mpu)
        answers.append([getattr(read, key) for key in keys])
    except (AssertionError, ValueError):
        answers.append(None)
print("answers", json.dumps(answers))
"""


def solved(**arguments):
    try:
        batch = tc.solve_batch(**arguments)
    except tc.ConfigError:
        return None
    return [getattr(batch, name) for name in NAMES]


def test_every_combination_of_given_and_missing_numbers():
    cases = list(itertools.product(*GRID))
    done = ranks.run([sys.executable, "-c", ASK_DEEPSPEED, json.dumps(cases)])
    assert done.returncode == 0, done.stdout[-3000:]
    answers = json.loads(re.search("^answers (.*)", done.stdout, re.MULTILINE)[1])
    assert 100 < answers.count(None) < len(cases) - 100
    for (replicas, *numbers), expected in zip(cases, answers, strict=True):
        given = dict(zip(NAMES, numbers, strict=True))
        assert solved(world_size=replicas, **given) == expected, (replicas, given)
        parallel = {"tensor_parallel": 2, "pipeline_parallel": 3, "sequence_parallel": 2}
        assert solved(world_size=replicas * 12, **parallel, **given) == expected, (replicas, given)


def test_every_value_that_a_refusal_names_works():
    tried = 0
    for world_size, *numbers in itertools.product(*GRID):
        given = dict(zip(NAMES, numbers, strict=True), world_size=world_size)
        if solved(**given) or given["global_batch"] is None:
            continue
        with pytest.raises(tc.ConfigError, match="the nearest that work: ") as raised:
            tc.solve_batch(**given)
        for cure in str(raised.value).split("work: ")[1].split(", or "):
            name = re.match(r"\D+", cure)[0].strip().replace(" ", "_")
            for number in re.findall(r"\d+", cure):
                assert solved(**given | {name: int(number)}), (given, cure)
                tried += 1
    assert tried > 100


@pytest.mark.parametrize(("world_size", "global_batch"), [(1, 1), (1, 36), (8, 512), (3, 291)])
def test_micro_batches_are_those_that_solve(world_size, global_batch):
    given = {"world_size": world_size, "global_batch": global_batch}
    assert tc.micro_batches(**given) == [n for n in range(1, 600) if solved(**given, micro_batch=n)]


def test_rounding_up():
    assert solved(world_size=4, global_batch=40, micro_batch=4, round_up=True) == [48, 4, 3]
    assert solved(world_size=4, global_batch=8, micro_batch=4, round_up=True) == [8, 2, 1]


def test_numbers_from_numpy_and_whole_floats():
    batch = tc.solve_batch(world_size=np.int64(2), global_batch=8.0)
    assert pickle.loads(pickle.dumps(batch)) == tc.Batch(8, 4, 1, 2, 2)
    assert type(batch.global_batch) is int


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"global_batch": True}, TypeError, "global_batch: must be an integer, not true"),
        ({"global_batch": "auto"}, TypeError, "global_batch: must be an integer"),
        ({"micro_batch": 2.5}, tc.ConfigError, "micro_batch: must be a whole number"),
        ({"micro_batch": float("nan")}, tc.ConfigError, "micro_batch: .*NaN"),
        ({"micro_batch": 0}, tc.ConfigError, "micro_batch: must be at least 1"),
        ({"micro_batch": 1, "world_size": -1}, tc.ConfigError, "world_size: must be at least 1"),
        ({"micro_batch": 1, "world_size": None}, TypeError, "world_size: must be an integer"),
        ({"global_batch": 2**64}, tc.ConfigError, "global_batch: .*64 bits"),
        ({"micro_batch": 2**62, "accumulation": 4}, tc.ConfigError, "64 bits"),
        ({"global_batch": 2**63 - 1}, tc.ConfigError, "not a multiple of 8"),
        ({"micro_batch": 1, "tensor_parallel": 3}, tc.ConfigError, "world_size: .* 6 or 9 would work"),
        ({"accumulation": 2}, tc.ConfigError, "neither a global batch nor a micro batch"),
    ],
)
def test_bad_numbers(arguments, error, message):
    with pytest.raises(error, match=message):
        tc.solve_batch(**{"world_size": 8} | arguments)
