"""The packages that conflicts are sought between, and where a launch enters each."""

import functools
import json
from dataclasses import dataclass, field

from ..fetch import number, published
from ..libraries import DATA, LIBRARIES


@dataclass(frozen=True)
class Package:
    """A package from its `oldest` release on. `entries` are the names that run under each condition."""

    oldest: str
    module: str = ""
    entries: dict[str, tuple[str, ...]] = field(default_factory=dict)
    # Whether the names that others take from it are looked up: in "every" release, or once a "series".
    looked_up: str = ""
    has_requirements: bool = False


def _methods(owner: str, *names: str) -> tuple[str, ...]:
    return tuple(f"{owner}.{name}" for name in names)


_TRAINER = (
    *_methods("transformers.training_args.TrainingArguments", "__post_init__", "_setup_devices"),
    *_methods(
        "transformers.trainer.Trainer",
        "__init__",
        "train",
        "_inner_training_loop",
        "get_train_dataloader",
        "get_optimizer_cls_and_kwargs",
        "training_step",
    ),
)
_TRL_METHODS = ("SFT", "DPO", "GRPO", "KTO", "Reward", "ORPO", "CPO", "PPO", "RLOO", "GKD", "OnlineDPO")

PACKAGES = {
    "llamafactory": Package(
        "0.9.0",
        "llamafactory",
        {
            "": ("llamafactory.train.tuner", "llamafactory.hparams.parser.get_train_args"),
            "shift_attn": ("llamafactory.model.model_utils.longlora._apply_llama_patch",),
        },
    ),
    "ms-swift": Package(
        "3.0.0",
        "swift",
        {"": ("swift.llm.train.sft", "swift.pipelines.train.sft", "swift.trainers.mixin")},
    ),
    "axolotl": Package("0.8.0", "axolotl", {"": ("axolotl.cli.train", "axolotl.train")}),
    "trl": Package(
        "0.9.0",
        "trl",
        {"": ("trl",)}
        | {
            f"trl={method}": (
                f"trl.{method}Config.__post_init__",
                *_methods(f"trl.{method}Trainer", "__init__", "compute_loss", "training_step", "log"),
            )
            for method in _TRL_METHODS
        },
        looked_up="every",
    ),
    "peft": Package("0.3.0", "peft", {"": ("peft",)}, looked_up="every"),
    "transformers": Package(
        "4.28.0",
        "transformers",
        {
            "": ("transformers", "transformers.modeling_utils"),
            "trainer": _TRAINER,
            "4bit": ("transformers.quantizers.quantizer_bnb_4bit.Bnb4BitHfQuantizer.validate_environment",),
        },
        looked_up="every",
    ),
    "accelerate": Package(
        "0.20.0",
        "accelerate",
        {
            "": ("accelerate", "accelerate.accelerator.Accelerator.__init__"),
            "launcher=accelerate": ("accelerate.commands.accelerate_cli",),
            "deepspeed": ("accelerate.accelerator.Accelerator._prepare_deepspeed",),
            "fsdp": ("accelerate.utils.dataclasses.FullyShardedDataParallelPlugin.__post_init__",),
        },
        looked_up="every",
    ),
    "deepspeed": Package(
        "0.9.0",
        "deepspeed",
        {"": ("deepspeed",), "deepspeed": ("deepspeed.runtime.engine.DeepSpeedEngine.__init__",)},
        looked_up="every",
    ),
    "datasets": Package("2.12.0", "datasets", {"": ("datasets",)}, looked_up="every"),
    "torchvision": Package("0.15.0", "torchvision", has_requirements=True),
    "bitsandbytes": Package("0.39.0", "bitsandbytes"),
    "torch": Package("2.0.0", "torch", looked_up="series"),
    "tokenizers": Package("0.13.0", "tokenizers"),
    "huggingface-hub": Package("0.14.0", "huggingface_hub", looked_up="every"),
    "safetensors": Package("0.3.0", "safetensors"),
    "numpy": Package("1.24.0", "numpy", looked_up="series"),
    "pydantic": Package("1.10.0", "pydantic"),
    "pyarrow": Package("12.0.0", "pyarrow"),
    "fsspec": Package("2023.1.0", "fsspec"),
    "triton": Package("2.0.0", "triton"),
}
BY_MODULE = {package.module: name for name, package in PACKAGES.items()}


@functools.cache
def installable(package: str) -> list[str]:
    """The releases that are not yanked, oldest first."""
    return published(package, PACKAGES[package].oldest)


@functools.cache
def releases(package: str) -> list[str]:
    """Those, and the yanked ones that the package's other data knows."""
    files = [library.file for library in LIBRARIES.values() if library.package == package]
    known = [release for file in files for release in json.loads(file.read_text())["releases"]]
    return sorted({*installable(package), *known}, key=number)


def stand_ins(package: str) -> list[str]:
    """For each release, the one that is read in its place."""
    by_series = PACKAGES[package].looked_up == "series"
    unobtainable = LIBRARIES[package].unobtainable if package in LIBRARIES else ()
    read: list[str] = []
    for release in releases(package):
        is_patch = bool(read) and number(read[-1])[:2] == number(release)[:2]
        read.append(read[-1] if (by_series and is_patch) or release in unobtainable else release)
    return read


@functools.cache
def setting_names(package: str) -> frozenset[str]:
    """The settings that a package's code may test: the keys of any release of the Trainer, and its own."""
    folders = ["transformers", *([package] if package in ("trl", "llamafactory") else [])]
    tables = (json.loads((DATA / folder / "keys.json").read_text())["keys"] for folder in folders)
    return frozenset(name.rpartition(".")[2] for keys in tables for name in keys)
