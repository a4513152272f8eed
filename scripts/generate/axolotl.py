"""The keys of Axolotl's recipes and of the plugins that it ships, and the checks of its schema."""

import ast
import re
from collections.abc import Iterator

from .declarations import Class, Declarations, NotConstantError
from .fetch import Source
from .frameworks import describe, required_class, requirements
from .spans import Table, Tables
from .startup import UNKNOWN, Routines, Step

_SCHEMA = "axolotl/utils/schemas/config.py"
_VALIDATION = "axolotl/utils/schemas/validation.py"
_PLUGIN_ARGUMENTS = re.compile(
    r"def get_input_args\b[^@]*?return\s*\(?\s*\"(axolotl\.integrations\.[\w.]+)\""
)

# Only a plugin adds a kind of adapter.
_FACTS = {
    "plugin_manager.supports_adapter(adapter)": ["either", ["written", "plugins", None], UNKNOWN, False]
}

Validator = tuple[Class, ast.FunctionDef, list[str]]


def _validators(declarations: Declarations, model: Class, kind: str, mode: str) -> list[Validator]:
    """The validators of one kind and mode with the fields that they name, in pydantic's order."""
    found: dict[str, Validator | None] = {}
    for owner in reversed(declarations.lineage(model)):
        for name, method in owner.methods.items():
            found[name] = None
            match method.decorator_list:
                case [ast.Call(ast.Name(decorator), names, options), *_] if decorator == kind:
                    modes = [ast.literal_eval(option.value) for option in options if option.arg == "mode"]
                    if (modes or ["after"]) == [mode]:
                        found[name] = (owner, method, [ast.unparse(each).strip("'") for each in names])
    return list(filter(None, found.values()))


def _keys(declarations: Declarations, model: Class) -> Table:
    rewritten = {
        name for *_, names in _validators(declarations, model, "field_validator", "before") for name in names
    }
    keys: Table = {}
    for name, field in declarations.fields(model).items():
        facts = describe(declarations, name, field, as_flag=False)
        # pydantic does not check a default, so a null default says nothing of a null that is written.
        annotation = ast.unparse(field.annotation)
        facts["nullable"] = facts["type"] == "any" or "None" in annotation or "Optional" in annotation
        for option, value in field.options.items():
            if option in ("alias", "ge", "gt", "le", "lt") and isinstance(value, ast.Constant):
                facts[option] = value.value
        if name in rewritten and not facts.get("list"):
            facts = {
                "type": "any",
                "nullable": True,
                **{fact: facts[fact] for fact in facts if "default" in fact},
            }
        keys[name] = {fact: value for fact, value in facts.items() if (fact, value) != ("default", None)}
    return keys


def _plugins(declarations: Declarations) -> Iterator[tuple[str, Class]]:
    """The folder and the model of arguments of each plugin."""
    for path in sorted(declarations.paths):
        if path.startswith("axolotl/integrations/"):
            for dotted in _PLUGIN_ARGUMENTS.findall(declarations.text(path)):
                module, _, name = dotted.replace(".", "/").rpartition("/")
                for file in {f"{module}.py", f"{module}/__init__.py"} & declarations.paths.keys():
                    yield path.split("/")[2], required_class(declarations, file, name)


def _built_in(declarations: Declarations) -> str:
    try:
        return " ".join(declarations.constant("axolotl/integrations/base.py", ast.Name("BUILTIN_PLUGINS")))
    except NotConstantError:
        return ""


def _around_raw_checks(declarations: Declarations, checks: list[Step]) -> list[Step]:
    """The validators of the raw input, with what their loops over `fsdp_config` come to."""
    section = ["key", "$fsdp_config"]
    try:
        names = declarations.constant(_VALIDATION, ast.Name("FSDP1_ONLY_REJECTED_KEYS"))
    except (NotConstantError, KeyError):
        names = []
    refused = [["in", prefix + name, section] for name in names for prefix in ("", "fsdp_")]
    return [
        # Axolotl adds what it has found out about the machine.
        ["set", "capabilities", UNKNOWN],
        ["set", "env_capabilities", UNKNOWN],
        ["set", "$fsdp_config", ["written", "fsdp_config", None]],
        ["if", ["and", section, ["or", False, *refused]], [["refuse"]], []],
        *checks,
        # They rename the section's keys, and neither make nor remove it. True stands for its unknown content.
        ["set", "fsdp_config", ["and", section, True]],
    ]


def _startup(declarations: Declarations, model: Class) -> tuple[Table, set[str]]:
    """The checks, and the keys that are rewritten before their types are looked at."""
    routines = Routines(declarations, _FACTS)

    def calls(mode: str) -> list[Step]:
        found = _validators(declarations, model, "model_validator", mode)
        return [routines.call(owner.path, method, None, model) for owner, method, _ in found]

    # Each validator of the raw input wraps those before it, so the last runs first.
    steps = _around_raw_checks(declarations, calls("before")[::-1])
    rewritten = set(re.findall(r"\['set', '(\w+)'", str(routines.steps)))
    for mode in ("before", "after"):
        for owner, method, names in _validators(declarations, model, "field_validator", mode):
            steps += [routines.validate(owner.path, method, name) for name in names]
    return routines.table({"train": steps + calls("after")}), rewritten


def read(release: str) -> Tables:
    """What one release accepts."""
    declarations = Declarations(Source("axolotl", release))
    keys = _keys(declarations, required_class(declarations, _SCHEMA, "AxolotlInputConfig"))
    own = set(keys)
    for folder, model in _plugins(declarations):
        for name in declarations.fields(model):
            if name not in own:
                # The plugin has checks of its own, so only the name is recorded.
                facts = keys.setdefault(name, {"nullable": True, "default_is_computed": True})
                if f".{folder}." not in _built_in(declarations):
                    facts.setdefault("plugins", []).append(folder)
    startup, rewritten = _startup(
        declarations, required_class(declarations, _SCHEMA, "AxolotlConfigWCapabilities")
    )
    for name in rewritten & own:
        keys[name]["nullable"] = True
    return {"keys": keys, "requires": requirements("axolotl", release), "startup": startup}
