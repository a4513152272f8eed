"""`trainconf new`. Each flag is a keyword of `build` or `build_launcher`."""

import argparse
import inspect
from collections.abc import Callable

import trainconf
from trainconf._core import dumps, printable
from trainconf._types import Format
from trainconf.cli._flags import FLAGS, add_flag, add_flags, add_format, given
from trainconf.cli._shared import Commands, add_command, add_subcommands, print_config

_KINDS: dict[str, tuple[Callable[..., trainconf.Config], Format, str, list[str]]] = {
    "deepspeed": (
        trainconf.build,
        "json",
        "write a DeepSpeed config",
        [
            "--stage 2 --precision bf16 --world-size 8 --global-batch 256 --micro-batch 4",
            "--host transformers --stage 3 --offload-optimizer cpu --out configs",
            "--micro-batch 4 --stage 2 --optimizer AdamW --lr 2e-5 --zero '{reduce_bucket_size: 2e8}'",
        ],
    ),
    "launcher": (
        trainconf.build_launcher,
        "yaml",
        "write a config for accelerate launch",
        [
            "--world-size 8 --deepspeed-config ds_config.json",
            "--world-size 16 --nodes 2 --node-rank 0 --main-address node0 --precision bf16 --fsdp",
        ],
    ),
}


def register(commands: Commands) -> None:
    """Add the subcommand."""
    examples = [f"{kind} {examples[0]}" for kind, (*_, examples) in _KINDS.items()]
    parser = add_command(commands, "new", _run, summary="write a new config from options", examples=examples)
    kinds = add_subcommands(parser, "kinds", "KIND")
    for kind, (builder, format, summary, examples) in _KINDS.items():
        command = add_command(kinds, kind, _run, summary=summary, examples=examples)
        command.set_defaults(builder=builder)
        add_flags(command, *inspect.signature(builder).parameters)
        add_format(command, format, *({"json", "yaml"} - {format}))
        add_flag(command, "out", unless_given="print the config")


def _run(options: argparse.Namespace) -> int:
    keywords = inspect.signature(options.builder).parameters
    try:
        config = options.builder(**given(options, keywords))
    except trainconf.ConfigError as error:
        keyword, *inner = (error.key or "").split(".", 1)
        if keyword not in keywords or error.line is not None:
            raise
        # The user gave a flag, so the message names that and not the keyword.
        unnamed = [key for key in inner if key not in str(error._cause)]
        flag = " ".join([FLAGS[keyword].names[0], *unnamed])
        raise trainconf.ConfigError(f"{flag}: {error._cause}") from None
    if options.out is None:
        print_config(dumps(config, options.format))
    else:
        print(printable(str(trainconf.save(config, options.out, format=options.format))))
    return 0
