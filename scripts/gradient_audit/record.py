"""The audit's results: a line for each run, with a character for each release."""

import itertools
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

FILE = Path(__file__).resolve().parents[2] / "tests/advisories/gradients.txt"

AGREES, DIFFERS, RAISES, ABSENT, NOT_RUN = ".", "X", "e", "-", "?"
_LEGEND = f"""\
# Written by `python scripts/gradient_audit`. The first line names the release of each column.
# {AGREES} trains as plain torch does   {DIFFERS} does not
# {RAISES} raises   {ABSENT} lacks a feature, or needs a GPU   {NOT_RUN} not run
"""


def is_part(part: str, run: str) -> bool:
    """Whether one run has the stage of another, and some but not all of its other settings."""
    return set(part.split()) < set(run.split()) and ("stage=" in part) == ("stage=" in run)


@dataclass
class Record:
    """Verdicts by the name of the run, and then by release."""

    verdicts: dict[str, dict[str, str]] = field(default_factory=dict)

    @classmethod
    def read(cls) -> "Record":
        """The record in the repository."""
        if not FILE.exists():
            return cls()
        head, *lines = (line for line in FILE.read_text().splitlines() if not line.startswith("#"))
        rows = (line.partition(" ") for line in lines)
        return cls(
            {
                name: {at: mark for at, mark in zip(head.split(), marks, strict=True) if mark != NOT_RUN}
                for marks, _, name in rows
            }
        )

    def of_release(self, release: str) -> dict[str, str]:
        """The verdicts of one release, by the name of the run."""
        return {name: row[release] for name, row in self.verdicts.items() if release in row}

    def causes(self) -> list[str]:
        """The runs that differ in some release in which no part of them does."""
        found: set[str] = set()
        for release in {release for row in self.verdicts.values() for release in row}:
            differing = [name for name, mark in self.of_release(release).items() if mark == DIFFERS]
            found |= {name for name in differing if not any(is_part(part, name) for part in differing)}
        return sorted(found)

    def next_to_bisect(self, releases: list[str]) -> str | None:
        """The release that lies halfway between a difference and its absence for the most causes."""
        due: Counter[str] = Counter()
        for name in self.causes():
            row = self.verdicts[name]
            known = [(place, row[one] == DIFFERS) for place, one in enumerate(releases) if one in row]
            # A cause may have been run on no release to one side of it, so the search goes on to the ends.
            bounded = [(-1, False), *known, (len(releases), False)]
            for (low, differs_below), (high, differs_above) in itertools.pairwise(bounded):
                if high - low > 1 and differs_below != differs_above:
                    due[releases[(low + high) // 2]] += 1
        return max(due, key=due.__getitem__, default=None)

    def write(self) -> None:
        """Replace that record. Short runs come first, since they are the causes that bisection found."""
        releases = {release for row in self.verdicts.values() for release in row}
        ordered = sorted(releases, key=lambda release: [*map(int, release.split("."))])
        lines = [
            f"{''.join(self.verdicts[name].get(release, NOT_RUN) for release in ordered)} {name}".rstrip()
            for name in sorted(self.verdicts, key=lambda name: (name.count("="), name))
        ]
        FILE.write_text(_LEGEND + "\n".join([" ".join(ordered), *lines, ""]))
