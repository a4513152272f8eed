"""Builds modules, and calls them."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import torch
import transformers
from transformers.activations import ACT2CLS

from . import python, tensors
from .configs import Config
from .source import STAND_INS, function_of, has_decorator, method_of
from .stand_ins import experts, models
from .state import OWN, holds_parts, kind_of
from .values import (
    MISSING,
    Block,
    Choice,
    Formula,
    Function,
    Module,
    Native,
    Special,
    Step,
    Stored,
    Unsupported,
    formula,
    is_constant,
    leaves,
    map_leaves,
    negation,
    node_of,
)

# Transformers' subclasses of Linear that compute the same product in another way.
PLAIN = ("Linear", "Embedding", "Conv1D", "FalconLinear")
LANGUAGE_MODELS = ("language_model", "text_model")


@dataclass(eq=False)
class SectionModel(Block):
    """What `AutoModel.from_config` builds from a section of the config."""


@dataclass(frozen=True)
class Output(Special):
    """What a model returns. Only its first field is followed."""

    first: Any

    def attribute(self, reader: Any, name: str) -> Any:
        return self.first if name == "last_hidden_state" else None

    def item(self, reader: Any, key: Any) -> Any:
        return self.first if key == 0 else None


@dataclass(frozen=True)
class Parent(Special):
    """`super()`."""

    instance: Any
    after: type

    def attribute(self, reader: Any, name: str) -> Any:
        found = method_of(self.instance.cls, name, self.after)
        if found is None and isinstance(self.instance, Config):
            return Native(lambda reader, **keywords: self.instance.set_extra_keys(reader))
        return replace(found, bound=(self.instance,)) if found else MISSING


class Activations(Special):
    """`ACT2FN`."""

    def item(self, reader: Any, key: Any) -> Any:
        if not isinstance(key, Formula | str):
            raise Unsupported("an activation that is no name")
        is_usual = isinstance(key, Formula) and reader.default_of(key) == "xielu"

        def without_parameters() -> Native:
            reader.check(("activation", node_of(key)))
            return Native(lambda reader, x: Step(("activate", reader.lift(key), reader.lift(x))))

        learns = formula("==", key, "xielu") if is_usual else key == "xielu"
        return reader.branch(
            learns, lambda: instantiate(reader, ACT2CLS["xielu"], [], {}), without_parameters
        )


class AttentionFunctions(Special):
    """`ALL_ATTENTION_FUNCTIONS`."""

    def attribute(self, reader: Any, name: str) -> Any:
        def get_interface(reader: Any, implementation: Any, eager: Any) -> Native:
            return Native(lambda reader, *arguments, **keywords: attend(reader, eager, arguments, keywords))

        return Native(get_interface)


def attend(reader: Any, eager: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    names = ("module", "query", "key", "value", "attention_mask")
    module, *operands = (*arguments, *(keywords.get(name) for name in names[len(arguments) :]))[:5]
    if any(keywords.get(name) is not None for name in ("position_bias", "indices", "block_indices")):
        raise Unsupported("attention with a bias or with chosen keys")
    groups = python.or_default(reader, reader.attribute(module, "num_key_value_groups"), 1)
    facts = {
        "drops": reader.compare("<", 0, python.or_default(reader, keywords.get("dropout") or 0, 0)),
        "needs_eager": negation(reader.compare("==", keywords.get("softcap"), None)),
    }
    for trait, holds in facts.items():
        reader.note(trait, holds)

    def fused() -> Step:
        result: Any = ("attend", *map(reader.lift, [*operands, groups]))
        if reader.is_in_tower and "cu_seq_lens_q" in keywords:
            # With SDPA there is a call for each image after all, and their results are joined.
            result = (
                "if",
                ("==", ("attention",), node_of("sdpa")),
                ("activate", node_of("copy"), result),
                result,
            )
        return Step(("list", result, None), "any")

    is_eager = Step(("==", ("attention",), node_of("eager")), "size")
    return reader.branch(is_eager, lambda: reader.call(eager, list(arguments), keywords), fused)


def is_flash(reader: Any, *arguments: Any, **keywords: Any) -> Any:
    # For flash attention a tower attends to all images in one call, which takes what a call for each would.
    return reader.is_in_tower or Step(("==", ("attention",), node_of("flash_attention_2")), "size")


def attribute(reader: Any, module: Module, name: str) -> Any:
    if name in module.attributes:
        return module.attributes[name]
    if name in ("training", "dtype"):
        return name == "training" or Step(("dtype", None), "size")
    if function := method_of(module.cls, name):
        bound = function if has_decorator(function, "staticmethod") else replace(function, bound=(module,))
        return (
            reader.invoke(bound, [], {}) if has_decorator(function, "property", "cached_property") else bound
        )
    found = inspect.getattr_static(module.cls, name, MISSING)
    if found is MISSING or name == "_apply_gate":
        return MISSING
    if is_constant(found):
        return found
    raise Unsupported(f"{module.cls.__name__}.{name}")


def class_attribute(cls: type, name: str) -> Any:
    if name == "from_config" and cls.__name__ == "AutoModel":
        return Native(section_model)
    if name == "_from_config":
        return Native(lambda reader, config, **keywords: instantiate(reader, cls, [config], {}))
    return method_of(cls, name) or python.for_real(getattr, cls, name)


def section_model(reader: Any, config: Any, **keywords: Any) -> Any:
    if isinstance(config, Choice):
        return reader.either(config, lambda config: config and section_model(reader, config))
    if not isinstance(config, Config) or not config.is_open:
        return instantiate(reader, transformers.MODEL_MAPPING[config.cls], [config], {})
    return SectionModel(config.inside(("base",)))


def instantiate(reader: Any, cls: type, arguments: list[Any], keywords: dict[str, Any]) -> Any:
    if cls in python.TYPES:
        return reader.call(python.TYPES[cls], arguments, keywords)
    if cls is super:
        return Parent(reader.names["self"], reader.function.owner)
    if cls is slice:
        return slice(*arguments)
    if cls in (torch.nn.Parameter, torch.nn.Buffer):
        tensor = arguments[0] if arguments else keywords["data"]
        if isinstance(tensor, Choice):
            return reader.either(tensor, lambda tensor: instantiate(reader, cls, [tensor], {}))
        return (
            replace(
                tensor,
                is_parameter=cls is torch.nn.Parameter,
                is_fixed=keywords.get("requires_grad") is False,
            )
            if isinstance(tensor, Stored)
            else tensor
        )
    if issubclass(cls, transformers.utils.ModelOutput):
        first = keywords.get("logits", keywords.get("last_hidden_state"))
        return first.first if isinstance(first, Output) else first
    if cls.__name__ == "KVSharingDict":
        return Step(("store",), "any")
    constructor = method_of(cls, "__init__")
    is_known = cls.__name__ in STAND_INS or not cls.__module__.startswith("torch.")
    if not (issubclass(cls, torch.nn.Module) and constructor and is_known):
        raise Unsupported(f"the class {cls.__name__}")
    module = Module(cls)
    try:
        with reader.using(checks=module.checks, path=[], program=None):
            reader.invoke(replace(constructor, bound=(module,)), arguments, keywords)
    except Unsupported as fault:
        fault.is_fatal = True
        raise
    for key in [key for key in reader.attributes if key[0] is module]:
        module.attributes[key[1]] = reader.attributes.pop(key)
    module.attributes |= expert_layout(cls)
    return module


def expert_layout(cls: type) -> Mapping[str, Any]:
    """What `use_experts_implementation` was told of a class. Empty for other modules."""
    constructor = getattr(cls, "__init__", None)
    given = inspect.getclosurevars(constructor).nonlocals if inspect.isfunction(constructor) else {}
    return (
        {name: given[name] for name in given if name.startswith(("has_", "is_"))}
        if "has_gate" in given
        else {}
    )


def is_plain_layer(module: Module) -> bool:
    return module.cls.__name__ in PLAIN


def language_model(module: Any) -> Any:
    """The part that turns tokens into hidden states."""
    if isinstance(module, Module):
        for name in (
            *LANGUAGE_MODELS,
            "model",
            "transformer",
            "decoder",
            "backbone",
            module.cls.base_model_prefix,
        ):
            inner = module.attributes.get(name)
            if isinstance(inner, SectionModel) or (isinstance(inner, Module) and is_model(inner)):
                return language_model(inner)
    return module


def is_model(module: Module) -> bool:
    return issubclass(module.cls, transformers.PreTrainedModel)


def run(reader: Any, module: Any, arguments: list[Any], keywords: dict[str, Any]) -> Any:
    if isinstance(module, SectionModel) or is_model(module):
        # Only text goes in, so whatever wraps the language model passes it on as it is.
        inner = language_model(module)
        if isinstance(inner, Module):
            read_text_pass(reader, inner)
        inputs = map(reader.lift, (reader.names["input_ids"], reader.names["attention_mask"]))
        return Output(reader.named(Step(("run", reader.location(inner), 0, *inputs))))
    if is_plain_layer(module):
        return Step(("run", reader.location(module), 0, reader.lift([*arguments, *keywords.values()][0])))
    forward = function_of(experts.grouped) if expert_layout(module.cls) else method_of(module.cls, "forward")
    if forward is None:
        raise Unsupported(f"the forward pass of {module.cls.__name__}")
    forward = replace(forward, bound=(module,))
    if not holds_parts(module):
        for check in module.checks:
            reader.check(check)
        return reader.invoke(forward, arguments, keywords)
    return run_as_part(reader, module, forward, arguments, keywords)


def run_as_part(reader: Any, module: Module, forward: Function, arguments: list[Any], keywords: Any) -> Step:
    given = {}

    def as_input(leaf: Any, name: str) -> Any:
        if not isinstance(leaf, Step | Formula | Stored):
            return leaf
        given[name] = leaf
        return Step(name, kind_of(leaf))

    names = reader.bind(forward, arguments, keywords)
    names = {name: map_leaves(value, as_input, name) for name, value in names.items()}
    # A caller holds what it passes by position, and checkpointing saves it.
    held = sum(isinstance(leaf, Step | Formula | Stored) for leaf in leaves(arguments))
    if names not in [known for known, _ in module.passes]:
        module.passes.append((names, reader.forward_program(module, forward, names, held)))
    number = [known for known, _ in module.passes].index(names)
    _, taken, _, _, kind = module.passes[number][1]
    return Step(("run", reader.location(module), number, *(reader.lift(given[name]) for name in taken)), kind)


TEXT_INPUTS = {"input_ids": Step("input_ids"), "attention_mask": Step("attention_mask", "any")}


def read_text_pass(reader: Any, model: Module) -> None:
    forward = method_of(model.cls, "forward")
    if forward is None:
        raise Unsupported(f"the forward pass of {model.cls.__name__}")
    if not model.passes:
        if not model.cls._supports_sdpa:
            model.checks.append(("trait", node_of("needs_eager"), True))
        names = TEXT_INPUTS | reader.bind(replace(forward, bound=(model,)), [], TEXT_INPUTS)
        model.passes.append((names, reader.forward_program(model, forward, names, len(TEXT_INPUTS))))


def block(reader: Any, kind: str, *sizes: Any) -> Block:
    return Block((kind, *map(node_of, sizes)))


def run_own(reader: Any, module: Module, x: Any) -> Step:
    return Step(("run", reader.location(module.attributes[OWN]), 0, reader.lift(x)))


def own_weight(reader: Any, module: Module, *shape: Any) -> Any:
    if reader.program is None:
        return Stored(shape)
    return Step(("weight", reader.location(module if is_plain_layer(module) else module.attributes[OWN])))


class RopeFunctions(Special):
    """`ROPE_INIT_FUNCTIONS`."""

    def item(self, reader: Any, key: Any) -> Any:
        return function_of(models.scaled_frequencies)


BY_NAME = {
    "ACT2FN": Activations(),
    "ALL_ATTENTION_FUNCTIONS": AttentionFunctions(),
    "ROPE_INIT_FUNCTIONS": RopeFunctions(),
    "get_activation": Native(lambda reader, name: Activations().item(reader, name)),
    "tape": tensors.Tape(),
    "block": Native(block),
    "run_own": Native(run_own),
    "own_weight": Native(own_weight),
    "needs_package": Native(lambda reader, name: reader.note(name)),
    "is_flash_attention_requested": Native(is_flash),
}
