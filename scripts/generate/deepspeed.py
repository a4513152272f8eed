"""The keys of DeepSpeed's config, which only a running release can tell."""

import gc
import importlib
import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import releases

from . import deepspeed_probe
from .spans import Tables


def _probe(release: str) -> Tables:
    gc.disable()  # a collection would copy all of the parent's memory
    releases.activate(release)
    return deepspeed_probe.probe()


def read(release: str) -> Tables:
    """Probe one release in a child process, which inherits torch instead of importing it again."""
    for name in ("torch._dynamo", "pydantic.v1", "triton"):
        importlib.import_module(name)
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("fork")) as pool:
        return pool.submit(_probe, release).result(timeout=300)
