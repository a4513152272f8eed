"""The hyperparameters that `trainconf.compat.beam` reads."""

from __future__ import annotations

import argparse
import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar


@dataclasses.dataclass
class BeamParam:
    """One hyperparameter. List more of them in the `parameters` of a subclass of `DeepspeedConfig`."""

    name: str
    type: Any
    default: Any
    help: str | None = None
    tags: Any = None


_DEVICES = "cpu, nvme or none"
_SWAP_FOLDER = str(Path("beam_data", "projects", "deepspeed"))


class DeepspeedConfig:
    """Hyperparameters as attributes: the declared defaults, then the given keywords."""

    parameters: ClassVar[Sequence[BeamParam]] = [
        BeamParam("deepspeed_config", str, None, "A JSON or YAML file that is merged over the result."),
        BeamParam(
            "deepspeed_optimizer", str, "AdamW", "The optimizer DeepSpeed creates, such as AdamW or Lamb."
        ),
        BeamParam(
            "zero_stage", int, 2, "What ZeRO shards: 0 nothing, 1 the optimizer, 2 gradients, 3 weights."
        ),
        BeamParam(
            "stage3_gather_16bit_weights_on_model_save", bool, False, "At stage 3, save whole 16-bit weights."
        ),
        BeamParam("offload_param_device", str, None, f"At stage 3, where idle weights are kept: {_DEVICES}."),
        BeamParam("offload_param_pin_memory", bool, True, "Keep offloaded weights in page-locked memory."),
        BeamParam(
            "offload_param_nvme_path", str, _SWAP_FOLDER, "A folder on the NVMe drive, for the weights."
        ),
        BeamParam("offload_optimizer_device", str, None, f"Where the optimizer's state is kept: {_DEVICES}."),
        BeamParam("offload_optimizer_pin_memory", bool, True, "Keep that state in page-locked memory."),
        BeamParam("autotuning", bool, False, "Let DeepSpeed's autotuner search for fast settings."),
        BeamParam(
            "partition_activations", bool, False, "Split saved activations among model-parallel ranks."
        ),
        BeamParam("cpu_checkpointing", bool, False, "Keep saved activations in host memory."),
        BeamParam("contiguous_memory_optimization", bool, False, "Keep the split activations in one buffer."),
        BeamParam("number_checkpoints", int, None, "How many checkpoints that buffer must hold."),
        BeamParam("synchronize_checkpoint_boundary", bool, False, "Wait for the GPU around each checkpoint."),
        BeamParam("profile", bool, False, "Time both passes of each checkpointed block."),
        BeamParam(
            "grad_accum_dtype", str, None, "The dtype gradients are summed in: float32, float16, bfloat16."
        ),
    ]

    def __init__(self, **overrides: Any) -> None:
        for name, value in (self.declared_defaults() | overrides).items():
            setattr(self, _attribute(name), value)

    @classmethod
    def declared_defaults(cls) -> dict[str, Any]:
        """The default of each parameter of this class and its bases."""
        return {name: parameter.default for name, parameter in cls._declared().items()}

    @classmethod
    def add_arguments(cls, parser: argparse.ArgumentParser) -> argparse.ArgumentParser:
        """Add an option for each parameter and return `parser`. Read them with `cls(**vars(arguments))`.

        Each answers to both `--zero-stage` and `--zero_stage`; a bool also has a `--no-` form.
        """
        group = parser.add_argument_group("DeepSpeed")
        for name, parameter in cls._declared().items():
            name = _attribute(name)
            flags = dict.fromkeys((f"--{name.replace('_', '-')}", f"--{name}"))
            kind: dict[str, Any] = (
                {"action": argparse.BooleanOptionalAction}
                if parameter.type is bool
                else {"type": parameter.type}
            )
            description = (parameter.help or "").replace("%", "%%")
            group.add_argument(*flags, dest=name, default=parameter.default, help=description, **kind)
        return parser

    def get(self, key: str, default: Any = None) -> Any:
        """The value of `key`, in which `-` stands for `_`; `default` if it is absent or None."""
        value = self.__dict__.get(_attribute(key))
        return value if value is not None else default

    @classmethod
    def _declared(cls) -> dict[str, BeamParam]:
        declared: dict[str, BeamParam] = {}
        for ancestor in cls.__mro__[::-1]:
            declared.update(
                (parameter.name, parameter) for parameter in ancestor.__dict__.get("parameters", ())
            )
        return declared


def _attribute(name: str) -> str:
    return name.strip().replace("-", "_")
