"""Helpers for the training script itself. This is the one part of trainconf that imports torch."""

from trainconf import _extras

_extras.require("torch")

from trainconf.torch._cast import cast_floating  # noqa: E402
from trainconf.torch._cluster import gpu_count, world_size  # noqa: E402
from trainconf.torch._gather import all_gather  # noqa: E402
from trainconf.torch._meta import init_empty_weights  # noqa: E402

__all__ = ["all_gather", "cast_floating", "gpu_count", "init_empty_weights", "world_size"]
