"""The verdict on a run, and the search for the fewest settings that make one differ."""

import json
import sys

from generate.fetch import number

from gradient_audit import design, training
from gradient_audit.ranks import OUT_OF_STEP, Ranks, under
from gradient_audit.record import ABSENT, AGREES, DIFFERS, RAISES, Record, is_part

# Rounding to 16 bits stays under a third of these. Muon's own iteration runs in 16 bits, and magnifies it.
TOLERANCE, MUON_TOLERANCE = 0.05, 0.15

# Where torch raises for code that names CUDA outright, as older ZenFlow does at stage 3.
_STARTS_CUDA = "(__init__.py:_lazy_init)"

# Older releases ignore these levels, or take them for something else.
_FIRST_RELEASE = {
    ("optimizer", "muon"): "0.17.6",
    ("autocast", "bf16"): "0.17.2",
    ("autocast", "fp16"): "0.17.2",
    ("master_weights", "16_bit"): "0.18.3",
    ("fetch", "all_reduce"): "0.14.3",
    ("optimizer", "adagrad"): "0.9.2",
    ("feature", "zenflow"): "0.17.5",
    ("feature", "partial_offload"): "0.12.3",
    ("feature", "second_copy"): "0.13.0",  # earlier ones cannot list a group under today's torch
    ("feature", "sequential_fetch"): "0.18.5",
    ("feature", "aligned"): "0.19.7",
    ("feature", "retained"): "0.20.2",
}


def verdict(ranks: Ranks, release: str, run: design.Run) -> str:
    """Train one run. What was measured goes to the standard error stream."""
    if any(number(release) < number(_FIRST_RELEASE.get(level, "0")) for level in run.items()):
        return ABSENT
    outcomes = ranks.call(int(design.level(run, "ranks")), training.compare, run)
    print(json.dumps({"release": release, "run": design.name(run), **outcomes[-1]}), file=sys.stderr)
    if "error" in outcomes[0]:
        error = outcomes[0]["error"]
        return DIFFERS if error == OUT_OF_STEP else ABSENT if error.endswith(_STARTS_CUDA) else RAISES
    tolerance = MUON_TOLERANCE if run.get("optimizer") == "muon" else TOLERANCE
    errors = [error for one in outcomes for error in (one["update_error"], abs(one["gradient"] - 1))]
    return AGREES if all(error < tolerance for error in errors) else DIFFERS


class Audit:
    """The verdicts of one release, by the name of the run."""

    def __init__(self, ranks: Ranks, release: str, verdicts: dict[str, str]) -> None:
        self._ranks, self._release, self._verdicts = ranks, release, dict(verdicts)

    def _differs(self, run: design.Run) -> bool:
        name = design.name(run)
        if name not in self._verdicts:
            self._verdicts[name] = verdict(self._ranks, self._release, run)
        return self._verdicts[name] == DIFFERS

    def _cause(self, run: design.Run) -> design.Run:
        """A part of a differing run that still differs, and that needs each of its settings to do so."""
        for factor in (factor for factor in reversed(run) if factor != "stage"):
            simpler = {other: level for other, level in run.items() if other != factor}
            if design.is_meaningful(simpler) and self._differs(simpler):
                return self._cause(simpler)
        return run

    def of(self, names: list[str]) -> dict[str, str]:
        """The verdicts of these runs, and of the cause of each difference that no shorter run explains."""
        kept: dict[str, str] = {}
        for name in sorted(names, key=lambda name: name.count("=")):
            is_new, run = name not in self._verdicts, design.parse(name)
            causes = [other for other, mark in kept.items() if mark == DIFFERS]
            if self._differs(run) and is_new and not any(is_part(cause, name) for cause in causes):
                kept[design.name(self._cause(run))] = DIFFERS
            kept[name] = self._verdicts[name]
        return kept


def _audit(release: str, names: list[str], known: dict[str, str]) -> dict[str, str]:
    for name in names:
        training.reference(design.parse(name), empty_first_step=False)
    return under(release, lambda ranks: Audit(ranks, release, known).of(names))


def extend_record(release: str, names: list[str]) -> None:
    """Train those of the runs that the record lacks for a release, and add them to it."""
    known = Record.read().of_release(release)
    if known.keys() >= set(names):
        return
    verdicts = _audit(release, names, known)
    print(f"{release}: {[*verdicts.values()].count(DIFFERS)} of {len(verdicts)} runs differ", flush=True)
    record = Record.read()  # another process may be auditing other releases
    for name, mark in verdicts.items():
        record.verdicts.setdefault(name, {})[release] = mark
    record.write()


def changes_since_record(release: str, names: list[str]) -> list[str]:
    """Train the runs again. Gives a line for each whose verdict is not the recorded one."""
    recorded, verdicts = Record.read().of_release(release), _audit(release, names, {})
    changed = [name for name in names if verdicts[name] != recorded.get(name)]
    return [f"{release} {name}: recorded {recorded.get(name)}, now {verdicts[name]}" for name in changed]
