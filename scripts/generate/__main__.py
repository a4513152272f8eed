"""Write what a library's releases accept into rust/core/data.

Name releases to add or refresh only those. With none, every release in the file and on the index is read.
"""

import argparse
import json
import sys
from pathlib import Path

# This folder's files are named after libraries, and must not hide them.
sys.path.pop(0)
sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from generate import fetch, spans
from generate.libraries import LIBRARIES


def main() -> int:
    """Rewrite the file, or with --check say whether it is up to date."""
    parser = argparse.ArgumentParser(prog="python scripts/generate", description=__doc__)
    parser.add_argument("library", choices=LIBRARIES)
    parser.add_argument("release", nargs="*", help="a full version number, such as 0.20.3")
    parser.add_argument("--check", action="store_true", help="write nothing; exit 1 if the file would change")
    options = parser.parse_intermixed_args()
    library = LIBRARIES[options.library]
    old = library.file.read_text() if library.file.exists() else ""
    by_release = spans.expand(json.loads(old)) if old else {}
    wanted = options.release or {*by_release, *fetch.published(library.package, library.oldest)} - {
        *library.unobtainable
    }
    for release in sorted(wanted, key=fetch.number):
        by_release[release] = library.read(release)
        print(
            release, *(f"{len(rows)} {table}" for table, rows in by_release[release].items()), file=sys.stderr
        )
    new = spans.render(by_release, alphabetical=library.alphabetical)
    if options.check:
        return int(new != old)
    library.file.parent.mkdir(exist_ok=True)
    library.file.write_text(new)
    return 0


if __name__ == "__main__":
    sys.exit(main())
