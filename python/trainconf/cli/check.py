"""`trainconf check`."""

from __future__ import annotations

import argparse
import sys

from trainconf import TYPE_CHECKING, ConfigError
from trainconf._core import check as core
from trainconf._core import printable
from trainconf.cli._flags import BUDGET, add_flags, add_format
from trainconf.cli._launch_flags import add_launch_flags, budget_flags, read_launch_flags
from trainconf.cli._shared import Commands, add_command, complain, wants_colour

if TYPE_CHECKING:
    from pathlib import Path


def register(commands: Commands) -> None:
    """Add the subcommand."""
    parser = add_command(
        commands,
        "check",
        _run,
        summary="predict whether launches will start and do what was meant",
        examples=[
            "train.sh",
            ". --exclude third_party --quiet",
            "--command 'torchrun --nproc_per_node 8 train.py --deepspeed zero3.json'",
            "ds_config.json --world-size 8",
            "configs/ --deepspeed 0.16.9 --strict",
            "ds_config.json --trainer-arg learning_rate=2e-5 --trainer-arg bf16=true",
            "ds_config.json --upgrade-from 0.16.9 --fix",
        ],
    )
    parser.add_argument(
        "paths",
        nargs="*",
        metavar="FILE",
        help="a script, a config, a folder to search, or - for standard input",
    )
    parser.set_defaults(refuse=parser.error)
    add_launch_flags(parser)
    add_flags(
        parser.add_argument_group("what the script does"), "trainer_arg", "client_optimizer", "model_kind"
    )
    add_flags(
        parser.add_argument_group("whether it fits (give the GPU, and what the launch does not state)"),
        *BUDGET,
    )
    add_flags(parser.add_argument_group("fixing"), "fix", "unsafe_fixes", "diff", "upgrade_from")
    output = parser.add_argument_group("output")
    add_format(output, "text", "json", "github")
    add_flags(output, "notes", "quiet", "strict", "ignore", "exclude", "only_configs")


def _show_diff(file: Path, before: str, after: str) -> None:
    import difflib

    old, new = (text.replace("\r\n", "\n").removesuffix("\n").split("\n") for text in (before, after))
    for line in difflib.unified_diff(old, new, str(file), str(file), lineterm=""):
        print("\t".join(map(printable, line.split("\t"))))


def _print(survey: core.Survey, options: argparse.Namespace) -> None:
    for message in survey.errors:
        complain(ConfigError(message))
    for line in () if options.quiet else survey.applied:
        print(line, file=sys.stdout if options.format == "text" else sys.stderr)
    if options.diff:
        for path, before, after in survey.changes:
            _show_diff(path, before, after)
    elif options.format == "json":
        print(survey.json())
    elif options.format == "github":
        print(survey.github(options.notes, options.quiet), end="")
    else:
        print(survey.text(options.notes, options.quiet, wants_colour(sys.stdout)), end="")


def _run(options: argparse.Namespace) -> int:
    if not options.paths and options.command is None:
        options.refuse("the following arguments are required: FILE")
    if options.unsafe_fixes and not (options.fix or options.diff):
        raise ConfigError("--unsafe-fixes needs --fix or --diff")
    if options.diff and options.format != "text":
        raise ConfigError(f"--diff prints a diff, so it does not go with --format {options.format}")
    keywords = {
        name: getattr(options, name) for name in ("client_optimizer", "model_kind", "upgrade_from", "ignore")
    }
    paths, flags = read_launch_flags(options, options.paths, budget_flags(options), **keywords)
    survey = core.Survey(
        paths,
        flags,
        options.exclude or [],
        options.only_configs,
        options.fix,
        options.diff,
        options.unsafe_fixes,
        options.strict,
    )
    _print(survey, options)
    return survey.exit_status
