"""The flags of the `deepspeed` command."""

from . import flags
from .excerpt import Package
from .fetch import Source
from .spans import Tables


def read(release: str) -> Tables:
    """What one release accepts."""
    runner = Package(Source("deepspeed", release))["deepspeed.launcher.runner"]
    return {"keys": flags.describe(flags.parser_of(runner.parse_args))}
