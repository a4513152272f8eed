"""Check, build, identify and sweep training launches and their configs, without importing torch."""

from trainconf._batch import Batch, micro_batches, solve_batch
from trainconf._build import build, build_launcher
from trainconf._check import Finding, Fix, Label, Report, check, fix
from trainconf._convert import Conversion, convert
from trainconf._core import Config, ConfigError, ConfigWarning, fingerprint, load, merge, save
from trainconf._core import __version__ as __version__
from trainconf._guard import guard
from trainconf._init_plan import InitPlan, plan_init
from trainconf._launch import Launch, launches
from trainconf._logging import log_config
from trainconf._memory import Budget, Estimate, estimate
from trainconf._plan import DoesNotFitError, Plan, plan
from trainconf._resolve import Difference, diff, resolve, run_id
from trainconf._sweep import Dropped, Outcome, Point, Run, Runs, RunStream, Sweep, log_uniform, uniform

__all__ = [
    "Batch",
    "Budget",
    "Config",
    "ConfigError",
    "ConfigWarning",
    "Conversion",
    "Difference",
    "DoesNotFitError",
    "Dropped",
    "Estimate",
    "Finding",
    "Fix",
    "InitPlan",
    "Label",
    "Launch",
    "Outcome",
    "Plan",
    "Point",
    "Report",
    "Run",
    "RunStream",
    "Runs",
    "Sweep",
    "build",
    "build_launcher",
    "check",
    "convert",
    "diff",
    "estimate",
    "fingerprint",
    "fix",
    "guard",
    "launches",
    "load",
    "log_config",
    "log_uniform",
    "merge",
    "micro_batches",
    "plan",
    "plan_init",
    "resolve",
    "run_id",
    "save",
    "solve_batch",
    "uniform",
]
