"""`trainconf audit`."""

import argparse
import json

from trainconf import ConfigError, audit
from trainconf.cli._flags import add_flags, add_format
from trainconf.cli._shared import FOUND_FAULTS, Commands, add_command


def register(commands: Commands) -> None:
    """Add the subcommand."""
    parser = add_command(
        commands,
        "audit",
        _run,
        summary="list the conflicts and known defects of installed or pinned releases",
        examples=[
            "",
            "requirements.txt",
            "~/envs/train --format json",
            "transformers==4.37.2,accelerate==1.2.1",
        ],
    )
    parser.add_argument(
        "source",
        nargs="?",
        metavar="SOURCE",
        help="a project's folder, or whatever --versions takes (default: the installed releases)",
    )
    add_flags(parser, "versions", "strict")
    add_format(parser, "text", "json")


def _run(options: argparse.Namespace) -> int:
    given = [each for each in (options.source, options.versions) if each is not None]
    if len(given) > 1:
        raise ConfigError("give one source, or else --versions")
    found = audit(*given)
    print(json.dumps(found.to_dict(), indent=2) if options.format == "json" else found)
    has_warning = any(conflict["severity"] == "warning" for conflict in found.conflicts)
    return FOUND_FAULTS if not found.ok or (options.strict and has_warning) else 0
