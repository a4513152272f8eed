"""What a person waits for: the start of the command, and a check of a whole repository."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

TOOLS = Path(sys.executable).parent
EXAMPLE = Path(__file__).parent.parent / "examples/launch"
CONFIG = Path(__file__).with_name("workload.json")


def timed(benchmark, command, rounds):
    return benchmark.pedantic(
        subprocess.run, [command], {"capture_output": True, "timeout": 600}, rounds=rounds
    )


@pytest.mark.parametrize(
    "command",
    [
        [sys.executable, "-c", "pass"],
        [sys.executable, "-c", "import trainconf"],
        [TOOLS / "trainconf", "check", CONFIG, "--world-size", "1"],
    ],
    ids=["an idle Python", "import trainconf", "trainconf check FILE"],
)
def test_start(benchmark, command):
    benchmark.group = "start"
    assert timed(benchmark, command, 20).returncode == 0


@pytest.mark.parametrize("launches", [300, 3000])
@pytest.mark.parametrize("tool", ["trainconf", "ShellCheck, on the scripts alone"])
def test_repository(benchmark, tmp_path, tool, launches):
    """Each launch has a script, a program and a config of its own, and one fault."""
    benchmark.group = f"a repository of {launches} launches"
    for number in range(launches):
        shutil.copytree(EXAMPLE, tmp_path / str(number))
    if tool == "trainconf":
        command = [TOOLS / "trainconf", "check", tmp_path, "--versions", "project", "--format", "json"]
        reports = json.loads(timed(benchmark, command, 3).stdout)["reports"]
        assert sum(not report["ok"] for report in reports) == launches
    else:
        command = [TOOLS / "shellcheck", *sorted(tmp_path.glob("*/train.sh"))]
        assert timed(benchmark, command, 3).returncode in (0, 1)
