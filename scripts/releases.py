"""Other DeepSpeed releases, each in a folder of its own that goes first on the import path."""

import importlib.metadata
import json
import os
import subprocess
import sys
import tempfile
import types
from pathlib import Path

SCHEMA_FILE = Path(__file__).resolve().parents[1] / "rust/core/data/deepspeed/keys.json"
CACHE = Path(os.environ.get("TRAINCONF_CACHE", Path.home() / ".cache" / "trainconf"))


def known() -> list[str]:
    """The releases that the schema covers, oldest first."""
    return list(json.loads(SCHEMA_FILE.read_text())["releases"])


def pip_settings() -> dict[str, str]:
    """The environment in which pip can run DeepSpeed's setup."""
    # Older releases import torch to build for a named accelerator, and pip builds without it.
    settings = {**os.environ, "DS_BUILD_OPS": "0"}
    settings.pop("DS_ACCELERATOR", None)
    return settings


def folder(release: str) -> Path:
    """The folder that holds a release's `deepspeed` package. pip fetches it the first time."""
    target = CACHE / "releases" / f"deepspeed-{release}"
    if not target.is_dir():
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
            staged = Path(scratch, "release")
            install = [
                sys.executable,
                "-m",
                "pip",
                "install",
                "--quiet",
                "--no-deps",
                "--target",
                str(staged),
            ]
            subprocess.run([*install, f"deepspeed=={release}"], env=pip_settings(), check=True, timeout=600)
            staged.rename(target)
    return target


def activate(release: str) -> None:
    """Make `import deepspeed` load this release, on the CPU. Call it before that import."""
    os.environ["DS_ACCELERATOR"] = "cpu"
    if release != importlib.metadata.version("deepspeed"):
        sys.path.insert(0, str(folder(release)))
    if release == "0.14.0":
        # It runs on a CPU only if Intel's extensions import, though it then never calls them.
        for name in ("intel_extension_for_pytorch", "oneccl_bindings_for_pytorch"):
            sys.modules[name] = types.ModuleType(name)
    if release.startswith("0.14."):
        # These import names that torch and numpy have since dropped. Training never uses them.
        agent = vars(importlib.import_module("torch.distributed.elastic.agent.server.api"))
        agent.setdefault("log", agent["logger"])
        agent.setdefault("_get_socket_with_port", None)
        vars(importlib.import_module("numpy")).setdefault("BUFSIZE", 8192)
