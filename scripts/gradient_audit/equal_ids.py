"""Train configs that have one run id, and say whether they end with the same weights.

For each plain config, every change to one key that leaves its id alone is made at once. Only if that config
trains differently are the changes tried apart.
"""

import json
from collections.abc import Iterator
from typing import Any

import releases
from generate import spans

import trainconf
from gradient_audit import design, training
from gradient_audit.ranks import Ranks

Changes = dict[str, Any]

_SECTIONS = ("", "fp16", "bf16", "data_types", "zero_optimization", "zero_optimization.offload_optimizer")
_PLAIN = [
    "precision=bf16",
    "precision=fp16 optimizer=adamw",
    "stage=1 precision=bf16 gradient_dtype=fp32",
    "stage=2 precision=fp16",
    "stage=2 precision=bf16 offload=optimizer optimizer=adamw",
    "stage=3 precision=bf16",
]


def _single_changes(release: str) -> Iterator[list[Changes]]:
    """Each key written at its default, and then each at another value."""
    keys = spans.expand(json.loads(releases.SCHEMA_FILE.read_text()))[release]["keys"]
    defaults = {
        path: facts["default"]
        for path, facts in keys.items()
        if path.rpartition(".")[0] in _SECTIONS and isinstance(facts.get("default"), int | float)
    }
    yield [{path: value} for path, value in defaults.items()]
    yield [{path: not value if isinstance(value, bool) else 4} for path, value in defaults.items()]


def _with(config: trainconf.Config, changes: list[Changes]) -> trainconf.Config:
    return config.override(*(f"{path}={json.dumps(value)}" for one in changes for path, value in one.items()))


def _culprits(
    ranks: Ranks, plain: trainconf.Config, changes: list[Changes], expected: object
) -> list[Changes]:
    if ranks.call(2, training.digest, trainconf.merge(_with(plain, changes))) == expected:
        return []
    if len(changes) == 1:
        return changes
    halves = changes[: len(changes) // 2], changes[len(changes) // 2 :]
    return [one for half in halves for one in _culprits(ranks, plain, half, expected)] or changes


def faults(ranks: Ranks, release: str, scheme: int | None) -> list[str]:
    """A line for each change that alters the training of a plain config, but not its id."""

    def identity(config: trainconf.Config) -> str | None:
        works = trainconf.check(config, world_size=2, deepspeed=release, host="deepspeed").ok
        return trainconf.run_id(config, world_size=2, deepspeed=release, scheme=scheme) if works else None

    found = []
    candidates = list(_single_changes(release))
    for name in _PLAIN:
        written = design.config(design.parse(name))
        written.get("fp16", {}).pop("initial_scale_power", None)
        plain = trainconf.Config(written)
        if (own := identity(plain)) is None:
            continue
        expected = ranks.call(2, training.digest, written)
        if "error" in expected[0]:
            raise RuntimeError(f"{name}: {expected[0]['error']}")
        for changes in candidates:
            kept: list[Changes] = []
            for change in changes:
                if identity(_with(plain, [*kept, change])) == own:
                    kept.append(change)
            found += [f"{release} {name}: {one}" for one in _culprits(ranks, plain, kept, expected)]
    return found
