"""Sweeps under signals, threads and `fork`."""

import os
import signal
import sys
import textwrap

import pytest

from support import ranks

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals and fork")
START = """\
import os, signal, sys, threading, time
import trainconf as tc
from support.sweeps import *
endless = {f"params.p{n}": range(10) for n in range(12)}
"""


def program(code):
    return [sys.executable, "-c", START + textwrap.dedent(code)]


def succeeds(code):
    done = ranks.run(program(code), timeout=120)
    assert done.returncode == 0, done.stdout
    return done.stdout


@pytest.mark.parametrize(
    "walk",
    [
        "sweep(endless).runs(threads=4)",
        "sweep({**endless, 'optimizer.params.betas.1': tc.uniform(0, 1, 999)}).runs()",
        "next(sweep({**endless, MICRO: [3]}).stream())",
    ],
)
def test_ctrl_c_stops_the_work_and_its_threads(walk):
    """None of these would end by itself. The signal comes from a thread, which needs the interpreter lock."""
    succeeds(f"""
        tasks = lambda: len(os.listdir("/proc/self/task")) if os.path.isdir("/proc/self/task") else 1
        signal.signal(signal.SIGINT, signal.default_int_handler)
        timer = threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT))
        try:
            timer.start()
            {walk}
        except KeyboardInterrupt:
            timer.join()
        while tasks() > 1:
            time.sleep(0.01)
        assert len(sweep().runs()) == 24
    """)


def test_a_stream_goes_on_after_an_interruption():
    succeeds("""
        def interrupt(done, total):
            calls.append(done)
            if len(calls) < 3:
                raise KeyboardInterrupt

        calls, found = [], []
        grid = sweep({"params.n": range(40_000), "params.m": range(40)}, where="params.n % 9999 == params.m")
        grid = grid.sample(400_000)
        stream = grid.stream(progress=interrupt, threads=1)
        while True:
            try:
                found.append(next(stream).id)
            except KeyboardInterrupt:
                continue
            except StopIteration:
                break
        assert calls and calls == sorted(calls)
        assert found == grid.runs().ids() != []
    """)


def test_a_forked_process_sweeps():
    succeeds("""
        import multiprocessing

        def work(job):
            shard, grid = job
            return [run.id for run in shard[:5]], grid.runs(threads=3).ids()

        grid = sweep({"params.n": range(300), **AXES})
        runs, stream = grid.runs(threads=3), grid.stream(threads=3)
        next(stream)
        if os.fork() == 0:
            os._exit(int([run.id for run in stream] != runs.ids()[1:]))
        assert os.wait()[1] == 0
        with multiprocessing.get_context("fork").Pool(2) as pool:
            results = pool.map(work, [(runs.shard(n, 2), grid) for n in range(2)])
        assert results == [(runs.ids()[n:10:2], runs.ids()) for n in range(2)]
    """)


def test_a_killed_write_shows_no_folder_and_can_be_repeated(tmp_path):
    write = f"sweep({{'params.n': range(%d)}}).runs().write_configs({str(tmp_path / 'out')!r}, progress=%s)"
    killer = "lambda done, total: done and os.kill(os.getpid(), signal.SIGKILL)"
    killed = ranks.run(program(write % (50_000, killer)), timeout=120)
    assert (killed.returncode, (tmp_path / "out").exists()) == (-signal.SIGKILL, False)
    assert any(tmp_path.glob(".*/*/*.json"))
    succeeds(write % (7, None))
    assert len(list((tmp_path / "out").iterdir())) == 8


@pytest.mark.skipif(sys.platform != "linux", reason="reads the size of the process from /proc")
def test_runs_that_outgrow_the_memory_are_refused():
    printed = succeeds("""
        import resource
        grid = sweep(endless)
        next(grid.stream(threads=1))
        with open("/proc/self/statm") as sizes:
            limit = int(sizes.read().split()[0]) * resource.getpagesize() + (8 << 20)
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
        try:
            grid.runs(threads=1)
        except tc.ConfigError as error:
            print(error)
    """)
    assert "more runs than the memory at hand holds" in printed and "stream(unique=False)" in printed
