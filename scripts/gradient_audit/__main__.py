"""Train a small model under DeepSpeed on two CPU ranks, and compare gradients and updates with plain torch's.

Runs what the record lacks for the releases named, or for every known one. A difference adds its cause to the
record as a run of its own, so repeat the command until it reports nothing left to do.
"""

import argparse
import functools
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import releases

from gradient_audit import design, ranks
from gradient_audit.audit import Audit
from gradient_audit.record import DIFFERS, Record


def _audit(release: str, known: dict[str, str], names: list[str], workers: ranks.Ranks) -> dict[str, str]:
    return Audit(workers, release, known).of(names)


def main() -> int:
    """Fill the record, or with --check say whether it still holds."""
    parser = argparse.ArgumentParser(prog="python scripts/gradient_audit", description=__doc__)
    parser.add_argument("release", nargs="*", help="a full version number, such as 0.20.3")
    parser.add_argument("--full", action="store_true", help="the full design, and not only the small one")
    parser.add_argument("--run", action="append", help="only this run, such as 'stage=2 accumulation=3'")
    parser.add_argument("--check", action="store_true", help="run again; exit 1 if a verdict has changed")
    options = parser.parse_args()
    status = 0
    asked = [design.name(design.parse(text)) for text in options.run or []]
    small, full = ([] if asked else [*map(design.name, runs())] for runs in (design.small, design.full))
    ranks.import_torch()
    for release in options.release or releases.known():
        record = Record.read()
        causes = [name for name in record.verdicts if name not in full]
        names = asked or list(dict.fromkeys([*causes, *small, *(full if options.full else [])]))
        recorded = {name: row[release] for name, row in record.verdicts.items() if release in row}
        known = {} if options.check else recorded
        if all(name in known for name in names):
            continue
        verdicts = ranks.under(release, functools.partial(_audit, release, known, names))
        print(f"{release}: {[*verdicts.values()].count(DIFFERS)} of {len(verdicts)} runs differ", flush=True)
        if options.check:
            for name in (name for name in names if verdicts[name] != recorded.get(name)):
                print(f"{release} {name}: recorded {recorded.get(name)}, now {verdicts[name]}")
                status = 1
            continue
        record = Record.read()  # another process may be auditing other releases
        for name, mark in verdicts.items():
            record.verdicts.setdefault(name, {})[release] = mark
        record.write()
    return status


if __name__ == "__main__":
    sys.exit(main())
