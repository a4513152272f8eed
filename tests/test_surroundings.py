"""The command in unfriendly surroundings: closed streams, narrow encodings, signals, full or locked disks."""

import errno
import json
import os
import resource
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

from support import ROOT
from trainconf.cli import main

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


def test_a_search_goes_on_past_a_folder_that_it_may_not_read(capsys):
    # pytest's own folders are closed to other users.
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        (folder / "zero.json").write_text('{"train_micro_batch_size_per_gpu": 0}')
        command = ["check", name, "--deepspeed=0.20.3", "--format=json"]
        # This imports what the command needs, which another user may not be able to read.
        assert main(command) == 1 and capsys.readouterr().err == ""
        (folder / "locked").mkdir(0o000)
        user = os.geteuid()
        os.seteuid(user or 65534)
        try:
            status = main(command)
        finally:
            os.seteuid(user)
    out, err = capsys.readouterr()
    assert [Path(report["file"]).name for report in json.loads(out)["reports"]] == ["zero.json"]
    assert status != 0 and "locked" in out + err


@pytest.mark.parametrize(
    "flags", [["--out"], ["--command=train.py {config}", "--gpus-per-node=8", "--slurm"]]
)
def test_a_full_disk_is_reported_for_the_users_folder(tmp_path, flags):
    def fill_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    arguments = ["sweep", CONFIG, "world_size=8,16", "--deepspeed=0.20.3", *flags, "runs"]
    variables = {"PYTHONDONTWRITEBYTECODE": "1"}
    done = run(*arguments, cwd=tmp_path, variables=variables, preexec_fn=fill_the_disk)
    assert (done.returncode, done.stderr.decode()) == (2, f"error: runs: {os.strerror(errno.EFBIG)}\n")
    assert list(tmp_path.iterdir()) == []
