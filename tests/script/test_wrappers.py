"""A launch is found behind the commands that only start it."""

import pytest

import trainconf as tc

LAUNCH = "torchrun --nproc_per_node 4 absent.py"
SAME_FILES = [
    "env -u DEBUG A=1 {}",
    "nohup {} > log 2>&1 &",
    "time {}",
    "/usr/bin/time -v {}",
    "timeout -s INT 2h {}",
    "exec {}",
    "sudo -u trainer {}",
    "numactl --cpunodebind 0 --membind=0 {}",
    "taskset -c 0-7 {}",
    "uv run --with deepspeed --no-sync {}",
    "poetry run {}",
    "conda run -n deepspeed --no-capture-output {}",
    "srun -p gpu --site-option value -N1 -n1 {}",
    'srun --ntasks=1 bash -c "{}"',
    "bash -c 'srun -n1 nohup {}'",
]
OTHER_FILES = [
    "singularity exec --nv -B /data:/data image.sif {}",
    'apptainer exec $FLAGS "$IMAGE" bash -c "{}"',
    "docker run --rm --gpus all -v $PWD:/work image:1 {}",
    'ssh -p 22 node "cd work && {}"',
    "srun -n1 --container-image=image {}",
]


@pytest.mark.parametrize("wrapper", SAME_FILES + OTHER_FILES)
def test_the_launch_is_seen(tmp_path, wrapper):
    script = tmp_path / "train.sh"
    script.write_text(wrapper.format(LAUNCH))
    assert [launch.world_size for launch in tc.launches(script, cwd=tmp_path)] == [4]
    rules = [finding.rule for finding in tc.check(script, cwd=tmp_path).findings]
    assert rules == (["missing-file"] if wrapper in SAME_FILES else [])


@pytest.mark.parametrize(
    "line",
    [
        "uv pip install deepspeed accelerate",
        "uv run pip install deepspeed",
        "sudo -E pip install deepspeed",
        "docker run --rm image pip install deepspeed accelerate",
        "srun -l pip install deepspeed",
        "timeout -k 5 60 pip install deepspeed",
        "deepspeed --help",
    ],
)
def test_a_launchers_name_is_no_launch(tmp_path, line):
    (tmp_path / "setup.sh").write_text(line)
    assert tc.launches(tmp_path / "setup.sh", cwd=tmp_path) == []


@pytest.mark.parametrize(
    ("line", "launcher", "size"),
    [
        ("srun -N2 --ntasks-per-node 4 python", "srun", 8),
        ("mpirun -np 6 python", "mpirun", 6),
        ("uv run", "python", 1),
    ],
)
def test_python_is_counted_by_what_starts_it(tmp_path, line, launcher, size):
    (tmp_path / "train.sh").write_text(f"{line} train.py --deepspeed ds.json --learning_rate 1e-5 --do_train")
    (launch,) = tc.launches(tmp_path / "train.sh", cwd=tmp_path)
    assert (launch.launcher, launch.world_size) == (launcher, size)
