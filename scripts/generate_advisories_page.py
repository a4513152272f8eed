"""Print docs/advisories.md, made from the advisories' data."""

from pathlib import Path
from typing import Any

import hjson

DATA = Path(__file__).resolve().parents[1] / "rust/core/data/advisories"
TITLES = {"deepspeed": "DeepSpeed", "transformers": "Transformers", "accelerate": "Accelerate"}

_HEAD = """\
# Advisories

Some releases train a valid config wrongly and say nothing. `trainconf check` reports each defect below that
a launch meets, as `release-defect`. [defects.md](defects.md) says how they are found, and what the other
commands do about them.
This page is generated: `python scripts/generate_advisories_page.py > docs/advisories.md`.

*Run* means that the real release showed the defect on a CPU. *Read* means that it rests on the library's
source and history alone. None was run on a GPU."""


def advisories(package: str) -> dict[str, dict[str, Any]]:
    """One library's advisories, by name."""
    return dict(hjson.loads((DATA / f"{package}.hjson").read_text()))


def _row(name: str, advisory: dict[str, Any]) -> str:
    cells = [
        f"[{name}](#{name})",
        advisory.get("since", "the oldest"),
        advisory.get("before", "none yet"),
        advisory.get("severity", "warning"),
        advisory["evidence"],
    ]
    return f"| {' | '.join(cells)} |"


def _entry(title: str, name: str, advisory: dict[str, Any]) -> str:
    source = f"; see <{advisory['source']}>" if "source" in advisory else ""
    facts = {
        "Not in": ", ".join(advisory.get("except", [])),
        "When": "; ".join(advisory["when"]),
        "Only with": advisory.get("only_with"),
        "Way out": advisory["way_out"],
        "Found in": f"`{advisory['found_in']}`{source}",
    }
    lines = [f"- **{label}:** {text}" for label, text in facts.items() if text]
    return "\n".join([f"### {name}", "", f"{title} {advisory['effect']}.", "", *lines])


def page() -> str:
    """The whole page."""
    parts = [_HEAD]
    for package, title in TITLES.items():
        entries = advisories(package).items()
        table = ["| Advisory | From | Mended in | Severity | Evidence |", "|---|---|---|---|---|"]
        parts += [f"## {title}", "\n".join([*table, *(_row(*entry) for entry in entries)])]
        parts += [_entry(title, *entry) for entry in entries]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    print(page(), end="")
