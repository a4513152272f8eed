"""Every flag of the command line, declared once. A command picks its own with `add_flags`."""

from __future__ import annotations

import argparse
import re
from collections.abc import Iterable

from trainconf import TYPE_CHECKING
from trainconf._core import Config, ConfigError, memory, printable

if TYPE_CHECKING:
    from pathlib import Path
    from typing import Any

_COUNT_POWERS = {"": 0, "K": 3, "M": 6, "B": 9, "T": 12}


def _value(text: str) -> object:
    """A value as an override spells it, so that 5e8 is a number and {a: 1} a map."""
    try:
        return Config().override(f"value={text}")["value"]
    except ConfigError as error:
        raise argparse.ArgumentTypeError(error._cause) from None


def _whole(text: str) -> object:
    """A whole number. Anything else, such as auto, is left for the function behind the command to judge."""
    try:
        return int(text)
    except ValueError:
        return _value(text)


def _numbers(text: str) -> object:
    return _value(f"[{text}]" if "," in text and not text.startswith("[") else text)


def _folder_or_map(text: str) -> object:
    return _value(text) if text.startswith("{") else text


def _variable(text: str) -> tuple[str, str]:
    name, has_value, value = text.partition("=")
    if not (has_value and name.isidentifier()):
        raise argparse.ArgumentTypeError(f"must be NAME=VALUE, not {printable(text)}")
    return name, value


def _path(text: str) -> Path:
    from pathlib import Path  # slow to import, and most commands have no such flag

    return Path(text)


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def _count(text: str) -> int:
    from decimal import Decimal

    parts = re.fullmatch(r"(\d{1,20}(?:\.\d{1,20})?(?:E\d{1,2})?)([KMBT]?)", re.sub("[_,]", "", text.upper()))
    count = Decimal(parts[1]).scaleb(_COUNT_POWERS[parts[2]]) if parts else None
    if count is None or count != count.to_integral_value():
        raise argparse.ArgumentTypeError(f"must be a count such as 7.5B or 350M, not {printable(text)}")
    return int(count)


class Flag:
    """A flag's spelling and meaning. `reading` holds the keywords of argparse that say how it is read."""

    def __init__(self, spelling: str, meaning: str, **reading: Any) -> None:
        self.names, self.meaning, self.reading = spelling.split(), meaning, reading
        self.dest = self.names[0].removeprefix("--").replace("-", "_")
        self.when_absent = reading.get("default")


_SWITCH: dict[str, Any] = {"action": "store_true", "default": False}
_ON_OR_OFF: dict[str, Any] = {"action": argparse.BooleanOptionalAction}
_INT: dict[str, Any] = {"type": int, "metavar": "N"}
_WHOLE: dict[str, Any] = {"type": _whole, "metavar": "N"}
_VALUE: dict[str, Any] = {"type": _value, "metavar": "VALUE"}
_MAP: dict[str, Any] = {"type": _value, "metavar": "MAP"}
_ALONE_OR_MAP: dict[str, Any] = {**_MAP, "nargs": "?", "const": True}
_MONITOR: dict[str, Any] = {"type": _folder_or_map, "metavar": "DIR|MAP", "nargs": "?", "const": True}
_PAIRS: dict[str, Any] = {"action": "append", "metavar": "NAME=VALUE"}
_NAMES: dict[str, Any] = {"action": "extend", "type": _names, "default": []}

DECLARED = (
    # The run
    Flag("--cwd", "the folder that the job starts in", type=_path, metavar="DIR"),
    Flag("--env", "a variable that is set when the script starts", **_PAIRS | {"type": _variable}),
    Flag("--world-size", "the number of processes, on all nodes together", **_WHOLE),
    Flag("--nodes", "the number of machines", **_WHOLE),
    Flag("--gpus-per-node", "the GPUs of one machine, each of which takes one process", **_INT),
    Flag("--host", "the library that reads the config", choices=["deepspeed", "transformers", "accelerate"]),
    Flag("--deepspeed", 'the DeepSpeed release, or "installed"', metavar="VERSION"),
    Flag(
        "--versions",
        'where releases come from: "installed", "project", a file, an environment, or NAME==VERSION,...',
        metavar="SOURCE",
    ),
    Flag("--param", "a hyperparameter of your own, which counts in run ids", **_PAIRS),
    Flag("--precision", "the dtype of the passes: bf16, fp16 or fp32", metavar="DTYPE"),
    # The batch
    Flag("--global-batch", "samples in one optimizer step, over all processes", **_WHOLE),
    Flag("--micro-batch", "samples in one forward pass of one process", **_WHOLE),
    Flag("--accumulation", "forward passes in one optimizer step", **_WHOLE),
    Flag("--tensor-parallel", "processes that share each layer, as in the script's mpu", **_INT),
    Flag("--pipeline-parallel", "pipeline stages, as in the script's mpu", **_INT),
    Flag("--sequence-parallel", "processes that share each sequence, as in the script's mpu", **_INT),
    Flag("--round-up", "round the accumulation up instead of refusing", **_SWITCH),
    # The script
    Flag("--trainer-arg", "one of the Trainer's arguments", **_PAIRS),
    Flag("--accelerate-arg", "something that the script gives to Accelerate", **_PAIRS),
    Flag("--client-optimizer", "whether the script passes a torch optimizer", **_ON_OR_OFF),
    Flag("--model-kind", "a PipelineModule, or DeepSpeed's MoE", choices=["pipeline", "moe"]),
    Flag("--hidden-size", "the model's hidden size", **_INT),
    Flag("--total-steps", "optimizer steps in the whole run", **_WHOLE),
    # Memory
    Flag("--model", "a Hugging Face config.json, its folder, or a hub id", metavar="MODEL"),
    Flag(
        "--parameters",
        "a count such as 7.5B in place of a model; leaves activations out",
        type=_count,
        metavar="N",
    ),
    Flag(
        "--gpu-memory --gpu",
        f"a size such as 40GiB, or one of {', '.join(memory.gpu_names())}",
        metavar="SIZE",
    ),
    Flag("--seq-len", "tokens in a sample", **_INT),
    Flag("--checkpointing", "whether the script recomputes each layer in the backward pass", **_ON_OR_OFF),
    Flag("--attention", "sdpa (default), eager, flash_attention_2 or flash_attention_3", metavar="KIND"),
    Flag("--padded", "batches carry a padding mask", **_SWITCH),
    Flag("--image-patches", "the patches that a vision tower gets for each sample; 0 for text alone", **_INT),
    Flag("--lora-rank", "train LoRA adapters of this rank", **_INT),
    Flag("--lora-targets", "the modules that get adapters, or all-linear", **_NAMES, metavar="NAME,..."),
    Flag("--lora-dropout", "the adapters' dropout", type=float, metavar="P"),
    Flag("--dtype", "the dtype that the model is loaded in: bf16, fp16 or fp32", metavar="DTYPE"),
    Flag("--mixed-precision", "the script's mixed precision: no, bf16 or fp16", metavar="DTYPE"),
    Flag("--quantization", "frozen weights as nf4, nf4-double, fp4, fp4-double or int8", metavar="KIND"),
    Flag("--kbit-upcast", "the script calls prepare_model_for_kbit_training", **_SWITCH),
    Flag("--frozen", "what is not trained: embeddings, head or vision", **_NAMES, metavar="PART,..."),
    Flag("--frozen-layers", "layers, from the first, that are not trained", **_INT),
    Flag("--loss", "standard (default), fused, fused-linear or chunked", metavar="KIND"),
    Flag("--fused-layers", "norms and rotary embeddings are fused kernels", **_SWITCH),
    Flag("--keeps-logits", "the script holds the logits through the backward pass", **_SWITCH),
    Flag("--transformers", "the release of Transformers that the memory is for", metavar="VERSION"),
    Flag("--reserve", "your own allowance for the CUDA context and fragmentation", metavar="SIZE"),
    Flag("--host-memory", "the most that offloading may take on each node", metavar="SIZE"),
    Flag("--no-offload", "never offload to host memory", **_SWITCH),
    Flag("--strategies", "what to search: single, ddp, fsdp2 and zero, or all", **_NAMES, metavar="NAME,..."),
    Flag("--methods", "what may be trained: full, lora and qlora", **_NAMES, metavar="NAME,..."),
    Flag("--choice", "the row to describe and write", **_INT),
    Flag("--script", "the script in the launch command", metavar="FILE"),
    # Findings
    Flag("--ignore", "silence these rules", **_NAMES, metavar="RULE,..."),
    Flag("--notes", "show notes in full", **_SWITCH),
    Flag("--strict", "exit 1 on warnings too", **_SWITCH),
    Flag("--quiet -q", "print the findings and nothing else", **_SWITCH),
    Flag("--exclude", "files that a search leaves out, as in .gitignore", action="append", metavar="PATTERN"),
    Flag("--only-configs", "skip named files that a search would skip", **_SWITCH),
    Flag("--fix", "apply the safe fixes in place", **_SWITCH),
    Flag("--unsafe-fixes", "also apply the fixes that choose or switch on a value", **_SWITCH),
    Flag("--diff", "show the fixes instead of writing them", **_SWITCH),
    Flag(
        "--upgrade-from",
        "report defaults changed since this DeepSpeed release, or since releases given as for --versions",
        metavar="VERSION",
    ),
    Flag("--markdown", "print every rule as one page", **_SWITCH),
    # Output
    Flag("--to", "what to convert to", choices=["fsdp2", "deepspeed"]),
    Flag("--format", "the form of the output"),
    Flag("--out", "write the files into this folder", metavar="DIR"),
    Flag("--dry-run", "show what would be done, and write nothing", **_SWITCH),
    # Sweeps
    Flag("--base", "the base, in place of the sweep file's", metavar="FILE"),
    Flag("--where", "a condition that each run must meet", action="append", metavar="TEXT"),
    Flag(
        "--skip",
        "leave out the runs of a manifest, a file of ids or a folder",
        action="append",
        type=_path,
        metavar="PATH",
    ),
    Flag("--sample", "draw this many points", **_INT),
    Flag("--seed", "the seed of the draws (default: 0)", **_INT),
    Flag("--threads", "threads to work with (default: one for each core)", **_INT),
    Flag("--manifest", "write the runs as JSON Lines", metavar="FILE"),
    Flag("--slurm", "write the files and their Slurm scripts into this folder", metavar="DIR"),
    Flag("--command", "a command line", metavar="TEXT"),
    Flag(
        "--launcher",
        "what starts the processes (default: torchrun)",
        choices=["torchrun", "accelerate", "none"],
    ),
    Flag("--sbatch", "an option of sbatch, such as time=2:00:00", action="append", metavar="NAME[=VALUE]"),
    Flag("--no-gpus", "do not ask Slurm for GPUs", **_SWITCH),
    Flag("--gpu-type", "the cluster's name for the kind of GPU, such as h100", metavar="NAME"),
    Flag("--cpus-per-process", "the CPUs to ask for (default: 1)", **_INT),
    Flag("--setup", "a line of bash that runs before the launcher", action="append", metavar="LINE"),
    Flag("--max-running", "the most runs that train at one time", **_INT),
    Flag("--max-submitted", "the most runs in the queue at one time", **_INT),
    Flag("--max-array-size", "Slurm's MaxArraySize", **_INT),
    # A new DeepSpeed config
    Flag("--task", "eval builds for forward passes only, without an optimizer", choices=["train", "eval"]),
    Flag("--autocast", "keep fp32 weights, and compute in --precision under torch.autocast", **_SWITCH),
    Flag("--cast-inputs", "have the engine cast floating-point inputs to fp16", **_SWITCH),
    Flag("--loss-scaling", "the loss-scale keys of the fp16 section", **_MAP),
    Flag("--accumulation-dtype", "the dtype that gradients are summed in", metavar="DTYPE"),
    Flag("--stage", "the ZeRO stage, 0 to 3", **_WHOLE),
    Flag("--offload-optimizer", "where the optimizer's state goes: cpu, nvme or none", metavar="DEVICE"),
    Flag("--offload-params", "where idle parameters go at stage 3: cpu, nvme or none", metavar="DEVICE"),
    Flag("--nvme-path", "the folder for NVMe offload", metavar="DIR"),
    Flag("--pin-memory", "whether offloaded state is page-locked; by default it is", **_ON_OR_OFF),
    Flag("--gather-on-save", "whether stage 3 saves whole 16-bit weights; by default it does", **_ON_OR_OFF),
    Flag("--quantize-frozen-weights", "at stage 3, store frozen weights in 8 bits", **_SWITCH),
    Flag("--hpz-partition-size", "the processes of one node, which share a copy of the weights", **_WHOLE),
    Flag("--zero", "more keys of zero_optimization, such as bucket sizes", **_MAP),
    Flag(
        "--optimizer", "the optimizer: DeepSpeed's type in a new config, else the Trainer's optim", **_VALUE
    ),
    Flag("--lr", "the learning rate, which is also the peak of a warm-up", **_VALUE),
    Flag("--betas", "the decay rates of the optimizer's moments", type=_numbers, metavar="A,B"),
    Flag("--eps", "the term that keeps the optimizer from dividing by zero", **_VALUE),
    Flag("--weight-decay", "the optimizer's weight decay", **_VALUE),
    Flag("--optimizer-params", "more arguments of the optimizer", **_MAP),
    Flag("--scheduler", "the scheduler that DeepSpeed creates; with only --warmup-steps, WarmupLR", **_VALUE),
    Flag("--warmup-steps", "optimizer steps of linear warm-up", **_WHOLE),
    Flag("--scheduler-params", "more arguments of the scheduler", **_MAP),
    Flag("--gradient-clipping", "the largest gradient norm; by default 0, which is off", **_VALUE),
    Flag("--activation-checkpointing", "settings for deepspeed.checkpointing.configure", **_MAP),
    Flag("--hybrid-engine", "use the engine that both trains and generates", **_ALONE_OR_MAP),
    Flag("--autotuning", "use the autotuner", **_ALONE_OR_MAP),
    Flag("--flops-profiler", "use the FLOPs profiler", **_ALONE_OR_MAP),
    Flag("--tensorboard", "log to TensorBoard", **_MONITOR),
    Flag("--wandb", "log to W&B", **_ALONE_OR_MAP),
    Flag("--csv", "log to CSV files", **_MONITOR),
    Flag("--log-every", "optimizer steps between progress lines", **_WHOLE),
    Flag("--overrides", "a part of a DeepSpeed config, which wins over the flags", metavar="FILE"),
    # A new launcher file
    Flag("--node-rank", "which machine the file is for; several nodes need it, or --hostfile", **_WHOLE),
    Flag("--main-address", "the address of node 0; several nodes need it", metavar="ADDRESS"),
    Flag("--main-port", "the port that the processes meet at (default: 29500)", **_WHOLE),
    Flag("--cpu", "keep a single process on the CPU although there is a GPU", **_SWITCH),
    Flag("--deepspeed-config", "use DeepSpeed with this file", metavar="FILE"),
    Flag("--zero3-init", "whether the model is created already sharded; by default at stage 3", **_ON_OR_OFF),
    Flag("--hostfile", "a DeepSpeed hostfile, to start every node through pdsh", metavar="FILE"),
    Flag("--fsdp", "use FSDP", **_ALONE_OR_MAP),
)
FLAGS = {flag.dest: flag for flag in DECLARED}

# The keywords that `estimate`, `plan` and `Budget` share, and then all of `Budget`'s.
WORKLOAD = (
    *("model", "gpu_memory", "seq_len", "attention", "padded", "lora_rank", "lora_targets", "lora_dropout"),
    *("quantization", "kbit_upcast", "frozen", "frozen_layers", "optimizer", "loss", "fused_layers"),
    *("keeps_logits", "transformers", "parameters", "reserve", "checkpointing", "image_patches"),
)
BUDGET = (*WORKLOAD, "micro_batch", "accumulation", "dtype", "mixed_precision")

NEWEST_UNLESS_INSTALLED = "the installed one, else the newest"


def add_flags(parser: argparse._ActionsContainer, *dests: str, required: Iterable[str] = ()) -> None:
    """Add flags. Unless it is given, a switch is False, a list of names is empty, and any other is None."""
    for dest in dests:
        add_flag(parser, dest, required=dest in required)


def add_flag(
    parser: argparse._ActionsContainer,
    dest: str,
    *,
    required: bool = False,
    default: object = None,
    unless_given: str | None = None,
    repeats: bool = False,
    detail: str = "",
) -> None:
    """Add a flag. `unless_given` says what the command does without it, and `detail` how it is used."""
    flag = FLAGS[dest]
    reading = flag.reading | ({"action": "append"} if repeats else {})
    meaning = (
        flag.meaning + detail + ("; can be repeated" if reading.get("action") in ("append", "extend") else "")
    )
    if (shown := unless_given or default) is not None:
        meaning += f" (default: {shown})"
    if default is not None:
        reading["default"] = default
    parser.add_argument(*flag.names, **reading, help=meaning, required=required)


def add_format(parser: argparse._ActionsContainer, *choices: str, unless_given: str | None = None) -> None:
    """Add --format with the forms that a command can write. The first is the usual default."""
    flag, default = FLAGS["format"], None if unless_given else choices[0]
    meaning = f"{flag.meaning} (default: {unless_given or default})"
    parser.add_argument(*flag.names, choices=choices, default=default, help=meaning)


def given(options: argparse.Namespace, dests: Iterable[str]) -> dict[str, Any]:
    """The values of those of the flags that were given."""
    values = {dest: getattr(options, dest) for dest in dests}
    return {dest: value for dest, value in values.items() if value is not FLAGS[dest].when_absent}


def pairs(texts: list[str] | None) -> Config | None:
    """The values of a NAME=VALUE flag, read as overrides."""
    return None if texts is None else Config().override(*texts)
