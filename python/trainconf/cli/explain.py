"""`trainconf explain`."""

import argparse

from trainconf._core import check as core
from trainconf.cli._shared import Commands, add_command


def register(commands: Commands) -> None:
    """Add the subcommand."""
    parser = add_command(
        commands, "explain", _run, summary="explain a rule, or list them", examples=["unknown-key", ""]
    )
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("rule", nargs="?", metavar="RULE", help="the name shown with a finding")
    choice.add_argument("--markdown", action="store_true", help="print every rule as one page")


def _run(options: argparse.Namespace) -> int:
    if options.markdown:
        print(core.rules_page(), end="")
    elif options.rule is not None:
        print(f"{options.rule}: {core.explain(options.rule)}")
    else:
        summaries = core.rule_summaries()
        width = max(len(name) for name, _ in summaries)
        print("\n".join(f"{name:{width}}  {summary}" for name, summary in summaries))
    return 0
