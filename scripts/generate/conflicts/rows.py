"""Joins what each release needs with what the others lack, into the rows of the data files."""

import re
from collections import defaultdict
from typing import Any

from ..fetch import number
from .follow import Noted
from .logic import Case, Setting, at, both, every_release, order
from .needs import LOOKED_UP, Need
from .packages import releases

Row = dict[str, Any]
# Of two needs that fail in the same cases, the one of the earlier kind is told.
_KINDS = ("load", "guard", "name", "keyword", "override", "requirement")


def failures(noted: list[Noted], lacks: dict[Need, int]) -> list[Noted]:
    """The cases in which one release fails, without those that a more general failure covers."""
    found = []
    for need, module, case in noted:
        told, cases = need, frozenset({case})
        if need.kind in LOOKED_UP:
            cases = both(cases, at(need.package, lacks.get(need, 0)))
        elif need.kind == "guard":
            # A `raise` is a guard only where a release leads to it.
            bounded = sorted(package for package, mask in case.masks if mask != every_release(package))
            if not bounded:
                continue
            package = need.package or bounded[0]
            told = Need(
                "guard", package, need.name or _lower_bound(package, dict(case.masks).get(package, 0))
            )
        found += [(told, module, each) for each in cases]

    def rank(each: Noted) -> tuple[Any, ...]:
        size, settings, *rest = order(each[2])
        return each[0].kind == "requirement", size, settings, _KINDS.index(each[0].kind), *rest, *each[:2]

    kept: list[Noted] = []
    for need, module, case in sorted(found, key=rank):
        peers = [each for each in kept if (each[0].kind == "load") == (need.kind == "load")]
        peers = [each for each in peers if each[0].package == need.package]
        # A requirement stays even so, since it says which release of a range pip would choose.
        if need.kind == "requirement" or not _is_covered(case, need.package, [each[2] for each in peers]):
            kept.append((need, module, case))
    return kept


def _lower_bound(package: str, refused: int) -> str:
    """The requirement of a guard that refuses the oldest releases and no others."""
    return f">={releases(package)[refused.bit_length()]}" if refused & (refused + 1) == 0 else ""


def _is_covered(case: Case, package: str, others: list[Case]) -> bool:
    left = dict(case.masks).get(package, every_release(package))
    for other in others:
        rest = other._replace(masks=frozenset(each for each in other.masks if each[0] != package))
        if rest.covers(case):
            left &= ~dict(other.masks).get(package, every_release(package))
    return left == 0


def spans(package: str, mask: int, *, is_closed: bool = False) -> str:
    """Such as `:0.28.0 1.0.0:`. A span holds its start and not its end; an end left out is open."""
    known = releases(package)
    major, minor, patch = number(known[-1])
    edges = [known[0], *known[1:], f"{major}.{minor}.{patch + 1}"] if is_closed else ["", *known[1:], ""]
    bits = f"{mask:b}"[::-1]
    return " ".join(f"{edges[run.start()]}:{edges[run.end()]}" for run in re.finditer("1+", bits))


def rows_of(package: str, by_release: list[list[Noted]]) -> list[Row]:
    """One row for each failure, with all the package's releases that have it."""
    own: dict[tuple[Need, Case, frozenset[str]], int] = defaultdict(int)
    modules: dict[tuple[Need, Case, frozenset[str]], str] = {}
    for bit, found in enumerate(by_release):
        for need, module, case in found:
            of_trl = {each for each in case.settings if each.name == "trl"}
            methods = frozenset(value for each in of_trl for value in each.values)
            key = (need, case._replace(settings=case.settings - of_trl), methods)
            own[key] |= 1 << bit
            # Nobody is told where a package is imported.
            modules.setdefault(key, "" if need.kind == "load" else module)
    # TRL's trainers share most failures.
    shared: dict[tuple[Need, Case, int, str], frozenset[str]] = defaultdict(frozenset)
    for (need, case, methods), mask in own.items():
        shared[need, case, mask, modules[need, case, methods]] |= methods
    rows = []
    for (need, case, mask, module), methods in shared.items():
        settings = case.settings | {Setting("trl", methods)} if methods else case.settings
        others = {need.package: every_release(need.package)} | dict(sorted(case.masks))
        row = {
            "kind": need.kind,
            "releases": [f"{package} {spans(package, mask, is_closed=True)}"]
            + [f"{other} {spans(other, bits)}" for other, bits in others.items()],
            "when": sorted(map(str, settings)),
            "name": need.name,
            "detail": need.detail if need.kind == "keyword" else "",
            "module": module,
        }
        rows.append({key: value for key, value in row.items() if value})
    return rows
