"""One of several processes that save the same configs at the same moments and read each back."""

import contextlib
import io
import json
import multiprocessing
import sys
from pathlib import Path

from trainconf.compat.launcher import save_temp_config

PROCESSES, ROUNDS = 8, 25


def work(folder, barrier):
    for number in range(ROUNDS):
        config = {"round": number, "padding": "x" * 200_000}
        barrier.wait(120)
        for _ in range(3):
            with contextlib.redirect_stdout(io.StringIO()):
                path = save_temp_config(config, "deepspeed", f"{folder}/{number}/new")
            assert json.loads(Path(path).read_text()) == config


if __name__ == "__main__":
    barrier = multiprocessing.Barrier(PROCESSES)
    workers = [multiprocessing.Process(target=work, args=(sys.argv[1], barrier)) for _ in range(PROCESSES)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    sys.exit(any(worker.exitcode for worker in workers))
