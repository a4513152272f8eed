"""What the subcommands have in common."""

from __future__ import annotations

import argparse
import io
import os
import sys
from collections.abc import Callable

from trainconf import TYPE_CHECKING
from trainconf._core import printable

if TYPE_CHECKING:
    from typing import Any, TextIO, TypeAlias

FOUND_FAULTS = 1
COULD_NOT_RUN = 2

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"


def _of_fixed_width(prog: str) -> argparse.HelpFormatter:
    return argparse.RawDescriptionHelpFormatter(prog, width=80)


class Parser(argparse.ArgumentParser):
    """A parser that asks for the terminal's width only when it prints, since asking imports much."""

    def __init__(self, **keywords: Any) -> None:
        # An abbreviation that works today would break as soon as a flag is added.
        super().__init__(**keywords, allow_abbrev=False, formatter_class=_of_fixed_width)

    def format_usage(self) -> str:
        self.formatter_class = argparse.RawDescriptionHelpFormatter
        return super().format_usage()

    def format_help(self) -> str:
        self.formatter_class = argparse.RawDescriptionHelpFormatter
        return super().format_help()


def add_command(
    commands: Commands,
    name: str,
    run: Callable[[argparse.Namespace], int],
    *,
    summary: str,
    examples: list[str],
    intermixed: bool = False,
) -> argparse.ArgumentParser:
    """Add a subcommand. Examples leave out its name. `intermixed` lets arguments stand between flags."""
    parser = commands.add_parser(
        name,
        help=summary,
        description=summary[0].upper() + summary[1:] + ".",
    )
    parser.epilog = "examples:\n" + "\n".join(f"  {parser.prog} {example}".rstrip() for example in examples)
    parser.set_defaults(run=run, intermixed=intermixed)
    return parser


def add_subcommands(parser: argparse.ArgumentParser, title: str, metavar: str) -> Commands:
    """Give a parser subcommands, one of which must be named."""
    commands = parser.add_subparsers(title=title, metavar=metavar, required=True)
    parser.set_defaults(subcommands=commands.choices)
    return commands


def print_config(text: str) -> None:
    """Print the text of a config file, which is UTF-8 whatever the terminal's encoding."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    print(text, end="", flush=True)


def complain(error: Exception) -> None:
    """Print one message for an error."""
    message = str(error)
    if isinstance(error, OSError) and error.filename is not None:
        message = printable(f"{error.filename}: {error.strerror}")
    print("error:", "\n".join(map(printable, message.split("\n"))), file=sys.stderr)


def wants_colour(stream: TextIO) -> bool:
    """Whether the stream is a terminal whose user has not turned colour off."""
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
