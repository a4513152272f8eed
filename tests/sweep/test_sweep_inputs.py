"""Sweep files, W&B's files, and Hydra's spelling."""

import collections
import math
import re
import statistics

import pytest

import trainconf as tc
from support import ROOT
from support.sweeps import BASE, LR, RELEASE, STAGE, sweep

EXAMPLES = ROOT / "examples" / "sweep"
HEAD = f"base: {{train_batch_size: 8}}\ndeepspeed: {RELEASE}\n"


@pytest.fixture
def load(tmp_path):
    def load(text, **options):
        (tmp_path / "sweep.yaml").write_text(text)
        return tc.Sweep.load(tmp_path / "sweep.yaml", **options)

    return load


@pytest.fixture
def wandb(load):
    def wandb(method, parameters, **options):
        return load(f"method: {method}\nparameters:\n  {parameters}", base=BASE, deepspeed=RELEASE, **options)

    return wandb


def test_a_file_says_all_that_python_can(load, tmp_path):
    (tmp_path / "sub").mkdir()
    base = tc.save(BASE, tmp_path / "sub")
    (tmp_path / "model").symlink_to(ROOT / "examples" / "models" / "llama-2-7b")
    loaded = load(f"""
        version: 1
        base: sub/{base.name}
        deepspeed: {RELEASE}
        host: accelerate
        world_size: 8
        params: {{data: c4}}
        axes:
          {STAGE}, params.name: [[2, two], [3, three]]
          {LR}, params.peak: {{log_uniform: [1e-5, 1e-3], count: 4, seed: 5}}
          params.decay: {{range: [0, 0.3, 0.1]}}
          params.layers: {{uniform: [2, 8], step: 2, count: 3}}
        where: params.decay < 0.2
        ignore: [batch-mismatch]
        sample: {{count: 20, seed: 1}}
        budget: {{model: model, gpu_memory: H100, seq_len: 1024, checkpointing: true}}
    """)
    axes = {
        (STAGE, "params.name"): [(2, "two"), (3, "three")],
        (LR, "params.peak"): [(rate, rate) for rate in tc.log_uniform(1e-5, 1e-3, 4, seed=5)],
        "params.decay": [0, 0.1, 0.2],
        "params.layers": tc.uniform(2, 8, 3, step=2),
    }
    options = {"params": {"data": "c4"}, "where": "params.decay < 0.2", "ignore": "batch-mismatch"}
    budget = tc.Budget(tmp_path / "model", gpu_memory="H100", seq_len=1024, checkpointing=True)
    assert loaded == sweep(axes, host="accelerate", budget=budget, **options).sample(20, seed=1)


def test_keywords_replace_the_files():
    loaded = tc.Sweep.load(EXAMPLES / "sweep.yaml", base=BASE, deepspeed="0.16.9", count=5)
    assert (loaded.base, loaded.deepspeed, len(loaded)) == (BASE, "0.16.9", 5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEAD + "axes:\n  a: []", "sweep.yaml:4:3: a: the axis is empty"),
        (HEAD + "axes:\n  a: 3", ":4:3: axes.a: must be a list of values"),
        (HEAD + "axes: [a]", ":3:1: axes: must be a map"),
        (HEAD + "axes:\n  zero_optimization:\n    stage: [1]", "write a nested key with dots"),
        (HEAD + "axes:\n  a, b: [1, 2]", ":4:3: a, b: each row needs 2 values"),
        (HEAD + "axes:\n  a: {range: [0, 1, 0]}", "the step must not be 0"),
        (HEAD + "axes:\n  a: {range: [0, 1e30]}", "at most 10000000 values"),
        (HEAD + "axes:\n  a: {range: [0, x]}", 'a range needs numbers, not "x"'),
        (HEAD + "axes:\n  a: {uniform: [0, 1]}", "axes.a: the key count is missing"),
        (HEAD + "axes:\n  a: {uniform: [0], count: 1}", "a list of two bounds"),
        (HEAD + "axes:\n  a: {uniform: [0, 1], cuont: 1}", "did you mean count?"),
        (HEAD + "axes:\n  a: [1]\n  a: [2]", "also set on line 4"),
        (HEAD + "axis: {}", ":3:1: axis: unknown key; did you mean axes?"),
        (HEAD + "axes: {}\nversion: 2", ":4:1: version: this trainconf reads sweep files of version 1"),
        (HEAD + "axes: {}\nhost: x", ":4:1: host: must be"),
        (HEAD + "axes: {}\nworld_size: 0", ":4:1: world_size: must be at least 1"),
        (HEAD + "axes: {}\nwhere:\n- world_size >", ":5:3: where: in `world_size >`"),
        (HEAD + "axes: {}\nignore: [nope]", ':4:10: there is no rule "nope"'),
        (HEAD + "axes: {}\nbudget: {model: m}", "budget: a memory check also needs gpu_memory and seq_len"),
        (HEAD + "axes: {}\nbudget: {model: m, gpu_memory: 1, seq_len: 1, x: 1}", "no argument x"),
        (HEAD + "axes: {a: [1}", "sweep.yaml:3:"),
        ("axes: {}\nbase: gone.json", ":2:1: base: "),
        ("axes: {}\ndeepspeed: 0.20", ":2:1: deepspeed: "),
        ("axes: {}\nbase: {}", "deepspeed: the file does not name it"),
        ("axes: {}", "base: the file does not name it"),
    ],
    ids=lambda text: text[-24:],
)
def test_a_bad_file_is_refused_with_its_line(load, text, message):
    with pytest.raises(tc.ConfigError, match=re.escape(message)):
        load(text)


def test_a_wandb_grid(wandb):
    parameters = """zero_optimization:
      parameters:
        stage: {values: [2, 3]}
  optimizer.params.lr: {value: 1e-4}
  optimizer: {values: [adam, sgd]}
  zero_optimisation.stage: {value: 1}
  world_size: {min: 1, max: 2}
  dropout: {distribution: q_uniform, min: 0.1, max: 0.3, q: 0.1}
"""
    assert wandb("grid", parameters).axes == {
        STAGE: [2, 3],
        LR: [1e-4],
        "params.optimizer": ["adam", "sgd"],
        "zero_optimisation.stage": [1],
        "world_size": [1, 2],
        "params.dropout": [0.1, 0.2],
    }


@pytest.mark.parametrize(("low", "high", "step"), [(0, 4, 2), (0, 5, 2), (0.1, 0.3, 0.1), (0.1, 0.4, 0.1)])
def test_a_wandb_grid_over_q_uniform_has_numpys_values(wandb, low, high, step):
    numpy = pytest.importorskip("numpy")
    axes = wandb("grid", f"x: {{distribution: q_uniform, min: {low}, max: {high}, q: {step}}}").axes
    assert axes["params.x"] == pytest.approx(numpy.arange(low, high, step).tolist())


def test_run_cap_keeps_the_points_that_wandb_reaches_first(tmp_path):
    file = tmp_path / "wandb.yaml"
    for cap, points in [(3, [(1, 1), (2, 1), (1, 2)]), (9, [(1, 1), (1, 2), (2, 1), (2, 2)])]:
        file.write_text(
            f"method: grid\nrun_cap: {cap}\nparameters: {{z: {{values: [1, 2]}}, a: {{values: [1, 2]}}}}"
        )
        grid = tc.Sweep.load(file, base={}, deepspeed=RELEASE, world_size=1)
        assert [(point.params["z"], point.params["a"]) for point in grid] == points


def test_wandbs_beta_distribution_is_refused_by_name(wandb):
    with pytest.raises(tc.ConfigError, match='the distribution "beta" is not supported'):
        wandb("random", "x: {distribution: beta, a: 1, b: 2}", count=2)


@pytest.mark.parametrize("text", ["a=int(2.5)", "a=extend_list(3)", "a=[1, float (2)]", "a={b: str(1)}"])
def test_hydras_functions_never_become_text(text):
    with pytest.raises(tc.ConfigError, match=r"Hydra's \w+\(\) is not supported"):
        tc.Config().override(text)
    with pytest.raises(tc.ConfigError, match=r"Hydra's int\(\) is not supported"):
        tc.Sweep({}, ["a=choice(int(1.5),2)"], deepspeed=RELEASE, world_size=1)
    assert tc.Config().override("a='int(2.5)'", "b=run(2)") == {"a": "int(2.5)", "b": "run(2)"}


def test_an_interpolation_is_refused_as_one():
    with pytest.raises(tc.ConfigError, match="an interpolation is not supported"):
        tc.Config().override("a.b=${a.c}")


def test_null_is_a_wandb_constant(wandb):
    assert wandb("grid", "x: {value: null}").axes == {"params.x": [None]}


def test_a_wandb_random_search_draws_afresh_and_can_grow():
    def search(**options):
        file = EXAMPLES / "wandb.yaml"
        return list(tc.Sweep.load(file, base=EXAMPLES / "base.json", deepspeed=RELEASE, **options))

    assert len({point.values[LR] for point in search()}) == 20
    assert search(count=30)[:20] == search() != search(seed=1)


@pytest.mark.parametrize(
    ("spec", "scale", "quartiles"),
    [
        ("min: 0.0, max: 4.0", float, [1, 2, 3]),
        ("distribution: log_uniform, min: 0, max: 4", math.log, [1, 2, 3]),
        ("distribution: inv_log_uniform, min: 0, max: 4", math.log, [-3, -2, -1]),
        ("distribution: log_uniform_values, min: 1, max: 1e4", math.log10, [1, 2, 3]),
        ("distribution: inv_log_uniform_values, min: 1, max: 1e4", math.log10, [1, 2, 3]),
        ("distribution: q_log_uniform_values, min: 8, max: 8e4, q: 8", math.log10, [1.9, 2.9, 3.9]),
        ("distribution: normal, mu: 2, sigma: 0.5", float, [1.66, 2, 2.34]),
        ("distribution: log_normal", math.log, [-0.67, 0, 0.67]),
    ],
)
def test_wandb_distributions(wandb, spec, scale, quartiles):
    values = wandb("random", f"x: {{{spec}}}", count=4000).axes["params.x"]
    assert statistics.quantiles(map(scale, values)) == pytest.approx(quartiles, abs=0.1)


@pytest.mark.parametrize(
    ("spec", "shares"),
    [
        ("values: [a, b, c], probabilities: [0.7, 0, 0.3]", {"'a'": 0.7, "'c'": 0.3}),
        ("min: 1, max: 2", {"1": 0.5, "2": 0.5}),
        ("distribution: q_uniform, min: 0, max: 16, q: 8", {"0": 0.25, "8": 0.5, "16": 0.25}),
        ("distribution: q_uniform, min: 0.2, max: 0.3, q: 0.1", {"0.2": 0.5, "0.3": 0.5}),
    ],
)
def test_wandb_discrete_distributions(wandb, spec, shares):
    found = collections.Counter(map(repr, wandb("random", f"x: {{{spec}}}", count=4000).axes["params.x"]))
    assert {value: count / 4000 for value, count in found.items()} == pytest.approx(shares, abs=0.03)


@pytest.mark.parametrize(
    ("method", "spec", "message"),
    [
        ("bayes", "value: 1", ':1:1: method: the method "bayes" is not supported'),
        ("grid", "min: 0.0, max: 1.0", "a grid cannot list the distribution uniform"),
        ("grid", "vaules: [1]", "did you mean values?"),
        ("grid", "min: 1", "a parameter needs"),
        ("grid", "min: 2, max: 1", "min must not be above max"),
        ("random", "values: []", "empty"),
        ("random", "values: [1, 2], probabilities: [1, 1]", "1 in sum"),
        ("random", "distribution: zipf", 'the distribution "zipf" is not supported'),
        ("random", "distribution: log_uniform, min: 1, max: 1000", "finite"),
        ("random", "distribution: log_normal, mu: 1000", "too large"),
    ],
)
def test_a_bad_wandb_file_is_refused(wandb, method, spec, message):
    with pytest.raises(tc.ConfigError, match=re.escape(message)):
        wandb(method, f"x: {{{spec}}}", count=1)


def test_a_wandb_random_search_needs_a_count(wandb):
    with pytest.raises(tc.ConfigError, match="add run_cap"):
        wandb("random", "x: {value: 1}")


@pytest.mark.parametrize(
    "values",
    [
        "1,2.5,a,null,true,'x,y',[1,2],{k:1}",
        "choice(a, 2)",
        "7",
        "'f(x)'",
        "range(4)",
        "range(1, 10, 4)",
        "range(3,-3,-2)",
        "range(start=1, stop=3)",
        "range(0, step=2, stop=5)",
        "range(0, 1, 0.25)",
    ],
)
def test_hydra_reads_an_axis_alike(values):
    parser = pytest.importorskip("hydra.core.override_parser.overrides_parser").OverridesParser.create()
    types = pytest.importorskip("hydra.core.override_parser.types")
    override = parser.parse_override(f"+params.x={values}")
    theirs = list(override.sweep_iterator()) if override.is_sweep_override() else [override.value()]
    theirs = [value.text if isinstance(value, types.QuotedString) else value for value in theirs]
    assert repr(sweep([f"+params.x={values}"]).axes["params.x"]) == repr(theirs)


@pytest.mark.parametrize(
    ("text", "axes"),
    [
        ("a=range(0.1,0.8,0.1)", {"a": [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7]}),
        ("a=range(1e-5,4e-5,1e-5)", {"a": [1e-5, 2e-5, 3e-5]}),
        ("a=range(0.3,-0.1,-0.1)", {"a": [0.3, 0.2, 0.1, 0.0]}),
        ("a=range(1e8,3e8,1e8)", {"a": [1e8, 2e8]}),
        ("a,b=[1,x],[2,y]", {("a", "b"): [(1, "x"), (2, "y")]}),
    ],
)
def test_decimal_steps_are_exact(text, axes):
    assert repr(sweep([text]).axes) == repr(axes)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a", "needs the form key=a,b,c"),
        ("a=", "a: the axis is empty"),
        ("a=range(3,1)", "a: the axis is empty"),
        ("a=range(1,2,3,4)", "must be range(start, stop, step)"),
        ("a=range(0,inf)", "needs numbers"),
        ("a=range(1e-300,1e300)", "differ too much"),
        ("a=interval(0,1)", "interval() is not supported"),
        ("a=1,,2", "a value is missing"),
    ],
)
def test_a_bad_axis_is_refused(text, message):
    with pytest.raises(tc.ConfigError, match=re.escape(message)):
        sweep([text])


def test_leading_zeros_make_a_number_in_a_file_and_text_on_the_command_line(tmp_path):
    (tmp_path / "sweep.yaml").write_text("axes: {params.name: [010, '007']}")
    target = {"base": {"train_batch_size": 8}, "deepspeed": "0.20.3"}
    assert [point.params["name"] for point in tc.Sweep.load(tmp_path / "sweep.yaml", **target)] == [10, "007"]
    assert [point.params["name"] for point in tc.Sweep(axes=["params.name=010,007"], **target)] == [
        "010",
        "007",
    ]
