"""The `trainconf` command. Each module named in `_COMMANDS` adds one subcommand; none is public interface."""

import argparse
import atexit
import gc
import importlib
import io
import os
import sys
import warnings
from collections.abc import Sequence

from trainconf import ConfigError, ConfigWarning, __version__
from trainconf._core import printable
from trainconf._core.check import grow_heaps_in_large_steps
from trainconf.cli._shared import COULD_NOT_RUN, Parser, add_subcommands, complain

__all__ = ["main"]

_COMMANDS = (
    "check",
    "show",
    "audit",
    "explain",
    "new",
    "convert",
    "merge",
    "resolve",
    "diff",
    "id",
    "batch",
    "schema",
    "sweep",
    "status",
    "estimate",
    "plan",
)

_EXAMPLES = """\
examples:
  trainconf check ds_config.json --world-size 8
  trainconf merge base.json zero_optimization.stage=3 --out configs
  trainconf batch --world-size 16 --global-batch 512

Run `trainconf COMMAND --help` for a command's options and examples."""


def _parser(arguments: Sequence[str]) -> argparse.ArgumentParser:
    parser = Parser(
        prog="trainconf",
        description="Check, size and sweep training launches, before they reach a GPU.",
        epilog=_EXAMPLES,
    )
    parser.add_argument("--version", action="version", version=f"trainconf {__version__}")
    commands = add_subcommands(parser, "commands", "COMMAND")
    # Loading only the command that was named keeps start-up short.
    for name in [name for name in _COMMANDS if name in arguments[:1]] or _COMMANDS:
        importlib.import_module(f"trainconf.cli.{name}").register(commands)
    return parser


def _parse(arguments: list[str]) -> argparse.Namespace:
    # The command's own parser reads the arguments, so that a mistake is answered with that command's usage.
    parser = _parser(arguments)
    while arguments and arguments[0] in (commands := parser.get_default("subcommands") or {}):
        parser, arguments = commands[arguments[0]], arguments[1:]
    # Older Pythons lose a `--` when they parse intermixed arguments.
    if parser.get_default("intermixed") and "--" not in arguments:
        return parser.parse_intermixed_args(arguments)
    return parser.parse_args(arguments)


def _prepare_process(arguments: list[str]) -> None:
    """What is right only for a process that ends with the command."""
    if arguments[:1] == ["check"]:
        # All that a check reads stays in use until its end.
        gc.disable()
        atexit.register(gc.freeze)
        grow_heaps_in_large_steps()
    elif arguments[:1] == ["sweep"]:
        import signal

        # Leaving by an exception removes the half-written folder, as Ctrl-C does.
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line and return its exit status."""
    arguments = list(sys.argv[1:] if argv is None else argv)
    # Python has no stream for one that the shell has closed.
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: PTH123, SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    if argv is None:
        _prepare_process(arguments)
    options = _parse(arguments)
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
