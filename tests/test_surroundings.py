"""The command in unfriendly surroundings: closed streams, narrow encodings and signals."""

import json
import os
import signal
import subprocess
import sys
import time

import pytest

from support import ROOT

COMMAND = [sys.executable, "-m", "trainconf"]
CONFIG = str(ROOT / "examples/ds_config.json")
ASCII = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}


def run(*arguments, variables=ASCII, **options):
    command, environment = [*COMMAND, *map(str, arguments)], os.environ | variables
    return subprocess.run(command, env=environment, capture_output=True, timeout=60, **options)


@pytest.mark.parametrize("arguments", [["check", CONFIG], ["merge", CONFIG], ["show", CONFIG], ["explain"]])
def test_a_closed_output_is_no_fault(arguments):
    done = run(*arguments, preexec_fn=lambda: os.close(1))
    assert (done.returncode, done.stderr) == (0, b"")


@pytest.mark.parametrize("encoding", ["ascii", "latin-1"])
def test_a_printed_config_is_utf8_under_any_encoding(tmp_path, encoding):
    (tmp_path / "a.json").write_text('{"name": "é🎉"}', encoding="utf-8")
    done = run("merge", tmp_path / "a.json", variables={"PYTHONIOENCODING": encoding})
    assert json.loads(done.stdout) == {"name": "é🎉"}


def test_a_search_checks_a_name_that_the_locale_cannot_spell(tmp_path):
    (tmp_path / "é.json").write_text('{"train_micro_batch_size_per_gpu": 0}')
    done = run("check", tmp_path, "--format=json")
    assert done.returncode == 1 and json.loads(done.stdout)["reports"][0]["file"].endswith("é.json")


def test_a_sweep_file_can_come_from_a_pipe():
    text = f'base: {json.dumps(CONFIG)}\ndeepspeed: "0.20.3"\naxes: {{world_size: [1, 2]}}\n'
    done = run("sweep", "/dev/stdin", "--format=json", input=text.encode())
    assert (done.stderr, json.loads(done.stdout)["runs"]) == (b"", 2)


def test_a_terminated_sweep_leaves_nothing_behind(tmp_path):
    # So many files that the sweep is still writing, however late the signal is.
    axes = ["params.a=range(0,1000)", "params.b=range(0,500)"]
    arguments = ["sweep", CONFIG, *axes, "--world-size=8", "--deepspeed=0.20.3"]
    with subprocess.Popen(
        [*COMMAND, *arguments, "--out", tmp_path / "out"], stdout=subprocess.DEVNULL
    ) as sweep:
        deadline = time.monotonic() + 60
        while not any(tmp_path.glob(".trainconf-*/draft/*")) and time.monotonic() < deadline:
            time.sleep(0.01)
        sweep.send_signal(signal.SIGTERM)
        assert sweep.wait(timeout=60) == 143
    assert list(tmp_path.iterdir()) == []
