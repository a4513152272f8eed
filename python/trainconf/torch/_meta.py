"""Build a model without allocating its weights, and give them memory later."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterator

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


def materialiser(
    model: torch.nn.Module, device: torch.device, *, initialise: bool
) -> Callable[[torch.nn.Module], None]:
    """A function that gives memory to the meta parameters of one of the model's modules, and to no others."""
    # Transformers keeps the rule for a module's first values in the nearest model around it.
    rules: dict[torch.nn.Module, Callable[[torch.nn.Module], object]] = {}
    for part in model.modules():
        if callable(rule := getattr(part, "_init_weights", None)):
            rules.update(dict.fromkeys(part.modules(), rule))
    made = WeakTensorKeyDictionary()

    def materialise(module: torch.nn.Module) -> None:
        own = module.named_parameters(recurse=False, remove_duplicate=False)
        empty = {name: parameter for name, parameter in own if parameter.is_meta}
        is_new = any(parameter not in made for parameter in empty.values())
        for name, parameter in empty.items():
            if parameter not in made:
                data = torch.empty_like(parameter, device=device)
                made[parameter] = torch.nn.Parameter(data, parameter.requires_grad)
            setattr(module, name, made[parameter])
        if not (initialise and is_new):
            return
        if module in rules:
            rules[module](module)
        elif callable(reset := getattr(module, "reset_parameters", None)):
            reset()
        else:
            raise TypeError(
                f"{type(module).__name__} has no reset_parameters to give its weights their values"
            )

    return materialise
