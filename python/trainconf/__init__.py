"""Build, merge, check, identify and sweep DeepSpeed and Accelerate configs, without importing torch."""

from trainconf import _build, _memory, _sweep
from trainconf._batch import Batch, micro_batches, solve_batch
from trainconf._build import *  # noqa: F403
from trainconf._check import Finding, Fix, Report, check, fix
from trainconf._core import Config, ConfigError, ConfigWarning, fingerprint, load, merge, save
from trainconf._core import __version__ as __version__
from trainconf._memory import *  # noqa: F403
from trainconf._resolve import Difference, diff, resolve, run_id
from trainconf._sweep import *  # noqa: F403

__all__ = [
    "Batch",
    "Config",
    "ConfigError",
    "ConfigWarning",
    "Difference",
    "Finding",
    "Fix",
    "Report",
    "check",
    "diff",
    "fingerprint",
    "fix",
    "load",
    "merge",
    "micro_batches",
    "resolve",
    "run_id",
    "save",
    "solve_batch",
]
__all__ += _build.__all__
__all__ += _memory.__all__
__all__ += _sweep.__all__
