"""`trainconf schema` for recipes, judged by a real validator and by what the real frameworks did."""

import json

import jsonschema_rs
import pytest

import trainconf as tc
from support import ROOT
from trainconf.cli import main

RECORDED = ROOT / "tests/recipes"
WORKING = json.loads((RECORDED / "working.json").read_text())
WORKING["trl"] = {"model_name_or_path": "org/model", "dataset_name": "org/data", "output_dir": "out"}
VERSIONS = {
    "axolotl": "axolotl==0.21.0",
    "llamafactory": "llamafactory==0.9.5,transformers==5.27.1",
    "swift": "ms-swift==4.6.0,transformers==5.27.1",
    "trl": "trl==1.20.0,transformers==5.27.1",
}


@pytest.fixture
def schema_of(capsys):
    def schema_of(kind, versions=None):
        assert main(["schema", kind, "--versions", versions or VERSIONS[kind]]) == 0
        return json.loads(capsys.readouterr().out)

    return schema_of


@pytest.mark.parametrize("kind", ["axolotl", "llamafactory", "swift"])
def test_what_the_real_framework_started_with_is_valid(schema_of, kind):
    validator = jsonschema_rs.validator_for(schema_of(kind))
    versions, *rows = map(json.loads, (RECORDED / f"{kind}.jsonl").read_text().splitlines())
    assert all(f"{name}=={versions[name]}" in VERSIONS[kind] for name in versions if name != "transformers")
    started = [row["changes"] for row in rows if row["refusal"] is None]
    assert len(started) > 50
    assert [changes for changes in started if not validator.is_valid(WORKING[kind] | changes)] == []


# Each row: a change to a working recipe, and whether the framework starts with it.
CHANGES = {
    "llamafactory": [
        ({"lora_ranks": 8}, False),
        ({"evaluation_strategy": "no"}, False),
        ({"stage": "stf"}, False),
        ({"learning_rate": "fast"}, False),
        ({"learning_rate": "${rate}"}, True),
        ({"lora_target": ["q_proj", "v_proj"]}, True),
        ({"tensor_model_parallel_size": 2, "sequence_parallel": True}, True),
    ],
    "swift": [
        ({"lora_ranks": 8}, False),
        ({"lora_rank": 8.5}, False),
        ({"lora_rank": [8, 16]}, False),
        ({"padding_side": "top"}, False),
        ({"packing": "perhaps"}, False),
        ({"lora_rank": "8", "learning_rate": "1e-4", "use_hf": "true"}, True),
        ({"dataset": ["a.json", "b.json"], "ENV": {"MAX_PIXELS": 1003520}}, True),
        ({"rlhf_type": "dpo", "beta": 0.1}, True),
        ({"lora_ranks": 8, "ignore_args_error": True}, True),
    ],
    "axolotl": [
        ({"warmup_steps": 0.1}, False),
        ({"rl": "dop"}, False),
        ({"lora_modules_to_save": "lm_head"}, False),
        ({"load_in_4bit": "perhaps"}, False),
        ({"micro_batch_sise": 2}, True),
        ({"learning_rate": "1e-4", "warmup_steps": "10", "bf16": "auto", "wandb_project": None}, True),
    ],
    "trl": [
        ({"learning_rate": "fast"}, False),
        ({"packing": "perhaps"}, False),
        ({"learning_rate": "1e-4", "packing": "true", "max_length": None, "num_generations": 8}, True),
        ({"a_key_of_the_program": 1}, True),
    ],
}


@pytest.mark.parametrize("kind", CHANGES)
def test_a_recipe_fails_only_where_its_framework_refuses_it(schema_of, kind):
    schema = schema_of(kind)
    jsonschema_rs.meta.validate(schema)
    validator = jsonschema_rs.validator_for(schema)
    verdicts = [(changes, validator.is_valid(WORKING[kind] | changes)) for changes, _ in CHANGES[kind]]
    assert verdicts == CHANGES[kind]
    # A lone recipe of TRL is not checked against TRL's classes.
    for changes, is_valid in CHANGES[kind] if kind != "trl" else []:
        report = tc.check(WORKING[kind] | changes, versions=VERSIONS[kind], ignore=["release-conflict"])
        assert report.ok == is_valid, changes


@pytest.mark.parametrize("kind", CHANGES)
def test_what_is_offered_for_completion_is_valid(schema_of, kind):
    schema = schema_of(kind)
    validator, properties = jsonschema_rs.validator_for(schema), schema.get("else", schema)["properties"]
    offered = [{name: value} for name, key in properties.items() for value in key.get("examples", [])]
    assert len(offered) > 100
    assert [recipe for recipe in offered if not validator.is_valid(recipe)] == []


def test_keys_come_and_go_with_the_release(schema_of, capsys):
    old, new = (schema_of("swift", f"ms-swift=={release}") for release in ("3.12.6", "4.6.0"))
    assert old["title"].startswith("ms-swift 3.12.6 recipe, with Transformers 4.")
    assert [jsonschema_rs.is_valid(schema, {"train_type": "lora"}) for schema in (old, new)] == [True, False]
    assert main(["schema", "swift", "--versions", "ms-swift==2.6.0"]) == 2
    assert "older than" in capsys.readouterr().err
    assert main(["schema", "swift", "--deepspeed", "0.16.9"]) == 2
