"""What a cluster asks of the jobs, under a real Slurm. The commands are plain shell, so tasks are quick."""

import json
import subprocess
import sys

import pytest

from support import slurm
from support.sweeps import sweep

pytestmark = pytest.mark.filterwarnings("ignore:the command has no")
# Slurm only needs device files to count.
GRES = "Name=gpu Type=a100 File=/dev/null\nName=gpu Type=a100 File=/dev/zero\n"
MAX_JOB_COUNT = 60


@pytest.fixture(scope="module")
def started():
    slurm.require()
    settings = f"GresTypes=gpu\nMaxJobCount={MAX_JOB_COUNT}\nJobRequeue=1"
    with slurm.cluster("CPUs=8 Gres=gpu:a100:2", settings, ",max_array_tasks=3", GRES) as cluster:
        yield cluster


@pytest.fixture
def cluster(started, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield started
    started.run("scancel", "--partition=all")
    started.drain()


def jobs(script, seeds=1, sizes=(1,), **options):
    runs = sweep({"params.seed": range(seeds), "world_size": sizes}).runs()
    options = {"gpus_per_node": 2, "request_gpus": False, "launcher": "none", "max_array_size": 4, **options}
    return runs, runs.write_slurm(
        "jobs", ["bash", "-c", script.replace("{", "{{").replace("}", "}}")], **options
    )


def status(cluster):
    return json.loads(
        cluster.run(sys.executable, "-m", "trainconf", "status", "jobs", "--format=json", check=False)
    )


def counts(cluster):
    return {state: count for state, count in status(cluster)["counts"].items() if count}


@pytest.mark.parametrize(("options", "cpus"), [({}, 2), ({"cpus_per_process": 3}, 6)])
def test_a_command_gets_its_cpus_gpus_and_set_up_on_each_node(cluster, tmp_path, options, cpus):
    seen = "$NNODES $NPROC_PER_NODE $SLURM_CPUS_ON_NODE $CUDA_VISIBLE_DEVICES $GREETING $MASTER_ADDR"
    setup = ["id=$NOT_SET; set -- lost", 'export GREETING="hi-$TRAINCONF_RUN_ID" # a comment']
    options = {"request_gpus": True, "gpu_type": "a100", "setup": setup, **options}
    (run,), submit = jobs(f"echo {seen} > node$NODE_RANK", sizes=[4], **options)
    # Without ALL, srun would pass on none of the task's variables.
    cluster.run("bash", submit, "--export=PATH,SLURM_CONF")
    cluster.drain()
    assert counts(cluster) == {"done": 1}, [log.read_text() for log in tmp_path.glob("jobs/logs/*")]
    for rank in (0, 1):
        assert (tmp_path / f"node{rank}").read_text() == f"2 2 {cpus} 0,1 hi-{run.id} 127.0.0.1\n"


def test_a_gpu_type_that_the_cluster_lacks_is_refused_by_slurm(cluster):
    _, submit = jobs("true", request_gpus=True, gpu_type="h100")
    assert "Requested node configuration is not available" in cluster.run("bash", submit, check=False)
    assert counts(cluster) == {"unsubmitted": 1}


def test_one_limit_holds_for_all_arrays_and_status_follows(cluster, tmp_path):
    script = "mkdir busy || touch overlap; until [ -e go ]; do sleep 0.1; done; sleep 0.3; rmdir busy; "
    script += 'echo loss is NaN; [ "$NPROC_PER_NODE$TRAINCONF_PARAMS" != \'2{"seed": 1}\' ]'
    runs, submit = jobs(script, seeds=2, sizes=[1, 2], max_running=1, max_submitted=3)
    assert "1 held back" in cluster.run("bash", submit)
    slurm.wait_for((tmp_path / "busy").exists, "a run")
    assert counts(cluster) == {"running": 1, "waiting": 2, "unsubmitted": 1}
    assert "0 submitted, 3 in the queue already" in cluster.run("bash", submit)
    (tmp_path / "go").touch()
    slurm.wait_for(lambda: "1 submitted" in cluster.run("bash", submit), "room in the queue")
    cluster.drain()
    assert counts(cluster) == {"done": 3, "failed": 1} and not (tmp_path / "overlap").exists()
    (failed,) = (run for run in status(cluster)["runs"] if run["state"] == "failed")
    assert (failed["id"], failed["values"]) == (runs[3].id, {"params.seed": 1, "world_size": 2})
    assert "loss is NaN" in (tmp_path / failed["log"]).read_text()


def test_a_log_survives_a_requeue(cluster, tmp_path):
    _, submit = jobs('echo attempt ${SLURM_RESTART_COUNT:-0}; [ -n "$SLURM_RESTART_COUNT" ] || sleep 100')
    cluster.run("bash", submit)
    (task,) = cluster.queue()
    log = tmp_path / "jobs" / "logs" / f"{task}.log"
    slurm.wait_for(lambda: log.exists() and "attempt 0" in log.read_text(), "the first attempt")
    cluster.run("scontrol", "requeue", task)
    slurm.wait_for(lambda: cluster.queue("--states=PENDING"), "the requeue")
    # Slurm would wait two minutes before it starts the task again. Some wait must stay: a node takes a start
    # in the same second as the requeue for the attempt that it has just ended, and kills the task.
    cluster.run("scontrol", "update", f"JobId={task}", "StartTime=now+3")
    cluster.drain()
    assert [line for line in log.read_text().splitlines() if "attempt" in line] == ["attempt 0", "attempt 1"]
    assert counts(cluster) == {"done": 1}


def test_nothing_is_submitted_twice(cluster, tmp_path):
    _, submit = jobs("true", seeds=4)
    assert "0 submitted" in cluster.run("bash", submit, "--test-only")
    assert (tmp_path / "jobs" / "submitted.txt").read_text() == ""
    start = {"env": cluster.environment, "stdout": subprocess.PIPE, "text": True}
    rivals = [subprocess.Popen(["bash", submit, "--hold"], **start) for _ in range(3)]
    assert sorted(rival.communicate(timeout=120)[0].splitlines()[-1][0] for rival in rivals) == [
        "0",
        "0",
        "4",
    ]
    # The cluster takes three tasks in one job.
    assert sorted(task.split("_")[1] for task in cluster.queue()) == ["0", "1", "2", "3"]
    narrowed = ["env", "SQUEUE_PARTITION=other", "SQUEUE_STATES=RUNNING"]
    assert "0 submitted, 4 in the queue" in cluster.run(*narrowed, "bash", submit, "--hold")
    assert "4  waiting" in cluster.run(*narrowed, sys.executable, "-m", "trainconf", "status", "jobs")


def test_a_run_that_is_queued_twice_trains_once(cluster, tmp_path):
    _, submit = jobs("echo trained >> count; sleep 2")
    cluster.run("bash", submit, "--hold")
    # As after a submit that was killed before it could record its job.
    (tmp_path / "jobs" / "submitted.txt").write_text("")
    cluster.run("bash", submit, "--hold")
    cluster.run("scontrol", "release", ",".join(cluster.queue()))
    cluster.drain()
    assert ((tmp_path / "count").read_text(), counts(cluster)) == ("trained\n", {"done": 1})


def test_a_full_cluster_holds_runs_back(cluster):
    _, submit = jobs("true", seeds=MAX_JOB_COUNT + 1)
    assert "held back" in cluster.run("bash", submit, "--hold")
    assert 0 < len(cluster.queue()) == counts(cluster)["waiting"] < MAX_JOB_COUNT
