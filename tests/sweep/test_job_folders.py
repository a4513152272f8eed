"""A folder that is rewritten, killed or shared loses no run and trains none twice. Slurm is a stand-in."""

import json
import os
import random
import re
import shutil
import subprocess
import sys
import time
import warnings
from pathlib import Path

import pytest

import trainconf as tc
from support import ROOT
from support.sweeps import BASE, RELEASE, STAGE, sweep
from trainconf import cli

COMMAND = "true {config} {params.s}"
STAND_INS = {
    "sbatch": 'echo "$*" >> "$0.calls"; echo "200${CLUSTER:+;$CLUSTER}"',
    "squeue": 'case "$*" in *--clusters=far*) echo 200_0;; esac',
    "scontrol": "",
    "srun": 'shift 2; SLURM_NODEID=0 exec "$@"',
}
WRITER = f"""\
import sys, trainconf as tc
axes = {{"params.s": [int(seed) for seed in sys.argv[1].split(",")], "world_size": [1, 2, 4, 8]}}
runs = tc.Sweep({BASE}, axes, deepspeed="{RELEASE}").runs()
print(flush=True)
for _ in range(int(sys.argv[2])):
    runs.write_slurm("jobs", "{COMMAND}", gpus_per_node=8, max_array_size=1)
    runs = runs[::-1]
"""


@pytest.fixture(autouse=True)
def _stand_ins(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, body in STAND_INS.items():
        Path(name).write_text(f"#!/bin/sh\n{body}\n")
        Path(name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")


def write(seeds=(0, 1), command=COMMAND, **options):
    runs = sweep({"params.s": seeds}, **options).runs()
    runs.write_slurm("jobs", command, gpus_per_node=8, launcher="none")
    return runs


def submit(*arguments, **variables):
    command = ["bash", "jobs/submit.sh", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60, env=os.environ | variables)
    return done.stdout + done.stderr


def train(task):
    variables = os.environ | {"SLURM_ARRAY_TASK_ID": str(task), "SLURM_JOB_ID": "1"}
    subprocess.run(["bash", "jobs/nodes1x8-0.sbatch"], check=True, timeout=60, env=variables)


def states(capsys):
    cli.main(["status", "jobs", "--format=json"])
    return [run["state"] for run in json.loads(capsys.readouterr().out)["runs"]]


def recorded(path):
    return [json.loads(line)["id"] for line in Path(path).read_text().splitlines()[1:]]


@pytest.mark.parametrize(
    ("command", "missing"),
    [
        ("train.py {params.s} {params.t}", ["{config}"]),
        ("train.py {config} {id} {params.t}", ["{params.s}"]),
        ("train.py", ["{config}", "{params.s} or {params.t}"]),
        ("train.py {config} {params}", []),
        ("reads.py", []),
    ],
)
def test_a_value_that_never_reaches_the_job_is_a_warning(command, missing):
    Path("reads.py").write_text("os.environ['TRAINCONF_CONFIG'], os.environ['TRAINCONF_PARAMS']")
    runs = sweep({"params.s": [0, 1], "params.t": [0, 1], "params.same": [0]}).runs()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        runs.write_slurm("jobs", command, gpus_per_node=8)
    assert [re.match("the command has no (.*?), so", str(each.message))[1] for each in caught] == missing


def trainer_sweep(**arguments):
    base = {"train_micro_batch_size_per_gpu": "auto", "zero_optimization": {"stage": 2}}
    return sweep({"trainer.learning_rate": [1e-5, 2e-5]}, base, training_arguments=arguments).runs()


@pytest.mark.filterwarnings("error")
def test_the_trainers_parser_gets_every_argument_as_it_was_given():
    transformers = pytest.importorskip("transformers")
    given = {
        "run_name": "-x $(touch hit) 'y'",
        "label_names": ["a b", "c"],
        "lr_scheduler_kwargs": {"num_cycles": 0.5},
        "remove_unused_columns": False,
        "max_steps": 1e3,
    }
    Path("record").write_text('#!/bin/bash\nprintf "%s\\0" "${@:2}" > words\n')
    runs = trainer_sweep(**given)
    runs.write_slurm("jobs", "bash record {config} {trainer}", gpus_per_node=8, launcher="none")
    train(1)
    words = Path("words").read_text().split("\0")[:-1]
    parsed = vars(transformers.HfArgumentParser(transformers.TrainingArguments).parse_args(words))
    parsed["lr_scheduler_kwargs"] = json.loads(parsed["lr_scheduler_kwargs"])
    assert {name: parsed[name] for name in runs[1].training_arguments} == given | {"learning_rate": 2e-5}
    assert not Path("hit").exists()


def test_an_argument_that_cannot_reach_the_job_is_named():
    with pytest.warns(
        tc.ConfigWarning, match="no {trainer}, so no job gets its value of trainer.learning_rate"
    ):
        trainer_sweep().write_slurm("jobs", "train.py {config} TRAINCONF_PARAMS", gpus_per_node=8)
    with pytest.raises(tc.ConfigError, match=r"trainer\.label_names: .* cannot be given as a flag"):
        trainer_sweep(label_names=[]).write_slurm("jobs", "train.py {config} {trainer}", gpus_per_node=8)


@pytest.mark.filterwarnings("error")
def test_a_changed_command_is_not_taken_as_finished(capsys):
    write(command=COMMAND + " --model small {index}")
    train(0)
    write([5, 0, 1], COMMAND + " --model small {index}")
    assert "2 submitted, 0 in the queue already, 1 finished" in submit()
    with pytest.warns(tc.ConfigWarning, match="the command has changed for 1 finished run in jobs"):
        write(command=COMMAND + " --model large")
    assert states(capsys) == ["changed", "failed"]
    printed = submit()
    assert (
        "warning: 1 not submitted" in printed and "1 submitted, 0 in the queue already, 0 finished" in printed
    )
    assert "2 submitted" in submit("--rerun")
    train(0)
    assert states(capsys) == ["done", "failed"]


@pytest.mark.filterwarnings("error")
def test_a_changed_release_does_not_train_everything_again(capsys):
    first = write()
    train(1)
    for release in ("0.20.2", "0.19.9"):
        with pytest.warns(tc.ConfigWarning, match=f"1 finished run in jobs .* not DeepSpeed {release}"):
            write(deepspeed=release)
        assert states(capsys) == ["unsubmitted", "changed"]
    assert "warning: 1 not submitted" in submit()
    with pytest.warns(tc.ConfigWarning, match=r"deepspeed is 0\.19\.9, not 0\.19\.8, so no id would match"):
        sweep({"params.s": [0, 1]}, deepspeed="0.19.8").runs(skip="jobs")
    assert recorded("jobs/manifest.deepspeed-0.20.3-with-host-deepspeed.jsonl") == first.ids()
    wider = write([1, 2])
    assert states(capsys) == ["done", "unsubmitted"]
    assert recorded("jobs/manifest.jsonl") == [*wider.ids(), first[0].id]


@pytest.mark.filterwarnings("ignore:the command has no")
def test_a_changed_command_is_noticed_in_a_folder_of_the_first_release(capsys):
    shutil.copytree(ROOT / "tests/released/stored/jobs", "jobs")
    assert states(capsys) == ["done", "failed", "failed"]
    _, *runs = map(json.loads, Path("jobs/manifest.jsonl").read_text().splitlines())
    [done] = [run for run in runs if Path("jobs/done", run["id"]).exists()]
    again = sweep({"world_size": [done["world_size"]]}, done["config"], params=done["params"]).runs()
    with pytest.warns(tc.ConfigWarning, match="the command has changed for 1 finished run"):
        again.write_slurm("jobs", "other.py {config}", gpus_per_node=2)
    assert states(capsys) == ["changed"]


def test_a_task_on_another_cluster_is_looked_for_there(capsys):
    write()
    submit("--clusters=far", CLUSTER="far")
    assert states(capsys) == ["waiting", "failed"]
    assert "1 submitted, 1 in the queue already" in submit()


def test_a_second_array_option_is_refused():
    write()
    assert "--max-running" in submit("--array=%8") and not Path("sbatch.calls").exists()


def test_status_says_what_it_could_not_ask(capsys):
    write()
    assert cli.main(["status", "."]) == 2
    assert "there is no submit.sh here" in capsys.readouterr().err
    submit()
    train(0)
    assert cli.main(["status", "jobs"]) == 1
    assert "params.s=1\n  task 200_1 left no log" in capsys.readouterr().out
    Path("squeue").write_text("#!/bin/sh\necho no controller >&2; exit 1\n")
    assert cli.main(["status", "jobs"]) == 2
    out, err = capsys.readouterr()
    assert "1  unknown" in out and "squeue failed: no controller" in err


def start_writer(seeds, times):
    writer = subprocess.Popen([sys.executable, "-c", WRITER, seeds, str(times)], stdout=subprocess.PIPE)
    writer.stdout.readline()
    return writer


def submits_what_the_arrays_train():
    """False if the folder is refused. Otherwise each task must be recorded under the run that it trains."""
    Path("jobs/submitted.txt").write_text("")
    Path("sbatch.calls").write_text("")
    printed = submit()
    scripts = [Path(call.split()[-1]) for call in Path("sbatch.calls").read_text().splitlines()]
    if "write the jobs again" in printed:
        assert scripts == []
        return False
    trained = [re.search(r"^0\) id=(\S+)", script.read_text(), re.MULTILINE)[1] for script in scripts]
    assert trained and trained == Path("jobs/submitted.txt").read_text().split()[1::2]
    assert all(Path(f"jobs/configs/{id}.json").exists() for id in trained)
    assert set(trained) <= set(recorded("jobs/manifest.jsonl"))
    return True


def test_a_killed_write_is_whole_or_refused():
    assert start_writer("0,1", 1).wait(60) == 0
    delays = random.Random(0)
    for round in range(12):
        with start_writer(f"{round + 2},0,1", 10_000) as writer:
            time.sleep(delays.uniform(0.01, 0.1))
            writer.kill()
        submits_what_the_arrays_train()
    # The state that a kill can leave: one array is still that of the write before.
    old = Path("jobs/nodes1x8-0.sbatch").read_text()
    assert start_writer("99,0", 1).wait(60) == 0 and submits_what_the_arrays_train()
    Path("jobs/nodes1x8-0.sbatch").write_text(old)
    assert not submits_what_the_arrays_train()


def test_writers_at_the_same_time_leave_one_whole_write_and_every_line():
    writers = [start_writer(seeds, 15) for seeds in ("0,1,2", "2,3,0", "4,1,5")]
    assert [writer.wait(120) for writer in writers] == [0, 0, 0]
    assert submits_what_the_arrays_train()
    assert sorted(recorded("jobs/manifest.jsonl")) == sorted(
        path.stem for path in Path("jobs/configs").iterdir()
    )


@pytest.mark.parametrize("streamed", [False, True])
def test_a_manifest_that_is_skipped_keeps_its_runs(streamed):
    def resume(seeds, path):
        grid = sweep({"params.s": seeds})
        (grid.stream if streamed else grid.runs)(skip="m.jsonl").write_manifest(path)

    every = sweep({"params.s": range(4)}).runs()
    every[:2].write_manifest("m.jsonl")
    resume([0, 1], "m.jsonl")
    resume([2], "./m.jsonl")
    assert sorted(recorded("m.jsonl")) == sorted(every[:3].ids())
    every.write_manifest("rest.jsonl")
    resume(range(4), "rest.jsonl")
    assert recorded("rest.jsonl") == [every[3].id]


def test_a_folder_keeps_the_lines_of_its_earlier_runs():
    sweep({"params.s": range(3)}).runs().write_configs("o")
    wider = sweep({"params.s": range(4)})
    assert sorted(recorded(wider.runs(skip="o").write_configs("o"))) == sorted(wider.runs().ids())


def test_a_manifest_never_replaces_an_input(capsys):
    Path("b.json").write_text(json.dumps(BASE))
    line = [
        "sweep",
        "b.json",
        f"{STAGE}=2,3",
        "--world-size=2",
        f"--deepspeed={RELEASE}",
        "--manifest=b.json",
    ]
    assert cli.main(line) == 2
    assert "b.json: this file is no manifest" in capsys.readouterr().err
    with pytest.raises(tc.ConfigError, match="would erase it"):
        sweep().runs().write_manifest("b.json")
    assert tc.load("b.json") == BASE


def write_fp16(*sections):
    """Under this release an fp16 section without a key of the loss scale has a corrected id."""
    base = {"train_micro_batch_size_per_gpu": 1, "zero_optimization": {"stage": 2}}
    axes = {"fp16": [{"enabled": True, **section} for section in sections]}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", tc.ConfigWarning)
        runs = tc.Sweep(base, axes, world_size=8, deepspeed="0.16.9").runs()
        runs.write_slurm("jobs", "true {config}", gpus_per_node=8, launcher="none")
    return runs


def write_under_the_former_id():
    (run,) = write_fp16({})
    former = tc.run_id(run.config, world_size=8, deepspeed="0.16.9", scheme=1)
    for path in [path for path in Path("jobs").rglob("*") if path.is_file()]:
        path.write_text(path.read_text().replace(run.id, former))
        path.rename(str(path).replace(run.id, former))
    return former


def test_a_run_that_finished_under_its_former_id_is_finished(capsys):
    former = write_under_the_former_id()
    write_fp16({})
    Path("jobs/done", former).touch()
    assert states(capsys) == ["done"]
    assert "0 submitted, 0 in the queue already, 1 finished" in submit()


def test_a_run_that_waits_under_its_former_id_is_not_submitted_again():
    former = write_under_the_former_id()
    Path("jobs/submitted.txt").write_text(f"200_0@far {former}\n")
    write_fp16({})
    assert "0 submitted, 1 in the queue already" in submit()


def test_the_run_that_keeps_a_shared_id_is_not_taken_for_the_one_that_finished(capsys):
    Path("jobs/done", write_under_the_former_id()).touch()
    write_fp16({}, {"initial_scale_power": 16})
    assert states(capsys) == ["done", "unsubmitted"]
    assert "1 submitted, 0 in the queue already, 1 finished" in submit()
