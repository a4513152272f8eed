"""Ask the importable DeepSpeed which config keys it reads.

Sections that DeepSpeed reads by hand are found by giving it dicts that record each lookup. Sections that it
gives to a pydantic model are found by a marker key, and are then described from the model's fields.
"""

import contextlib
import enum
import importlib.util
import inspect
import logging
import pathlib
import types
import typing
from collections.abc import Iterator
from typing import Any

from .spans import Facts

Address = tuple[str, ...]

_MARKER = "marker_of_the_probe"
_UNKNOWN = object()
# A section may read its other keys only once it is switched on or has a type.
_SWITCHES: list[Facts] = [{}, {"enabled": True}, {"type": "Adam"}, {"enabled": True, "type": "python"}]
_BOUNDS = ("ge", "gt", "le", "lt")
_SCALARS = {bool: "bool", int: "int", float: "float", str: "text", pathlib.Path: "text"}
_OPTIMIZERS = {
    "adam": ["FusedAdam", "DeepSpeedCPUAdam"],
    "adagrad": ["DeepSpeedCPUAdagrad"],
    "lamb": ["FusedLamb"],
    "lion": ["FusedLion", "DeepSpeedCPULion"],
}


def probe() -> dict[str, dict[str, Facts]]:
    """The keys by dotted name, and the classes that `optimizer` and `scheduler` can name."""
    reader = importlib.import_module("deepspeed.runtime.config")
    logging.getLogger("DeepSpeed").setLevel(logging.CRITICAL)
    removed: list[Address] = [(key,) for key in getattr(reader, "_REMOVED_TOP_LEVEL_CONFIG_KEYS", ())]
    removed += [("zero_optimization", key) for key in getattr(reader, "_REMOVED_ZERO_CONFIG_KEYS", ())]
    keys = _Explorer(reader, removed).explore()
    keys.update({("pipeline", key): _default(value) for key, value in reader.get_pipeline_config({}).items()})
    keys["pipeline",] = {"type": "section"}
    keys.update({address: {"removed": True} for address in removed})
    return {
        "keys": {".".join(address): facts for address, facts in keys.items()},
        "classes": _classes(reader),
    }


class _Explorer:
    def __init__(self, reader: Any, removed: list[Address]) -> None:
        self.reader = reader
        self.skipped = set(removed)
        self.lookups: dict[Address, Any] = {}
        self.model: Any = None
        base = importlib.import_module("deepspeed.runtime.config_utils").BaseModel
        construct = base.__init__

        def watched(model: Any, /, **data: Any) -> None:
            for name, value in data.items():
                if name == _MARKER:
                    self.model = self.model or type(model)
                elif isinstance(value, dict) and _MARKER in dict.keys(value):
                    self.model = self.model or next(
                        f["type"] for f in _fields(type(model)) if f["name"] == name
                    )
            construct(model, **data)

        base.__init__ = watched

    def explore(self) -> dict[Address, Facts]:
        keys: dict[Address, Facts] = {}
        self.parse((), {})
        while waiting := [address for address in self.lookups if address not in self.skipped]:
            address = waiting[0]
            self.skipped.add(address)
            if any(keys.get(address[:length], {}).get("strict") for length in range(len(address))):
                continue
            self.model = None
            self.parse(address, {_MARKER: 1})
            if self.model:
                keys.update(_describe_model(self.model, address))
                continue
            for switch in _SWITCHES:
                self.parse(address, switch)
            is_section = any(other[:-1] == address for other in self.lookups)
            keys[address] = {"type": "section"} if is_section else _default(self.lookups[address])
        return keys

    def parse(self, address: Address, content: Facts) -> None:
        config = self.recorder(address, content)
        for length in reversed(range(len(address))):
            config = self.recorder(address[:length], {"enabled": True, address[length]: config})
        config.setdefault("train_micro_batch_size_per_gpu", 1)
        with contextlib.suppress(Exception):
            self.reader.DeepSpeedConfig(config)

    def recorder(self, address: Address, content: Facts) -> Facts:
        def note(key: str, default: Any = _UNKNOWN) -> None:
            if key != _MARKER and self.lookups.get((*address, key), _UNKNOWN) is _UNKNOWN:
                self.lookups[(*address, key)] = default

        class Keys(list[str]):
            def __contains__(self, key: Any) -> bool:
                note(key)
                return super().__contains__(key)

        class Recorder(dict[str, Any]):
            def get(self, key: str, default: Any = None) -> Any:
                note(key, default)
                return super().get(key, default)

            def __contains__(self, key: Any) -> bool:
                note(key)
                return super().__contains__(key)

            def keys(self) -> Any:
                return Keys(super().keys())

        return Recorder(content)


def _default(value: Any) -> Facts:
    """The default as JSON, or nothing if JSON cannot hold it."""
    value = value.value if isinstance(value, enum.Enum) else value
    if isinstance(value, list | tuple) and all(_default(item) for item in value):
        return {"default": [_default(item)["default"] for item in value]}
    if type(value).__module__ == "torch":
        return {"default": str(value)}
    if value is None or isinstance(value, bool | float | str):
        return {"default": value}
    return {"default": int(value)} if isinstance(value, int) else {}


def _is_model(annotation: Any) -> bool:
    return inspect.isclass(annotation) and any(base.__name__ == "BaseModel" for base in annotation.__mro__)


def _fields(model: Any) -> Iterator[Facts]:
    """A model's fields in one shape, for pydantic 1 and 2."""
    if "model_fields" in dir(model):
        for name, field in model.model_fields.items():
            bounds = {b: getattr(rule, b) for rule in field.metadata for b in _BOUNDS if hasattr(rule, b)}
            yield {
                "name": name,
                "alias": field.alias,
                "type": field.annotation,
                "nullable": False,
                "default": field.get_default(call_default_factory=True),
                "bounds": bounds,
                "extra": field.json_schema_extra or {},
            }
        return
    for name, field in model.__fields__.items():
        info = field.field_info
        yield {
            "name": name,
            "alias": field.alias,
            "type": field.annotation,
            "nullable": field.allow_none,
            "default": field.get_default(),
            "bounds": {bound: getattr(info, bound) for bound in _BOUNDS if getattr(info, bound) is not None},
            "extra": info.extra,
        }


def _describe_model(model: Any, address: Address) -> dict[Address, Facts]:
    settings = getattr(model, "model_config", None) or {"extra": model.__config__.extra.value}
    section = {"type": "section", "pydantic": 2 if "model_fields" in dir(model) else 1}
    keys = {address: {**section, **({"strict": True} if settings.get("extra") == "forbid" else {})}}
    fields = list(_fields(model))
    spelling = {field["name"]: field["alias"] or field["name"] for field in fields}
    for field in fields:
        here = (*address, spelling[field["name"]])
        origin: Any = typing.get_origin(field["type"])
        union = origin in (typing.Union, types.UnionType)
        options = typing.get_args(field["type"]) if union else (field["type"],)
        kinds = [option for option in options if option is not type(None)]
        if _is_model(kinds[0]):
            keys.update(_describe_model(kinds[0], here))
        else:
            keys[here] = {**_describe_type(kinds), **_default(field["default"]), **field["bounds"]}
        if field["nullable"] or len(kinds) < len(options):
            keys[here]["nullable"] = True
        if here[-1] != field["name"]:
            keys[here]["alias"] = field["name"]
        if field["extra"].get("deprecated"):
            keys[here]["deprecated"] = True
            if field["extra"].get("set_new_param", True) and field["extra"].get("new_param"):
                successor = field["extra"]["new_param"]
                keys[here]["sets"] = spelling.get(successor, successor)
    return keys


def _describe_type(kinds: list[Any]) -> Facts:
    if len(kinds) > 1:
        return {"type": "int_or_text" if set(kinds) == {int, str} else "any"}
    (kind,) = kinds
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin is typing.Literal:
        return {"type": "choice", "choices": list(arguments)}
    if origin is list or kind is list:
        items = _describe_type(list(arguments)) if arguments else {"type": "any"}
        return {**items, "list": True}
    if origin is dict or kind is dict:
        return {"type": "map"}
    if inspect.isclass(kind) and issubclass(kind, enum.Enum):
        choices = [member.value for member in kind]
        if all(isinstance(choice, int) for choice in choices):
            return {"type": "int", "choices": choices}
        return (
            {"type": "choice", "choices": choices}
            if all(isinstance(c, str) for c in choices)
            else {"type": "any"}
        )
    names = (name for base, name in _SCALARS.items() if inspect.isclass(kind) and issubclass(kind, base))
    return {"type": next(names, "any")}


def _signature(constructor: Any) -> Facts:
    """The parameters after the first, which DeepSpeed supplies: those required, and the others' defaults."""
    parameters = list(inspect.signature(constructor).parameters.values())[1:]
    named = [p for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
    return {
        "required": [p.name for p in named if p.default is p.empty],
        "optional": {p.name: _default(p.default).get("default") for p in named if p.default is not p.empty},
    }


def _classes(reader: Any) -> dict[str, Facts]:
    schedules = importlib.import_module("deepspeed.runtime.lr_schedules")
    classes: dict[str, Facts] = {f"builtin.{name}": {} for name in reader.DEEPSPEED_OPTIMIZERS}
    for name in schedules.VALID_LR_SCHEDULES:
        classes[f"scheduler.{name}"] = _signature(getattr(schedules, name))
    for module, names in _OPTIMIZERS.items():
        if importlib.util.find_spec(f"deepspeed.ops.{module}"):
            ops = importlib.import_module(f"deepspeed.ops.{module}")
            classes |= {f"optimizer.{name}": _signature(getattr(ops, name)) for name in names}
    optim = importlib.import_module("torch.optim")
    families = [
        ("optimizer", optim, optim.Optimizer),
        ("scheduler", optim.lr_scheduler, optim.lr_scheduler.LRScheduler),
    ]
    for family, namespace, base in families:
        for name, value in vars(namespace).items():
            if inspect.isclass(value) and issubclass(value, base) and value is not base and name[0] != "_":
                classes[f"torch_{family}.{name}"] = _signature(value)
    for tested in importlib.import_module("deepspeed.runtime.zero.utils").ZERO_SUPPORTED_OPTIMIZERS:
        family = "torch_optimizer" if tested.__module__.startswith("torch") else "optimizer"
        classes.get(f"{family}.{tested.__name__}", {})["zero_tested"] = True
    return classes
