"""Build, merge, check, identify and sweep DeepSpeed and Accelerate configs, without importing torch."""

from trainconf import _build, _memory
from trainconf._batch import Batch, micro_batches, solve_batch
from trainconf._build import *  # noqa: F403
from trainconf._core import Config, ConfigError, ConfigWarning, fingerprint, load, merge, save
from trainconf._core import __version__ as __version__
from trainconf._memory import *  # noqa: F403

__all__ = [
    "Batch",
    "Config",
    "ConfigError",
    "ConfigWarning",
    "fingerprint",
    "load",
    "merge",
    "micro_batches",
    "save",
    "solve_batch",
]
__all__ += _build.__all__
__all__ += _memory.__all__
