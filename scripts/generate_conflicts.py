"""Write the conflicts between releases into rust/core/data/conflicts. Every release on the index is read."""

import gc
import json
import sys

from generate.conflicts import rows
from generate.conflicts.needs import Need
from generate.conflicts.packages import PACKAGES, installable, releases, stand_ins
from generate.libraries import DATA


def _write(name: str, brackets: str, lines: list[str]) -> None:
    """One entry a line, so that a new release is a small diff."""
    text = brackets[0] + "\n" + ",\n".join(lines) + "\n" + brackets[1] + "\n"
    (DATA / "conflicts" / f"{name}.json").write_text(text)


def main() -> None:
    """Rewrite the files."""
    # The syntax trees hold no cycles, and searching them for some would take half of the time.
    gc.disable()
    noted = {}
    for name, package in PACKAGES.items():
        for release in dict.fromkeys(stand_ins(name)) if package.entries or package.has_requirements else ():
            noted[name, release] = rows.needs_of(name, release)
            print(name, release, "followed", file=sys.stderr)
    needs = {need for each in noted.values() for need, _, _ in each if need.kind in rows.LOOKED_UP}
    lacks: dict[Need, int] = {}
    for name in sorted({need.package for need in needs}):
        lacks |= rows.lacking({need for need in needs if need.package == name}, name)
    for name in dict.fromkeys(name for name, _ in noted):
        found = rows.rows_of(name, [rows.failures(noted[name, each], lacks) for each in stand_ins(name)])
        _write(name, "[]", [json.dumps(row) for row in found])
    listed = [
        {
            "name": name,
            "releases": " ".join(releases(name)),
            "yanked": " ".join(each for each in releases(name) if each not in installable(name)),
        }
        for name in PACKAGES
    ]
    _write("packages", "[]", [json.dumps(each) for each in listed])
    _write("model_types", "{}", [f'"{name}": "{spans}"' for name, spans in rows.model_types().items()])


if __name__ == "__main__":
    main()
