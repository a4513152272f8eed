"""`trainconf schema`, judged by a real validator, and the pre-commit hook."""

import json
import shlex

import jsonschema_rs
import pytest

import trainconf as tc
from support import ROOT, SHARED
from trainconf._core import schema as core
from trainconf.cli import main

RELEASES = json.loads((ROOT / "rust/core/data/deepspeed/keys.json").read_text())["releases"]
NEWEST = RELEASES[-1]
HOOKS = ROOT / ".pre-commit-hooks.yaml"


def schema_of(release):
    return json.loads(core.json_schema(release))


def accepts(config, release=NEWEST):
    return jsonschema_rs.is_valid(schema_of(release), config)


def properties(node, path=()):
    """Every described key, as its path and its schema."""
    for form in node.get("anyOf", [node]):
        for name, inner in form.get("properties", {}).items():
            yield (*path, name), inner
            yield from properties(inner, (*path, name))


def nested(path, value):
    return {path[0]: nested(path[1:], value)} if path else value


def test_the_command_prints_the_schema_of_a_release(capsys):
    assert main(["schema", "--deepspeed", "0.16.9"]) == 0
    assert json.loads(capsys.readouterr().out)["title"] == "DeepSpeed 0.16.9 config"
    assert main(["schema", "--deepspeed", "0.8.3"]) == 2
    assert "older than" in capsys.readouterr().err


@pytest.mark.parametrize("release", RELEASES)
def test_each_release_has_a_valid_schema_that_takes_its_own_defaults(release):
    schema = schema_of(release)
    jsonschema_rs.meta.validate(schema)
    validator = jsonschema_rs.validator_for(schema)
    defaults = {path: key["default"] for path, key in properties(schema) if "default" in key}
    assert len(defaults) > 100
    assert [path for path, value in defaults.items() if not validator.is_valid(nested(path, value))] == []


def test_every_key_has_a_description_and_every_description_a_key():
    written = tc.load(ROOT / "rust/core/data/deepspeed/descriptions.hjson")
    shown = {path: key["description"] for release in RELEASES for path, key in properties(schema_of(release))}
    del shown[("$schema",)]
    assert [path for path, text in shown.items() if not text.startswith(tuple(written.values()))] == []
    assert [
        name for name, text in written.items() if not any(s.startswith(text) for s in shown.values())
    ] == []


@pytest.mark.parametrize(
    ("override", "valid"),
    [
        ("zero_optimization.stage=3", True),
        ("zero_optimization.stage=4", False),
        ("zero_optimization.reduce_bucket_size=5e8", True),
        ("zero_optimization.reduce_bucket_size=-1", False),
        ("zero_optimization.offload_optimizer.device=disk", False),
        ("zero_optimization.offload_optimizer=null", True),
        ("zero_optimization.prefetch_bucket_size=100", True),
        ("train_batch_size=auto", True),
        ("train_batch_size=0", False),
        ("optimizer.params.betas=auto", True),
        ("optimizer.params.betas=[0.9,0.99]", True),
        ("optimizer.params.anything=1", True),
        ("bf16.enabled=auto", True),
        ("bfloat16.enabled=true", True),
        ("bfloat16.enabled=auto", False),
        ("zero_optimization.overlap_comm=auto", False),
        ("checkpoint.tag_validation=Warn", True),
        ("checkpoint.tag_validation=warning", False),
        ("_comment=mine", True),
        ("activation_checkpointing._why=mine", True),
        ("zero_optimization._comment=mine", False),
        ("gradient_cliping=1", False),
    ],
)
def test_what_the_schema_accepts(override, valid):
    assert accepts(tc.Config().override(override).to_dict()) is valid


def test_a_file_may_name_its_schema():
    assert accepts({"$schema": "./deepspeed.schema.json"})


def test_keys_come_and_go_with_the_release():
    assert [accepts({"torch_autocast": {}}, release) for release in ("0.14.0", NEWEST)] == [False, True]
    mics = {"zero_optimization": {"mics_shard_size": 2}}
    assert [accepts(mics, release) for release in ("0.14.0", NEWEST)] == [True, False]


@pytest.mark.skipif(not (SHARED / "corpus").exists(), reason="needs the corpus of public configs")
def test_public_files_without_findings_are_valid():
    validator, clean = jsonschema_rs.validator_for(schema_of(NEWEST)), 0
    for file in (SHARED / "corpus/deepspeed").glob("*/*.json"):
        if all(finding.severity == "note" for finding in tc.check(file, deepspeed=NEWEST).findings):
            clean += 1
            assert [error.message for error in validator.iter_errors(tc.load(file).to_dict())] == [], file
    assert clean > 30


def test_the_hook_is_valid_and_checks_configs_alone(tmp_path, capsys):
    from pre_commit.clientlib import load_manifest

    (hook,) = load_manifest(str(HOOKS))
    assert hook["types"] == ["text"]
    program, *arguments = shlex.split(hook["entry"])
    other, launcher = tmp_path / "package.json", tmp_path / "launch.yaml"
    other.write_text('{"name": "a"}')
    launcher.write_text("distributed_type: FSDP\nnum_processes: 2\nmixed_precision: no\n")
    assert (program, main([*arguments, str(other)])) == ("trainconf", 0)
    assert main([*arguments, str(other), str(launcher)]) == 1
    assert "launcher-invalid-value" in capsys.readouterr().out
