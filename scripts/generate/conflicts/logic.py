"""What is sure to hold at a place in a library's source: which releases of others, and which settings."""

import functools
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import Version

from .packages import releases

# Any further cases are dropped, which can only hide a conflict.
_MOST_CASES = 8


class Setting(NamedTuple):
    """That a setting is one of `values`, or with none that it is on. Without `holds`, the opposite."""

    name: str
    values: frozenset[str] = frozenset()
    holds: bool = True

    def __str__(self) -> str:
        values = "=" + "|".join(sorted(self.values)) if self.values else ""
        return ("" if self.holds else "!") + self.name + values


class Case(NamedTuple):
    """All of these hold. Each package is installed, at a release whose bit is set."""

    masks: frozenset[tuple[str, int]] = frozenset()
    settings: frozenset[Setting] = frozenset()

    def covers(self, other: "Case") -> bool:
        """Whether this holds wherever the other does."""
        theirs = dict(other.masks)
        return self.settings <= other.settings and all(
            package in theirs and theirs[package] & ~mask == 0 for package, mask in self.masks
        )


# Any of these holds.
Cases = frozenset[Case]
ALWAYS: Cases = frozenset({Case()})
NEVER: Cases = frozenset()


def _joined(first: Case, second: Case) -> Case | None:
    masks = dict(first.masks)
    for package, mask in second.masks:
        masks[package] = masks.get(package, mask) & mask
    settings = set(first.settings | second.settings)
    for chosen in [each for each in settings if each.holds and each.values]:
        for other in [each for each in settings if each.name == chosen.name and each != chosen]:
            left = chosen.values & other.values if other.holds else chosen.values - other.values
            if other.values and not left:
                return None
            if other.values and not other.holds and left == chosen.values:
                settings.discard(other)
    if 0 in masks.values() or any(each._replace(holds=not each.holds) in settings for each in settings):
        return None
    return Case(frozenset(masks.items()), frozenset(settings))


def order(case: Case) -> tuple[int, list[str], int, list[tuple[str, int]]]:
    """Sorts the most general case first."""
    breadth = sum(mask.bit_count() for _, mask in case.masks)
    return len(case.settings) + len(case.masks), sorted(map(str, case.settings)), -breadth, sorted(case.masks)


def either(cases: Iterable[Case]) -> Cases:
    """The cases without those that another covers."""
    kept: list[Case] = []
    for case in sorted(set(cases), key=order):
        if not any(other.covers(case) for other in kept):
            kept.append(case)
    return frozenset(kept[:_MOST_CASES])


@functools.cache
def both(first: Cases, second: Cases) -> Cases:
    """The cases in which both hold."""
    return either(case for one in first for other in second if (case := _joined(one, other)) is not None)


@dataclass(frozen=True)
class Test:
    """When a test is sure to pass, and when it is sure to fail. A test that is not understood has neither."""

    passes: Cases = NEVER
    fails: Cases = NEVER

    def negated(self) -> "Test":
        """The test with `not` before it."""
        return Test(self.fails, self.passes)

    def and_(self, other: "Test") -> "Test":
        """The test that needs both."""
        return Test(both(self.passes, other.passes), either(self.fails | other.fails))


TRUE, FALSE = Test(ALWAYS, NEVER), Test(NEVER, ALWAYS)


def every_release(package: str) -> int:
    """The mask with all bits set."""
    return (1 << len(releases(package))) - 1


def at(package: str, mask: int) -> Cases:
    """The package is at one of these releases."""
    return frozenset({Case(frozenset({(package, mask)}))}) if mask else NEVER


@functools.cache
def release_test(package: str, bounds: str) -> Test:
    """Whether an installed package lies within bounds such as `>=0.28.0`."""
    try:
        allowed = SpecifierSet(bounds)
    except InvalidSpecifier:
        return Test()
    mask = sum(1 << bit for bit, release in enumerate(releases(package)) if Version(release) in allowed)
    return Test(at(package, mask), at(package, every_release(package) & ~mask))


def setting_test(name: str, *values: str) -> Test:
    """Whether a setting is one of the values, or with none whether it is on."""
    passes, fails = (Setting(name, frozenset(values), holds) for holds in (True, False))
    return Test(*(frozenset({Case(settings=frozenset({each}))}) for each in (passes, fails)))
