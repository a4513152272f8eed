"""The audit's results: a line for each run, with a character for each release."""

from dataclasses import dataclass, field
from pathlib import Path

FILE = Path(__file__).resolve().parents[2] / "tests/advisories/gradients.txt"

AGREES, DIFFERS, RAISES, ABSENT, NOT_RUN = ".", "X", "e", "-", "?"
_LEGEND = f"""\
# Written by `python scripts/gradient_audit`. The first line names the release of each column.
# {AGREES} trains as plain torch does   {DIFFERS} does not
# {RAISES} raises   {ABSENT} lacks a feature   {NOT_RUN} not run
"""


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

    def write(self) -> None:
        """Replace that record. Short runs come first, since they are the causes that bisection found."""
        releases = {release for row in self.verdicts.values() for release in row}
        ordered = sorted(releases, key=lambda release: [*map(int, release.split("."))])
        lines = [
            f"{''.join(self.verdicts[name].get(release, NOT_RUN) for release in ordered)} {name}".rstrip()
            for name in sorted(self.verdicts, key=lambda name: (name.count("="), name))
        ]
        FILE.write_text(_LEGEND + "\n".join([" ".join(ordered), *lines, ""]))
