"""The job scripts under a real Slurm, training with the real DeepSpeed."""

import json
import sys

import pytest

import trainconf as tc
from support import ROOT, slurm
from support.sweeps import sweep

EXAMPLES = ROOT / "examples" / "sweep"
AWKWARD = ["a b", 'it\'s "so"', "$(touch hit) `touch hit`; *", "two\nlines\r\n#SBATCH --nodes=9", "é\\%j", ""]
ACCELERATED = """\
import accelerate, deepspeed, torch
deepspeed.ops.__compatible_ops__["deepspeed_shm_comm"] = False
host = accelerate.Accelerator(kwargs_handlers=[accelerate.InitProcessGroupKwargs(backend="gloo")])
model = torch.nn.Linear(4, 1)
engine, _ = host.prepare(model, accelerate.utils.DummyOptim(model.parameters()))
for _ in range(4):
    with host.accumulate(engine):
        host.backward(engine(torch.randn(4, 4)).square().mean())
stage = int(engine.zero_optimization_stage())
print(f"{engine.world_size} ranks, stage {stage}, {engine.global_steps} steps")
host.wait_for_everyone()
torch.distributed.destroy_process_group()
"""
NEVER_RUN = "never.py {config} {params.seed}"
RECORDER = """\
import json, os, sys
record = {"arguments": sys.argv[2:], "folder": os.getcwd(), **os.environ}
with open(f"{sys.argv[1]}.{os.environ['RANK']}.json", "w") as file:
    json.dump(record, file)
"""


@pytest.fixture(scope="module")
def cluster():
    slurm.require()
    with slurm.cluster() as started:
        yield started


def names(folder):
    return sorted(path.name.split(".")[0] for path in folder.iterdir())


def logs(folder):
    return "\n".join(path.read_text(errors="replace")[-2500:] for path in (folder / "logs").iterdir())


def test_a_killed_task_alone_runs_again(cluster, tmp_path):
    jobs = tmp_path / "jobs"
    assert "3 runs" in cluster.run(sys.executable, EXAMPLES / "slurm_jobs.py", jobs, "--no-gpus")
    runs = {run["id"]: run for run in map(json.loads, (jobs / "manifest.jsonl").read_text().splitlines()[1:])}

    assert "3 submitted, 0 in the queue already, 0 finished" in cluster.run("bash", jobs / "submit.sh")
    assert "0 submitted, 3 in the queue already" in cluster.run("bash", jobs / "submit.sh")
    tasks = dict(line.split() for line in (jobs / "submitted.txt").read_text().splitlines())
    steps = ["squeue", "--noheader", "--steps", "--format=%i"]
    started = slurm.wait_for(
        lambda: [s for s in cluster.run(*steps).split() if s.endswith(".0")], "a training"
    )
    victim = started[0].removesuffix(".0")
    cluster.run("scancel", victim)
    cluster.drain()
    assert names(jobs / "done") == names(jobs / "results") == sorted(set(runs) - {tasks[victim]}), logs(jobs)
    written = {path: path.stat().st_mtime_ns for path in (jobs / "results").iterdir()}

    assert "1 submitted, 0 in the queue already, 2 finished" in cluster.run("bash", jobs / "submit.sh")
    cluster.drain()
    assert names(jobs / "done") == sorted(runs), logs(jobs)
    assert len(names(jobs / "logs")) == 4
    assert written == {path: path.stat().st_mtime_ns for path in written}
    for id, run in runs.items():
        result = json.loads((jobs / "results" / f"{id}.json").read_text())
        assert result.pop("loss") < result.pop("first_loss")
        assert result == {
            "run_id": id,
            "seed": 1,
            "stage": run["values"]["zero_optimization.stage"],
            "world_size": run["world_size"],
            "accumulation": run["batch"]["accumulation"],
        }
    assert "0 submitted, 0 in the queue already, 3 finished" in cluster.run("bash", jobs / "submit.sh")


def test_accelerate_trains_on_two_nodes(cluster, tmp_path):
    base = tc.load(EXAMPLES / "base.json").override(
        "gradient_accumulation_steps=2", "zero_optimization.stage=1"
    )
    (run,) = runs = tc.Sweep(base, {"world_size": [2]}, deepspeed="installed", host="accelerate").runs()
    (tmp_path / "train.py").write_text(ACCELERATED)
    # The user's own default, which Accelerate refuses beside a DeepSpeed file.
    (tmp_path / "accelerate").mkdir()
    default = "distributed_type: DEEPSPEED\nmixed_precision: fp16\ndeepspeed_config: {zero_stage: 3}"
    (tmp_path / "accelerate" / "default_config.yaml").write_text(default)
    options = {"gpus_per_node": 1, "request_gpus": False, "launcher": "accelerate"}
    submit = runs.write_slurm(tmp_path / "jobs", [tmp_path / "train.py"], **options)
    cluster.run("bash", submit, f"--export=ALL,HF_HOME={tmp_path}")
    cluster.drain()
    assert names(tmp_path / "jobs" / "done") == [run.id], logs(tmp_path / "jobs")
    (log,) = (tmp_path / "jobs" / "logs").iterdir()
    assert log.read_text().count("2 ranks, stage 1, 2 steps") == 2


def test_values_stay_text_on_two_nodes(cluster, tmp_path, monkeypatch):
    work = tmp_path / "my $HOME's work"
    work.mkdir()
    monkeypatch.chdir(work)
    (work / "record.py").write_text(RECORDER)
    params = {f"p{at}": text for at, text in enumerate(AWKWARD)}
    (run,) = runs = sweep({"world_size": [2]}, params=params).runs()
    jobs, comment = work / 'a "50%j" #1', 'it\'s "#1" \\ $(touch hit)'
    command = [
        "record.py",
        "{id}",
        "{config}",
        "{{x}}",
        "{accumulation}",
        *(f"{{params.{key}}}" for key in params),
    ]
    submit = runs.write_slurm(jobs, command, gpus_per_node=1, request_gpus=False, sbatch={"comment": comment})

    cluster.run("bash", submit, "--hold", cwd=tmp_path)
    assert cluster.run("squeue", "--noheader", "--format=%k").strip() == comment
    cluster.run("scontrol", "release", *cluster.queue())
    cluster.drain()
    assert names(jobs / "done") == [run.id], logs(jobs)
    for rank, node in enumerate(slurm.NODES):
        seen = json.loads((work / f"{run.id}.{rank}.json").read_text())
        config = str(jobs / "configs" / f"{run.id}.json")
        assert seen["arguments"] == [config, "{x}", "8", *AWKWARD]
        assert (seen["folder"], seen["SLURMD_NODENAME"], seen["WORLD_SIZE"]) == (str(work), node, "2")
        assert (seen["TRAINCONF_CONFIG"], json.loads(seen["TRAINCONF_PARAMS"])) == (config, params)
    assert len(names(jobs / "logs")) == 1
    assert not list(tmp_path.rglob("hit"))


def test_arrays_split_at_the_clusters_limit(cluster, tmp_path):
    runs = sweep({"params.seed": range(10), "world_size": [1]}).runs()
    options = {"gpus_per_node": 1, "request_gpus": False}
    submit = runs.write_slurm(tmp_path, NEVER_RUN, **options)
    assert "MaxArraySize is 4" in cluster.run("bash", submit, "--hold", check=False)
    assert cluster.queue() == []

    runs.write_slurm(tmp_path, NEVER_RUN, max_array_size=slurm.MAX_ARRAY_SIZE, **options)
    (tmp_path / "done" / runs[1].id).touch()
    printed = cluster.run("bash", submit, "--hold")
    assert [line.split()[3] for line in printed.splitlines()[:3]] == ["0,2-3", "0-3", "0-1"]
    assert len(cluster.queue()) == 9

    # The sweep grows at its front, which moves every run to another task.
    more = sweep({"params.seed": range(-1, 10), "world_size": [1]}).runs()
    more.write_slurm(tmp_path, NEVER_RUN, max_array_size=slurm.MAX_ARRAY_SIZE, **options)
    assert "1 submitted, 9 in the queue already, 1 finished" in cluster.run("bash", submit, "--hold")
    assert more.sweep.runs(skip=tmp_path).dropped["skipped"].count == 1
    cluster.run("scancel", "--partition=all")
    cluster.drain()
