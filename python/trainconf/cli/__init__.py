"""The `trainconf` command. Each module named in `_COMMANDS` adds one subcommand; none is public interface."""

import argparse
import importlib
import io
import os
import sys
import warnings
from collections.abc import Sequence

from trainconf import ConfigError, ConfigWarning, __version__
from trainconf._core import printable
from trainconf.cli._shared import COULD_NOT_RUN, complain

__all__ = ["main"]

_COMMANDS = ("check", "explain", "new", "merge", "resolve", "diff", "id", "batch", "schema", "sweep", "plan")

_EXAMPLES = """\
examples:
  trainconf check ds_config.json --world-size 8
  trainconf merge base.json zero_optimization.stage=3 --out configs
  trainconf batch --world-size 16 --global-batch 512

Run `trainconf COMMAND --help` for a command's options and examples."""


def _parser(arguments: Sequence[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="trainconf",
        description="Build, check and sweep DeepSpeed and Accelerate configs.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"trainconf {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    # Loading only the command that was named keeps start-up short.
    for name in [name for name in _COMMANDS if name in arguments[:1]] or _COMMANDS:
        importlib.import_module(f"trainconf.cli.{name}").register(commands)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line and return its exit status."""
    arguments = list(sys.argv[1:] if argv is None else argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    options = _parser(arguments).parse_args(arguments)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", ConfigWarning)
            warnings.showwarning = lambda message, *_, **__: print(f"warning: {message}", file=sys.stderr)
            status: int = options.run(options)
        sys.stdout.flush()
    except BrokenPipeError:
        # Python flushes again on exit, which would report the closed pipe a second time.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return 130
    except UnicodeEncodeError as error:
        complain(ValueError(f"the argument {printable(error.object)} is not valid text"))
        return COULD_NOT_RUN
    except (ConfigError, ImportError, OSError, TypeError) as error:
        complain(error)
        return COULD_NOT_RUN
    return status
