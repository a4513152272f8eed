"""The generated data against the real parsers and dataclasses of the importable releases."""

import argparse
import dataclasses
import importlib
import json
import re
import sys

import pytest
from generate import fetch, flags, spans
from generate.libraries import LIBRARIES

from support import ROOT

TAKES = {"nothing": 0, "one": None, "optional": "?", "some": "+", "any": "*", "rest": "..."}
# Each type of flag, with what it makes of the word "1".
READS_ONE_AS = {"int": 1, "float": 1.0, "bool": True, "text": "1"}


def stored(library, release):
    by_release = spans.expand(json.loads(LIBRARIES[library].file.read_text()))
    return by_release[release.partition("+")[0]]["keys"]


def as_json(value):
    return json.loads(json.dumps(value, default=lambda member: member.value))


def assert_same_arguments(keys, parser):
    """`keys` has each of the parser's spellings, and no other, with the action's own behaviour."""
    spellings = {
        flag: name
        for name, facts in keys.items()
        for flag in facts.get("flags", []) + facts.get("negation", [])
    }
    assert spellings == {flag: action.dest for flag, action in parser._option_string_actions.items()}
    positional = [name for name, facts in keys.items() if facts.get("positional")]
    assert positional == [action.dest for action in parser._get_positional_actions()]
    for action in parser._actions:
        facts = keys[action.dest]
        if action.option_strings == facts.get("negation"):
            assert (action.nargs, action.const) == (0, False), action.dest
        else:
            assert_same_action(facts, action)


def assert_same_action(facts, action):
    assert TAKES[facts["takes"]] == action.nargs, action.dest
    assert facts.get("const") == action.const, action.dest
    assert facts.get("flag_choices") == (action.choices and as_json(list(action.choices))), action.dest
    if action.option_strings and action.dest != "help":
        assert facts.get("required", False) == action.required, action.dest
        assert facts.get("flag_default", facts.get("default")) == as_json(action.default), action.dest
    if action.nargs != 0 and "converter" not in facts:
        read, expected = (action.type or str)("1"), READS_ONE_AS[facts["flag_type"]]
        # Accelerate's booleans are 0 and 1.
        assert read == expected and isinstance(expected, type(read)), action.dest


def assert_same_fields(keys, declared):
    """`keys` has each field of the dataclass, with its default and its flags."""
    from transformers import HfArgumentParser

    fields = {field.name: field for field in dataclasses.fields(declared) if field.init}
    assert set(keys) == set(fields)
    for name, field in fields.items():
        default = field.default if field.default_factory is dataclasses.MISSING else field.default_factory()
        if default is dataclasses.MISSING:
            assert keys[name]["required"], name
        else:
            assert keys[name]["default"] == as_json(default), name
    assert_same_arguments(keys, HfArgumentParser(declared, add_help=False))


def test_accelerate_launch():
    import accelerate
    from accelerate.commands.launch import launch_command_parser

    assert_same_arguments(stored("accelerate", accelerate.__version__), launch_command_parser())


@pytest.mark.parametrize(("kind", "name"), [("cluster", "ClusterConfig"), ("sagemaker", "SageMakerConfig")])
def test_accelerates_file(kind, name):
    import accelerate
    from accelerate.commands.config import config_args

    keys = stored("accelerate", accelerate.__version__)
    listed = {key for key, facts in keys.items() if kind in facts.get("file", [])}
    converted = {key for key, facts in keys.items() if facts.get("converted")}
    assert converted == {"fp16", "dynamo_backend"}
    assert listed - converted == {field.name for field in dataclasses.fields(getattr(config_args, name))}


@pytest.mark.parametrize("name", ["TrainingArguments", "Seq2SeqTrainingArguments"])
def test_training_arguments(name):
    import transformers

    keys = stored("transformers", transformers.__version__)
    own = {key: facts for key, facts in keys.items() if facts.get("class", name) == name}
    assert_same_fields(own, getattr(transformers, name))


@pytest.mark.parametrize(
    ("module", "name"),
    [
        ("trainer.sft_config", "SFTConfig"),
        ("trainer.dpo_config", "DPOConfig"),
        ("trainer.grpo_config", "GRPOConfig"),
        ("trainer.model_config", "ModelConfig"),
    ],
)
def test_trl_classes_with_what_they_inherit(module, name, monkeypatch):
    import transformers

    # TRL's config classes import straight from its wheel, without the packages that its trainers need.
    release = "1.20.0"
    monkeypatch.setattr(sys, "path", [*sys.path, str(fetch.archive("trl", release))])
    keys = stored("trl", release)

    def inherited(owner):
        if owner == "TrainingArguments":
            base = stored("transformers", transformers.__version__)
            return {key: facts for key, facts in base.items() if "class" not in facts}
        own = {key.partition(".")[2]: facts for key, facts in keys.items() if key.startswith(f"{owner}.")}
        return {key: facts for base in keys[owner]["bases"] for key, facts in inherited(base).items()} | own

    assert_same_fields(inherited(name), getattr(importlib.import_module(f"trl.{module}"), name))


def test_torchrun_and_the_older_launcher():
    import torch
    from torch.distributed import launch, run

    keys = stored("torchrun", torch.__version__)
    assert_same_arguments(keys, flags.parser_of(launch.parse_args))
    assert_same_arguments(
        {name: facts for name, facts in keys.items() if "only" not in facts}, run.get_args_parser()
    )


def test_torchruns_variables(monkeypatch):
    import torch
    from torch.distributed import run

    keys = stored("torchrun", torch.__version__)
    before = {action.dest: action.default for action in run.get_args_parser()._actions}
    for name in before:
        monkeypatch.setenv(f"PET_{name.upper()}", "7")
    changed = {
        action.dest for action in run.get_args_parser()._actions if action.default != before[action.dest]
    }
    assert {facts["env"] for facts in keys.values() if "env" in facts} == {
        f"PET_{name.upper()}" for name in changed
    }


def test_deepspeeds_launcher():
    import deepspeed
    from deepspeed.launcher import runner

    assert_same_arguments(
        stored("deepspeed-launcher", deepspeed.__version__), flags.parser_of(runner.parse_args)
    )


@pytest.mark.parametrize("library", ["accelerate", "transformers"])
def test_the_file_is_what_the_installed_release_generates(library):
    release = importlib.import_module(library).__version__
    assert LIBRARIES[library].read(release)["keys"] == stored(library, release)


def test_the_docs_state_the_known_releases():
    page = (ROOT / "docs/releases.md").read_text()
    listed = re.findall(r"^\| `([a-z-]+)`.* \| ([\d.]+) \| ([\d.]+) \|$", page, re.MULTILINE)
    of_settings = [each for name, each in LIBRARIES.items() if name != "deepspeed-launcher"]
    known = {each.package: json.loads(each.file.read_text())["releases"] for each in of_settings}
    assert set(listed) == {(package, names[0], names[-1]) for package, names in known.items()}


def test_a_key_that_goes_and_returns_has_two_spans():
    facts = {"default": 1}
    by_release = {
        "1.9.0": {"keys": {"a": facts}},
        "1.10.0": {"keys": {}},
        "1.11.0": {"keys": {"a": facts}},
        "2.0.0": {"keys": {"a": facts}},
    }
    written = json.loads(spans.render(by_release))
    assert written["keys"] == {"a": [{"before": "1.10.0", **facts}, {"since": "1.11.0", **facts}]}
    assert spans.expand(written) == by_release


def test_a_second_flag_for_one_argument_stops_the_generator():
    parser = argparse.ArgumentParser()
    parser.add_argument("--size")
    parser.add_argument("--large", dest="size", action="store_const", const=9)
    with pytest.raises(ValueError, match="second flag for size"):
        flags.describe(parser)
