"""`Sweep` and `Runs` from Python."""

import collections
import copy
import itertools
import math
import pickle
import pickletools
import re
import statistics

import pytest

import trainconf as tc
from support import ROOT
from support.sweeps import AXES, BASE, LR, MICRO, PREFETCH, RELEASE, STAGE, quietly, sweep

pytestmark = pytest.mark.filterwarnings("error::trainconf.ConfigWarning")
HUGE = {f"params.p{n}": range(10) for n in range(12)}


def counts(runs):
    return {reason: each.count for reason, each in runs.dropped.items()}


def test_points_are_in_grid_order():
    grid = sweep()
    assert [tuple(point.values.values()) for point in grid] == list(itertools.product(*AXES.values()))
    assert (grid[-1], grid[2:4]) == (grid[47], [grid[2], grid[3]])
    assert grid[5] in grid and grid.runs()[0] in grid and sweep({STAGE: [1]})[0] not in grid
    assert (grid.axes, grid.base, grid.deepspeed, grid.host) == (AXES, BASE, RELEASE, "deepspeed")
    with pytest.raises(IndexError, match="no point 48 among 48"):
        grid[48]


def test_a_run_has_its_batch_derived_and_its_config_as_merged():
    run = sweep().runs()[1]
    assert run.batch == tc.solve_batch(world_size=8, global_batch=64, micro_batch=1)
    assert run.config == tc.merge(BASE, {MICRO: 1, "zero_optimization": {"stage": 2, PREFETCH[18:]: 1e7}})
    assert run.params == {"seed": 1}
    assert sweep()[8].batch is None


def test_every_point_is_accounted_for():
    runs = sweep().runs()
    assert (len(runs), counts(runs)) == (24, {"batch-mismatch": 16, "duplicate": 8})
    assert "not a multiple of 6" in runs.dropped["batch-mismatch"].example.message
    repeat = runs.dropped["duplicate"].example
    assert (repeat.point.index, repeat.run) == (4, runs[0])
    assert repeat.message == f"this run repeats point 0, though it differs in {PREFETCH}"


def test_runs_slice_and_look_up():
    runs = sweep().runs()
    for part in (
        slice(3, 9, 2),
        slice(None, None, -1),
        slice(5, 2),
        slice(-30, None, -1),
        slice(0, 9, 10**30),
    ):
        assert list(runs[part]) == list(runs)[part]
    assert runs.get(runs[3].id) == runs[3] and runs[3] in runs and runs[3].id not in runs[:3]
    assert runs.get("nothing") is None
    assert len(set(runs)) == 24
    with pytest.raises(tc.ConfigError, match="another shard"):
        runs.shard(1, 2).outcome(0)
    for index, count in [(2, 2), (-1, 2), (0, 0)]:
        with pytest.raises(tc.ConfigError, match="shard: the index"):
            runs.shard(index, count)


def test_a_host_fills_auto():
    base = tc.merge(BASE, {"train_batch_size": "auto", MICRO: "auto"})
    assert counts(sweep({STAGE: [2, 3]}, base, host="deepspeed").runs()) == {"unfilled-auto": 2}
    runs = sweep({STAGE: [2, 3]}, base, host="transformers").runs()
    assert [(run.config[MICRO], run.batch) for run in runs] == [("auto", None)] * 2


def test_a_trillion_points_are_indexed_sampled_and_streamed():
    grid = sweep(HUGE)
    assert len(grid) == 10**12
    assert "".join(map(str, grid[123_456_789_012].params.values())) == "123456789012"
    sample = grid.sample(2000, seed=3)
    assert len(sample.runs()) == 2000
    assert list(grid.sample(10, seed=3)) == sample[:10] != list(grid.sample(10, seed=4))
    for key in ("p0", "p11"):
        assert min(collections.Counter(point.params[key] for point in sample).values()) > 150
    assert [run.index for run in itertools.islice(grid.stream(), 3)] == [0, 1, 2]


@pytest.mark.parametrize("size", [1, 2, 5, 64, 65, 300])
def test_a_whole_sample_is_a_permutation(size):
    sample = sweep({"params.n": range(size)}).sample(size).sample(size, seed=1)
    assert sorted(point.params["n"] for point in sample) == list(range(size))


def test_draws_are_spread_and_keep_their_start():
    linear, log = tc.uniform(-1, 3, 4000), tc.log_uniform(1e-6, 1e-2, 4000)
    assert statistics.quantiles(linear) == pytest.approx([0, 1, 2], abs=0.1)
    assert statistics.quantiles(map(math.log10, log)) == pytest.approx([-5, -4, -3], abs=0.1)
    assert abs(statistics.correlation(linear, [math.log(x) for x in log])) < 0.06
    assert tc.uniform(-1, 3, 5) == linear[:5] != tc.uniform(-1, 3, 5, seed=1)
    assert set(map(repr, tc.uniform(1, 7, 99, step=3))) == {"1", "4", "7"}
    assert set(tc.uniform(0.1, 0.35, 99, step=0.1)) == {0.1, 0.2, 0.3}
    assert set(tc.log_uniform(8, 32, 99, step=8)) == {8, 16, 24, 32}
    assert len(set(tc.uniform(0.9999999, 1, 50))) == 50


def test_draws_never_change():
    """Run ids rest on them."""
    assert tc.log_uniform(1e-4, 1e-1, 3) == [0.0111116, 0.00541834, 0.0309902]
    assert [point.params["n"] for point in sweep({"params.n": range(100)}).sample(4)] == [38, 51, 27, 78]


@pytest.mark.parametrize(
    ("text", "python"),
    [
        ("micro_batch * world_size <= 8", lambda m, w, **_: m * w <= 8),
        (
            "gradient_accumulation_steps > 2 and params.seed != 1",
            lambda m, w, s, **_: 64 / m / w > 2 and s != 1,
        ),
        (f"not {STAGE} == 3 or world_size in [8, 9]", lambda z, w, **_: z != 3 or w == 8),
        (
            f"2 <= accumulation < 3e+1 and {STAGE} not in (2,)",
            lambda m, w, z, **_: 64 / m / w < 30 and z != 2,
        ),
        ("-params.seed % 3 == 2 - 7 // 4 * (1 - 0)", lambda s, **_: -s % 3 == 1),
        ("zero_optimization.overlap_comm", lambda z, **_: z == 3),
        ("optimizer.type == 'AdamW' and optimizer.params.betas.1 / 2 < .5", lambda **_: True),
        ("fp16.enabled == False and zero_optimization.offload_param == None", lambda **_: True),
    ],
)
def test_constraints_read_as_in_python(text, python):
    def holds(run):
        return python(m=run.values[MICRO], w=run.world_size, s=run.params["seed"], z=run.values[STAGE])

    runs = sweep(where=text).runs()
    assert list(runs) == [run for run in sweep().runs() if holds(run)] != []
    assert len(runs) + sum(counts(runs).values()) == 48


def test_a_constraint_without_an_answer_stops_the_sweep():
    axes = {"params.n": [1, 2, "many"]}
    with pytest.raises(tc.ConfigError, match='`<` needs two numbers, not "many" and 2, at point 2'):
        sweep(axes, where="params.n < 2").runs()
    runs = sweep(axes, where=["params.n != 'many'", "params.n < 2"]).runs()
    assert (len(runs), runs.outcome(1).message) == (1, "`params.n < 2` does not hold")


def test_a_budget_drops_what_will_not_fit():
    model = ROOT / "examples" / "models" / "llama-2-7b"
    budget = tc.Budget(model, gpu_memory="40GiB", seq_len=2048, checkpointing=True)
    grid = sweep({STAGE: [1, 2, 3], MICRO: [1, 4], "world_size": [2, 16]}, budget=budget)
    runs = quietly(pickle.loads(pickle.dumps(grid)).runs)
    for point in grid:
        size = tc.estimate(model, point.config, world_size=point.world_size, seq_len=2048, checkpointing=True)
        is_dropped = size.verdict("40GiB") == "does not fit"
        assert runs.outcome(point.index).reason == ("will-not-fit" if is_dropped else None)
    assert 0 < len(runs) < len(grid)
    assert len(sweep(grid.axes, budget=budget, ignore="will-not-fit").runs()) == len(grid)
    assert "over its 40" in runs.dropped["will-not-fit"].example.message


@pytest.mark.parametrize(
    ("axes", "base", "warning"),
    [
        ({STAGE: [1, 2], PREFETCH: [1, 2]}, {}, f"{PREFETCH} has no effect: .* ZeRO stage 1"),
        ({(STAGE, PREFETCH): [(1, 1), (2, 2)]}, {}, f"{PREFETCH} has no effect"),
        ({"fp16.hysteresis": [1, 3]}, {}, "fp16.enabled is off"),
        ({"optimizer.type": ["AdamW", "adamw"]}, {}, "only repeat runs"),
        ({"_note": ["a", "b"]}, {}, "only repeat runs"),
        (
            {LR: [1, 2]},
            {"scheduler": {"type": "WarmupLR", "params": {"warmup_max_lr": 1}}},
            "the scheduler sets the rate",
        ),
        ({"zero_optimization.stgae": [1, 2]}, {}, "stgae may be misspelt: .*stage"),
        ({"zero_optimisation.stage": [1, 2]}, {}, "may be misspelt: .*zero_optimization"),
        ({"optimizer.params.lrr": [1, 2]}, {}, "may be misspelt: .*optimizer.params.lr"),
        ({"dropout": [0, 0.1]}, {}, "as params.dropout"),
        ({"worldsize": [1, 2]}, {}, "the axis world_size"),
    ],
)
def test_a_useless_axis_is_warned_of(axes, base, warning):
    grid = sweep(axes, tc.merge(BASE, base))
    for walk in (lambda: grid.runs(), lambda: list(grid.stream())):
        with pytest.warns(tc.ConfigWarning, match=warning) as caught:
            walk()
        assert [each.filename for each in caught] == [__file__]


def test_a_sample_warns_too():
    with pytest.warns(tc.ConfigWarning, match="no effect"):
        sweep({**HUGE, STAGE: [1, 2], PREFETCH: [1, 2]}).sample(50).runs()


def test_an_axis_that_matters_somewhere_is_not_warned_of():
    assert len(sweep({PREFETCH: [1, 2], STAGE: [1, 2, 3], MICRO: [1, 3]}).runs()) == 4


def test_skip_takes_ids_runs_and_paths(tmp_path):
    runs = sweep().runs()
    done = runs[:5]
    manifest = done.write_configs(tmp_path / "configs")
    (tmp_path / "ids.txt").write_text("\n".join(done.ids()) + "\n\n")
    forms = [done, list(done), set(done.ids()), iter(done.ids()), manifest, str(manifest), manifest.parent]
    for skip in [*forms, tmp_path / "ids.txt"]:
        rest = sweep().runs(skip=skip)
        assert (rest, counts(rest)["skipped"]) == (runs[5:], 5)
    assert (rest.outcome(0).reason, rest.outcome(4).reason) == ("skipped", "duplicate")
    assert sweep().runs(skip=runs[0].id) == runs[1:]
    with pytest.raises(
        tc.ConfigError, match=r"manifest.jsonl:1:1: the manifest's deepspeed is 0.20.3, not 0.16.9"
    ):
        sweep(deepspeed="0.16.9").runs(skip=manifest)
    with pytest.raises(tc.ConfigError, match='"1-abc" is not a run id'):
        sweep().runs(skip=["1-abc"])
    with pytest.raises(tc.ConfigError, match=":1: the line is neither"):
        sweep().runs(skip=ROOT / "Cargo.toml")


def test_a_stream_equals_the_runs(tmp_path):
    grid = sweep({"params.n": range(200), **AXES})
    runs = grid.runs()
    stream = grid.stream(skip=runs[::3])
    assert [run.id for run in stream] == grid.runs(skip=runs[::3]).ids()
    assert stream.dropped == grid.runs(skip=runs[::3]).dropped
    assert next(stream, None) is None
    repeating = [run.id for run in sweep().stream(unique=False)]
    assert (len(repeating), list(dict.fromkeys(repeating))) == (32, sweep().runs().ids())

    sweep().runs().write_manifest(tmp_path / "held")
    assert sweep().stream().write_manifest(tmp_path / "streamed") == 24
    assert (tmp_path / "held").read_bytes() == (tmp_path / "streamed").read_bytes()
    with pytest.raises(RuntimeError, match="has been started"):
        stream.write_manifest(tmp_path / "late")


@pytest.mark.parametrize("protocol", [2, 5])
def test_pickles_name_only_public_classes(protocol):
    grid = sweep(where="world_size < 9", params={"a": [1.0]}, ignore="no-effect").sample(40, seed=2)
    runs = grid.runs(skip=grid.runs()[:2])
    for thing in (grid, runs, runs.shard(1, 3), runs[0], grid[0], runs.dropped):
        data = pickle.dumps(thing, protocol)
        assert pickle.loads(data) == thing == copy.deepcopy(thing)
        assert not any("trainconf." in str(argument) for _, argument, _ in pickletools.genops(data))
    again = pickle.loads(pickle.dumps(runs))
    assert (again.dropped, list(again)) == (runs.dropped, list(runs))
    assert [again.outcome(n) for n in range(40)] == [runs.outcome(n) for n in range(40)]


def test_a_later_pickle_is_refused():
    for thing in (sweep(), sweep().runs(), sweep()[0]):
        with pytest.raises(tc.ConfigError, match="pickled by a later trainconf"):
            object.__new__(type(thing)).__setstate__({**thing.__getstate__(), "version": 2})


@pytest.mark.parametrize(
    ("axes", "options", "error", "message"),
    [
        ({STAGE: []}, {}, tc.ConfigError, f"{STAGE}: the axis is empty"),
        ({STAGE: 3}, {}, TypeError, "an axis is a list of values, not int"),
        ({STAGE: "23"}, {}, TypeError, "not str"),
        ({STAGE: {2, 3}}, {}, TypeError, "not set"),
        ({STAGE: [object()]}, {}, TypeError, STAGE),
        ({LR: [math.nan]}, {}, tc.ConfigError, LR),
        ({3: [1]}, {}, TypeError, "a key must be dotted text"),
        ({"a..b": [1]}, {}, tc.ConfigError, "not a dotted key"),
        ({(): [()]}, {}, tc.ConfigError, "at least one key"),
        (
            {(STAGE, LR): [(1, 2), (3,)]},
            {},
            tc.ConfigError,
            "needs 2 values, one for each key, but row 1 is [3]",
        ),
        ({(STAGE, LR): [(1, 2)], LR: [3]}, {}, tc.ConfigError, f"{LR}: the key is swept twice"),
        ({"world_size": [8, 0]}, {}, tc.ConfigError, "world_size: must be a whole number above 0, not 0"),
        ({"world_size": [8]}, {"world_size": 8}, tc.ConfigError, "both as an axis and as one number"),
        ({"params": [1]}, {}, tc.ConfigError, "a map of hyperparameters"),
        ({"optimizer.params.betas.2": [1]}, {}, tc.ConfigError, "past the end"),
        ({f"params.p{n}": range(10) for n in range(19)}, {}, tc.ConfigError, "2^63"),
        ({"params.n": range(10**12)}, {}, tc.ConfigError, "at most 10000000 values"),
        ("a=1,2", {}, TypeError, "axes: must be a mapping"),
        ({}, {"deepspeed": "0.99.0"}, tc.ConfigError, "ids need a release that trainconf knows"),
        ({}, {"deepspeed": None}, TypeError, "deepspeed: must be a version"),
        ({}, {"host": "lightning"}, tc.ConfigError, "host: must be"),
        ({}, {"ignore": "batch-mismatc"}, tc.ConfigError, "did you mean batch-mismatch"),
        ({}, {"params": [1]}, TypeError, "params: must be a mapping"),
        ({}, {"budget": "40GiB"}, TypeError, "must be a trainconf.Budget"),
        ({"distributed_type": ["NO"]}, {}, tc.ConfigError, "launcher config"),
        ({}, {"where": lambda point: True}, TypeError, "where: must be text"),
        ({STAGE: [1]}, {"where": "stage > 1"}, tc.ConfigError, f"did you mean {STAGE}?"),
        ({}, {"where": "params.seed"}, tc.ConfigError, "params.seed is not a key"),
        ({}, {"where": "world_size = 1"}, tc.ConfigError, "expected an operator such as == at `= 1`"),
        ({}, {"where": "(world_size >"}, tc.ConfigError, "expected a value at the end"),
        ({}, {"where": "(" * 5000}, tc.ConfigError, "more than 256 parts"),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else "",
)
def test_a_bad_sweep_is_refused_when_it_is_made(axes, options, error, message):
    with pytest.raises(error, match=re.escape(message)):
        sweep(axes, **options)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda: tc.Sweep(BASE, {"wordl_size": [1]}, deepspeed=RELEASE).runs(),
            "is the axis wordl_size misspelt",
        ),
        (lambda: sweep().runs(threads=0), "threads: must be at least 1"),
        (lambda: sweep().sample(49), "from 1 to the 48 points"),
        (lambda: tc.uniform(2, 1, 3), "in rising order"),
        (lambda: tc.uniform(0, math.inf, 3), "finite"),
        (lambda: tc.uniform(0, 1, 0), "at least 1"),
        (lambda: tc.uniform(0, 1, 3, step=0), "above 0"),
        (lambda: tc.log_uniform(0, 1, 3), "above 0 on a log scale"),
    ],
)
def test_a_bad_call_is_refused(call, message):
    with pytest.raises(tc.ConfigError, match=message):
        quietly(call)
