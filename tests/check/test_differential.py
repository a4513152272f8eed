"""Generated configs against real DeepSpeed releases. scripts/differential.py runs the long form."""

import sys

import differential
import pytest

from support import ROOT
from support.ranks import run


@pytest.mark.parametrize("release", ["0.14.5", "0.16.9", "0.18.9", "0.20.3"])
def test_what_deepspeed_refuses_is_an_error_and_what_trains_is_not(release):
    drawn = differential.cases(f"test/{release}", parse=2500, train=25)
    assert list(differential.disagreements(release, drawn)) == []


def test_so_it_is_in_a_release_that_needs_pydantic_1():
    drawn = differential.cases("0/0.10.0", parse=600, train=10, release="0.10.0")
    assert list(differential.disagreements("0.10.0", drawn)) == []


def test_the_schema_is_what_the_installed_release_generates():
    done = run([sys.executable, ROOT / "scripts/generate", "deepspeed", "--check", "0.20.3"])
    assert done.returncode == 0, done.stdout
