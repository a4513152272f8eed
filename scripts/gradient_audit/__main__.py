"""Train a small model under DeepSpeed on two CPU ranks, and compare it with plain torch.

Runs what the record lacks for the releases named, or for every known one. A difference adds its cause to
the record as a run of its own, which the next release is given too.
"""

import argparse
import functools
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import releases

from gradient_audit import audit, design, equal_ids, ranks, trainer
from gradient_audit.record import Record


def main() -> int:
    """Fill the record, or with --check say whether it still holds."""
    parser = argparse.ArgumentParser(prog="python scripts/gradient_audit", description=__doc__)
    parser.add_argument("release", nargs="*", help="a full version number, such as 0.20.3")
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--full", action="store_true", help="the full design, and not only the small one")
    choice.add_argument("--run", action="append", help="only this run, such as 'stage=2 accumulation=3'")
    choice.add_argument("--bisect", action="store_true", help="find the release in which each cause changes")
    choice.add_argument(
        "--ids", action="store_true", help="train configs with equal run ids; exit 1 if unlike"
    )
    choice.add_argument("--trainer", action="store_true", help="the releases named are of Transformers")
    parser.add_argument("--scheme", type=int, help="with --ids, the scheme of those ids")
    parser.add_argument("--check", action="store_true", help="run again; exit 1 if a verdict has changed")
    options = parser.parse_args()
    chosen = options.release or releases.known()
    ranks.import_torch()
    if options.bisect:
        # Importing a release takes longer than all its runs, so each is given every cause at once.
        while release := Record.read().next_to_bisect(sorted(chosen, key=releases.number)):
            audit.extend_record(release, Record.read().causes())
        return 0
    if options.trainer:
        for release in options.release:
            ranks.under(releases.known()[-1], functools.partial(trainer.audit, release=release))
        return 0
    if options.ids:
        work = functools.partial(equal_ids.faults, scheme=options.scheme)
        return _report(
            [line for one in chosen for line in ranks.under(one, functools.partial(work, release=one))]
        )
    asked = [design.parse(text) for text in options.run or []]
    runs = asked or design.small() + (design.full() + design.rare() if options.full else [])
    changes = []
    for release in chosen:
        names = [*([] if asked else Record.read().causes()), *map(design.name, runs)]
        if options.check:
            changes += audit.changes_since_record(release, names)
        else:
            audit.extend_record(release, names)
    return _report(changes)


def _report(faults: list[str]) -> int:
    sys.stdout.writelines(f"{fault}\n" for fault in faults)
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())
