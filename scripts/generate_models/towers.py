"""Gives the layers of a vision tower a pass from hidden states to hidden states."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from transformers.modeling_layers import GradientCheckpointingLayer

from .source import function_of, method_of
from .stand_ins import models
from .values import Module, Raises, Repeated, Step, Stored, Unsupported, leaves, walk

# What a tower works out once for all its layers. These are small, so only their kind matters.
TABLE = Stored((1, 1))
SHARED = {"position_embeddings": (TABLE, TABLE), "cu_seqlens": Stored((2,), "int32")}


def read_towers(reader: Any, model: Module, language: Any) -> None:
    """A layer that cannot be followed gets no pass, and images are then refused for its model."""
    for layer in layers_in(model, language):
        modules = list(modules_in(layer))
        before = [(list(module.checks), list(module.passes)) for module in modules]
        try:
            read_layer(reader, layer)
            added = (
                module.checks[len(checks) :] for module, (checks, _) in zip(modules, before, strict=True)
            )
            is_read = not any(node[:1] == ("not_covered",) for node in calls_in(added))
        except (Unsupported, Raises):
            is_read = False
        # Text alone never runs a tower, so what its pass checks must not refuse a config.
        for module, (checks, passes) in zip(modules, before, strict=True):
            module.checks, module.passes = checks, module.passes if is_read else passes


def calls_in(checks: Iterator[list[Any]]) -> Iterator[Any]:
    return (node for some in checks for check in some for node in walk(check) if isinstance(node, tuple))


def read_layer(reader: Any, layer: Module) -> None:
    forward = method_of(layer.cls, "forward")
    wrapper = function_of(models.tower_layer)
    assert forward and wrapper
    signature = forward.node.args
    names = [argument.arg for argument in signature.args][2:]
    required = names[: len(names) - len(signature.defaults)]
    inputs = {name: SHARED.get(name) for name in names if name in SHARED or name in required}
    given = reader.bind(replace(wrapper, bound=(layer,)), [Step("hidden_states")], inputs)
    with reader.using(is_in_tower=True, loops=1):
        layer.passes = [(None, reader.forward_program(layer, wrapper, given, 1))]


def layers_in(value: Any, language: Any) -> Iterator[Module]:
    for leaf in leaves(value):
        if isinstance(leaf, Repeated):
            yield from layers_in(leaf.item, language)
        elif isinstance(leaf, Module) and issubclass(leaf.cls, GradientCheckpointingLayer):
            yield leaf
        elif isinstance(leaf, Module) and leaf is not language and "Audio" not in leaf.cls.__name__:
            yield from layers_in(leaf.attributes, language)


def modules_in(value: Any) -> Iterator[Module]:
    for leaf in leaves(value):
        if isinstance(leaf, Repeated):
            yield from modules_in(leaf.item)
        elif isinstance(leaf, Module):
            yield leaf
            yield from modules_in(leaf.attributes)
