"""The flags with which `check`, `show` and `estimate` are told of a launch."""

from __future__ import annotations

import argparse
import os
import sys

from trainconf import TYPE_CHECKING, _release
from trainconf._core import check as core
from trainconf.cli._flags import BUDGET, NEWEST_UNLESS_INSTALLED, add_flag, add_flags, given, pairs

if TYPE_CHECKING:
    from typing import Any

STANDARD_INPUT = "-"
# More than any file that the core accepts, so that an endless pipe is refused too.
_MOST_READ = 1 << 25


def add_launch_flags(parser: argparse.ArgumentParser) -> None:
    """Add the flags that all three commands have."""
    add_flag(parser, "command", detail=" to read in place of a file")
    add_flags(parser, "cwd", "env", "world_size")
    add_flag(parser, "host", unless_given="inferred")
    add_flag(parser, "deepspeed", unless_given=NEWEST_UNLESS_INSTALLED)
    add_flags(parser, "versions")


def budget_flags(options: argparse.Namespace) -> dict[str, Any]:
    """Those of a budget's flags that were given, with the model as a path."""
    keywords = given(options, BUDGET)
    if "model" in keywords:
        from trainconf._model import locate

        keywords["model"] = locate(keywords["model"])
    return keywords


def read_launch_flags(
    options: argparse.Namespace,
    names: list[str],
    budget: dict[str, Any],
    *,
    estimates: bool = False,
    **more: Any,
) -> tuple[list[str], core.Flags]:
    """The paths among `names`, and the flags with any pasted text. `more` goes to `Options`."""
    # A release that is not named is left to the project's table, and only then to what is installed.
    release = (None, False) if options.deepspeed is None else _release.chosen(options.deepspeed)
    target = core.Options(
        options.world_size,
        options.host,
        *release,
        pairs(options.trainer_arg),
        cwd=options.cwd,
        env=dict(options.env or ()),
        versions=options.versions,
        **more,
    )
    command = None if options.command is None else os.fsencode(options.command)
    piped = sys.stdin.buffer.read(_MOST_READ) if STANDARD_INPUT in names else None
    paths = [name for name in names if name != STANDARD_INPUT]
    return paths, core.Flags(target, options.versions is not None, budget, command, piped, estimates)
