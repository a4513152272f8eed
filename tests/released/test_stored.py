"""Pickles, sweep files, manifests and job folders of version 0.1.0 open whole. Never write `stored` again."""

import base64
import json
import os
import pickle
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

import pytest

import trainconf as tc

pytestmark = pytest.mark.filterwarnings("ignore:the axis zero_optimization.sub_group_size has no effect")

STORED = Path(__file__).parent / "stored"
MODEL = json.loads((STORED / "model.json").read_text())
# Stands for the folder that the jobs were written in, which their scripts name.
WRITTEN_IN = "/project"
COMMAND = "train.py --deepspeed {config} --seed {params.seed}"


def lines(name):
    return [json.loads(line) for line in (STORED / name).read_text().splitlines()]


def budget():
    return tc.Budget(MODEL, gpu_memory="H100", seq_len=128, checkpointing=True, lora_rank=8)


def sweep(seeds=(0,)):
    axes = {
        "zero_optimization.sub_group_size": [100, 200],
        "train_micro_batch_size_per_gpu": [2, 3, 4],
        "world_size": [1, 2],
        "params.seed": seeds,
    }
    return tc.Sweep(STORED / "base.json", axes, deepspeed="0.20.3", where=["accumulation < 8"])


# What each pickle was made from. Results that later versions may word or compute anew are not listed.
MADE_FROM = {
    "Config": lambda: tc.Config({"a": [1, 0.0, 1e-8, None, True, "é"], "b": {"c": {}}}),
    "Batch": lambda: tc.solve_batch(world_size=4, global_batch=32, micro_batch=2),
    "Difference": lambda: tc.Difference("zero_optimization.stage", 2, 3),
    "InitPlan": lambda: tc.plan_init("mixed", fsdp={}, rank=1),
    "Budget": budget,
    "Sweep": sweep,
    "Sweep from a file": lambda: tc.Sweep.load(STORED / "sweep.yaml"),
    "Point": lambda: sweep()[2],
    "Run": lambda: sweep().runs()[0],
    "Runs": lambda: sweep().runs(),
    "Runs of a shard": lambda: sweep().runs().shard(1, 2),
    "Runs with some skipped": lambda: sweep().runs(skip=sweep().runs().ids()[:1]),
}


def assert_holds(found, recorded):
    """An object may have gained attributes, but has all that it had."""
    if isinstance(recorded, dict) and "type" in recorded and "attributes" in recorded:
        assert isinstance(found, getattr(tc, recorded["type"]))
        for name, value in recorded["attributes"].items():
            assert_holds(getattr(found, name), value)
        if "items" in recorded:
            assert_holds(list(found), recorded["items"])
    elif isinstance(recorded, dict):
        assert isinstance(found, Mapping) and list(map(str, found)) == list(recorded)
        assert_holds(list(found.values()), list(recorded.values()))
    elif isinstance(recorded, list):
        for item, expected in zip(found, recorded, strict=True):
            assert_holds(item, expected)
    else:
        assert found == recorded


@pytest.mark.parametrize("protocol", [2, 5])
@pytest.mark.parametrize("row", lines("pickles.jsonl"), ids=lambda row: row["name"])
def test_a_pickle_opens_whole(row, protocol):
    found = pickle.loads(base64.b64decode(row[f"protocol {protocol}"]))
    again = pickle.loads(pickle.dumps(found))
    assert_holds(found, row["holds"])
    assert_holds(again, row["holds"])
    assert (repr(again), str(again)) == (repr(found), str(found))
    if not isinstance(found, Exception):
        assert again == found
    if row["name"] in MADE_FROM:
        assert found == MADE_FROM[row["name"]]()


def unpickled(name):
    [row] = [row for row in lines("pickles.jsonl") if row["name"] == name]
    return pickle.loads(base64.b64decode(row["protocol 5"]))


def test_what_was_pickled_still_works(tmp_path):
    runs = unpickled("Runs")
    assert unpickled("Sweep").runs().ids() == runs.ids()
    assert [runs.outcome(index).reason for index in (0, 1, 2, 7)] == [
        "constraint",
        None,
        "batch-mismatch",
        "duplicate",
    ]
    assert {run.params["seed"] for run in sweep(seeds=[0, 1]).runs(skip=runs)} == {1}
    config, launcher = unpickled("Plan").save(tmp_path)
    assert tc.load(config) == unpickled("Plan").config and tc.check(launcher, deepspeed="0.20.3").ok


def assert_lists(manifest, runs):
    header, *recorded = lines(manifest)
    assert header["points"] == len(runs.sweep)
    for run, line in zip(runs, recorded, strict=True):
        batch = {name: getattr(run.batch, name) for name in line["batch"]}
        assert {name: getattr(run, name) for name in line} | {"batch": batch} == line


def test_a_sweep_file_gives_the_runs_of_its_manifest():
    assert_lists("sweep.manifest.jsonl", tc.Sweep.load(STORED / "sweep.yaml").runs())


def test_a_wandb_file_draws_the_same_runs():
    search = tc.Sweep.load(
        STORED / "wandb.yaml",
        base=tc.load(STORED / "base.json").override("~scheduler"),
        deepspeed="0.20.3",
        world_size=2,
    )
    assert_lists("wandb.manifest.jsonl", search.runs())


def test_a_new_manifest_says_all_that_an_old_one_did(tmp_path):
    sweep().runs().write_manifest(tmp_path / "new.jsonl")
    written = map(json.loads, (tmp_path / "new.jsonl").read_text().splitlines())
    for new, old in zip(written, lines("configs/manifest.jsonl"), strict=True):
        old.pop("trainconf", None)
        assert {name: new[name] for name in old} == old


@pytest.mark.parametrize("skip", ["configs", "configs/manifest.jsonl"])
def test_a_wider_sweep_skips_the_stored_runs(skip):
    rest = sweep(seeds=[0, 1]).runs(skip=STORED / skip)
    assert rest.ids() == sweep(seeds=[1]).runs().ids()


def test_stored_configs_give_the_ids_that_they_are_named_by():
    _, *runs = lines("configs/manifest.jsonl")
    assert len(runs) == 3
    for run in runs:
        target = {"world_size": run["world_size"], "params": run["params"], "deepspeed": "0.20.3"}
        assert tc.run_id(STORED / "configs" / f"{run['id']}.json", **target) == run["id"]


@pytest.fixture
def jobs(tmp_path):
    """The stored job folder. Of its three runs, one has finished, one is in the queue and one has failed."""
    folder = Path(shutil.copytree(STORED / "jobs", tmp_path / "jobs"))
    for script in [folder / "submit.sh", *folder.glob("*.sbatch")]:
        script.write_text(script.read_text().replace(WRITTEN_IN, str(tmp_path)))
    return folder


def submitted_by(script, tmp_path):
    """The ids that a script submits to stand-ins for Slurm's commands."""
    tools = tmp_path / "tools"
    tools.mkdir()
    for name, output in {"sbatch": "200", "squeue": "101_1", "scontrol": "MaxArraySize = 1001"}.items():
        (tools / name).write_text(f"#!/bin/sh\necho {output}\n")
        (tools / name).chmod(0o755)
    path = f"{tools}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(["bash", script], env={"PATH": path}, check=True, timeout=60, capture_output=True)
    tasks = map(str.split, script.with_name("submitted.txt").read_text().splitlines())
    return sorted(id for task, id in tasks if task.startswith("200_"))


def test_a_job_folder_gives_its_finished_runs_to_skip(jobs):
    [finished] = (path.name for path in (jobs / "done").iterdir())
    ids = sweep().runs().ids()
    ids.remove(finished)
    assert sweep().runs(skip=jobs).ids() == ids


def test_a_wider_sweep_resumes_in_a_stored_job_folder(jobs, tmp_path):
    earlier = dict(map(str.split, (jobs / "submitted.txt").read_text().splitlines()))
    script = sweep(seeds=[0, 1]).runs().write_slurm(jobs, COMMAND, gpus_per_node=2)
    assert submitted_by(script, tmp_path) == sorted([earlier["101_0"], *sweep(seeds=[1]).runs().ids()])
