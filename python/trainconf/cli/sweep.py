"""`trainconf sweep`."""

import argparse
import errno
import os
from pathlib import Path
from typing import Any

import trainconf
from trainconf import ConfigError, Sweep, _sweep_file
from trainconf._core import sweep as _core
from trainconf._runs import MAX_ARRAY_SIZE, words
from trainconf.cli import _sweep_summary as summary
from trainconf.cli._progress import progress_bar
from trainconf.cli._shared import FOUND_FAULTS, Commands, add_command
from trainconf.cli._target import add_pairs_flag, add_target_flags, pairs

_SHOWN_RUNS = 10
_SLURM_FLAGS = ("command", "gpus_per_node", "launcher", "sbatch", "no_gpus", "max_array_size")


def register(commands: Commands) -> None:
    """Add the subcommand."""
    parser = add_command(
        commands,
        "sweep",
        _run,
        summary="find the valid, distinct runs of a grid, and write their configs or Slurm jobs",
        examples=[
            "sweep.yaml --dry-run",
            "ds.json zero_optimization.stage=2,3 'world_size=range(8,33,8)' --deepspeed 0.20.3 --out configs",
            "wandb.yaml --base ds.json --world-size 8 --deepspeed installed --manifest runs.jsonl",
            "sweep.yaml --slurm jobs --gpus-per-node 8 --command 'train.py --deepspeed {config}'",
        ],
    )
    add = parser.add_argument
    add("file", metavar="FILE", help="a sweep file, W&B's sweep YAML, or a base config")
    axes = "key=a,b,c or key=range(start,stop,step); ~key deletes a key of the base"
    add("axes", nargs="*", default=[], metavar="AXIS", help=axes)
    add("--base", metavar="FILE", help="the base config, in place of the sweep file's")
    add_target_flags(parser, host_default="deepspeed", release_help='the release, or "installed"')
    add_pairs_flag(parser, "--param", "a hyperparameter of your own that every run has")
    add("--threads", type=int, metavar="N", help="default: one for each core")

    add = parser.add_argument_group("choosing points").add_argument
    add("--where", action="append", default=[], metavar="TEXT", help="a condition; can be repeated")
    add("--ignore", action="append", default=[], metavar="RULE", help="a rule that drops no point")
    skip = "leave out the runs in a manifest, a file of ids or a folder"
    add("--skip", action="append", default=[], type=Path, metavar="PATH", help=skip)
    add("--sample", type=int, metavar="N", help="draw this many points")
    add("--seed", type=int, metavar="N", help="the seed of that draw (default: 0)")
    add("--model", metavar="M", help="drop what will not fit: a config.json, its folder, or a hub id")
    add("--gpu-memory", "--gpu", metavar="SIZE", help="a size such as 40GiB, or a name such as H100")
    add("--seq-len", type=int, metavar="N", help="tokens in a sample")
    add("--checkpointing", action="store_true", default=None, help="the script recomputes each layer")

    add = parser.add_argument_group("output").add_argument
    add("--manifest", metavar="FILE", help="write the runs as JSON Lines")
    add("--out", metavar="DIR", help="write a config file for each run, and a manifest")
    add("--slurm", metavar="DIR", help="write the configs, job arrays and submit.sh")
    add("--dry-run", action="store_true", help="show the first runs, and write nothing")
    add("--format", choices=["text", "json"], default="text", help="how to print the summary")

    add = parser.add_argument_group("with --slurm").add_argument
    add("--command", metavar="TEXT", help="the script and its arguments, with {config}, {id}, {params.NAME}")
    add("--gpus-per-node", type=int, metavar="N", help="the most processes on one node")
    add("--launcher", choices=["torchrun", "accelerate"], help="default: torchrun")
    add("--sbatch", action="append", metavar="NAME[=VALUE]", help="an option such as time=2:00:00")
    add("--no-gpus", action="store_true", default=None, help="do not ask Slurm for GPUs")
    add("--max-array-size", type=int, metavar="N", help=f"Slurm's MaxArraySize (default: {MAX_ARRAY_SIZE})")

    parse = parser.parse_known_args

    def parse_axes_anywhere(*arguments: Any, **keywords: Any) -> tuple[argparse.Namespace, list[str]]:
        # Before Python 3.12, argparse takes positional arguments only up to the first flag.
        options, rest = parse(*arguments, **keywords)
        options.axes = [*options.axes, *(word for word in rest if not word.startswith("-"))]
        return options, [word for word in rest if word.startswith("-")]

    vars(parser)["parse_known_args"] = parse_axes_anywhere


def _run(options: argparse.Namespace) -> int:
    sweep = _sweep(options)
    jobs = _jobs(sweep, options)
    outputs = {name: path for name in ("manifest", "out", "slurm") if (path := getattr(options, name))}
    if options.out:
        _core.probe_folder(options.out)
    if options.manifest:
        _probe_file(Path(options.manifest))
    with progress_bar("checking") as progress:
        runs = sweep.runs(skip=options.skip, threads=options.threads, progress=progress)
    dropped = runs.dropped
    is_barren = not runs and "skipped" not in dropped
    if options.format == "text":
        shown = list(runs[:_SHOWN_RUNS]) if options.dry_run else []
        print(summary.as_text(sweep, len(runs), dropped, shown), flush=True)
    if is_barren:
        outputs = {}
    elif not options.dry_run:
        _write(runs, jobs, options)
    if options.format == "json":
        print(summary.as_json(sweep, len(runs), dropped, {} if options.dry_run else outputs))
    elif outputs:
        print("\n" + summary.written_text(outputs, dry_run=options.dry_run))
    return FOUND_FAULTS if is_barren else 0


def _sweep(options: argparse.Namespace) -> Sweep:
    content = trainconf.load(options.file)
    keywords: dict[str, Any] = {}
    if _core.is_sweep_file(content):
        base, axes, sample, keywords = _core.read_file(
            options.file, options.base, options.sample, options.seed
        )
    elif options.base is not None:
        raise ConfigError(f"--base: {options.file} has no axes, so it is the base config itself")
    else:
        base, axes, sample = (
            content,
            [],
            None if options.sample is None else (options.sample, options.seed or 0),
        )

    # An axis on the command line takes the place of the file's axis or number for the same keys.
    places = {tuple(axis.keys): place for place, axis in enumerate(axes)}
    for axis in (_core.Axis.parse(text) for text in options.axes if not text.startswith("~")):
        place = places.pop(tuple(axis.keys), len(axes))
        axes[place : place + 1] = [axis]
        if "world_size" in axis.keys:
            keywords.pop("world_size", None)
    if options.world_size is not None and ("world_size",) in places:
        del axes[places["world_size",]]

    given = {name: getattr(options, name) for name in ("deepspeed", "host", "world_size")}
    given["params"] = trainconf.merge(keywords.get("params", {}), pairs(options.param) or {})
    for name in ("where", "ignore"):
        own = keywords.get(name, [])
        given[name] = [*([own] if isinstance(own, str) else own), *getattr(options, name)]
    budget = {name: getattr(options, name) for name in ("model", "gpu_memory", "seq_len", "checkpointing")}
    if budget := {name: value for name, value in budget.items() if value is not None}:
        home = None if "model" in budget else Path(options.file)
        given["budget"] = _sweep_file.budget(keywords.get("budget", {}) | budget, home)
    given = {name: value for name, value in given.items() if value is not None}

    base, keywords = _sweep_file.completed(options.file, base, keywords, given)
    sweep = Sweep(base.override(*(text for text in options.axes if text.startswith("~"))), axes, **keywords)
    return sweep if sample is None else sweep.sample(sample[0], seed=sample[1])


def _jobs(sweep: Sweep, options: argparse.Namespace) -> _core.Jobs | None:
    if options.slurm is None:
        if stray := [name for name in _SLURM_FLAGS if getattr(options, name) is not None]:
            raise ConfigError(f"--{stray[0].replace('_', '-')} needs --slurm")
        return None
    if options.command is None or options.gpus_per_node is None:
        raise ConfigError("--slurm needs --command and --gpus-per-node")
    return _core.Jobs(
        sweep._grid,
        options.slurm,
        words(options.command),
        options.launcher or "torchrun",
        options.gpus_per_node,
        not options.no_gpus,
        MAX_ARRAY_SIZE if options.max_array_size is None else options.max_array_size,
        ["--" + option.lstrip("-") for option in options.sbatch or []],
    )


def _probe_file(path: Path) -> None:
    if path.is_dir():
        raise OSError(errno.EISDIR, os.strerror(errno.EISDIR), str(path))
    _core.probe_folder(path.parent)


def _write(runs: trainconf.Runs, jobs: _core.Jobs | None, options: argparse.Namespace) -> None:
    if options.manifest:
        with progress_bar("writing the manifest") as progress:
            runs.write_manifest(options.manifest, progress=progress)
    if options.out:
        with progress_bar("writing configs") as progress:
            runs.write_configs(options.out, progress=progress)
    if jobs is not None:
        with progress_bar("writing jobs") as progress:
            jobs.write(runs._runs, progress)
