"""Account for every place at which DeepSpeed stops a run. docs/ledger.md describes the ledger.

`update` drops the sites that are gone from the ledger, adds the new ones as open, and prints them.
`prove` runs the examples, and marks as `ran` those at whose sites DeepSpeed stops.
"""

import argparse
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import oracle
import oracle_examples
import refusal_sites
import releases
import yaml

FILE = Path(__file__).resolve().parents[1] / "tests/check/ledger.yaml"

# An entry is an example with the finding that it gets, under one of these severities,
COVERED = ("error", "warning", "note")
# or one of these reasons why the config does not decide, with the particulars.
UNDECIDED = ("model", "script", "machine", "data", "checkpoint", "internal", "earlier")

Entry = dict[str, Any]
# By file and id: the newest release that has the site, and the site in that release.
Sites = dict[str, dict[str, tuple[str, refusal_sites.Site]]]


def load() -> dict[str, Any]:
    """Its `releases`, the paths that are `left_out` and why, and the entries of all other `files`."""
    ledger: dict[str, Any] = yaml.load(FILE.read_text(), yaml.CSafeLoader)
    return ledger


def save(ledger: dict[str, Any]) -> None:
    """Write the ledger back."""
    FILE.write_text(yaml.safe_dump(ledger, sort_keys=False, default_flow_style=None, width=160))


def entries(ledger: dict[str, Any]) -> Iterator[tuple[str, Entry]]:
    """Each entry, with its file."""
    return ((path, entry) for path, listed in ledger["files"].items() for entry in listed)


def kind(entry: Entry) -> str:
    """The severity of an entry's finding, its reason, or `open`."""
    return next((name for name in (*COVERED, *UNDECIDED) if name in entry), "open")


def find_sites(ledger: dict[str, Any]) -> Sites:
    """The sites of the ledger's releases, in every file that it does not leave out."""
    found: Sites = {}
    left_out = tuple(path for paths in ledger["left_out"].values() for path in paths)
    for release in sorted(ledger["releases"], key=releases.number):
        package = releases.package(release)
        for file in package.rglob("*"):
            path = file.relative_to(package).as_posix()
            if path.endswith((".py", *refusal_sites.KERNEL_SUFFIXES)) and not path.startswith(left_out):
                for site in refusal_sites.sites(path, file.read_text()):
                    found.setdefault(path, {})[site.id] = (release, site)
    return found


def update(ledger: dict[str, Any], sites: Sites) -> None:
    """Bring the ledger to these sites. Each that it lacks gets an open entry."""
    files = {}
    for path, present in sorted(sites.items()):
        listed = [
            {**entry, "sites": kept}
            for entry in ledger["files"].get(path, [])
            if (kept := [name for name in entry["sites"] if name in present])
        ]
        known = {name for entry in listed for name in entry["sites"]}
        files[path] = listed + [{"sites": [name]} for name in present if name not in known]
    ledger["files"] = files


def release_of(path: str, entry: Entry, sites: Sites) -> str:
    """The release on which an entry's example is tried: the newest that has its first site."""
    return sites[path][entry["sites"][0]][0]


def stops_at(verdict: oracle.Verdict, path: str, entry: Entry, sites: Sites) -> bool:
    """Whether the exception was raised at one of an entry's sites."""
    file, line = (verdict.get("frames") or [("", 0)])[-1]
    at_site = any(line in sites[path][name][1].lines for name in entry["sites"])
    return at_site and str(file).endswith(f"/deepspeed/{path}")


def prove(ledger: dict[str, Any], sites: Sites, *, again: bool) -> None:
    """Run the examples that no run has borne out yet, or all of them."""
    for release in ledger["releases"]:
        chosen = [
            (path, entry)
            for path, entry in entries(ledger)
            if kind(entry) in COVERED
            and release_of(path, entry, sites) == release
            and (again or entry.get("proof") != "ran")
        ]
        # Many stop while the config is read, which takes no process of their own.
        for train in (False, True):
            cases = [{**oracle_examples.case(entry["example"]), "train": train} for _, entry in chosen]
            verdicts = oracle.ask(release, cases, timeout=600 + 10 * len(cases)) if cases else []
            for (path, entry), verdict in zip(chosen, verdicts, strict=True):
                entry["proof"] = "ran" if stops_at(verdict, path, entry, sites) else "read"
                if train and entry["proof"] == "read":
                    print(f"read: {path} {entry['example']}\n    {verdict['error'] or 'trains'}")
            chosen = [(path, entry) for path, entry in chosen if entry["proof"] == "read"]


def totals(ledger: dict[str, Any]) -> Counter[str]:
    """The number of sites of each kind, and of those whose example `ran`."""
    counts: Counter[str] = Counter()
    for _, entry in entries(ledger):
        counts[kind(entry)] += len(entry["sites"])
        counts["ran"] += len(entry["sites"]) * (entry.get("proof") == "ran")
    return counts


def main() -> int:
    """Exit 1 while an entry is open."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", choices=["update", "prove"])
    parser.add_argument("--again", action="store_true", help="also run the examples that are marked as ran")
    options = parser.parse_args()
    ledger = load()
    sites = find_sites(ledger)
    before = {(path, name) for path, entry in entries(ledger) for name in entry["sites"]}
    update(ledger, sites)
    for path, name in sorted(before):
        if name not in sites.get(path, {}):
            print(f"gone: {path} {name}")
    for path, entry in entries(ledger):
        if kind(entry) == "open":
            release, site = sites[path][entry["sites"][0]]
            print(f"open: {releases.package(release) / path}:{site.lines[0]} {site.id}\n    {site.condition}")
    if options.command == "prove":
        prove(ledger, sites, again=options.again)
    save(ledger)
    print(", ".join(f"{count} {name}" for name, count in totals(ledger).most_common()))
    return int(totals(ledger)["open"] > 0)


if __name__ == "__main__":
    sys.exit(main())
