"""`trainconf estimate`."""

import argparse
import json
import sys
from collections.abc import Iterator
from typing import Any

from trainconf import ConfigError, Estimate
from trainconf import _memory_report as report
from trainconf._core import memory, printable
from trainconf._core.memory import format_size
from trainconf.cli._drawing import table
from trainconf.cli._flags import BUDGET, add_flags, add_format
from trainconf.cli._launch_flags import add_launch_flags, budget_flags, read_launch_flags
from trainconf.cli._shared import COULD_NOT_RUN, FOUND_FAULTS, Commands, add_command, complain, wants_colour


def register(commands: Commands) -> None:
    """Add the subcommand."""
    parser = add_command(
        commands,
        "estimate",
        _run,
        summary="estimate the memory of a launch, and say what would make it fit",
        examples=[
            "train.slurm --gpu H100",
            "recipe.yaml --world-size 8 --gpu A100-40GB",
            "ds_config.json --world-size 8 --model llama/ --seq-len 4096 --checkpointing",
        ],
    )
    parser.add_argument(
        "file",
        nargs="?",
        metavar="FILE",
        help="a script, a recipe, a config, or - for standard input (default: plain training)",
    )
    add_launch_flags(parser)
    add_flags(parser, "trainer_arg", "gpus_per_node")
    add_flags(parser.add_argument_group("the GPU, and what the launch does not state"), *BUDGET)
    add_format(parser, "text", "json")


def _run(options: argparse.Namespace) -> int:
    if options.file is not None and options.command is not None:
        raise ConfigError("give one file, or else --command")
    names = [] if options.file is None else [options.file]
    paths, flags = read_launch_flags(options, names, budget_flags(options), estimates=True)
    gpu_memory, launches = memory.fits(next(iter(paths), None), flags, options.gpus_per_node)
    if options.format == "json":
        data = {"version": 1, "file": options.file, "gpu_memory": gpu_memory, "launches": launches}
        print(json.dumps(data, indent=2))
    else:
        _print(launches, gpu_memory, options.file)
    if any(launch["error"] for launch in launches):
        return COULD_NOT_RUN
    return FOUND_FAULTS if any(launch["verdict"] == "does not fit" for launch in launches) else 0


def _print(launches: list[dict[str, Any]], gpu_memory: int | None, file: str | None) -> None:
    gap = ""
    for number, launch in enumerate(launches, 1):
        place = [printable(file)] if file else []
        if len(launches) > 1:
            place.append(f"launch {number} of {len(launches)}, at line {launch['line']}")
        if launch["error"]:
            complain(ConfigError(": ".join([*place, launch["error"]])))
            continue
        estimate = Estimate(**launch["estimate"])
        print(gap + ": ".join([*place, report.parameter_count(estimate)]))
        print(*_describe(launch, estimate, gpu_memory), sep="\n", flush=True)
        gap = "\n"


def _describe(launch: dict[str, Any], estimate: Estimate, gpu_memory: int | None) -> Iterator[str]:
    from rich.text import Text

    from trainconf.cli._memory_bars import bar_with_legend

    colour = wants_colour(sys.stdout)
    rows = []
    for name, each in launch["values"].items():
        value = {"True": "yes", "False": "no"}.get(str(each["value"]), str(each["value"]))
        whence = Text(printable(each["message"]), "yellow" if each["source"] == "assumed" else "dim")
        rows.append((name.replace("_", " "), Text(printable(value), "bold"), whence))
    yield from (f"  {line}" for line in table(rows, ["left"] * 3, colour=colour))
    yield ""
    yield from (f"  {line}" for line in report.breakdown(estimate)[1:])
    yield ""
    yield from (f"  {line}" for line in bar_with_legend(estimate, gpu_memory, colour=colour))
    yield from ("", *estimate.notes, "")
    yield _verdict(launch, estimate, gpu_memory)
    if launch["remedies"]:
        subject = "its text" if estimate.images_left_out else "it"
        yield f"Each of these would make {subject} fit, the cheapest first:"
        remedies = [
            (format_size(each["peak"]), _cost(each), " + ".join(each["changes"]))
            for each in launch["remedies"]
        ]
        yield from (f"  {line}" for line in table(remedies, ["right", "left", "left"]))
    elif launch["verdict"] == "does not fit" and not estimate.states_only:
        yield "No change that trainconf knows of would make it fit this GPU."


def _cost(remedy: dict[str, Any]) -> str:
    host = f", {format_size(remedy['host_memory'])} on the host" if remedy["host_memory"] else ""
    return f"{remedy['cost']}{host}"


def _verdict(launch: dict[str, Any], estimate: Estimate, gpu_memory: int | None) -> str:
    if gpu_memory is None:
        return f"Each GPU needs {format_size(estimate.peak)}. Add --gpu for a verdict."
    peak, size = format_size(estimate.peak), format_size(gpu_memory)
    is_assumed = any(each["source"] == "assumed" for each in launch["values"].values())
    proviso = ", with what is assumed above" if is_assumed else ""
    if launch["verdict"] != "tight":
        return f"The run {launch['verdict']}: {peak} of {size}{proviso}."
    doubt = f"the allocator's gaps may take it to {format_size(max(estimate.process, estimate.peak))}"
    if estimate.images_left_out and max(estimate.process, estimate.peak) <= gpu_memory:
        doubt = "images are left out, so give --image-patches, or 0 for text alone"
    doubt = "activations are left out" if estimate.states_only else doubt
    return f"The run is tight: {peak} of {size}{proviso}; {doubt}."
