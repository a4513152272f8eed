"""A config class as formulas over the keys of `config.json`."""

import dataclasses
import functools
import inspect
import sys
import types
import typing
from dataclasses import dataclass, replace
from typing import Any

import transformers
from transformers import configuration_utils

from . import python
from .source import has_decorator, method_of
from .values import (
    MISSING,
    Choice,
    Formula,
    Native,
    Special,
    Step,
    Unknown,
    Unsupported,
    choose,
    formula,
    has,
    is_constant,
    is_plain,
    negation,
    node_of,
    walk,
)

# How the Trainer runs a model.
TRAINING = {
    "use_cache": False,
    "output_attentions": False,
    "output_hidden_states": False,
    "output_router_logits": False,
    "return_dict": True,
    "use_return_dict": True,
    "_attn_implementation": Step(("attention",), "size"),
    "dtype": None,
}
MAIN_SIZES = ("vocab_size", "hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads")
OTHER_SIZES = ("num_key_value_heads", "head_dim", "n_inner", "max_position_embeddings", "num_experts_per_tok")
# Older files give the turned share of a head under one of these keys.
ROTARY_SHARES = ("partial_rotary_factor", "rotary_pct")


def written(name: str) -> Formula:
    return Formula(("field", name))


def is_written(name: str) -> Formula:
    return Formula(("has", name))


class ConfigClass:
    """The fields of a config class, and the settings that its `__post_init__` works out from them."""

    def __init__(self, cls: Any) -> None:
        self.cls = cls
        self.fields = {
            cls.attribute_map.get(field.name, field.name): field for field in dataclasses.fields(cls)
        }
        self.derived: dict[str, Any] = {}
        # What it sets in its sections.
        self.imposed: dict[tuple[tuple[str, ...], str], Any] = {}
        self.checks: list[Any] = []
        self.default = cls()

    def read(self, reader: Any) -> None:
        config = Config(self, is_raw=True)
        names = set(self.fields) - {*self.cls.sub_configs_defaults, *TRAINING, "rope_parameters"}
        fields = {(config, name): written(name) for name in sorted(names)}
        with reader.using(
            checks=self.checks, path=[], program=None, attributes=fields, loops=0, derived=self.derived
        ):
            if after_init := method_of(self.cls, "__post_init__"):
                reader.invoke(replace(after_init, bound=(config,)), [], {"**": ExtraKeys()})
            else:
                config.set_extra_keys(reader)
            changed = {name: value for (owner, name), value in reader.attributes.items() if owner == config}
            self.derived |= {name: value for name, value in changed.items() if value != written(name)}
            for (owner, name), value in reader.attributes.items():
                if isinstance(owner, Config) and owner.sections and not has(value, Special):
                    self.imposed[owner.sections, name] = value
            validate = method_of(self.cls, "validate_architecture")
            if validate and "per_layer_config" not in self.derived:
                python.attempt_call(reader, replace(validate, bound=(Config(self),)))

    def field_row(self, name: str) -> dict[str, Any]:
        field, row = self.fields.get(name), {}
        aliases = [alias for alias, own in self.cls.attribute_map.items() if own == name]
        if field:
            is_union = typing.get_origin(field.type) in (types.UnionType, typing.Union)
            kinds = set(typing.get_args(field.type) if is_union else [field.type])
            default = field.default_factory() if callable(field.default_factory) else field.default
            row = {
                "kind": field_kind([name, *aliases], kinds - {types.NoneType}, default),
                "default": default,
            }
            row["nullable"] = default is not None and types.NoneType in kinds and row["kind"] != "size"
        elif name in OTHER_SIZES:
            row = {"kind": "positive"}
        row["aliases"] = aliases
        return {
            key: value for key, value in row.items() if value not in (None, [], "any") and value is not False
        }

    def section_row(self, key: str) -> dict[str, Any]:
        spec = self.cls.sub_configs_defaults[key]
        default, row = getattr(self.default, key), {"family": spec.model_type}
        if default is not None:
            own = type(default)().to_dict()
            row["default"] = {
                k: v for k, v in default.to_dict().items() if v != own.get(k) and k != "id2label"
            }
        flat = getattr(self.cls(vocab_size=12345), key) if key == "text_config" else None
        is_open = not issubclass(spec.config_class, transformers.PreTrainedConfig)
        row |= {"is_open": is_open, "may_be_flat": getattr(flat, "vocab_size", None) == 12345}
        if not is_open:
            row["family"] = family_name(spec.config_class)
        return {key: value for key, value in row.items() if value}


def family_name(cls: Any) -> str:
    """Its `model_type`, unless that belongs to another class."""
    known = (
        cls.model_type in transformers.CONFIG_MAPPING and transformers.CONFIG_MAPPING[cls.model_type] is cls
    )
    return str(cls.model_type if known else cls.__name__)


def field_kind(names: list[str], kinds: set[Any], default: Any) -> str:
    if kinds == {int}:
        is_main = default is not None and any(name in MAIN_SIZES for name in names)
        return "size" if is_main else "positive" if any(name in OTHER_SIZES for name in names) else "whole"
    if kinds and kinds <= {int, float}:
        return "fraction" if "drop" in names[0] else "number"
    if kinds and all(typing.get_origin(kind) in (list, tuple) for kind in kinds):
        return "list"
    return "flag" if kinds == {bool} else "text" if kinds == {str} else "any"


READ: dict[str, ConfigClass] = {}


def config_class(reader: Any, cls: Any) -> ConfigClass:
    if family_name(cls) not in READ:
        found = ConfigClass(cls)
        found.read(reader)
        READ[family_name(cls)] = found
    return READ[family_name(cls)]


@dataclass(frozen=True)
class Config(Special):
    """A config, or the section of one that `sections` leads to."""

    family: ConfigClass
    sections: tuple[str, ...] = ()
    # Inside `__post_init__`, where an attribute is still what the file says.
    is_raw: bool = False
    # The section's own `model_type` chooses its class, so `family` is only the usual one.
    is_open: bool = False
    # The number of the layer whose `per_layer_config` applies.
    layer: Any = None
    copy: Any = None
    # What the outermost config sets in its sections.
    imposed: Any = dataclasses.field(default=(), compare=False)

    @property
    def cls(self) -> Any:
        return self.family.cls

    def copy_of(self) -> "Config":
        return replace(self, copy=object())

    def inside(self, node: Any) -> Any:
        for key in reversed(self.sections):
            node = ("section", key, node)
        return node

    def setting(self, name: str) -> Formula:
        return Formula(self.inside(("field", name) if self.is_raw else name))

    def attribute(self, reader: Any, name: str) -> Any:
        own = self.cls.attribute_map.get(name, name)
        if (self, own) in reader.attributes:
            return reader.attributes[self, own]
        if name in TRAINING:
            return TRAINING[name]
        if (self.sections, own) in self.imposed:
            return self.imposed[self.sections, own]
        if own in self.cls.sub_configs_defaults:
            return self.section(reader, own)
        special = {
            "rope_parameters": Rope(self),
            "rope_scaling": Rope(self),
            "per_layer_config": PerLayer(self),
        }
        if name in special:
            return special[name]
        if name == "get_text_config":
            return Native(lambda reader, **_: python.get_attribute(reader, self, "text_config", self))
        if self.layer is not None:
            override = formula("get", formula("get", self.setting("per_layer_config"), self.layer), own)
            usual = reader.known(replace(self, layer=None).attribute(reader, own))
            return formula("else", override, usual) if isinstance(usual, Formula) else usual
        # The same setting may have another name in the class that an open section chooses.
        return self.own_attribute(reader, name if self.is_open else own, own)

    def own_attribute(self, reader: Any, name: str, own: str) -> Any:
        derived = MISSING if self.is_raw else self.family.derived.get(own, MISSING)
        if isinstance(derived, Unknown) or (
            derived is not MISSING and is_constant(derived) and not self.is_open
        ):
            return derived
        if own in self.family.fields or (derived is not MISSING and is_plain(derived)):
            return self.setting(name)
        if isinstance(derived, Choice) and has(derived, Unknown):
            return Unknown(f"the setting {name}")
        if function := method_of(self.cls, own):
            bound = function if has_decorator(function, "staticmethod") else replace(function, bound=(self,))
            return (
                reader.invoke(bound, [], {})
                if has_decorator(function, "property", "cached_property")
                else bound
            )
        found = inspect.getattr_static(self.cls, own, MISSING)
        if found is not MISSING:
            return found if is_constant(found) else Unknown(f"the config's {name}")
        # Any other key of the file becomes an attribute too.
        return Choice(Formula(("not", ("is_null", self.setting(name).node))), self.setting(name), MISSING)

    def section(self, reader: Any, key: str) -> Any:
        spec = self.cls.sub_configs_defaults[key]
        is_open = not issubclass(spec.config_class, transformers.PreTrainedConfig)
        if is_open and spec.model_type not in transformers.CONFIG_MAPPING:
            raise Unsupported(f"the section {key}")
        cls = transformers.CONFIG_MAPPING[spec.model_type] if is_open else spec.config_class
        section = Config(config_class(reader, cls), (*self.sections, key), is_open=is_open)
        section = replace(
            section, imposed=self.imposed if self.sections or self.is_raw else self.family.imposed
        )
        return Choice(Formula(self.inside(("has", key))), section, None) if spec.optional else section

    def set_extra_keys(self, reader: Any) -> None:
        """What the base class does at the end of `__post_init__`."""
        extra = {name: value for (owner, name), value in reader.attributes.items() if owner == ExtraKeys()}
        for name, value in extra.items():
            if not name.startswith("-") and name not in self.family.fields:
                reader.attributes[self, name] = python.or_default(reader, value, written(name))
        for (owner, name), value in list(reader.attributes.items()):
            is_overwritten = name not in self.family.fields and name not in extra and f"-{name}" not in extra
            value = python.or_default(reader, value, None)
            if owner == self and is_overwritten and is_plain(value) and not name.startswith("_"):
                reader.attributes[self, name] = formula("else", written(name), value)
        kinds = self.attribute(reader, "layer_types")
        if isinstance(kinds, Formula):
            newer = configuration_utils._LEGACY_LAYER_TYPE_REMAP
            reader.attributes[self, self.cls.attribute_map.get("layer_types", "layer_types")] = formula(
                "renamed", kinds, newer
            )


@dataclass(frozen=True)
class ExtraKeys(Special):
    """The `kwargs` of `__post_init__`: the file's keys that are no fields."""

    def item(self, reader: Any, key: Any) -> Any:
        if not isinstance(key, str):
            raise Unsupported("a key that depends on the config")
        return python.or_default(reader, reader.attributes.get((self, key), MISSING), written(key))

    def contains(self, reader: Any, key: Any) -> Any:
        return is_written(key)

    def attribute(self, reader: Any, name: str) -> Any:
        def get(reader: Any, key: str, default: Any = None) -> Any:
            found = self.item(reader, key)
            value = found if default is None else choose(reader.compare("==", found, None), default, found)
            if name != "get":
                reader.attributes[self, key if name == "setdefault" else f"-{key}"] = value
            return value

        return Native(get) if name in ("get", "pop", "setdefault") else super().attribute(reader, name)


@dataclass(frozen=True)
class Rope(Special):
    """`rope_parameters`, which files spell in many ways, or its part for one type of layer."""

    config: Config
    layer_type: Any = None

    def item(self, reader: Any, key: Any) -> Any:
        if not isinstance(key, str) or key in configuration_utils.ALLOWED_ATTN_LAYER_TYPES:
            return replace(self, layer_type=key)
        given = formula("or", written("rope_scaling"), written("rope_parameters"))
        usual = getattr(self.config.family.default, "rope_parameters", None) or {}
        usual_keys = {name: part.get(key) for name, part in usual.items() if isinstance(part, dict)}
        places: list[Any] = [formula("get", given, key)]
        places += [formula("get", given, "type")] if key == "rope_type" else []
        places += [written(name) for name in ROTARY_SHARES if key == ROTARY_SHARES[0] and self.reads(name)]
        places = [Formula(self.config.inside(place.node)) for place in places]
        if usual_keys:
            layer_type = self.layer_type or "full_attention"
            nested = formula("get", formula("get", Formula(self.config.inside(given.node)), layer_type), key)
            places = [nested, *places, formula("get", usual_keys, layer_type)]
        elif usual.get(key) is not None:
            places.append(usual[key])
        return functools.reduce(lambda rest, place: formula("else", place, rest), reversed(places))

    def reads(self, name: str) -> bool:
        return name == ROTARY_SHARES[0] or f'"{name}"' in inspect.getsource(
            sys.modules[self.config.cls.__module__]
        )

    def contains(self, reader: Any, key: Any) -> Any:
        return negation(reader.compare("==", self.item(reader, key), None))

    def attribute(self, reader: Any, name: str) -> Any:
        def get(reader: Any, key: Any, default: Any = None) -> Any:
            found = self.item(reader, key)
            return (
                formula("else", found, default)
                if isinstance(found, Formula) and default is not None
                else found
            )

        if name in ("setdefault", "update"):
            return Native(lambda reader, *arguments, **keywords: None)
        return Native(get) if name == "get" else super().attribute(reader, name)


@dataclass(frozen=True)
class PerLayer(Special):
    config: Config

    def item(self, reader: Any, key: Any) -> Any:
        if isinstance(key, str):
            key = formula("position", self.config.setting("layer_types"), key)
        return replace(self.config, layer=key)


def settings_in(node: Any) -> set[str]:
    """The names of the settings, fields and sections that a formula reads."""
    return {inner for inner in walk(node) if isinstance(inner, str)}


def derived_node(value: Any) -> Any:
    """A setting that cannot be worked out refuses the configs that need it."""
    if isinstance(value, Choice) and has(value, Unknown):
        refusal = ("not_covered", ("list", value.condition.node))
        ways = (
            refusal if isinstance(way, Unknown) else derived_node(way)
            for way in (value.then, value.otherwise)
        )
        return ("if", value.condition.node, *(None if way is MISSING else way for way in ways))
    try:
        return node_of(value)
    except Unsupported:
        return MISSING
