"""Reads one type of model: its config class, its modules, and its forward pass up to the logits."""

import ast
import copy
import re
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import transformers
from peft import LoraConfig
from peft.tuners import tuners_utils
from peft.utils import TRANSFORMERS_MODELS_TO_LORA_TARGET_MODULES_MAPPING as LORA_TARGETS
from peft.utils import transformers_weight_conversion as conversion
from transformers.models.auto import modeling_auto

from . import modules
from .configs import READ, Config, ConfigClass, config_class, derived_node, settings_in
from .reader import Reader
from .rows import Modules, Table, is_call, names_after
from .source import method_of
from .state import OWN
from .statements import targets_of
from .towers import read_towers
from .values import MISSING, Formula, Function, Module, Native, Step, Unsupported, node_of, walk

DECODERS = modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES
VISION_LANGUAGE = modeling_auto.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES
# The settings by which the core checks a config, whether or not a module reads them.
ALWAYS_KEPT = {
    "max_position_embeddings",
    "num_attention_heads",
    "num_key_value_heads",
    "num_hidden_layers",
    "layer_types",
    "per_layer_config",
}


# These train only with a type for each token, from which they make masks.
NEED_TOKEN_TYPES = ("molmo2",)


class FamilyReader(Reader):
    root: ConfigClass

    def default_of(self, setting: Formula) -> Any:
        name = [node for node in walk(setting.node) if isinstance(node, str)][-1]
        return getattr(self.root.default.get_text_config(), name, None)


class Families:
    def __init__(self) -> None:
        self.programs, self.modules = Table(), Modules()
        self.rows: dict[str, dict[str, Any]] = {}

    def reader(self, cls: Any) -> FamilyReader:
        reader = FamilyReader(self.programs.add)
        reader.root = config_class(reader, cls)
        reader.derived = reader.root.derived
        return reader

    def add_model(self, model_type: str) -> None:
        config_cls = transformers.CONFIG_MAPPING[model_type]
        auto = transformers.MODEL_FOR_CAUSAL_LM_MAPPING
        if model_type in VISION_LANGUAGE:
            auto = transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING
        cls, reader = auto[config_cls], self.reader(config_cls)
        config = Config(reader.root)
        model = modules.instantiate(reader, cls, [config], {})
        owner = model
        while "lm_head" not in owner.attributes and isinstance(
            owner.attributes.get("language_model"), Module
        ):
            owner = owner.attributes["language_model"]
        head = head_of(owner)
        read_ends(reader, model, owner, head)
        if model_type in NEED_TOKEN_TYPES:
            model.checks.append(("trait", node_of("always_masks"), True))
        if "text_config" in config_cls.sub_configs_defaults:
            # Where an image's tokens see each other, even a batch without any gets masks.
            text = reader.attribute(config, "text_config")
            if "use_bidirectional_attention" in text.family.fields:
                sees_ahead = reader.compare(
                    "==", reader.attribute(text, "use_bidirectional_attention"), "vision"
                )
                model.checks.append(("trait", node_of("always_masks"), node_of(sees_ahead)))
        read_towers(reader, model, modules.language_model(model))
        ties = any(key.endswith(f"{head}.weight") for key in owner.cls._tied_weights_keys or {})
        lacks = {
            "flash_attention": not cls._supports_flash_attn,
            "checkpointing": not cls.supports_gradient_checkpointing,
            # Layers that attend to an image are left out of a pass over text.
            "images": hasattr(reader.root.default.get_text_config(), "cross_attention_layers"),
        }
        with reader.using(module=model):
            places = [
                reader.location(part) for part in (modules.language_model(model), owner.attributes[head])
            ]
        language, head_path = (".".join(ast.literal_eval(name[1]) for name in place[1:]) for place in places)
        row = {
            "model": self.modules.module(model, set()),
            "language": language,
            "head": head_path,
            "tied": ties and node_of(reader.attribute(owner.attributes["config"], "tie_word_embeddings")),
            "lacks": [name for name, is_lacking in lacks.items() if is_lacking],
            **lora_defaults(model_type),
            "lora_refused": [name for name in ("out_proj",) if peft_refuses(reader.root.default, name)],
            "expert_names": expert_names(model_type),
        }
        self.add_sections(config_cls)
        self.rows[model_type] = {key: value for key, value in row.items() if value} | self.rows.get(
            model_type, {}
        )

    def add_sections(self, cls: Any) -> None:
        """Adds the model that each open section usually has."""
        for spec in cls.sub_configs_defaults.values():
            if issubclass(spec.config_class, transformers.PreTrainedConfig):
                self.add_sections(spec.config_class)
            elif spec.model_type in modeling_auto.MODEL_MAPPING_NAMES:
                self.add_base(spec.model_type)

    def add_base(self, model_type: str) -> None:
        """Adds a model without its output layer, as another model includes it."""
        if "base" in self.rows.get(model_type, {}):
            return
        config_cls = transformers.CONFIG_MAPPING[model_type]
        reader = self.reader(config_cls)
        base = modules.instantiate(reader, transformers.MODEL_MAPPING[config_cls], [Config(reader.root)], {})
        forward = method_of(base.cls, "forward")
        if forward and forward.node.args.args[1].arg == "input_ids":
            modules.read_text_pass(reader, base)
        else:
            read_towers(reader, base, None)
        self.add_sections(config_cls)
        self.rows.setdefault(model_type, {})["base"] = self.modules.module(base, set())

    def tables(self) -> dict[str, dict[str, Any]]:
        """The three files' rows, without what no family uses."""
        used = {
            name: [node for key in ("model", "base", "tied") for node in self.modules.formulas(row.get(key))]
            for name, row in self.rows.items()
        }
        everything = {node for nodes in used.values() for node in nodes}
        own = {
            name: {setting for node in set(nodes) for setting in settings_in(node)}
            for name, nodes in used.items()
        }
        module_names = {name for node in everything for name in names_after("module", node)}
        program_names = {name for node in everything for name in names_after("pass", node)}
        waiting = list(program_names)
        while waiting:
            called = set(names_after("call", self.programs.rows[waiting.pop()])) - program_names
            program_names |= called
            waiting += called
        # What one family reads from a section, any family may be asked for.
        asked = {name for whole in everything for name in asked_of_sections(whole)}
        derived = (derived_node(value) for name in own for value in READ[name].derived.values())
        asked |= {name for whole in derived for name in asked_of_sections(whole)}
        families: dict[str, Any] = {}
        waiting = list(self.rows)
        while waiting:
            name = waiting.pop()
            if name not in families and name in READ:
                families[name] = self.rows.get(name, {}) | config_row(READ[name], own.get(name, set()), asked)
                waiting += [section["family"] for section in families[name].get("sections", {}).values()]
        return {
            "families": families,
            "modules": {name: self.modules.rows[name] for name in module_names},
            "programs": {name: self.programs.rows[name] for name in program_names},
        }


def asked_of_sections(whole: Any) -> set[str]:
    return {name for node in walk(whole) if is_call(node, "section") for name in settings_in(node)}


def config_row(known: ConfigClass, own: set[str], asked: set[str]) -> dict[str, Any]:
    checks = list(dict.fromkeys(known.checks))
    wanted = own | asked | ALWAYS_KEPT | {name for check in checks for name in settings_in(check)}
    aliases = {
        alias: name for alias, name in known.cls.attribute_map.items() if alias in wanted and alias != name
    }
    wanted |= set(aliases.values())
    derived: dict[str, Any] = {}
    while waiting := sorted(wanted & known.derived.keys() - derived.keys()):
        derived |= {name: derived_node(known.derived[name]) for name in waiting}
        wanted |= {name for node in derived.values() for name in settings_in(node)}
    derived = {name: node for name, node in derived.items() if node is not MISSING} | aliases
    names = (wanted & set(known.fields)) | own
    fields = {name: known.field_row(name) for name in sorted(names - set(known.cls.sub_configs_defaults))}
    row = {
        "fields": {name: field for name, field in fields.items() if field},
        "derived": derived,
        "sections": {key: known.section_row(key) for key in known.cls.sub_configs_defaults},
        "checks": checks,
    }
    return {key: value for key, value in row.items() if value}


def head_of(model: Module) -> str:
    linear = (
        name for name, part in model.attributes.items() if isinstance(part, Module) and OWN in part.attributes
    )
    found = list(linear)
    if len(found) != 1 and "lm_head" not in found:
        raise Unsupported("its output layer is not one linear layer")
    return "lm_head" if "lm_head" in found else found[0]


def read_ends(reader: FamilyReader, model: Module, owner: Module, head: str) -> None:
    """Gives the model two passes: from the tokens to the output layer, and from there to the logits."""
    forward = method_of(owner.cls, "forward")
    assert forward and isinstance(forward.node, ast.FunctionDef)
    body = copy.deepcopy(forward.node.body)
    calls = (
        (at, node)
        for at, statement in enumerate(body)
        for node in ast.walk(statement)
        if isinstance(node, ast.Call) and ast.unparse(node.func) == f"self.{head}"
    )
    at, call = next(calls, (0, None))
    if call is None:
        raise Unsupported("its output layer is not called by the model itself")
    names = reader.bind(replace(forward, bound=(owner,)), [], modules.TEXT_INPUTS)
    before = with_body(forward, [*body[:at], ast.Return(call.args[0], lineno=call.lineno)])
    first = reader.forward_program(model, before, modules.TEXT_INPUTS | names, len(modules.TEXT_INPUTS))

    # The rest starts from the logits. All the model's other outputs are empty.
    call.func, call.args = ast.Name("#logits"), []
    earlier = {
        target.id
        for statement in body[:at]
        for target in targets_of(statement)
        if isinstance(target, ast.Name)
    }
    names = {name: None if isinstance(value, Step) else value for name, value in names.items()}
    names |= {name: modules.Output(None) if "outputs" in name else True for name in earlier - {"labels"}}
    names = {"#input": Step("#input"), "#logits": Native(lambda reader, **_: Step("#input"))} | names
    model.passes = [
        (None, first),
        (None, reader.forward_program(model, with_body(forward, body[at:]), names, 1)),
    ]


def with_body(function: Function, body: list[ast.stmt]) -> Function:
    node: Any = copy.copy(function.node)
    node.body = body
    return replace(function, node=node)


def lora_defaults(model_type: str) -> dict[str, Any]:
    targets = LORA_TARGETS.get(model_type)
    if not isinstance(targets, str):
        return {"lora_targets": targets}
    pattern = re.fullmatch(r"\.\*language_model\\\.\.\*\\\.\(([\w|]+)\)", targets)
    if pattern is None:
        raise Unsupported(f"PEFT's default targets {targets}")
    return {"lora_targets": pattern[1].split("|"), "lora_skips_towers": True}


def peft_refuses(config: Any, target: str) -> bool:
    try:
        tuners_utils._check_lora_target_modules_mamba(LoraConfig(), SimpleNamespace(config=config), target)
    except ValueError:
        return True
    return False


def expert_names(model_type: str) -> list[str] | None:
    """What an expert's gate, up and down projections were called while they were linear layers."""
    pattern = conversion._MODEL_TO_CONVERSION_PATTERN.get(model_type)
    names = conversion._MOE_TARGET_MODULE_MAPPING.get(pattern, {})
    return [old for old, new in names.items() if new.endswith("_proj")] or None
