"""Runs the trials of trials.json in the current folder, and writes what each raised to raised.json."""

import importlib
import json
import multiprocessing
import runpy
import sys
from pathlib import Path


def run(trial, result):
    sys.path[:0], sys.argv = trial["folders"], trial["argv"]
    # Python takes a module that is None for one that is not installed.
    sys.modules.update(dict.fromkeys(trial["absent"]))
    try:
        runpy.run_path(sys.argv[0])
    except Exception as error:
        result.send(f"{type(error).__name__}: {error}")
    else:
        result.send(None)


def outcome(trial):
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=run, args=(trial, sender))
    process.start()
    sender.close()
    raised = receiver.recv()
    process.join()
    return raised


if __name__ == "__main__":
    # Each trial is forked, and so spared this import.
    importlib.import_module("torch._dynamo")
    trials = json.loads(Path("trials.json").read_text())
    Path("raised.json").write_text(json.dumps([outcome(trial) for trial in trials]))
