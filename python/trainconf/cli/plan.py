"""`trainconf plan`."""

import argparse
import dataclasses
import json
import shlex
import sys
from typing import Any

import trainconf
from trainconf import _memory_report as report
from trainconf._core import memory, printable
from trainconf.cli._flags import NEWEST_UNLESS_INSTALLED, WORKLOAD, add_flag, add_flags, add_format, given
from trainconf.cli._shared import FOUND_FAULTS, Commands, add_command, wants_colour

_KEYWORDS = (*WORKLOAD, "global_batch", "nodes", "gpus_per_node", "host_memory", "deepspeed", "precision")
_WIDER = ("strategies", "methods")
# Only the wider search has these in its JSON.
_OF_WIDER = ("strategy", "method", "model_arguments")
_REQUIRED = ("gpu_memory", "seq_len", "global_batch", "gpus_per_node")


def register(commands: Commands) -> None:
    """Add the subcommand."""
    parser = add_command(
        commands,
        "plan",
        _run,
        summary="find the sharding and micro batch that fit, and write files that start",
        examples=[
            "--model llama/ --nodes 2 --gpus-per-node 8 --gpu-memory 40GiB --global-batch 512 --seq-len 4096",
            "--model Qwen/Qwen3-8B --gpus-per-node 4 --gpu H100 --global-batch 64 --seq-len 8192 --out run",
            "--model llama/ --gpus-per-node 2 --gpu L40S --global-batch 16 --seq-len 2048 --strategies all",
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
    add_flag(search, "strategies", unless_given="zero")
    add_flag(search, "methods", unless_given="as the other flags say")

    output = parser.add_argument_group("output")
    add_flags(output, "out", "slurm", "sbatch", "setup")
    add_flag(output, "choice", default=1)
    add_flag(output, "script", default="train.py")
    add_format(output, "text", "json")


def _run(options: argparse.Namespace) -> int:
    if options.slurm is None and (idle := given(options, ("sbatch", "setup"))):
        raise trainconf.ConfigError(f"--{min(idle)} needs --slurm")
    if options.slurm is not None and options.out is not None:
        raise trainconf.ConfigError("--slurm writes the files too; leave out --out")
    keywords, is_wide = given(options, (*_KEYWORDS, *_WIDER)), bool(given(options, _WIDER))
    try:
        plans = trainconf.plan(keywords.pop("model", None), offload=not options.no_offload, **keywords)
    except trainconf.DoesNotFitError as error:
        _print_shortfall(error, options.format)
        return FOUND_FAULTS
    if not 1 <= options.choice <= len(plans):
        raise trainconf.ConfigError(f"--choice: must be from 1 to {len(plans)}, not {options.choice}")
    chosen = plans[options.choice - 1]
    written = _write(chosen, options)
    if options.format == "json":
        _print_json(plans=[_as_data(plan, is_wide) for plan in plans], written=written)
    else:
        print("\n".join([*_describe(plans, chosen, is_wide, options), *_next_steps(chosen, written)]))
    return 0


def _write(plan: trainconf.Plan, options: argparse.Namespace) -> dict[str, str] | None:
    folder = options.out if options.slurm is None else options.slurm
    if folder is None:
        return None
    config, launcher = plan.save(folder)
    written = {
        "config": str(config),
        "launcher": str(launcher),
        "command": plan.command(launcher, script=options.script),
    }
    if options.slurm is not None:
        pairs = (option.partition("=") for option in options.sbatch or ())
        sbatch = {name: value if has_value else True for name, has_value, value in pairs}
        job = plan.write_slurm(folder, script=options.script, sbatch=sbatch, setup=options.setup or ())
        written["slurm"] = str(job)
    return written


def _print_shortfall(error: trainconf.DoesNotFitError, output_format: str) -> None:
    if output_format == "json":
        numbers = {name: getattr(error, name) for name in ("gpu_excess", "host_excess", "fewest_gpus")}
        _print_json(shortfall={"message": str(error), **numbers})
    else:
        message = str(error)
        print(message[0].upper() + message[1:])


def _print_json(**parts: object) -> None:
    print(json.dumps({"version": 1, "plans": [], "written": None, "shortfall": None} | parts, indent=2))


def _as_data(plan: trainconf.Plan, is_wide: bool) -> dict[str, Any]:
    fields = {name: value for name, value in vars(plan).items() if is_wide or name not in _OF_WIDER}
    sections = {
        name: value.to_dict() for name, value in fields.items() if isinstance(value, trainconf.Config)
    }
    return fields | sections | {"estimate": dataclasses.asdict(plan.estimate)}


def _describe(
    plans: list[trainconf.Plan], chosen: trainconf.Plan, is_wide: bool, options: argparse.Namespace
) -> list[str]:
    from trainconf.cli._plan_table import plan_table  # it imports rich, which JSON output does not need

    gpu_memory = memory.gpu_bytes(options.gpu_memory)
    precision = next((name for name in ("bf16", "fp16") if chosen.trainer_arguments[name]), "fp32")
    first = "what fits, full training" if is_wide else "what fits"
    return [
        f"{report.parameter_count(chosen.estimate)}, in {precision}, on {options.nodes} x "
        f"{options.gpus_per_node} GPUs; {options.global_batch} samples of {options.seq_len} tokens a step",
        f"Best first: {first}, less offload, no checkpointing, lower stage. Batch is micro x accumulation.",
        "",
        *plan_table(plans, gpu_memory, is_wide=is_wide, colour=wants_colour(sys.stdout)),
        "",
        f"Choice {options.choice}:",
        *(f"  {line}" for line in report.breakdown(chosen.estimate)[1:]),
        "",
        *chosen.estimate.notes,
        "",
    ]


def _next_steps(plan: trainconf.Plan, written: dict[str, str] | None) -> list[str]:
    lines = []
    if plan.checkpointing:
        why = "; no DeepSpeed config can" if plan.strategy == "zero" else ""
        lines += [
            f"The script must switch checkpointing on{why}. Give the Trainer",
            "--gradient_checkpointing true, or call model.gradient_checkpointing_enable().",
            "",
        ]
    if plan.model_arguments:
        lines += ["The script must set up the adapters; the command asks for them with TRL's flags.", ""]
    if written is None:
        return [*lines, "Add --out DIR to write the files and get the launch command."]
    paths = dict.fromkeys(written[kind] for kind in ("config", "launcher", "slurm") if kind in written)
    lines += [f"Wrote {printable(path)}" for path in paths]
    if "slurm" in written:
        return [
            *lines,
            "Submit it, with the script's other arguments:",
            f"  sbatch {printable(shlex.quote(written['slurm']))}",
        ]
    where = " on each node, with NODE_RANK (from 0) and MASTER_ADDR (node 0) set" if plan.nodes > 1 else ""
    return [*lines, f"Start it{where}:", f"  {printable(written['command'])}"]
