"""The fields and flags of TRL's config and argument classes.

Transformers' parser makes the flags, so they are those of the Transformers release that the tests pin.
"""

import ast
import dataclasses
import importlib.metadata
import re
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Annotated, Any, TypeVar

from . import fields
from .excerpt import Module, Package
from .fetch import Source
from .spans import Table, Tables

_DECLARATION = re.compile(r"^class (\w+(?:Config|Arguments))\b", re.MULTILINE)
# Examples and the inference server each declare a ScriptArguments of their own.
_UNRELATED = ("trl/commands/scripts/", "trl/scripts/vllm_serve.py")
# Older classes wrap types in marks for the tyro package, which change no type.
_TYRO = SimpleNamespace(conf=SimpleNamespace(arg=lambda **_: None, Suppress=Annotated[TypeVar("T"), None]))


def read(release: str) -> Tables:
    """What one release accepts."""
    fields.forget_unions()
    transformers = importlib.metadata.version("transformers")
    parser_class = Package(Source("transformers", transformers))["transformers.hf_argparser"].HfArgumentParser
    package = Package(
        Source("trl", release),
        tyro=_TYRO,
        transformers=SimpleNamespace(__version__=transformers),
        TrainingArguments=type("TrainingArguments", (), {"_VALID_DICT_FIELDS": []}),
    )
    keys: Table = {}
    for module, declaration in _dataclasses(package):
        name = declaration.name
        bases = [base.__name__ for base in getattr(module, name).__bases__ if base is not object]
        own = _own_fields(module, declaration, parser_class)
        # A class that has moved leaves an empty subclass of the same name at its old place.
        if bases == [name] and not own:
            continue
        if name in keys:
            raise ValueError(f"TRL {release} has two classes named {name}")
        keys[name] = {"type": "section", "bases": bases}
        keys |= {f"{name}.{field}": facts for field, facts in own.items()}
    return {"keys": keys}


def _dataclasses(package: Package) -> Iterator[tuple[Module, ast.ClassDef]]:
    source = package.source
    for path in sorted(source.paths):
        if not path.startswith("trl/") or path.startswith(_UNRELATED):
            continue
        if names := _DECLARATION.findall(source.text(path)):
            module = package[path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")]
            for node in (node for node in source.tree(path).body if isinstance(node, ast.ClassDef)):
                if node.name in names and dataclasses.is_dataclass(getattr(module, node.name)):
                    yield module, node


def _own_fields(module: Module, declaration: ast.ClassDef, parser_class: Any) -> Table:
    own = fields.describe(module, declaration, parser_class)
    for part in declaration.body:
        # Such a default is the name of the user's script.
        if isinstance(part, ast.AnnAssign) and "sys.argv" in ast.unparse(part):
            del own[ast.unparse(part.target)]["default"]
    for facts in own.values():
        # A prompt template is TRL's own prose, and no rule needs it.
        if isinstance(facts.get("default"), str) and len(facts["default"].split()) > 1:
            del facts["default"]
    return own
