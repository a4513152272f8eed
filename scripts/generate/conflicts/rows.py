"""Joins what each release needs with what the others lack, into the rows of the data files."""

import email
import re
import sys
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from releases import folder

from ..fetch import archive, number
from .code import Code
from .logic import ALWAYS, Case, Setting, at, both, every_release, order, release_test, setting_test
from .needs import Need, is_lacking
from .packages import PACKAGES, releases, stand_ins
from .walk import Walk

Row = dict[str, Any]
# A need, the module that has it, and when.
Noted = tuple[Need, str, Case]
# Of two needs that fail in the same cases, the one of the earlier kind is told.
_KINDS = ("load", "guard", "name", "keyword", "override", "requirement")
LOOKED_UP = ("name", "keyword", "override")
_ON_LINUX = {"extra": "", "sys_platform": "linux", "platform_system": "Linux", "platform_machine": "x86_64"}
# Whoever trains has these, so a test of whether they are installed passes.
_ALWAYS_THERE = {"torch", "numpy", "huggingface-hub", "safetensors", "tokenizers"}


def _metadata(package: str, release: str) -> bytes:
    if package == "deepspeed":
        return next(folder(release).glob("*.dist-info/METADATA")).read_bytes()
    with zipfile.ZipFile(archive(package, release)) as wheel:
        return wheel.read(next(name for name in wheel.namelist() if name.endswith(".dist-info/METADATA")))


def requirements(package: str, release: str) -> dict[str, str]:
    """The bounds that a release declares for each covered package, whichever Python runs it."""
    lines = email.message_from_bytes(_metadata(package, release)).get_all("Requires-Dist", [])
    # An extra is not installed unless it is asked for.
    lines = [line for line in lines if "extra ==" not in line]
    pythons = [{**_ON_LINUX, "python_version": python} for python in ("3.10", "3.13")]
    return {
        name: str(each.specifier)
        for each in map(Requirement, lines)
        if (name := str(canonicalize_name(each.name))) in PACKAGES
        and (not each.marker or all(map(each.marker.evaluate, pythons)))
    }


def needs_of(package: str, release: str) -> list[Noted]:
    """All that one release asks of other packages."""
    declared = requirements(package, release)
    noted = [
        (Need("requirement", other, bounds), "", case)
        for other, bounds in declared.items()
        for case in release_test(other, bounds).fails
    ]
    if not PACKAGES[package].entries:
        return noted
    code = Code(package, release)
    walk = Walk(code)
    for condition, entries in PACKAGES[package].entries.items():
        when = setting_test(*condition.split("=")).passes if condition else ALWAYS
        for entry in entries:
            for (need, module), cases in walk.entered_at(entry).items():
                noted += [(need, module, case) for case in both(when, cases)]
    if package == "transformers":
        noted += _torch_switched_off(code)
    there = _ALWAYS_THERE | set(declared) | ({"accelerate"} if package == "transformers" else set())
    return [
        (need, module, case._replace(masks=frozenset(_telling(case, there | {need.package}))))
        for need, module, case in dict.fromkeys(noted)
        if need.name not in walk.patched
    ]


def _telling(case: Case, there: set[str]) -> Iterator[tuple[str, int]]:
    return (each for each in case.masks if each[0] not in there or each[1] != every_release(each[0]))


def _torch_switched_off(code: Code) -> list[Noted]:
    """Transformers takes a torch that is too old for absent, and then has no model or Trainer."""
    module = "transformers.utils.import_utils"
    least = re.search(r"Disabling PyTorch because PyTorch >= ([\d.]+)", code.text(module))
    bounds = f">={least[1]}" if least else ""
    return [(Need("guard", "torch", bounds), module, case) for case in release_test("torch", bounds).fails]


def lacking(needs: set[Need], package: str) -> dict[Need, int]:
    """For each need, the releases that fail it. One that none is seen to meet was not understood."""
    failed, met = dict.fromkeys(needs, 0), set[Need]()
    read = stand_ins(package)
    for release in dict.fromkeys(read):
        code, bits = Code(package, release), sum(1 << bit for bit, each in enumerate(read) if each == release)
        for need in sorted(needs):
            verdict = is_lacking(need, code)
            failed[need] |= bits if verdict else 0
            met.update([need] if verdict is False else [])
        print(package, release, "looked up", file=sys.stderr)
    return {need: failed[need] for need in met}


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
        if not _is_covered(case, need.package, [each[2] for each in peers]):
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
    own: dict[tuple[Need, Case], int] = defaultdict(int)
    modules: dict[tuple[Need, Case], str] = {}
    for bit, found in enumerate(by_release):
        # TRL's trainers share most failures.
        methods: dict[tuple[Need, str, Case], frozenset[str]] = defaultdict(frozenset)
        for need, module, case in found:
            of_trl = {each for each in case.settings if each.name == "trl"}
            rest = case._replace(settings=case.settings - of_trl)
            methods[need, module, rest] |= {value for each in of_trl for value in each.values}
        for (need, module, rest), names in methods.items():
            case = rest._replace(settings=rest.settings | {Setting("trl", names)}) if names else rest
            own[need, case] |= 1 << bit
            modules.setdefault((need, case), module)
    rows = []
    for (need, case), mask in own.items():
        others = {need.package: every_release(need.package)} | dict(sorted(case.masks))
        row = {
            "kind": need.kind,
            "releases": [f"{package} {spans(package, mask, is_closed=True)}"]
            + [f"{other} {spans(other, bits)}" for other, bits in others.items()],
            "when": sorted(map(str, case.settings)),
            "name": need.name,
            "detail": need.detail if need.kind == "keyword" else "",
            "module": modules[need, case],
        }
        rows.append({key: value for key, value in row.items() if value})
    return rows


def model_types() -> dict[str, str]:
    """The releases of Transformers that lack each `model_type`, for those that any lacks."""
    has: dict[str, int] = defaultdict(int)
    for bit, release in enumerate(releases("transformers")):
        code = Code("transformers", release)
        modules = ("transformers.models.auto.configuration_auto", "transformers.models.auto.auto_mappings")
        for name in re.findall(
            r'"(?![A-Z_]+")([\w.-]+)"[,:]\s*"\w+Config"', "".join(map(code.text, modules))
        ):
            has[name] |= 1 << bit
    every = every_release("transformers")
    return {name: spans("transformers", every & ~mask) for name, mask in sorted(has.items()) if mask != every}
