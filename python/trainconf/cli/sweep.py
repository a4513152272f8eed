"""`trainconf sweep`."""

import argparse
import errno
import os
import warnings
from pathlib import Path

import trainconf
from trainconf import ConfigError, ConfigWarning, Sweep
from trainconf._core import sweep as _core
from trainconf._runs import MAX_ARRAY_SIZE, warn, words
from trainconf.cli import _sweep_summary as summary
from trainconf.cli._drawing import progress_bar
from trainconf.cli._flags import BUDGET, FLAGS, add_flag, add_flags, add_format, given, pairs
from trainconf.cli._shared import FOUND_FAULTS, Commands, add_command

_SHOWN_RUNS = 10
_SLURM_KEYWORDS = ("gpus_per_node", "gpu_type", "cpus_per_process", "max_running", "max_submitted")
_SLURM_FLAGS = ("command", *_SLURM_KEYWORDS, "max_array_size", "launcher", "setup", "sbatch", "no_gpus")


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
            "train.sh trainer.learning_rate=1e-5,2e-5 zero_optimization.stage=2,3 --out runs",
            "wandb.yaml --base ds.json --world-size 8 --deepspeed installed --manifest runs.jsonl",
            "sweep.yaml --slurm jobs --gpus-per-node 8 --command 'train.py --deepspeed {config}'",
        ],
        intermixed=True,
    )
    parser.add_argument(
        "file", metavar="FILE", help="a sweep file, W&B's YAML, or a base: a config, a recipe or a script"
    )
    axes = "key=a,b,c or key=range(start,stop,step); ~key deletes a key of the base"
    parser.add_argument("axes", nargs="*", default=[], metavar="AXIS", help=axes)
    add_flags(parser, "base", "world_size", "deepspeed", "versions", "trainer_arg", "param", "threads")
    add_flags(parser, "cwd", "env")
    add_flag(parser, "host", unless_given="inferred")
    add_flags(parser.add_argument_group("choosing points"), "where", "ignore", "skip", "sample", "seed")
    add_flags(
        parser.add_argument_group("dropping what will not fit (a config needs the first three together)"),
        *BUDGET,
    )
    output = parser.add_argument_group("output")
    add_flags(output, "manifest", "out", "slurm", "dry_run")
    add_format(output, "text", "json")
    slurm = parser.add_argument_group("with --slurm")
    add_flag(
        slurm,
        "command",
        detail=": the script and its arguments, with {config}, {trainer}, {id}, {params.NAME}",
    )
    for dest in _SLURM_FLAGS[1:]:
        add_flag(slurm, dest, unless_given=str(MAX_ARRAY_SIZE) if dest == "max_array_size" else None)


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
    if "unfilled-auto" in dropped and sweep.host == "deepspeed":
        advice = 'DeepSpeed alone fills no "auto"; add --host transformers or --host accelerate'
        warnings.warn(advice, ConfigWarning, stacklevel=1)
    if is_barren:
        outputs = {}
    elif not options.dry_run:
        _write(runs, jobs, options)
    if options.format == "json":
        print(summary.as_json(sweep, len(runs), dropped, {} if options.dry_run else outputs))
    elif outputs:
        print("\n" + summary.written_text(outputs, runs, dry_run=options.dry_run))
    return FOUND_FAULTS if is_barren else 0


def _sweep(options: argparse.Namespace) -> Sweep:
    flags = given(options, ("deepspeed", "versions", "host", "world_size", "where", "ignore"))
    if options.cwd:
        flags["cwd"] = options.cwd
    if options.env:
        flags["env"] = dict(options.env)
    if options.param:
        flags["params"] = pairs(options.param)
    if options.trainer_arg:
        flags["training_arguments"] = pairs(options.trainer_arg)
    if budget := given(options, BUDGET):
        flags["budget"] = budget
    choices = (options.base, options.sample, options.seed)
    return Sweep._defined_by(_core.read_with_flags(options.file, choices, options.axes, flags), {})


def _jobs(sweep: Sweep, options: argparse.Namespace) -> _core.Jobs | None:
    if options.slurm is None:
        if stray := list(given(options, _SLURM_FLAGS)):
            raise ConfigError(f"{FLAGS[stray[0]].names[0]} needs --slurm")
        return None
    if options.command is None or options.gpus_per_node is None:
        raise ConfigError("--slurm needs --command and --gpus-per-node")
    keywords = {name: getattr(options, name) for name in _SLURM_KEYWORDS} | {
        "launcher": options.launcher or "torchrun",
        "request_gpus": not options.no_gpus,
        "max_array_size": MAX_ARRAY_SIZE if options.max_array_size is None else options.max_array_size,
    }
    sbatch = ["--" + option.lstrip("-") for option in options.sbatch or []]
    jobs = _core.Jobs(
        sweep._grid, options.slurm, words(options.command), options.setup or [], sbatch, keywords
    )
    warn(jobs.undelivered(sweep._grid))
    return jobs


def _probe_file(path: Path) -> None:
    if path.is_dir():
        raise OSError(errno.EISDIR, os.strerror(errno.EISDIR), str(path))
    _core.require_replaceable(path)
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
            _, about_earlier_runs = jobs.write(runs._runs, progress)
        warn(about_earlier_runs)
