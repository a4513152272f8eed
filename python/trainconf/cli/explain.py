"""`trainconf explain`."""

import argparse

from trainconf._core import check as core
from trainconf.cli._drawing import table
from trainconf.cli._flags import add_flags
from trainconf.cli._shared import Commands, add_command


def register(commands: Commands) -> None:
    """Add the subcommand."""
    parser = add_command(
        commands, "explain", _run, summary="explain a rule, or list them", examples=["unknown-key", ""]
    )
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("rule", nargs="?", metavar="RULE", help="the name shown with a finding")
    add_flags(choice, "markdown")


def _run(options: argparse.Namespace) -> int:
    if options.markdown:
        print(core.rules_page(), end="")
    elif options.rule is not None:
        print(f"{options.rule}: {core.explain(options.rule)}")
    else:
        print("\n".join(table(core.rule_summaries(), ["left", "left"])))
    return 0
