"""Runs code or the command line in a process of its own, where it may be capped, crashed or killed."""

import subprocess
import sys
import textwrap


def python(code, *arguments, cwd=None, timeout=120):
    return _run(["-c", "import sys, trainconf as tc\n" + textwrap.dedent(code), *arguments], cwd, timeout)


def succeeds(code, *arguments, **options):
    done = python(code, *arguments, **options)
    assert done.returncode == 0, (done.returncode, done.stderr[-3000:])
    return done.stdout


def command(*arguments, cwd=None):
    return _run(["-m", "trainconf", *arguments], cwd, 120)


def _run(arguments, cwd, timeout):
    return subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        timeout=timeout,
    )
