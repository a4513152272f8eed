"""Sets of older releases that were in use together, and the way to ask one about launches."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import oracle
import releases

Case = dict[str, Any]
Verdict = dict[str, Any]

RECORDINGS = Path(__file__).resolve().parents[2] / "tests/hosts/recorded"


@dataclass(frozen=True)
class Stack:
    """Its packages go before the installed ones on the import path, and share their torch."""

    transformers: str
    accelerate: str
    deepspeed: str
    tokenizers: str
    hub: str

    @property
    def versions(self) -> dict[str, str]:
        """The releases, as trainconf takes them."""
        return {"transformers": self.transformers, "accelerate": self.accelerate, "deepspeed": self.deepspeed}

    @property
    def recording(self) -> Path:
        """The file of its verdicts."""
        return RECORDINGS / f"transformers-{self.transformers}.jsonl"

    def folder(self) -> Path:
        """The folder that holds its packages, DeepSpeed aside. pip fetches them the first time."""
        pins = [f"transformers=={self.transformers}", f"accelerate=={self.accelerate}"]
        pins += [f"tokenizers=={self.tokenizers}", f"huggingface-hub=={self.hub}"]
        return releases.installed_apart(f"hosts-{self.transformers}-{self.accelerate}", pins)

    def ask(self, cases: Mapping[str, Case], *, timeout: float = 550) -> dict[str, Verdict]:
        """A verdict for each case. real.py says what both hold."""
        oracle.compile_kernels()
        search = [str(self.folder()), str(Path(__file__).resolve().parents[1])]
        with tempfile.TemporaryDirectory() as scratch:
            done = subprocess.run(
                [sys.executable, "-m", "older_hosts.real", self.deepspeed],
                input=json.dumps(cases),
                env=oracle.environment() | {"PYTHONPATH": ":".join(search), "HF_HUB_OFFLINE": "1"},
                cwd=scratch,
                capture_output=True,
                text=True,
                timeout=timeout,
            )
            if done.returncode != 0:
                raise RuntimeError(f"{self} could not be asked:\n{done.stderr[-3000:]}")
            verdicts: dict[str, Verdict] = json.loads(Path(scratch, "verdicts.json").read_text())
        return verdicts


# The last has the newest DeepSpeed, as people who keep Transformers 4 get it today.
STACKS = {
    stack.transformers: stack
    for stack in [
        Stack("4.28.1", "0.20.3", "0.9.5", "0.13.3", "0.17.3"),
        Stack("4.31.0", "0.21.0", "0.10.3", "0.13.3", "0.17.3"),
        Stack("4.40.2", "0.29.3", "0.14.4", "0.19.1", "0.23.5"),
        Stack("4.46.3", "1.1.1", "0.15.4", "0.20.3", "0.26.5"),
        Stack("4.57.1", "1.10.1", "0.20.3", "0.22.1", "0.35.3"),
    ]
}
