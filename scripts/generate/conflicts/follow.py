"""All that one release asks of other packages."""

import re
from collections.abc import Iterator
from importlib.metadata import Distribution

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from releases import folder

from ..fetch import requirement_lines
from .code import Code
from .logic import ALWAYS, Case, both, every_release, release_test, setting_test
from .needs import Need
from .packages import PACKAGES
from .walk import Walk

# A need, the module that has it, and when.
Noted = tuple[Need, str, Case]
_ON_LINUX = {"extra": "", "sys_platform": "linux", "platform_system": "Linux", "platform_machine": "x86_64"}
# Whoever trains has these, so a test of whether they are installed passes.
_ALWAYS_THERE = {"torch", "numpy", "huggingface-hub", "safetensors", "tokenizers"}


def _requirements(package: str, release: str) -> dict[str, str]:
    """The bounds that a release declares for each covered package, whichever Python runs it."""
    if package == "deepspeed":
        lines = Distribution.at(next(folder(release).glob("*.dist-info"))).requires or []
    else:
        lines = requirement_lines(package, release)
    # An extra is not installed unless it is asked for.
    lines = [line for line in lines if "extra ==" not in line]
    if package == "axolotl":
        # Its setup pins whichever torch is installed where it is built.
        lines = [line for line in lines if not line.startswith("torch==")]
    pythons = [{**_ON_LINUX, "python_version": python} for python in ("3.10", "3.13")]
    return {
        name: str(each.specifier)
        for each in map(Requirement, lines)
        if (name := str(canonicalize_name(each.name))) in PACKAGES
        and (not each.marker or all(map(each.marker.evaluate, pythons)))
    }


def needs_of(package: str, release: str) -> list[Noted]:
    """Its requirements, and what its code needs from each entry on."""
    required = _requirements(package, release)
    noted = [
        (Need("requirement", other, bounds), "", case)
        for other, bounds in required.items()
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
    there = _ALWAYS_THERE | set(required) | ({"accelerate"} if package == "transformers" else set())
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
