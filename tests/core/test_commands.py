"""`trainconf merge` and `trainconf batch`."""

import json

import pytest
from core import child

import trainconf as tc


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "base.json").write_text('{"fp16": {"enabled": true}, "zero": {"stage": 2, "bucket": 5e8}}')
    (tmp_path / "lr=1e-4.yaml").write_text("lr: 1e-4\nzero:\n  stage: 1\n")
    (tmp_path / "cut.json").write_text('{"a": [1,')
    return tmp_path


def test_merge_takes_files_and_overrides_in_turn(folder):
    done = child.command("merge", "base.json", "zero.stage=3", "lr=1e-4.yaml", "~fp16", cwd=folder)
    assert (done.returncode, done.stderr) == (0, "")
    assert json.loads(done.stdout) == {"zero": {"stage": 1, "bucket": 500000000}, "lr": 1e-4}


def test_merge_saves_and_prints_only_the_path(folder):
    done = child.command("merge", "base.json", "--out", "my configs", "--format", "yaml", cwd=folder)
    assert folder / done.stdout.rstrip() == tc.save(
        folder / "base.json", folder / "my configs", format="yaml"
    )


def test_batch_solves_or_lists():
    done = child.command("batch", "--world-size", 16, "--global-batch", 512, "--micro-batch", 4)
    assert done.stdout.splitlines()[1].split() == ["512", "4", "8", "16"]
    done = child.command(
        "batch", "--world-size=16", "--tensor-parallel=2", "--global-batch=48", "--format=json"
    )
    found = [(row["micro_batch"], row["accumulation"]) for row in json.loads(done.stdout)]
    assert found == [(1, 6), (2, 3), (3, 2), (6, 1)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("merge missing.json", "missing.json: No such file"),
        ("merge .", ".: Is a directory"),
        ("merge cut.json", "cut.json:1:10: a.1: the file ends"),
        ("merge base.json a=[1", "a: expected"),
        ("merge base.json a=\udcff", "lone surrogate"),
        ("merge base.json a=inf", "a: inf cannot be saved"),
        ("merge base.json --out base.json", "base.json: File exists"),
        ("batch --world-size 8", "neither a global batch nor a micro batch"),
        ("batch --world-size 8 --global-batch 100", "global batch 96 or 104"),
        ("batch --world-size 0 --global-batch 8", "world_size: must be at least 1"),
        ("batch --world-size 1 --global-batch 99999999999999999999", "64 bits"),
    ],
    ids=ascii,
)
def test_a_failure_is_one_line(arguments, message, folder):
    done = child.command(*arguments.split(), cwd=folder)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1), done.stderr
    assert done.stderr.startswith("error: ")
    assert message in done.stderr
