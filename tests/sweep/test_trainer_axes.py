"""`trainer.NAME` axes over a DeepSpeed config."""

import json
import pickle
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import trainconf as tc
from support import ROOT
from support.sweeps import AUTO, BASE, LR, MICRO, RELEASE, STAGE, fate, quietly, sweep
from trainconf.cli import main

SIZE, STEPS = "trainer.per_device_train_batch_size", "trainer.gradient_accumulation_steps"
MODEL = ROOT / "examples/models/llama-3-8b"
SCHEDULED = tc.merge(
    AUTO,
    {
        "optimizer": {"type": "AdamW", "params": dict.fromkeys(["lr", "betas", "weight_decay"], "auto")},
        "scheduler": {
            "type": "WarmupDecayLR",
            "params": dict.fromkeys(["warmup_max_lr", "warmup_num_steps", "total_num_steps"], "auto"),
        },
    },
)
VALUES = {
    SIZE: [1, 4, 64, 0, "many", None],
    STEPS: [1, 2, 4, -1],
    "trainer.learning_rate": [2e-5, 1e-4, -1.0, "fast"],
    "trainer.bf16": [True, False, None],
    "trainer.fp16": [True, False],
    "trainer.adam_beta2": [0.95, 0.999, 2],
    "trainer.max_grad_norm": [1.0, 0],
    "trainer.warmup_steps": [0, 0.1, 10, -5],
    "trainer.warmup_ratio": [0.1, 2],
    "trainer.max_steps": [100, -1],
    "trainer.optim": ["adamw_torch", "adafactor", "unheard_of", 3],
    "trainer.gradient_checkpointing": [True, False],
    "trainer.auto_find_batch_size": [True, False],
    "trainer.fsdp": ["", "full_shard"],
    "trainer.save_steps": [10, 2.5],
    "trainer.lr_scheduler_kwargs": [{"min_lr": 0.1}, "{bad"],
    "trainer.lr_scheduler_kwargs.num_cycles": [1, 2],
    "trainer.num_generations": [1, 4, 7],
    "trainer.lora_r": [8, 16],
    "trainer.learning_rat": [1e-5, 1e-4],
    "params.data": ["a", "b"],
    STAGE: [1, 2, 3],
    MICRO: ["auto", 1, 4],
    LR: ["auto", 2e-5],
    "train_batch_size": ["auto", 32],
    "bf16.enabled": ["auto", True, False],
    "world_size": [1, 8, 14],
}
GIVEN = {"save_strategy": "steps", "adam_beta1": 0.9, "max_steps": 50, "bf16": True}
GIVEN |= {"per_device_train_batch_size": 4, "gradient_accumulation_steps": 2}


def budget(**more):
    return tc.Budget(MODEL, gpu_memory="H100", seq_len=4096, **more)


@st.composite
def axes(draw):
    keys = draw(st.lists(st.sampled_from(list(VALUES)), min_size=1, max_size=5, unique=True))
    values = (st.lists(st.sampled_from(VALUES[key]), min_size=2, max_size=3, unique_by=repr) for key in keys)
    return {key: draw(each) for key, each in zip(keys, values, strict=True)}


def assert_keeps_what_check_passes(grid, **options):
    runs, target = quietly(grid.runs), {"deepspeed": RELEASE, "host": "transformers"}
    firsts, counts = {}, {}
    for point in grid:
        arguments = point.training_arguments
        report = tc.check(
            point.config, world_size=point.world_size, training_arguments=arguments, **target, **options
        )
        if not (reasons := fate(report)):
            id = tc.run_id(
                point.config, world_size=point.world_size, params=point.params | arguments, **target
            )
            firsts.setdefault(id, point.index)
        for reason in reasons:
            counts[reason] = counts.get(reason, 0) + 1
    assert [(run.id, run.index) for run in runs] == list(firsts.items())
    assert [run.batch for run in runs] == [grid[run.index].batch for run in runs]
    for reason, each in runs.dropped.items():
        assert each.example.message and (reason == "duplicate" or each.count <= counts[reason])
    return runs


@settings(max_examples=80, derandomize=True, deadline=None, database=None)
@given(
    st.sampled_from([AUTO, SCHEDULED, BASE]),
    axes(),
    st.sampled_from([{"seed": 1}, GIVEN]),
    st.sampled_from(["4.30.0", "4.46.3", "5.27.1", "9.0.0"]),
    st.sampled_from([None, budget()]),
)
def test_generated_sweeps_keep_what_check_passes(base, axes, arguments, transformers, budget):
    options = {"versions": {"transformers": transformers}, "budget": budget}
    assert_keeps_what_check_passes(sweep(axes, base, training_arguments=arguments, **options), **options)


def test_a_fine_tuning_sweep_keeps_what_can_start_and_fits():
    axes = {
        "trainer.learning_rate": [5e-6, 1e-5, 2e-5, 4e-5, 8e-5],
        "trainer.warmup_steps": [0.03, 0.1],
        SIZE: [1, 2, 4, 8, 64],
        STEPS: [1, 4],
        STAGE: [2, 3],
    }
    options = {"budget": budget(), "versions": {"transformers": "5.27.1"}}
    arguments = {"bf16": True, "gradient_checkpointing": True}
    grid = sweep(axes, AUTO, world_size=16, training_arguments=arguments, **options)
    runs = assert_keeps_what_check_passes(grid, **options)
    assert list(runs.dropped) == ["will-not-fit"] and 0 < len(runs) <= 160
    assert 64 not in {run.batch.micro_batch for run in runs}


def test_arguments_fill_the_batch_of_runs_constraints_tables_and_manifests(tmp_path):
    import pyarrow

    where = ["global_batch <= 64", "trainer.seed == 7", "params.per_device_train_batch_size != 2"]
    runs = sweep({SIZE: [1, 2, 4], STEPS: [1, 4]}, AUTO, training_arguments={"seed": 7}, where=where).runs()
    assert [run.batch.global_batch for run in runs] == [8, 32, 32]
    assert pyarrow.table(runs)["global_batch"].to_pylist() == [8, 32, 32]
    runs.write_manifest(tmp_path / "runs.jsonl")
    header, *_, last = map(json.loads, (tmp_path / "runs.jsonl").read_text().splitlines())
    expected = {"seed": 7, "per_device_train_batch_size": 4, "gradient_accumulation_steps": 1}
    assert (last["training_arguments"], runs[2].training_arguments) == (expected, expected)
    assert (header["host"], last["batch"]["global_batch"], last["params"]) == ("transformers", 32, {})
    assert last["config"][MICRO] == "auto"
    assert pickle.loads(pickle.dumps(runs)) == runs


@pytest.mark.parametrize(
    ("base", "axes", "reason"),
    [
        (AUTO, {"trainer.bf16": [True], "trainer.fp16": [False, True]}, "precision-conflict"),
        (AUTO | {MICRO: 2}, {SIZE: [2, 4]}, "trainer-mismatch"),
        (AUTO, {"trainer.learning_rate": [1e-5, "fast"]}, "trainer-invalid-argument"),
        (AUTO, {"trainer": [{"learning_rate": 1e-5}, {"learning_rat": 1e-5}]}, "trainer-unknown-argument"),
    ],
)
def test_what_the_trainer_refuses_is_dropped(base, axes, reason):
    runs = sweep(axes, base).runs()
    assert ([run.index for run in runs], list(runs.dropped)) == ([0], [reason])


def test_the_release_decides_which_arguments_exist():
    def kept(release):
        return len(sweep({"trainer.warmup_ratio": [0.1]}, AUTO, versions={"transformers": release}).runs())

    assert (kept("4.46.3"), kept("5.27.1")) == (1, 0)


def test_a_run_keeps_its_id_when_a_param_becomes_an_argument():
    before = quietly(sweep({"params.learning_rate": [1e-5, 2e-5]}, AUTO, params={"bf16": True}).runs)
    after = sweep({"trainer.learning_rate": [1e-5, 2e-5]}, AUTO, training_arguments={"bf16": True}).runs()
    assert before.ids() == after.ids() and len(after) == 2


@pytest.mark.parametrize(
    ("base", "axes", "warning"),
    [
        (AUTO, {"params.learning_rate": [1e-5]}, "nothing checks params.learning_rate; sweep .* trainer.l"),
        (AUTO, {"learning_rate": [1e-5]}, "sweep the Trainer's argument as trainer.learning_rate"),
        (SCHEDULED, {LR: [1e-5, 2e-5]}, 'leave the key "auto" and sweep trainer.learning_rate'),
        (SCHEDULED, {"trainer.lr_scheduler_type": ["linear", "cosine"]}, "no effect .* replaces the Train"),
        (AUTO, {"trainer.lr_scheduler_type": ["linear", "cosin"]}, "did you mean .?cosine"),
        (AUTO, {"trainer.my_dropout": [0.1]}, "trainer.my_dropout is not checked"),
    ],
)
def test_an_axis_that_misses_the_trainer_gets_a_warning(base, axes, warning):
    with pytest.warns(tc.ConfigWarning) as caught:
        assert len(sweep(axes, base).runs()) > 0
    assert re.search(warning, str(caught[0].message))


@pytest.mark.parametrize(
    ("options", "message"),
    [({"host": "deepspeed"}, "needs the host"), ({"params": {"seed": 1}}, "params.seed: .* keep one")],
)
def test_an_argument_that_cannot_be_used_is_refused(options, message):
    with pytest.raises(tc.ConfigError, match=message):
        sweep({"trainer.seed": [1, 2]}, AUTO, **options)


def test_a_section_named_trainer_stays_a_section():
    grid = sweep({"trainer.epochs": [1, 2]}, BASE | {"trainer": {}}, where="trainer.epochs == 2")
    [run] = quietly(grid.runs)
    assert (run.config["trainer"], run.training_arguments, grid.host) == ({"epochs": 2}, {}, "deepspeed")

    # As version 0.1.0 pickled such a sweep, whose base did not need the section.
    options = {"deepspeed": RELEASE, "host": "deepspeed", "world_size": 8}
    old = object.__new__(tc.Sweep)
    axes = [(["trainer.epochs"], [[2]])]
    old.__setstate__({"version": 1, "base": BASE, "axes": axes, "options": options, "samples": []})
    assert quietly(old.runs).ids() == [run.id]


def test_the_host_is_inferred_unless_deepspeed_alone_can_run_the_config():
    assert sweep({STAGE: [2, 3]}, AUTO).host == tc.check(AUTO).host == "transformers"
    assert sweep({MICRO: ["auto", 4]}, BASE).host == "deepspeed"
    dropped = tc.merge(BASE, {"zero_optimization": {"reduce_bucket_size": "auto"}})
    assert sweep({STAGE: [2, 3]}, dropped).host == "deepspeed"


def test_wandb_files_and_the_command_line_reach_the_trainer(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ds.json").write_text(json.dumps(AUTO))
    names = {"gradient_accumulation_steps": [1, 4], "per_device_train_batch_size": [2], "data": ["a"]}
    search = {"method": "grid", "parameters": {name: {"values": values} for name, values in names.items()}}
    (tmp_path / "wandb.json").write_text(json.dumps(search))
    grid = tc.Sweep.load("wandb.json", base="ds.json", deepspeed=RELEASE, world_size=8)
    assert list(grid.axes) == [STEPS, SIZE, "params.data"]
    assert [(run.config, run.batch.global_batch) for run in grid.runs()] == [(AUTO, 16), (AUTO, 64)]

    line = f"wandb.json {SIZE}=1 +trainer.seed=range(2) --base ds.json --deepspeed {RELEASE} --world-size 8"
    assert main(["sweep", *line.split(), "--trainer-arg=bf16=true", "--manifest=runs.jsonl"]) == 0
    _, *rows = map(json.loads, (tmp_path / "runs.jsonl").read_text().splitlines())
    assert [row["batch"]["global_batch"] for row in rows] == [8, 8, 32, 32]
    assert [row["training_arguments"]["bf16"] for row in rows] == [True] * 4


def test_a_run_that_the_budget_cannot_judge_gets_a_warning():
    arguments = {"bf16": True, "gradient_checkpointing": True}
    grid = sweep({SIZE: [1, None]}, AUTO, training_arguments=arguments, budget=budget())
    with pytest.warns(
        tc.ConfigWarning, match="point 1 .* may not fit the GPU, since the micro batch is not known"
    ):
        assert len(grid.runs()) == 2
