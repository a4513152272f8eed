import subprocess
import sys

import pytest
import torch

import trainconf
from trainconf._ranks import SIZE_VARIABLES
from trainconf.torch import gpu_count, world_size


@pytest.fixture(autouse=True)
def _no_launcher(monkeypatch):
    for name in SIZE_VARIABLES:
        monkeypatch.delenv(name, raising=False)


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, 1),
        ({"WORLD_SIZE": ""}, 1),
        ({"WORLD_SIZE": "16", "SLURM_NTASKS": "2"}, 16),
        ({"OMPI_COMM_WORLD_SIZE": "8", "SLURM_NTASKS": "2"}, 8),
        ({"SLURM_STEP_NUM_TASKS": "4", "SLURM_NTASKS": "32"}, 4),
        ({"SLURM_NTASKS": "32"}, 1),
    ],
)
def test_world_size_comes_from_the_innermost_launcher(monkeypatch, variables, expected):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert world_size() == expected


@pytest.mark.parametrize("value", ["0", "-2", "two", "1.5"])
def test_a_senseless_variable_is_named(monkeypatch, value):
    monkeypatch.setenv("WORLD_SIZE", value)
    with pytest.raises(trainconf.ConfigError, match="WORLD_SIZE"):
        world_size()


def test_gpu_count_is_what_torch_sees():
    assert gpu_count() == torch.cuda.device_count()


def test_without_torch_the_extra_is_named():
    code = "import sys; sys.modules['torch'] = None; import trainconf.torch"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=60)
    assert "pip install 'trainconf[torch]'" in done.stderr
