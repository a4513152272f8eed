"""`trainconf check`."""

import argparse
import json
import sys
from pathlib import Path

from trainconf import Budget, ConfigError, _release
from trainconf._core import check as core
from trainconf._core import printable
from trainconf.cli._flags import (
    BUDGET,
    NEWEST_UNLESS_INSTALLED,
    add_flag,
    add_flags,
    add_format,
    given,
    pairs,
)
from trainconf.cli._shared import COULD_NOT_RUN, FOUND_FAULTS, Commands, add_command, complain, wants_colour

_JSON_VERSION = 1
_SHOWN_PASSED_OVER = 3


def register(commands: Commands) -> None:
    """Add the subcommand."""
    parser = add_command(
        commands,
        "check",
        _run,
        summary="predict whether launches will start and do what was meant",
        examples=[
            "train.sh",
            "ds_config.json --world-size 8",
            "configs/ --deepspeed 0.16.9 --strict",
            "ds_config.json --trainer-arg learning_rate=2e-5 --trainer-arg bf16=true",
            "ds_config.json --upgrade-from 0.16.9 --fix",
        ],
    )
    parser.add_argument(
        "paths", nargs="+", type=Path, metavar="FILE", help="a script, a config, or a folder to search"
    )
    add_flags(parser, "cwd", "env", "world_size")
    add_flag(parser, "host", unless_given="inferred")
    add_flag(parser, "deepspeed", unless_given=NEWEST_UNLESS_INSTALLED)
    add_flags(parser, "versions")
    add_flags(
        parser.add_argument_group("what the script does"), "trainer_arg", "client_optimizer", "model_kind"
    )
    add_flags(parser.add_argument_group("whether it fits (give the first three together)"), *BUDGET)
    add_flags(parser.add_argument_group("fixing"), "fix", "unsafe_fixes", "diff", "upgrade_from")
    output = parser.add_argument_group("output")
    add_format(output, "text", "json", "github")
    add_flags(output, "notes", "strict", "ignore", "only_configs")


def _files(options: argparse.Namespace) -> tuple[list[Path], list[tuple[Path, str]], list[Exception]]:
    """The files to check, those that a search passes over, and what went wrong in searching."""
    files: list[Path] = []
    passed_over: list[tuple[Path, str]] = []
    errors: list[Exception] = []
    for path in options.paths:
        if path.is_dir():
            found, others, unlistable = core.search(path)
            if not (found or unlistable or options.only_configs):
                name = printable(str(path))
                unlistable.append(
                    ConfigError(f"{name}: there is no DeepSpeed or Accelerate config in this folder")
                )
            files, passed_over, errors = files + found, passed_over + others, errors + unlistable
        elif not options.only_configs or core.is_checkable(path):
            files.append(path)
    return list(dict.fromkeys(files)), passed_over, errors


def _budget(options: argparse.Namespace) -> Budget | None:
    keywords = given(options, BUDGET)
    if not keywords:
        return None
    if not ({"gpu_memory", "seq_len"} <= keywords.keys() and {"model", "parameters"} & keywords.keys()):
        raise ConfigError("a memory check needs --model, --gpu-memory and --seq-len")
    return Budget(keywords.pop("model", None), **keywords)


def _options_for(
    folder: Path, options: argparse.Namespace, budget: Budget | None, versions: core.Versions
) -> core.Options:
    silenced, project_release, project_versions = core.project_settings(folder)
    if options.versions is not None:
        project_release = None
    elif project_versions is not None:
        versions = versions.replaced_by(project_versions)
    return core.Options(
        options.world_size,
        options.host,
        *_release.asked(options.deepspeed or project_release),
        pairs(options.trainer_arg),
        options.client_optimizer,
        options.model_kind,
        options.upgrade_from,
        silenced + options.ignore,
        budget,
        options.cwd,
        dict(options.env or ()),
        versions,
    )


def _show_diff(file: Path, before: str, after: str) -> None:
    import difflib

    old, new = (text.replace("\r\n", "\n").removesuffix("\n").split("\n") for text in (before, after))
    for line in difflib.unified_diff(old, new, str(file), str(file), lineterm=""):
        print("\t".join(map(printable, line.split("\t"))))


def _report(file: Path, target: core.Options, options: argparse.Namespace) -> core.Report:
    if not (options.fix or options.diff):
        return core.check(file, target)
    changed, applied, report = core.fix_file(file, target, options.unsafe_fixes, not options.diff)
    if options.diff:
        for path, before, after in changed:
            _show_diff(path, before, after)
        return core.check(file, target)
    for line in applied:
        print(line, file=sys.stdout if options.format == "text" else sys.stderr)
    return report


def _print(
    reports: list[core.Report], passed_over: list[tuple[Path, str]], ok: bool, options: argparse.Namespace
) -> None:
    if options.format == "json":
        skipped = [{"file": str(path), "looks_like": kind} for path, kind in passed_over]
        rows = [report.to_dict() for report in reports]
        print(
            json.dumps(
                {"version": _JSON_VERSION, "ok": ok, "reports": rows, "not_checked": skipped}, indent=2
            )
        )
    elif options.format == "github":
        print("".join(report.github(options.notes) for report in reports), end="")
    elif not options.diff:
        print("".join(report.text(options.notes, wants_colour(sys.stdout)) for report in reports), end="")
        shown = passed_over if options.notes else passed_over[:_SHOWN_PASSED_OVER]
        for path, kind in shown:
            print(f"{printable(str(path))}: not checked: this looks like {kind}")
        if len(shown) < len(passed_over):
            print(f"and {len(passed_over) - len(shown)} more files that are not checked; --notes lists them")


def _run(options: argparse.Namespace) -> int:
    if options.unsafe_fixes and not (options.fix or options.diff):
        raise ConfigError("--unsafe-fixes needs --fix or --diff")
    if options.diff and options.format != "text":
        raise ConfigError(f"--diff prints a diff, so it does not go with --format {options.format}")
    files, passed_over, errors = _files(options)
    for problem in errors:
        complain(problem)
    budget, versions = _budget(options), core.Versions(options.versions)
    targets = {
        folder: _options_for(folder, options, budget, versions) for folder in {file.parent for file in files}
    }
    status, reports = COULD_NOT_RUN if errors else 0, []
    for file in files:
        try:
            report = _report(file, targets[file.parent], options)
        except (ConfigError, OSError) as error:
            complain(error)
            status = COULD_NOT_RUN
            continue
        if not report.ok or (options.strict and report.warning_count):
            status = max(status, FOUND_FAULTS)
        if report.is_refusal and not report.ok:
            status = COULD_NOT_RUN
        reports.append(report)
    _print(core.drop_repeats(reports), passed_over, status == 0, options)
    return status
