"""Reads every release. What each gives is kept in the cache, so a stopped run goes on where it was."""

import functools
import hashlib
import pickle
import re
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

from releases import CACHE

from .code import Code
from .follow import Noted, needs_of
from .logic import every_release
from .needs import Need, is_lacking
from .packages import PACKAGES, releases, setting_names, stand_ins

_LOOKING_UP = ("code", "needs")
_FOLLOWING = (*_LOOKING_UP, "follow", "helpers", "logic", "values", "walk")


@functools.cache
def _source_of(modules: tuple[str, ...]) -> str:
    return "".join(Path(__file__).with_name(f"{module}.py").read_text() for module in modules)


def _kept_at(package: str, release: str, *rests_on: object) -> Path:
    """The file of a result, named by all else that decides it, so one that is out of date is never read."""
    digest = hashlib.sha256(repr(rests_on).encode()).hexdigest()[:16]
    return CACHE / "conflicts" / f"{package}-{release}-{digest}.pickle"


def _load(path: Path) -> Any:
    return pickle.loads(path.read_bytes()) if path.exists() else None


def _keep(path: Path, result: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    staged = path.with_suffix(".part")
    staged.write_bytes(pickle.dumps(result))
    staged.replace(path)
    print(path.stem, file=sys.stderr)


def followed(package: str) -> list[list[Noted]]:
    """For each release, all that it asks of other packages."""
    return [_followed(package, release) for release in stand_ins(package)]


def _followed(package: str, release: str) -> list[Noted]:
    # A result holds the others' releases by their places in these lists.
    others = [(releases(name), each.module, bool(each.looked_up)) for name, each in PACKAGES.items()]
    settings = sorted(setting_names(package))
    path = _kept_at(package, release, _source_of(_FOLLOWING), PACKAGES[package].entries, others, settings)
    noted: list[Noted] | None = _load(path)
    if noted is None:
        _keep(path, noted := needs_of(package, release))
    return noted


def _verdicts(needs: set[Need], package: str, release: str) -> dict[Need, bool | None]:
    path = _kept_at(package, release, _source_of(_LOOKING_UP))
    verdicts: dict[Need, bool | None] = _load(path) or {}
    if new := sorted(needs - verdicts.keys()):
        code = Code(package, release)
        _keep(path, verdicts := verdicts | {need: is_lacking(need, code) for need in new})
    return verdicts


def lacking(needs: set[Need], package: str) -> dict[Need, int]:
    """For each need, the releases that fail it. One that none is seen to meet was not understood."""
    failed, met = dict.fromkeys(needs, 0), set[Need]()
    read = stand_ins(package)
    for release in dict.fromkeys(read):
        verdicts = _verdicts(needs, package, release)
        bits = sum(1 << bit for bit, each in enumerate(read) if each == release)
        for need in needs:
            failed[need] |= bits if verdicts[need] else 0
        met.update(need for need in needs if verdicts[need] is False)
    return {need: failed[need] for need in met}


def model_types() -> dict[str, int]:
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
    return {name: every & ~mask for name, mask in sorted(has.items()) if mask != every}
