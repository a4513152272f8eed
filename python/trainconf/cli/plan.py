"""`trainconf plan`."""

import argparse
import dataclasses
import json
import sys
from typing import Any

import trainconf
from trainconf import _memory_report as report
from trainconf._core import memory, printable
from trainconf.cli._flags import NEWEST_UNLESS_INSTALLED, WORKLOAD, add_flag, add_flags, add_format, given
from trainconf.cli._shared import FOUND_FAULTS, Commands, add_command, wants_colour

_KEYWORDS = (*WORKLOAD, "global_batch", "nodes", "gpus_per_node", "host_memory", "deepspeed", "precision")
_REQUIRED = ("gpu_memory", "seq_len", "global_batch", "gpus_per_node")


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
    add_flags(parser.add_argument_group("what must fit"), *WORKLOAD, "global_batch", required=_REQUIRED)

    cluster = parser.add_argument_group("cluster")
    add_flag(cluster, "nodes", default=1)
    add_flags(cluster, "gpus_per_node", "host_memory", required=_REQUIRED)
    add_flag(cluster, "deepspeed", unless_given=NEWEST_UNLESS_INSTALLED)

    search = parser.add_argument_group("search (with and without checkpointing, unless that is given)")
    add_flag(search, "precision", unless_given="bf16, or fp16 on a GPU without it")
    add_flags(search, "no_offload")

    output = parser.add_argument_group("output")
    add_flags(output, "out")
    add_flag(output, "choice", default=1)
    add_flag(output, "script", default="train.py")
    add_format(output, "text", "json")


def _run(options: argparse.Namespace) -> int:
    keywords = given(options, _KEYWORDS)
    try:
        plans = trainconf.plan(keywords.pop("model", None), offload=not options.no_offload, **keywords)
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
    from trainconf.cli._plan_table import plan_table  # it imports rich, which JSON output does not need

    gpu_memory = memory.gpu_bytes(options.gpu_memory)
    precision = next((name for name in ("bf16", "fp16") if chosen.trainer_arguments[name]), "fp32")
    lines = [
        f"{report.parameter_count(chosen.estimate)}, in {precision}, on {chosen.nodes} x "
        f"{chosen.gpus_per_node} GPUs; {options.global_batch} samples of {options.seq_len} tokens a step",
        "Best first: less offload, then no checkpointing, then lower stage. Batch is micro x accumulation.",
        "",
        *plan_table(plans, gpu_memory, colour=wants_colour(sys.stdout)),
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
