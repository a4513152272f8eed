"""The keys of DeepSpeed's config, which only a running release can tell."""

import importlib
import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import releases

from . import deepspeed_probe
from .spans import Tables


def _probe(release: str) -> Tables:
    releases.activate(release)
    return deepspeed_probe.probe()


def read(release: str) -> Tables:
    """Probe one release in a child process, which inherits torch instead of importing it again."""
    importlib.import_module("torch._dynamo")
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("fork")) as pool:
        return pool.submit(_probe, release).result(timeout=300)
