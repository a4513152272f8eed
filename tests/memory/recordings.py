"""Slow measurements of the real libraries are recorded, and only a sample of them runs each time.

A case that has changed runs too, and all do under other releases. `TRAINCONF_RECORD=1` runs and records all.
"""

import hashlib
import json
import os
from importlib import metadata
from pathlib import Path

from support.ranks import launch

HERE = Path(__file__).parent
LIBRARIES = ("accelerate", "deepspeed", "peft", "torch", "transformers")


def digest(case):
    return hashlib.sha256(json.dumps(case, sort_keys=True).encode()).hexdigest()[:16]


def measured(recording, cases, sample, measure):
    """The result of each case, by its name. `measure` takes some of the cases and gives theirs."""
    assert set(sample) <= cases.keys()
    file, records = HERE / "recorded" / f"{recording}.json", bool(os.environ.get("TRAINCONF_RECORD"))
    # A local version such as +cpu changes nothing here.
    stack = {name: metadata.version(name).partition("+")[0] for name in LIBRARIES}
    stored = {} if records else json.loads(file.read_text())
    known = stored["results"] if stored.get("stack") == stack else {}
    results = {name: known[digest(case)] for name, case in cases.items() if digest(case) in known}
    results |= measure({name: case for name, case in cases.items() if name in sample or name not in results})
    if records:
        lines = (f'"{digest(cases[name])}": {json.dumps(result)}' for name, result in results.items())
        file.write_text(f'{{"stack": {json.dumps(stack)}, "results": {{\n' + ",\n".join(lines) + "\n}}\n")
    return results


def on_two_ranks(script, cases, folder):
    """For each case, what every rank that ran it has measured."""
    (folder / "cases.json").write_text(json.dumps(cases))
    launch(HERE / script, folder / "cases.json", folder)
    ranks = [json.loads((folder / f"rank{rank}.json").read_text()) for rank in range(2)]
    return {name: [rank[name] for rank in ranks if name in rank] for name in cases}
