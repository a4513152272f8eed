"""The variables that follow from `#SBATCH` and `srun` are those that a real Slurm sets."""

import pytest

import trainconf as tc
from support import slurm

# The program's name carries the variables, and a stand-in for torchrun prints it.
NAMES = ["NNODES", "NTASKS", "NPROCS", "NTASKS_PER_NODE", "CPUS_PER_TASK"]
LAUNCH = "torchrun " + "-".join(f"${{SLURM_{name}:-unset}}" for name in NAMES) + ".py"
JOBS = [
    ("#SBATCH -N2", ""),
    ("#SBATCH --nodes 2\n#SBATCH --tasks-per-node=2 # a comment", ""),
    ("#SBATCH -N 2 -n 4 -J 'two words'", ""),
    ("#SBATCH -N2 -n1", ""),
    ("#SBATCH -N2", "-N1"),
    ("#SBATCH -N2 --ntasks-per-node=2", "-ln1"),
    ("#SBATCH -N2 --ntasks-per-node=2", "--kill-on-bad-exit --ntasks 2"),
    ("#SBATCH --ntasks-per-node=2", ""),
    ("  #SBATCH -N2\n# SBATCH -n2\n##SBATCH -n3\n#SBATCH -c2\n:\n#SBATCH -n4", ""),
]
REFUSED = ["#SBATCH --nodes=$NODES", "#SBATCH --nodes = 2", "#SBATCH -J two words", "#SBATCH -N1\r"]


@pytest.fixture(scope="module")
def cluster():
    slurm.require()
    with slurm.cluster(node="CPUs=16") as started:
        yield started


def test_variables(cluster, tmp_path):
    (tmp_path / "torchrun").write_text('#!/bin/sh\necho "$1" >> "$SLURM_JOB_ID.seen"\n')
    (tmp_path / "torchrun").chmod(0o755)
    scripts = {}
    for number, (header, flags) in enumerate(JOBS):
        script = tmp_path / f"{number}.slurm"
        script.write_text(
            f"#!/bin/bash\n{header}\nPATH=$PWD:$PATH\n{LAUNCH}\nsrun {flags} bash -c '{LAUNCH}'\n"
        )
        scripts[cluster.run("sbatch", "--parsable", script.name, cwd=tmp_path).split()[-1]] = script
    cluster.drain()
    for job, script in scripts.items():
        in_batch, *in_tasks = (tmp_path / f"{job}.seen").read_text().split()
        read = [launch.program for launch in tc.launches(script, cwd=tmp_path)]
        assert read == [in_batch, *set(in_tasks)], script.read_text()
        assert read[1].split("-")[1] == str(len(in_tasks))


@pytest.mark.parametrize("header", REFUSED)
def test_refused_headers(cluster, tmp_path, header):
    (tmp_path / "train.py").write_text("")
    (tmp_path / "job.slurm").write_text(f"#!/bin/bash\n{header}\nsrun torchrun train.py\n")
    assert "error" in cluster.run("sbatch", "--test-only", "job.slurm", cwd=tmp_path, check=False)
    assert not tc.check(tmp_path / "job.slurm", cwd=tmp_path).ok
