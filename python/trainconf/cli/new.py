"""`trainconf new`. Each flag is a keyword of `build` or `build_launcher`, and its help is that keyword's."""

import argparse
import inspect
import re
from collections.abc import Callable

import trainconf
from trainconf._core import dumps, printable
from trainconf._types import Format
from trainconf.cli._shared import Commands, add_command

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
# Taken as typed. The other values are read like those of overrides, so 5e8 is a number and {a: 1} a map.
_TEXT = {"deepspeed", "deepspeed_config", "hostfile", "main_address", "nvme_path", "overrides"}
_FOLDER_OR_MAP = {"tensorboard", "csv"}
_SWITCHES = {"autocast", "cast_inputs", "quantize_frozen_weights", "cpu"}
_ON_OR_OFF = {"pin_memory", "gather_on_save", "zero3_init"}


def register(commands: Commands) -> None:
    """Add the subcommand."""
    examples = [f"{kind} {examples[0]}" for kind, (*_, examples) in _KINDS.items()]
    parser = add_command(commands, "new", _run, summary="write a new config from options", examples=examples)
    kinds = parser.add_subparsers(title="kinds", dest="kind", metavar="KIND", required=True)
    for kind, (builder, format, summary, examples) in _KINDS.items():
        command = add_command(kinds, kind, _run, summary=summary, examples=examples)
        command.epilog = (command.epilog or "").replace("trainconf ", "trainconf new ")
        _add_keywords(command, builder)
        command.add_argument(
            "--format",
            choices=["json", "yaml"],
            default=format,
            help=f"the format to write (default: {format})",
        )
        command.add_argument("--out", metavar="DIR", help="save into this folder and print the path")


def _descriptions(builder: Callable[..., trainconf.Config]) -> dict[str, str]:
    return dict(re.findall(r"^ {4}(\w+): (.*)$", inspect.getdoc(builder) or "", re.MULTILINE))


def _add_keywords(parser: argparse.ArgumentParser, builder: Callable[..., trainconf.Config]) -> None:
    descriptions = _descriptions(builder)
    for name, parameter in inspect.signature(builder).parameters.items():
        flag = _flag(name)
        description = descriptions.get(name, "").replace("`", "").replace("True, ", "the flag alone, ")
        if name in _SWITCHES:
            parser.add_argument(flag, action="store_true", help=description)
        elif name in _ON_OR_OFF:
            parser.add_argument(flag, action=argparse.BooleanOptionalAction, help=description)
        elif parameter.default is False:
            parser.add_argument(flag, nargs="?", const=True, metavar="VALUE", help=description)
        else:
            parser.add_argument(flag, metavar="VALUE", help=description)


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _value(name: str, given: str | bool) -> object:
    if isinstance(given, bool) or name in _TEXT or (name in _FOLDER_OR_MAP and not given.startswith("{")):
        return given
    if name == "betas" and "," in given and not given.startswith("["):
        given = f"[{given}]"
    return trainconf.Config().override(f"{name}={given}")[name]


def _run(options: argparse.Namespace) -> int:
    builder = _KINDS[options.kind][0]
    given = {name: getattr(options, name) for name in inspect.signature(builder).parameters}
    try:
        config = builder(**{name: _value(name, value) for name, value in given.items() if value is not None})
    except trainconf.ConfigError as error:
        name, _, inner = (error.key or "").partition(".")
        if name not in given or error.line is not None:
            raise
        place = f"{_flag(name)} {inner}".rstrip()
        raise trainconf.ConfigError(place + str(error).removeprefix(error.key or "")) from None
    if options.out is None:
        print(dumps(config, options.format), end="")
    else:
        print(printable(str(trainconf.save(config, options.out, format=options.format))))
    return 0
