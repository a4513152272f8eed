"""The flags that say which run a config is meant for."""

import argparse

from trainconf import Config


def add_target_flags(parser: argparse.ArgumentParser, *, host_default: str, release_help: str | None) -> None:
    """Add --world-size and --host, and --deepspeed unless the command has its own."""
    parser.add_argument("--world-size", type=int, metavar="N", help="the number of processes")
    parser.add_argument(
        "--host",
        choices=["deepspeed", "transformers", "accelerate"],
        help=f"the library that reads the config (default: {host_default})",
    )
    if release_help is not None:
        parser.add_argument("--deepspeed", metavar="VERSION", help=release_help)


def add_pairs_flag(parser: argparse._ActionsContainer, flag: str, meaning: str) -> None:
    """Add a flag that takes NAME=VALUE and can be repeated."""
    parser.add_argument(flag, action="append", metavar="NAME=VALUE", help=f"{meaning}; can be repeated")


def pairs(texts: list[str] | None) -> Config | None:
    """The values of such a flag, read as overrides."""
    return None if texts is None else Config().override(*texts)
