"""The fields and flags of Transformers' training arguments."""

import ast

from . import fields
from .excerpt import Package, stand_in
from .fetch import Source
from .spans import Table, Tables


def read(release: str) -> Tables:
    """What one release accepts."""
    fields.forget_unions()
    package = Package(Source("transformers", release), GenerationConfig=stand_in("GenerationConfig"))
    subclass = "Seq2SeqTrainingArguments"
    keys = _own_fields(package, "training_args", "TrainingArguments")
    for name, facts in _own_fields(package, "training_args_seq2seq", subclass).items():
        keys[name] = {"class": subclass, **facts}
    return {"keys": keys}


def _own_fields(package: Package, module: str, name: str) -> Table:
    body = package.source.tree(f"transformers/{module}.py").body
    declaration = next(node for node in body if isinstance(node, ast.ClassDef) and node.name == name)
    parser_class = package["transformers.hf_argparser"].HfArgumentParser
    return fields.describe(package[f"transformers.{module}"], declaration, parser_class)
