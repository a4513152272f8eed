"""Other DeepSpeed releases, each in a folder of its own that goes first on the import path."""

import importlib.metadata
import json
import os
import subprocess
import sys
import tempfile
import types
from pathlib import Path
from typing import Any

import cuda_on_cpu

SCHEMA_FILE = Path(__file__).resolve().parents[1] / "rust/core/data/deepspeed/keys.json"
CACHE = Path(os.environ.get("TRAINCONF_CACHE", Path.home() / ".cache" / "trainconf"))


def known() -> list[str]:
    """The releases that the schema covers, oldest first."""
    return list(json.loads(SCHEMA_FILE.read_text())["releases"])


def number(release: str) -> tuple[int, ...]:
    """A release as numbers, for sorting."""
    return tuple(map(int, release.split(".")))


def pip_settings() -> dict[str, str]:
    """The environment in which pip can run DeepSpeed's setup."""
    # Older releases import torch to build for a named accelerator, and pip builds without it.
    settings = {**os.environ, "DS_BUILD_OPS": "0"}
    settings.pop("DS_ACCELERATOR", None)
    return settings


def installed_apart(name: str, pins: list[str], *options: str) -> Path:
    """A folder of the cache that holds these packages and no others. pip fetches them the first time."""
    target = CACHE / "releases" / name
    if not target.is_dir():
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
            staged = Path(scratch, "release")
            install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile"]
            subprocess.run(
                [*install, f"--target={staged}", *options, *pins], env=pip_settings(), check=True, timeout=600
            )
            # Another process may have fetched it meanwhile.
            if not target.is_dir():
                staged.rename(target)
    return target


def folder(release: str) -> Path:
    """The folder that holds a release's `deepspeed` package."""
    options = ["--no-build-isolation"] if release == "0.13.0" else []  # its setup imports torch
    return installed_apart(f"deepspeed-{release}", [f"deepspeed=={release}"], *options)


def package(release: str) -> Path:
    """A release's `deepspeed` package, which is the installed one if that is the release."""
    installed = importlib.metadata.distribution("deepspeed")
    root = Path(str(installed.locate_file(""))) if release == installed.version else folder(release)
    return root / "deepspeed"


def activate(release: str) -> None:
    """Make `import deepspeed` load this release, on the CPU. Call it before that import."""
    os.environ["DS_ACCELERATOR"] = "cpu"
    if release != importlib.metadata.version("deepspeed"):
        sys.path.insert(0, str(folder(release)))
    if release == "0.14.0":
        # It runs on a CPU only if Intel's extensions import, though it then never calls them.
        for name in ("intel_extension_for_pytorch", "oneccl_bindings_for_pytorch"):
            sys.modules[name] = types.ModuleType(name)
    if number(release) < (0, 15):
        # These import names that torch and numpy have since dropped. Training never uses them.
        agent = vars(importlib.import_module("torch.distributed.elastic.agent.server.api"))
        agent.setdefault("log", agent["logger"])
        agent.setdefault("_get_socket_with_port", None)
        vars(importlib.import_module("numpy")).setdefault("BUFSIZE", 8192)
    if number(release) < (0, 14):
        _import_for_cuda(release)


def _import_for_cuda(release: str) -> None:
    """Import a release that needs pydantic 1 and a GPU, and give it the CPU in that GPU's place."""
    os.environ["DS_ACCELERATOR"] = "cuda"
    if (0, 12, 4) <= number(release) < (0, 13):
        del os.environ["DS_ACCELERATOR"]  # these recurse without end on that name, and take CUDA by default
    importlib.import_module("torch._dynamo")
    # With Triton there, the import would ask the GPU what it can do.
    stand_ins: dict[str, Any] = {"pydantic": importlib.import_module("pydantic.v1"), "triton": None}
    real = {name: importlib.import_module(name) for name in stand_ins}
    sys.modules.update(stand_ins)
    try:
        deepspeed = importlib.import_module("deepspeed")
    finally:
        sys.modules.update(real)
    # The oldest releases have this function in a submodule alone.
    vars(deepspeed).setdefault("get_accelerator", deepspeed.accelerator.get_accelerator)
    cuda_on_cpu.redirect(deepspeed.get_accelerator())
