"""Build a model without allocating its weights."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator

import torch
from torch.nn.modules.module import register_module_parameter_registration_hook
from torch.utils.weak import WeakTensorKeyDictionary


@contextlib.contextmanager
def init_empty_weights(*, include_buffers: bool = False) -> Iterator[None]:
    """Put the parameters of modules that this thread creates on the meta device.

    Tied parameters stay tied. Buffers keep their values, since checkpoints often leave them out, unless
    `include_buffers` is set.
    """
    thread = threading.get_ident()
    moved = WeakTensorKeyDictionary()

    def to_meta(_module: torch.nn.Module, _name: str, parameter: torch.nn.Parameter) -> torch.Tensor | None:
        if threading.get_ident() != thread or parameter.is_meta or torch.nn.parameter.is_lazy(parameter):
            return None
        if parameter not in moved:
            # Not `type(parameter)(...)`: subclasses have constructors of their own.
            empty = torch.empty_like(parameter.data, device="meta").as_subclass(torch.Tensor)
            moved[parameter] = torch.nn.Parameter.__new__(type(parameter), empty, parameter.requires_grad)
            vars(moved[parameter]).update(vars(parameter))
        result: torch.Tensor = moved[parameter]
        return result

    with (
        register_module_parameter_registration_hook(to_meta),  # type: ignore[arg-type]
        torch.device("meta") if include_buffers else contextlib.nullcontext(),
    ):
        yield
