"""Run the command line as a user does."""

import subprocess
import sys


def trainconf(*arguments, cwd=None):
    command = [sys.executable, "-m", "trainconf", *map(str, arguments)]
    done = subprocess.run(
        command, cwd=cwd, capture_output=True, text=True, timeout=60, stdin=subprocess.DEVNULL
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done
