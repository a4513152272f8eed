"""The benchmarks are too slow for every run of the tests, but they must not fall behind the code."""

import subprocess
import sys

from support import ROOT


def test_every_benchmark_can_be_loaded():
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "--collect-only", "benches"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout
