"""The arguments of `swift sft`, `swift pt` and `swift rlhf`, their checks, and the DeepSpeed presets."""

import json
import zipfile
from pathlib import PurePosixPath

from .declarations import Class, Declarations
from .fetch import Source, archive
from .frameworks import dataclass_keys, required_class, requirements, trainer_names
from .spans import Table, Tables
from .startup import Routines

_FACTS = {"is_mp()": ["fact", "several_gpus_each"]}


# GRPO's own config, which is built from these arguments, needs whole groups in each batch of generations.
_STEPS = ["or", ["key", "steps_per_generation"], ["key", "gradient_accumulation_steps"]]
_BATCH = ["*", ["*", ["key", "per_device_train_batch_size"], ["fact", "world_size"]], _STEPS]
_LEFT_OVER = ["%", ["or", ["key", "generation_batch_size"], _BATCH], ["key", "num_generations"]]
_IS_GRPO = ["and", ["==", ["key", "rlhf_type"], "grpo"], ["not", ["key", "use_ray"]]]


def _commands(declarations: Declarations) -> dict[str, Class]:
    if (path := "swift/arguments/__init__.py") in declarations.paths:
        names = {"sft": "SftArguments", "pt": "PretrainArguments", "rlhf": "RLHFArguments"}
    else:
        path = "swift/llm/argument/__init__.py"
        names = {"sft": "TrainArguments", "pt": "TrainArguments", "rlhf": "RLHFArguments"}
    return {command: required_class(declarations, path, name) for command, name in names.items()}


def _presets(release: str) -> Table:
    presets: Table = {}
    with zipfile.ZipFile(archive("ms-swift", release)) as wheel:
        for path in map(PurePosixPath, sorted(wheel.namelist())):
            if path.parent.name in ("config", "ds_config") and path.match("zero*.json"):
                zero = json.loads(wheel.read(str(path)))["zero_optimization"]
                offloaded = [
                    name for name in zero if name.startswith("offload_") and zero[name]["device"] == "cpu"
                ]
                presets[path.stem] = {"stage": zero["stage"], "to_cpu": offloaded}
    return presets


def read(release: str) -> Tables:
    """What one release accepts. The keys at the top are those of `swift sft`; a section has what differs."""
    declarations = Declarations(Source("ms-swift", release))
    commands = _commands(declarations)
    shared = dataclass_keys(declarations, commands["sft"])
    keys = dict(shared)
    for command in ("pt", "rlhf"):
        keys[f"swift {command}"] = {"type": "section"}
        own = dataclass_keys(declarations, commands[command])
        keys |= {f"swift {command}.{name}": facts for name, facts in own.items() if facts != shared.get(name)}
    routines = Routines(declarations, _FACTS)
    entries = {command: routines.method(declared, "__post_init__") for command, declared in commands.items()}
    if "swift rlhf.generation_batch_size" in keys:
        is_grpo = _IS_GRPO if "use_ray" in keys else _IS_GRPO[1]
        entries["rlhf"].append(["if", ["and", is_grpo, _LEFT_OVER], [["refuse"]], []])
    return {
        "keys": keys,
        "requires": requirements("ms-swift", release),
        "presets": _presets(release),
        "startup": routines.table(entries, trainer_names()),
    }
