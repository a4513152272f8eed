"""Check, build, identify and sweep training launches and their configs, without importing torch."""

from trainconf._core import Config, ConfigError, ConfigWarning, fingerprint, load, merge, save
from trainconf._core import __version__ as __version__

# Type checkers take this name as true. Importing it from typing would take longer than loading the core.
TYPE_CHECKING = False

# A module is imported when one of its names is first used.
_NAMES_BY_MODULE = {
    "_audit": "Audit audit",
    "_batch": "Batch micro_batches solve_batch",
    "_build": "build build_launcher",
    "_check": "Finding Fix Label Report check fix",
    "_convert": "Conversion convert",
    "_guard": "guard",
    "_init_plan": "InitPlan plan_init",
    "_launch": "Launch launches",
    "_logging": "log_config",
    "_memory": "Budget Estimate estimate",
    "_plan": "DoesNotFitError Plan plan",
    "_resolve": "Difference diff resolve run_id",
    "_sweep": "Dropped Outcome Point Run Runs RunStream Sweep log_uniform uniform",
}

if TYPE_CHECKING:
    from trainconf._audit import Audit, audit
    from trainconf._batch import Batch, micro_batches, solve_batch
    from trainconf._build import build, build_launcher
    from trainconf._check import Finding, Fix, Label, Report, check, fix
    from trainconf._convert import Conversion, convert
    from trainconf._guard import guard
    from trainconf._init_plan import InitPlan, plan_init
    from trainconf._launch import Launch, launches
    from trainconf._logging import log_config
    from trainconf._memory import Budget, Estimate, estimate
    from trainconf._plan import DoesNotFitError, Plan, plan
    from trainconf._resolve import Difference, diff, resolve, run_id
    from trainconf._sweep import Dropped, Outcome, Point, Run, Runs, RunStream, Sweep, log_uniform, uniform
else:

    def __getattr__(name: str) -> object:
        for module, names in _NAMES_BY_MODULE.items():
            if name in names.split():
                value = globals()[name] = getattr(__import__(f"trainconf.{module}", fromlist=[name]), name)
                return value
        raise AttributeError(f"module 'trainconf' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__} - {"TYPE_CHECKING"})


__all__ = [
    "Audit",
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
    "audit",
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
