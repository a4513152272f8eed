"""What reading needs to know about names from outside the repository."""

from __future__ import annotations

import sys

TRAINING = frozenset({"transformers", "trl", "accelerate", "deepspeed", "torch"})
PARSERS = {
    "argparse.ArgumentParser": "argparse",
    "transformers.HfArgumentParser": "HfArgumentParser",
    "trl.TrlParser": "TrlParser",
}
# Packages that read the command line in a way of their own.
OTHER_PARSERS = frozenset(
    {"absl", "click", "configargparse", "cyclopts", "docopt", "draccus", "fire", "getopt", "hydra"}
    | {"jsonargparse", "optparse", "pyrallis", "sacred", "simple_parsing", "tap", "typer", "tyro"}
)
# Calls that neither change nor keep their arguments.
ONLY_LOOK = frozenset(
    {"print", "len", "str", "repr", "isinstance", "hasattr", "type", "id", "bool", "pprint.pprint"}
)
LOG_METHODS = frozenset({"debug", "info", "warning", "warn", "error", "critical", "print", "warning_once"})
EXITS = frozenset({"exit", "quit", "sys.exit", "os._exit"})
# Calls that can reach any variable without naming it.
REFLECTION = frozenset({"exec", "eval", "globals", "locals", "runpy.run_path", "runpy.run_module"})
# Base classes that add no fields.
PLAIN_BASES = frozenset({"object", "abc.ABC", "typing.Generic"})
FIELDS = frozenset({"dataclasses.field", "transformers.HfArg"})
ENUMS = frozenset({"enum.Enum", "enum.IntEnum", "enum.StrEnum"})

# Modules whose classes are the very ones that the package offers at its top.
_RE_EXPORTED = (
    "transformers.hf_argparser.",
    "transformers.training_args.",
    "transformers.training_args_seq2seq.",
    "transformers.trainer.",
    "transformers.trainer_seq2seq.",
    "trl.trainer.",
    "trl.scripts.utils.",
    "trl.scripts.",
    "trl.commands.cli_utils.",
    "accelerate.accelerator.",
)


def usual_name(name: str) -> str:
    """`transformers.TrainingArguments` for `transformers.training_args.TrainingArguments`."""
    if name.startswith(_RE_EXPORTED):
        module, _, last = name.rpartition(".")
        if last[:1].isupper() and (f"{module}." in _RE_EXPORTED or module.startswith("trl.trainer.")):
            return f"{package_of(name)}.{last}"
    return name.replace("typing_extensions.", "typing.")


def package_of(name: str) -> str:
    return name.partition(".")[0]


def is_familiar(name: str) -> bool:
    return package_of(name) in TRAINING or package_of(name) in sys.stdlib_module_names


def is_trainer(name: str) -> bool:
    return name.endswith("Trainer") and package_of(name) in ("transformers", "trl")


def bears_on_conflicts(name: str) -> bool:
    """Whether a call chooses a trainer of TRL, uses an auto class of models, or adds adapters."""
    is_auto_class = name.startswith(("transformers.AutoModel", "transformers.AutoConfig"))
    return is_auto_class or name == "peft.get_peft_model" or (is_trainer(name) and package_of(name) == "trl")


def is_settings_class(name: str) -> bool:
    return name.endswith(("Arguments", "Config")) and package_of(name) in ("transformers", "trl")


def holds_flags(name: str) -> bool:
    """Like `is_settings_class`, without the configs of Transformers' models."""
    return is_settings_class(name) and (name.endswith("Arguments") or package_of(name) == "trl")


def may_read_command_line(name: str) -> bool:
    """Whether a function that cannot be read is named like one that parses flags."""
    words = name.rpartition(".")[2].lower().split("_")
    return words[-1] in ("main", "cli", "args", "arguments") and not is_familiar(name)
