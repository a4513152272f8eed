"""The keys of LLaMA-Factory's recipes, and the checks that `llamafactory-cli train` starts with."""

import ast

from .declarations import Declarations
from .fetch import Source
from .frameworks import dataclass_keys, requirements
from .spans import Table, Tables
from .startup import UNKNOWN, Routines, Step

_PARSER = "llamafactory/hparams/parser.py"
_HOLDERS = ("self", "model_args", "data_args", "training_args", "finetuning_args", "generating_args")
_FACTS = {
    "is_deepspeed_zero3_enabled()": ["fact", "zero3"],
    "training_args.parallel_mode == ParallelMode.DISTRIBUTED": ["fact", "distributed"],
    "training_args.parallel_mode != ParallelMode.DISTRIBUTED": ["not", ["fact", "distributed"]],
    "training_args.parallel_mode == ParallelMode.NOT_DISTRIBUTED": [
        "and",
        ["not", ["fact", "distributed"]],
        ["fact", "several_gpus_each"],
    ],
}
# What the Trainer's own class has done to its arguments by the time that LLaMA-Factory looks at them.
_TRAINER: list[Step] = [
    ["if", ["==", ["written", "eval_strategy", "no"], "no"], [], [["set", "do_eval", True]]],
    ["set", "report_to", UNKNOWN],
]


def read(release: str) -> Tables:
    """What one release accepts."""
    declarations = Declarations(Source("llamafactory", release))
    routines = Routines(declarations, _FACTS, _HOLDERS)
    keys: Table = {}
    steps = list(_TRAINER)
    match declarations.find(_PARSER, "_TRAIN_ARGS"), declarations.find(_PARSER, "get_train_args"):
        case (_, ast.List(names)), (_, ast.FunctionDef() as function):
            for name in names:
                if declared := declarations.class_named(_PARSER, ast.unparse(name)):
                    keys |= dataclass_keys(declarations, declared)
                    steps += routines.method(declared, "__post_init__")
            steps.append(routines.call(_PARSER, function, None, None))
        case _:
            raise ValueError(f"LLaMA-Factory {release} parses its arguments in a new way")
    return {
        "keys": keys,
        "requires": requirements("llamafactory", release),
        "startup": routines.table({"train": steps}),
    }
