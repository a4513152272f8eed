"""What the subcommands have in common."""

import argparse
import os
import sys
from collections.abc import Callable
from typing import TextIO, TypeAlias

from trainconf._core import printable

FOUND_FAULTS = 1
COULD_NOT_RUN = 2

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"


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
        formatter_class=argparse.RawDescriptionHelpFormatter,
        # An abbreviation that works today would break as soon as a flag is added.
        allow_abbrev=False,
    )
    parser.epilog = "examples:\n" + "\n".join(f"  {parser.prog} {example}".rstrip() for example in examples)
    parser.set_defaults(run=run, intermixed=intermixed)
    return parser


def add_subcommands(parser: argparse.ArgumentParser, title: str, metavar: str) -> Commands:
    """Give a parser subcommands, one of which must be named."""
    commands = parser.add_subparsers(title=title, metavar=metavar, required=True)
    parser.set_defaults(subcommands=commands.choices)
    return commands


def complain(error: Exception) -> None:
    """Print one message for an error."""
    message = str(error)
    if isinstance(error, OSError) and error.filename is not None:
        message = printable(f"{error.filename}: {error.strerror}")
    print("error:", "\n".join(map(printable, message.split("\n"))), file=sys.stderr)


def wants_colour(stream: TextIO) -> bool:
    """Whether the stream is a terminal whose user has not turned colour off."""
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
