"""`trainconf plan`."""

import argparse
import dataclasses
import json
import re
import sys
from decimal import Decimal
from typing import Any

import trainconf
from trainconf import _memory_report as report
from trainconf._core import memory, printable
from trainconf.cli._shared import FOUND_FAULTS, Commands, add_command, wants_colour

_KEYWORDS = (
    *("nodes", "gpus_per_node", "gpu_memory", "host_memory", "global_batch", "seq_len", "precision"),
    *("offload", "checkpointing", "attention", "padded", "lora_rank", "lora_targets", "lora_dropout"),
    *("parameters", "reserve", "deepspeed"),
)
_COUNT_POWERS = {"": 0, "K": 3, "M": 6, "B": 9, "T": 12}


def register(commands: Commands) -> None:
    """Add the subcommand."""
    parser = add_command(
        commands,
        "plan",
        _run,
        summary="find the ZeRO stage and micro batch that fit, and write files that start",
        examples=[
            "--model llama/ --nodes 2 --gpus-per-node 8 --gpu-memory 40GiB --global-batch 512 --seq-len 4096",
            "--model Qwen/Qwen3-8B --gpus-per-node 4 --gpu H100 --global-batch 64 --seq-len 8192 --out run",
        ],
    )
    add = parser.add_argument_group("model").add_argument
    add("--model", metavar="M", help="a config.json, its folder, or a hub id")
    add("--parameters", type=_count, metavar="N", help="a count such as 7.5B, to plan model states only")
    add("--seq-len", type=int, required=True, metavar="N", help="tokens in a sample")
    add("--global-batch", type=int, required=True, metavar="N", help="samples in one optimizer step")
    add("--attention", default="sdpa", metavar="KIND", help="sdpa (default), eager or flash_attention_2")
    add("--padded", action="store_true", help="batches carry a padding mask")
    add("--lora-rank", type=int, metavar="N", help="train LoRA adapters of this rank")
    add("--lora-targets", type=lambda text: text.split(","), metavar="A,B", help="modules, or all-linear")
    add("--lora-dropout", type=float, default=0.0, metavar="P", help="the adapters' dropout")

    add = parser.add_argument_group("cluster").add_argument
    add("--nodes", type=int, default=1, metavar="N", help="machines (default: 1)")
    add("--gpus-per-node", type=int, required=True, metavar="N", help="GPUs in each machine")
    gpus = f"a size such as 40GiB, or one of {', '.join(memory.gpu_names())}"
    add("--gpu-memory", "--gpu", required=True, metavar="SIZE", help=gpus)
    add("--host-memory", metavar="SIZE", help="the most that offloading may take on each node")
    add("--reserve", metavar="SIZE", help="your own allowance for the CUDA context and fragmentation")
    add(
        "--deepspeed", metavar="V", help="the DeepSpeed release (default: the installed one, else the newest)"
    )

    add = parser.add_argument_group("search").add_argument
    add("--precision", choices=["bf16", "fp16", "fp32"], help="default: bf16, or fp16 on a GPU without it")
    add("--no-offload", dest="offload", action="store_false", help="never offload to host memory")
    add("--checkpointing", action=argparse.BooleanOptionalAction, help="default: try both")

    add = parser.add_argument_group("output").add_argument
    add("--out", metavar="DIR", help="write the DeepSpeed JSON and the Accelerate YAML here")
    add("--choice", type=int, default=1, metavar="N", help="the row to describe and write (default: 1)")
    add("--script", default="train.py", metavar="FILE", help="the script in the launch command")
    add("--format", choices=["text", "json"], default="text", help="how to print the result")


def _count(text: str) -> int:
    parts = re.fullmatch(r"(\d{1,20}(?:\.\d{1,20})?(?:E\d{1,2})?)([KMBT]?)", re.sub("[_,]", "", text.upper()))
    count = Decimal(parts[1]).scaleb(_COUNT_POWERS[parts[2]]) if parts else None
    if count is None or count != count.to_integral_value():
        raise argparse.ArgumentTypeError(f"must be a count such as 7.5B or 350M, not {printable(text)}")
    return int(count)


def _run(options: argparse.Namespace) -> int:
    try:
        plans = trainconf.plan(options.model, **{name: getattr(options, name) for name in _KEYWORDS})
    except trainconf.DoesNotFitError as error:
        _print_shortfall(error, options.format)
        return FOUND_FAULTS
    if not 1 <= options.choice <= len(plans):
        raise trainconf.ConfigError(f"--choice: must be from 1 to {len(plans)}, not {options.choice}")
    chosen = plans[options.choice - 1]
    written = None
    if options.out is not None:
        config, launcher = chosen.save(options.out)
        command = chosen.command(launcher, script=options.script)
        written = {"config": str(config), "launcher": str(launcher), "command": command}
    if options.format == "json":
        _print_json(plans=[_as_data(plan) for plan in plans], written=written)
    else:
        print("\n".join(_describe(plans, chosen, written, options)))
    return 0


def _print_shortfall(error: trainconf.DoesNotFitError, output_format: str) -> None:
    if output_format == "json":
        numbers = {name: getattr(error, name) for name in ("gpu_excess", "host_excess", "fewest_gpus")}
        _print_json(shortfall={"message": str(error), **numbers})
    else:
        message = str(error)
        print(message[0].upper() + message[1:])


def _print_json(**parts: object) -> None:
    print(json.dumps({"version": 1, "plans": [], "written": None, "shortfall": None} | parts, indent=2))


def _as_data(plan: trainconf.Plan) -> dict[str, Any]:
    sections = {"config": plan.config.to_dict(), "trainer_arguments": plan.trainer_arguments.to_dict()}
    return vars(plan) | sections | {"estimate": dataclasses.asdict(plan.estimate)}


def _describe(
    plans: list[trainconf.Plan],
    chosen: trainconf.Plan,
    written: dict[str, str] | None,
    options: argparse.Namespace,
) -> list[str]:
    gpu_memory = memory.gpu_bytes(options.gpu_memory)
    precision = next((name for name in ("bf16", "fp16") if chosen.trainer_arguments[name]), "fp32")
    lines = [
        f"{report.parameter_count(chosen.estimate)}, in {precision}, on {chosen.nodes} x "
        f"{chosen.gpus_per_node} GPUs; {options.global_batch} samples of {options.seq_len} tokens a step",
        "Best first: less offload, then no checkpointing, then lower stage. Batch is micro x accumulation.",
        "",
        *report.table(plans, gpu_memory, colour=wants_colour(sys.stdout)),
        "",
        f"Choice {options.choice}:",
        *(f"  {line}" for line in report.breakdown(chosen.estimate)[1:]),
        "",
        *chosen.estimate.notes,
        "",
    ]
    if chosen.checkpointing:
        lines += [
            "The script must switch checkpointing on; no DeepSpeed config can. Give the Trainer",
            "--gradient_checkpointing true, or call model.gradient_checkpointing_enable().",
            "",
        ]
    if written is None:
        return [*lines, "Add --out DIR to write the files and get the launch command."]
    where = " on each node, with NODE_RANK (from 0) and MASTER_ADDR (node 0) set" if chosen.nodes > 1 else ""
    files = [f"Wrote {printable(written[kind])}" for kind in ("config", "launcher")]
    return [*lines, *files, f"Start it{where}:", f"  {printable(written['command'])}"]
