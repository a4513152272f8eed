"""`runs()` equals the slow route through `merge`, `check` and `run_id`, point by point."""

import collections
import pickle

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import trainconf as tc
from support.sweeps import BASE, LR, MICRO, PREFETCH, RELEASE, STAGE, quietly, slow_points, sweep

ZERO = "zero_optimization."
VALUES = {
    # Plain values, which are swapped in place.
    STAGE: [0, 1, 2, 3, 4, "2", "auto", None],
    MICRO: [1, 2, 3, 4.0, "auto", None],
    "train_batch_size": [64, 48, 128, "auto", None],
    "gradient_accumulation_steps": [1, 2, 8, "auto", None],
    "world_size": [1, 2, 3, 8, 16],
    LR: [1e-5, 1e-3, -1, "auto"],
    "optimizer.type": ["AdamW", "adamw", "Adam", "SGD", "Lamb", "Lion", "Muon", "Nope", None],
    "optimizer.params.torch_adam": [True, False],
    "optimizer.params.betas": [[0.9, 0.999], [0.9, 0.9, 0.9], [0, 0.5], "auto"],
    "scheduler.type": ["WarmupLR", "WarmupDecayLR", "StepLR", None],
    "scheduler.params.warmup_max_lr": [1e-3, 2e-5, None, "auto"],
    "bf16.enabled": [True, False, "auto", "false"],
    "fp16.enabled": [True, False, "auto"],
    "fp16.initial_scale_power": [16, 12, 70],
    "data_types.grad_accum_dtype": ["fp32", "bf16", None],
    "gradient_clipping": [0, 1, 1.0, "auto"],
    "prescale_gradients": [True, False],
    "sequence_parallel_size": [1, 2],
    "tensor_parallel.autotp_size": [0, 2, 4],
    PREFETCH: [5e7, 50_000_000, 1e8, 1.5, "auto"],
    ZERO + "reduce_bucket_size": [5e8, 1e8, -1, "auto"],
    ZERO + "overlap_comm": [True, False, None],
    ZERO + "zero_hpz_partition_size": [1, 2, 3],
    ZERO + "offload_optimizer.device": ["none", "cpu", "nvme", "auto"],
    ZERO + "offload_optimizer.ratio": [1.0, 0.5],
    ZERO + "offload_optimizer.pin_memory": [True, False],
    ZERO + "offload_param.device": ["none", "cpu", "nvme"],
    ZERO + "offload_param.nvme_path": ["/a", "/b", None],
    # Aliases and deprecated keys.
    ZERO + "prefetch_bucket_size": [5e7, 2e8, None],
    "bfloat16.enabled": [True, False],
    ZERO + "cpu_offload": [True, False],
    ZERO + "stage3_gather_fp16_weights_on_model_save": [True, False],
    # Sections, which overlap the keys above.
    "zero_optimization": [True, False, {"stage": 1}, {"stage": 2, "overlap_comm": True}, {}],
    ZERO + "offload_optimizer": [None, {"device": "cpu"}, {"pin_memory": True}],
    "bf16": [None, {}, {"enabled": False}],
    "scheduler": [None, {"type": "WarmupLR", "params": {}}],
    "optimizer.params": [{"eps": 1e-6}, {"momentum": 0.9}, None],
    # What the schema does not describe.
    "optimizer.params.betas.1": [0.95, 0.99, 2],
    "my.dropout": [0, 0.1, "auto"],
    "_comment": ["a", "b"],
    ZERO + "stgae": [1, 2],
    "params.seed": [1, 2, 1.0],
    "params.data": [{"name": "a"}, {"mix": [1, 2]}],
    "params.data.name": ["a", "b"],
}
BASES = [
    BASE,
    {MICRO: 2},
    {MICRO: 1, "bfloat16": {"enabled": True}, "zero_optimization": {"stage": 2, "cpu_offload": True}},
    tc.merge(BASE, {"train_batch_size": "auto", MICRO: "auto", "optimizer": {"params": {"lr": "auto"}}}),
    tc.merge(BASE, {"scheduler": {"type": "WarmupLR", "params": {"warmup_max_lr": 2e-5}}}),
]
# The order in which a sweep tries the rules that these values can break.
FIRST_RULES = ["wrong-type", "out-of-range", "invalid-choice", "unfilled-auto", "unknown-key"]
SEEDED = {"derandomize": True, "deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}


@st.composite
def axes(draw):
    keys = draw(st.lists(st.sampled_from(list(VALUES)), min_size=1, max_size=6, unique=True))
    made, points = {}, 1
    while keys:
        together = tuple(keys.pop() for _ in range(min(len(keys), draw(st.sampled_from([1, 1, 1, 2])))))
        size = draw(st.integers(2, 3)) if points < 40 else 1
        points *= size
        # Most values that a test draws should be valid, and those stand first.
        pools = [VALUES[key][:2] * 2 + VALUES[key] for key in together]
        rows = list(zip(*(draw(st.permutations(pool))[:size] for pool in pools), strict=True))
        made.update({together: rows} if len(together) > 1 else {together[0]: [row[0] for row in rows]})
    return made


targets = st.fixed_dictionaries(
    {
        "deepspeed": st.sampled_from(["0.14.0", "0.15.4", "0.16.9", "0.18.3", RELEASE]),
        "host": st.sampled_from(["deepspeed", "deepspeed", "transformers", "accelerate"]),
    }
)


def assert_agrees(base, axes, target, ignore=(), order=None):
    grid = sweep(axes, base, ignore=ignore, **target)
    points = list(slow_points(base, axes, 8))
    assert len(grid) == len(points)
    if order is not None:
        grid = grid.sample(len(grid), seed=order)
        unshuffled = {repr(point.values): points[point.index] for point in sweep(axes, base, **target)}
        points = [unshuffled[repr(point.values)] for point in grid]
    runs = quietly(grid.runs)
    firsts, reasons = {}, collections.defaultdict(list)
    for index, (config, world_size, params) in enumerate(points):
        outcome = runs.outcome(index)
        point = outcome.point
        assert (point.config.to_dict(), point.world_size, point.params) == (config, world_size, params)
        report = tc.check(config, world_size=world_size, ignore=ignore, **target)
        errors = {finding.rule for finding in report.findings if finding.severity == "error"}
        if errors:
            assert outcome.reason in ([rule for rule in FIRST_RULES if rule in errors][:1] or errors)
            assert outcome.message
        else:
            id = tc.run_id(config, world_size=world_size, params=params, **target)
            first = firsts.setdefault(id, index)
            assert (outcome.run.id, outcome.run.index) == (id, first)
            assert outcome.reason == (None if first == index else "duplicate")
        reasons[outcome.reason].append(index)
    assert [(run.id, run.index) for run in runs] == list(firsts.items())
    assert runs.ids() == list(firsts)
    account = {reason: (each.count, each.example.point.index) for reason, each in runs.dropped.items()}
    assert account == {reason: (len(found), found[0]) for reason, found in reasons.items() if reason}
    return runs


@settings(max_examples=300, **SEEDED)
@given(st.sampled_from(BASES), axes(), targets, st.sampled_from([None, None, 7]))
def test_runs_equal_the_slow_route(base, axes, target, order):
    assert_agrees(base, axes, target, order=order)


@settings(max_examples=100, **SEEDED)
@given(st.sampled_from(BASES), axes(), targets)
def test_ids_of_faulty_points_equal_the_slow_route_when_rules_are_silenced(base, axes, target):
    assert_agrees(base, axes, target, ignore=[*FIRST_RULES, "batch-mismatch", "conflicting-keys"])


@pytest.mark.parametrize("host", ["deepspeed", "transformers"])
@pytest.mark.parametrize("key", VALUES)
def test_every_value_agrees_as_the_fastest_and_the_slowest_axis(key, host):
    others = {
        other: VALUES[other][:4] for other in (STAGE, ZERO + "offload_optimizer.device") if other != key
    }
    for axes in ({key: VALUES[key], **others}, {**others, key: VALUES[key]}):
        assert_agrees(BASES[-1], axes, {"deepspeed": RELEASE, "host": host})


@pytest.mark.parametrize(
    ("ignore", "reasons"),
    [
        ([], ["unknown-key", "unfilled-auto"]),
        (["unknown-key"], [None, "unfilled-auto"]),
        (["unfilled-auto"], ["unknown-key", None]),
    ],
)
def test_an_error_counts_under_the_rule_that_it_names(ignore, reasons):
    target = {"deepspeed": RELEASE, "host": "accelerate"}
    runs = assert_agrees({MICRO: 1}, {ZERO + "stgae": [1, "auto"]}, target, ignore=ignore)
    assert [runs.outcome(index).reason for index in range(2)] == reasons


def test_more_sections_and_values_than_are_remembered():
    target = {"deepspeed": RELEASE, "host": "deepspeed"}
    assert len(assert_agrees(BASE, {STAGE: [2, 3], "my.dropout": range(300)}, target)) == 600
    rates = [(n + 1) * 1e-6 for n in range(20_000)]
    runs = sweep({"params.seed": [0, 1], LR: rates}).runs()
    assert len(runs) == 40_000
    for run in runs[::997]:
        assert run.id == tc.run_id(run.config, world_size=8, params=run.params, **target)


@settings(max_examples=100, **SEEDED)
@given(axes(), st.integers(1, 7))
def test_shards_partition_the_runs(axes, count):
    runs = quietly(sweep(axes).runs)
    shards = [pickle.loads(pickle.dumps(runs.shard(index, count))) for index in range(count)]
    assert sorted((run for shard in shards for run in shard), key=lambda run: run.index) == list(runs)
    assert max(map(len, shards)) - min(map(len, shards)) <= 1


@settings(max_examples=100, **SEEDED)
@given(axes(), st.data())
def test_ids_survive_added_values(axes, data):
    keys = data.draw(st.sampled_from(list(axes)))
    smaller = {**axes, keys: axes[keys][1:] or axes[keys]}
    before, after = quietly(sweep(smaller).runs), quietly(sweep(axes).runs)
    assert set(before.ids()) <= set(after.ids())
    rest = quietly(sweep(axes).runs, skip=before.ids())
    assert rest.ids() == [id for id in after.ids() if id not in before]
    assert len(rest) + sum(each.count for each in rest.dropped.values()) == len(rest.sweep)


@pytest.mark.parametrize("sample", [False, True])
def test_the_thread_count_changes_nothing(sample):
    axes = {
        key: VALUES[key][:4] for key in (STAGE, MICRO, "optimizer.type", "my.dropout", PREFETCH, "world_size")
    }
    grid = sweep({"params.seed": range(12), **axes})
    grid = grid.sample(15_000) if sample else grid
    alone = quietly(grid.runs, threads=1)
    for threads in (2, 5):
        shared = quietly(grid.runs, threads=threads)
        assert (shared, shared.dropped) == (alone, alone.dropped)
    assert len(alone) > 1000
