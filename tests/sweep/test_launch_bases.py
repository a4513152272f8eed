"""Sweeps of launcher files, recipes and scripts: which points they keep, and where each key goes."""

import json
import pickle
import shlex
import shutil
from pathlib import Path

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import trainconf as tc
from support import ROOT
from support.sweeps import AUTO, MICRO, RELEASE, STAGE, fate, laid_over, quietly
from trainconf.cli import main

SIZE, RATE = "trainer.per_device_train_batch_size", "trainer.learning_rate"
VERSIONS = {"transformers": "5.27.1", "accelerate": "1.16.0"}
MACHINE = {"compute_environment": "LOCAL_MACHINE", "num_machines": 1, "num_processes": 8}
FSDP = MACHINE | {
    "distributed_type": "FSDP",
    "mixed_precision": "bf16",
    "fsdp_config": {"fsdp_version": 2, "fsdp_auto_wrap_policy": "TRANSFORMER_BASED_WRAP"},
}
INLINE = MACHINE | {"distributed_type": "DEEPSPEED", "deepspeed_config": {"zero_stage": 3}}
NAMING = INLINE | {"deepspeed_config": {"deepspeed_config_file": "ds.json"}}
ARGUMENTS = {
    "output_dir": "out",
    "per_device_train_batch_size": 1,
    "gradient_accumulation_steps": 2,
    "bf16": True,
    "gradient_checkpointing": True,
}
TRL = {"model_name_or_path": "m", "dataset_name": "d", **ARGUMENTS, "deepspeed": "ds.json"}
LLAMAFACTORY = {"stage": "sft", "do_train": True, "finetuning_type": "full", "template": "qwen"}
LLAMAFACTORY |= {"model_name_or_path": "m", "dataset": "d", **ARGUMENTS, "deepspeed": "ds.json"}
AXOLOTL = {"base_model": "m", "datasets": [{"path": "d", "type": "alpaca"}], "sequence_len": 4096}
AXOLOTL |= {"micro_batch_size": 1, "gradient_accumulation_steps": 2, "learning_rate": 0.001}

OF_TRAINER = {
    SIZE: [1, 4, 64, 0],
    RATE: [2e-5, 1e-4, "fast"],
    "trainer.fp16": [True, False],
    "trainer.gradient_checkpointing": [True, False],
    "trainer.warmup_ratio": [None, 0.1],
    "trainer.lr_scheduler_type": ["linear", "cosine"],
}
OF_DEEPSPEED = {
    STAGE: [1, 2, 3, 7],
    MICRO: ["auto", 1, 4],
    "train_batch_size": ["auto", 16],
    "zero_optimization.stage3_prefetch_bucket_size": [10**6, 10**7],
}
PROCESSES = {"world_size": [2, 8, 32]}
OF_FSDP = {
    "fsdp_config.fsdp_reshard_after_forward": [True, False, "FULL_SHARD"],
    "fsdp_config.fsdp_version": [1, 2],
    "mixed_precision": ["bf16", "no", "bf17"],
}
OF_INLINE = {
    "deepspeed_config.zero_stage": [1, 2, 3, 9],
    "deepspeed_config.offload_param_device": ["none", "cpu"],
}
# For each kind of base: the launcher file, the recipe, the script's command, and the values of the axes.
BASES = {
    "fsdp": (FSDP, None, None, OF_TRAINER | OF_FSDP | PROCESSES),
    "inline": (INLINE, None, None, OF_TRAINER | OF_INLINE | PROCESSES),
    "naming": (NAMING, None, None, OF_TRAINER | OF_DEEPSPEED | PROCESSES),
    "trl": (None, TRL, None, OF_TRAINER | OF_DEEPSPEED | PROCESSES),
    "llamafactory": (None, LLAMAFACTORY, None, OF_TRAINER | OF_DEEPSPEED | PROCESSES),
    "torchrun": (
        None,
        None,
        "torchrun --nproc_per_node {world_size} train.py --deepspeed ds.json {flags}",
        OF_TRAINER | OF_DEEPSPEED | PROCESSES,
    ),
    "accelerate": (
        FSDP,
        None,
        "accelerate launch --config_file launcher.yaml train.py {flags}",
        OF_TRAINER | OF_FSDP | PROCESSES,
    ),
    "command": (
        None,
        LLAMAFACTORY,
        "FORCE_TORCHRUN=1 NPROC_PER_NODE={world_size} llamafactory-cli train recipe.yaml",
        OF_TRAINER | OF_DEEPSPEED | PROCESSES,
    ),
}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / ".git").mkdir()
    shutil.copy(ROOT / "examples/launch/train.py", tmp_path)
    write("ds.json", AUTO)


def write(name, content):
    dump = json.dumps if name.endswith("json") else yaml.dump
    Path(name).write_text(content if isinstance(content, str) else dump(content))
    return name


def write_by_hand(kind, values):
    """The files of a point, made without the sweep. Gives the entry, and what `check` must be told of it."""
    launcher, recipe, command, _ = BASES[kind]
    config, arguments, world_size = AUTO, dict(ARGUMENTS), values.get("world_size", 8)
    for key, value in values.items():
        if key in OF_TRAINER:
            arguments[key.removeprefix("trainer.")] = value
        elif key in OF_DEEPSPEED:
            config = laid_over(config, key.split("."), value)
        elif key != "world_size":
            launcher = laid_over(launcher, key.split("."), value)
    write("ds.json", config)
    entry, told = None, {}
    if launcher:
        entry, told = (
            write("launcher.yaml", launcher | {"num_processes": world_size}),
            {"training_arguments": arguments},
        )
    arguments = {name: value for name, value in arguments.items() if value is not None}
    if recipe:
        entry, told = write("recipe.yaml", recipe | arguments), {"world_size": world_size}
    if command:
        flags = shlex.join(word for name, value in arguments.items() for word in (f"--{name}", str(value)))
        entry, told = write("train.sh", command.format(world_size=world_size, flags=flags) + "\n"), {}
    return entry, told


@pytest.mark.parametrize("kind", BASES)
@settings(
    max_examples=4,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
@given(data=st.data())
def test_generated_sweeps_keep_what_check_passes_and_the_budget_admits(kind, data):
    choices = BASES[kind][3]
    keys = data.draw(st.lists(st.sampled_from(list(choices)), min_size=2, max_size=3, unique=True))
    rows = (st.lists(st.sampled_from(choices[key]), min_size=2, max_size=2, unique_by=repr) for key in keys)
    axes = {key: data.draw(values) for key, values in zip(keys, rows, strict=True)}
    assert_agrees_with_check(kind, axes)


def assert_agrees_with_check(kind, axes):
    budget = tc.Budget(ROOT / "examples/models/llama-3-8b", gpu_memory="H100", seq_len=4096)
    options = {"deepspeed": RELEASE, "versions": VERSIONS, "budget": budget}
    entry, told = write_by_hand(kind, {})
    told = {name: value for name, value in told.items() if name not in axes}
    sweep = tc.Sweep(entry, axes, **told, **options)
    runs = quietly(sweep.runs)
    outcomes = [runs.outcome(index) for index in range(len(sweep))]
    for outcome in outcomes:
        entry, told = write_by_hand(kind, outcome.point.values)
        reasons = fate(tc.check(entry, **told, **options))
        assert outcome.reason in (reasons or {None, "duplicate"}), outcome
        if outcome.reason == "duplicate":
            differing = {
                key for key, value in outcome.point.values.items() if outcome.run.values[key] != value
            }
            assert not differing & {*OF_TRAINER, "world_size", STAGE}
        assert outcome.point.world_size == outcome.point.values.get("world_size", 8)
    assert [outcome.run for outcome in outcomes if outcome.reason is None] == list(runs)
    return runs


@pytest.mark.parametrize("kind", BASES)
def test_every_kind_drops_what_fails_and_what_does_not_fit(kind):
    runs = assert_agrees_with_check(kind, {SIZE: [1, 64], RATE: [1e-5, "fast"]})
    assert [run.index for run in runs] == [0] and runs.dropped["will-not-fit"].count == 1
    assert (runs[0].world_size, runs[0].batch.global_batch) == (8, 16)
    assert pickle.loads(pickle.dumps(runs)) == runs


def sweep(kind, axes, **options):
    entry, told = write_by_hand(kind, {})
    told = {"world_size": 8} if "world_size" in told else {}
    return tc.Sweep(entry, axes, **{"deepspeed": RELEASE, "versions": VERSIONS, **told, **options})


def test_a_launcher_s_run_has_the_id_of_its_config():
    runs = sweep("inline", {STAGE: [2, 3], "trainer.seed": [1], "world_size": [2]}).runs()
    assert [run.config["deepspeed_config"]["zero_stage"] for run in runs] == [2, 3]
    for run in runs:
        assert run.config["num_processes"] == 2
        assert run.id == tc.run_id(run.config, host="transformers", params={"seed": 1}, deepspeed=RELEASE)
    assert tc.Sweep(INLINE, runs.sweep.axes, deepspeed=RELEASE).runs().ids() == runs.ids()


def test_a_script_s_id_depends_on_what_it_trains_and_not_on_how_it_is_written():
    def run_id(text):
        return tc.Sweep(write("train.sh", text), {}, deepspeed=RELEASE).runs().ids()

    shutil.copy("ds.json", "other.json")
    usual = run_id("torchrun --nproc_per_node 2 train.py --deepspeed ds.json --bf16 --learning_rate 2e-5")
    assert usual == ["2-38c28070835d00005409c1c1fa7a859b"]
    assert usual == run_id(
        "LR=0.00002\ntorchrun --master_port 1234 --nproc-per-node=2 train.py --learning-rate=$LR --bf16 True"
        " --output_dir elsewhere --deepspeed ./other.json"
    )
    write("other.json", AUTO | {"zero_optimization": {"stage": 2}})
    others = [
        "torchrun --nproc_per_node 4 train.py --deepspeed ds.json --bf16 --learning_rate 2e-5",
        "torchrun --nproc_per_node 2 train.py --deepspeed other.json --bf16 --learning_rate 2e-5",
        "torchrun --nproc_per_node 2 train.py --deepspeed ds.json --bf16 --learning_rate 2e-5 --seed 1",
    ]
    assert len({id for text in others for id in run_id(text)} - set(usual)) == 3


def test_keys_without_effect_give_duplicates_and_finished_runs_are_skipped():
    axes = {STAGE: [2, 3], "zero_optimization.stage3_prefetch_bucket_size": [1e6, 1e7]}
    runs = sweep("torchrun", axes).runs()
    assert [run.index for run in runs] == [0, 2, 3]
    manifest = runs.write_configs("runs")
    wider = sweep("torchrun", axes | {STAGE: [1, 2, 3]})
    for skip in (manifest, "runs", runs.ids()):
        assert [run.values[STAGE] for run in wider.runs(skip=skip)] == [1]


def test_keys_follow_the_config_that_an_axis_names():
    write("two.json", AUTO | {"zero_optimization": {"stage": 2}})
    axes = {"trainer.deepspeed": ["ds.json", "two.json", "absent.json"], "steps_per_print": [5]}
    runs = sweep("torchrun", axes).runs()
    assert [(run.config["zero_optimization"]["stage"], run.config["steps_per_print"]) for run in runs] == [
        (3, 5),
        (2, 5),
    ]
    assert runs.outcome(2).reason == "missing-file"


def test_a_recipe_takes_its_own_keys_and_the_trainer_s_names():
    axes = {SIZE: [2], "sequence_len": [1024, 2048], "datasets.0.path": ["e"]}
    runs = tc.Sweep(write("recipe.yml", AXOLOTL), axes, world_size=2).runs()
    changed = {"micro_batch_size": 2, "datasets": [{"path": "e", "type": "alpaca"}]}
    assert [run.config for run in runs] == [
        AXOLOTL | changed | {"sequence_len": size} for size in (1024, 2048)
    ]
    assert runs[0].batch.global_batch == 8


def test_a_framework_s_command_takes_the_world_size_in_its_variable():
    [run] = runs = sweep("command", {"world_size": [4]}).runs()
    runs.write_configs("runs")
    assert "NPROC_PER_NODE=4 llamafactory-cli" in Path("runs", run.id, "train.sh").read_text()


def test_constraints_read_the_launch():
    where = ["global_batch <= 32", "trainer.gradient_accumulation_steps == 2", "mixed_precision == 'bf16'"]
    runs = sweep("accelerate", {SIZE: [1, 2, 4], "mixed_precision": ["bf16", "no"]}, where=where).runs()
    assert [run.index for run in runs] == [0, 2]


def test_a_pickle_keeps_the_files_as_they_were(monkeypatch):
    runs = sweep("torchrun", {STAGE: [2, 3]}).runs()
    stored, expected = pickle.dumps(runs), list(runs)
    write("train.sh", "exit\n")
    write("ds.json", {"train_batch_size": 1})
    monkeypatch.chdir("/")
    assert list(pickle.loads(stored).sweep.runs()) == expected


def test_sweep_files_and_wandb_files_take_a_script(capsys):
    write_by_hand("torchrun", {})
    write("sweep.yaml", {"base": "train.sh", "axes": {RATE: [1e-5, 2e-5], STAGE: [2]}})
    search = {"learning_rate": {"values": [1e-5, 2e-5]}, STAGE: {"value": 2}}
    write("wandb.yaml", {"method": "grid", "parameters": search})
    ids = tc.Sweep.load("sweep.yaml").runs().ids()
    assert len(ids) == 2 and tc.Sweep.load("wandb.yaml", base="train.sh").runs().ids() == ids
    assert main(["sweep", "train.sh", f"{RATE}=1e-5,2e-5", f"{STAGE}=2", "--out", "runs"]) == 0
    assert f"start the first with: bash runs/{ids[0]}/train.sh" in capsys.readouterr().out


def test_the_command_deletes_a_recipe_s_key():
    write_by_hand("trl", {})
    assert main(["sweep", "recipe.yaml", "~deepspeed", "--world-size=1", "--manifest=runs.jsonl"]) == 0
    header, run = map(json.loads, Path("runs.jsonl").read_text().splitlines())
    assert (header["kind"], run["files"]) == ("trl", ["recipe.yaml"]) and "deepspeed" not in run["config"]


@pytest.mark.parametrize(
    ("script", "axes", "message"),
    [
        ("echo nothing", {}, "no command in it is seen to start a training"),
        (
            "for s in 1 2; do torchrun train.py --seed $s --learning_rate 1; done",
            {},
            "starts 2 trainings, on line 1",
        ),
        ("torchrun train.py --bf16 \\ \n --seed 1", {}, "the shell breaks"),
        ("torchrun train.py", {"learning_rate": [1]}, "as trainer.learning_rate"),
        ("torchrun train.py", {"gradient_cliping": [1]}, "did you mean gradient_clipping"),
        ("torchrun train.py", {STAGE: [2]}, "has no DeepSpeed config"),
        ("torchrun train.py --deepspeed '{\"train_batch_size\": 8}'", {STAGE: [2]}, "is no file"),
        ("python train.py --learning_rate 1", {"world_size": [2]}, "cannot change it"),
        ("torchrun --nnodes 2 train.py", {"world_size": [3]}, "2 nodes cannot share 3"),
        ("torchrun --nproc_per_node $N train.py", {}, r"since \$N is not set"),
        ("source inner.sh", {RATE: [1]}, "inner.sh:1:1: trainer.learning_rate: .* sweep that one"),
        (
            "accelerate launch --config_file l.yaml train.py",
            {"world_size": [2], "num_processes": [2]},
            "keep one",
        ),
        (
            "accelerate launch --config_file l.yaml train.py",
            {"zero_optimization.overlap_comm": [True]},
            "builds",
        ),
    ],
)
def test_what_cannot_be_swept_is_refused(script, axes, message):
    write("inner.sh", "torchrun train.py\n")
    write("l.yaml", INLINE)
    with pytest.raises(tc.ConfigError, match=message):
        tc.Sweep(write("train.sh", script + "\n"), axes).runs()


def test_a_value_that_no_copy_holds_gets_a_warning():
    with pytest.warns(tc.ConfigWarning, match="has no place for params.data or trainer.seed"):
        sweep("fsdp", {"params.data": ["a", "b"], "trainer.seed": [1, 2]}).runs().write_configs("runs")
    with pytest.warns(tc.ConfigWarning, match="sequence_length may be misspelt"):
        tc.Sweep(AXOLOTL, {"sequence_length": [1, 2]}, world_size=1).runs()


def test_a_budget_reads_the_model_and_the_length_from_the_recipe(capsys):
    model = str(ROOT / "examples/models/llama-3-8b")
    write("recipe.yaml", LLAMAFACTORY | {"model_name_or_path": model, "cutoff_len": 2048})
    line = "sweep recipe.yaml cutoff_len=1024,131072 --world-size 8 --gpu H100 --format json"
    assert main(line.split()) == 0
    summary = json.loads(capsys.readouterr().out)
    [dropped] = summary["dropped"]
    assert (summary["runs"], dropped["reason"], dropped["example"]["index"]) == (1, "will-not-fit", 1)
    with pytest.warns(tc.ConfigWarning, match="point 1 and any like it are kept but may not fit"):
        axes = {"model_name_or_path": [model, "./absent"]}
        tc.Sweep("recipe.yaml", axes, world_size=8, budget=tc.Budget(gpu_memory="H100")).runs()
