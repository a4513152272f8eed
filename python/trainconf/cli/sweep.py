"""`trainconf sweep`."""

from trainconf.cli._shared import Commands


def register(commands: Commands) -> None:
    """Add the subcommand."""
