"""Write the conflicts between releases into rust/core/data/conflicts. Every release on the index is read."""

import gc
import json
from concurrent.futures import ProcessPoolExecutor

from generate.conflicts import rows, survey
from generate.conflicts.needs import LOOKED_UP, Need
from generate.conflicts.packages import PACKAGES, installable, releases
from generate.libraries import DATA


def _write(name: str, brackets: str, lines: list[str]) -> None:
    """One entry a line, so that a new release is a small diff."""
    text = brackets[0] + "\n" + ",\n".join(lines) + "\n" + brackets[1] + "\n"
    (DATA / "conflicts" / f"{name}.json").write_text(text)


def main() -> None:
    """Rewrite the files."""
    listed = [
        {
            "name": name,
            "releases": " ".join(releases(name)),
            "yanked": " ".join(each for each in releases(name) if each not in installable(name)),
        }
        for name in PACKAGES
    ]
    asking = [name for name, package in PACKAGES.items() if package.entries or package.has_requirements]
    # A process takes all releases of a package in turn, and parses a file that they share only once.
    # The syntax trees hold no cycles, and searching them for some would take half of the time.
    with ProcessPoolExecutor(initializer=gc.disable) as pool:
        noted = dict(zip(asking, pool.map(survey.followed, asking), strict=True))
        asked: dict[str, set[Need]] = {name: set() for name in PACKAGES}
        for need, _, _ in (each for package in noted.values() for release in package for each in release):
            if need.kind in LOOKED_UP:
                asked[need.package].add(need)
        offering = [name for name in PACKAGES if asked[name]]
        found = pool.map(survey.lacking, map(asked.__getitem__, offering), offering)
        lacks = {need: mask for each in found for need, mask in each.items()}
    for name, by_release in noted.items():
        table = rows.rows_of(name, [rows.failures(each, lacks) for each in by_release])
        _write(name, "[]", [json.dumps(row) for row in table])
    _write("packages", "[]", [json.dumps(each) for each in listed])
    types = {name: rows.spans("transformers", mask) for name, mask in survey.model_types().items()}
    _write("model_types", "{}", [f'"{name}": "{spans}"' for name, spans in types.items()])


if __name__ == "__main__":
    main()
