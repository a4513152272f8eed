"""Parameter counts against Transformers', and the ways of giving a model."""

import json
import sys

import pytest
import torch
import transformers
from memory import shapes
from memory.common import LLAMA_7B, MODELS, TINY, config
from memory.measure import build_model

import trainconf as tc


def count(model, **options):
    return tc.estimate(model, config(), world_size=1, seq_len=8, **options).parameters


def real_count(model):
    with torch.device("meta"):
        return build_model(model).num_parameters()


@pytest.mark.parametrize("family", shapes.FAMILIES)
def test_generated_shapes(family):
    for seed in range(12):
        model, _, _ = shapes.generate_case(family, seed)
        assert count(model) == real_count(model), model


@pytest.mark.parametrize("family", shapes.FAMILIES)
def test_absent_fields_take_transformers_defaults(family):
    model = TINY | {"model_type": family, "num_attention_heads": 64, "hidden_size": 1024}
    assert count(model) == real_count(model)


@pytest.mark.parametrize("family", shapes.FAMILIES)
def test_a_default_config_as_an_object_a_dict_and_a_saved_folder(family, tmp_path):
    default = transformers.AutoConfig.for_model(family)
    default.save_pretrained(tmp_path)
    with torch.device("meta"):
        expected = transformers.AutoModelForCausalLM.from_config(default).num_parameters()
    for model in (default, default.to_dict(), tmp_path, str(tmp_path / "config.json")):
        assert count(model) == expected


def test_null_key_value_heads_mean_one_for_each_head():
    model = TINY | {"model_type": "qwen2", "num_key_value_heads": None}
    assert count(model) == real_count(model)


@pytest.mark.parametrize("folder", sorted(MODELS.iterdir()), ids=lambda folder: folder.name)
def test_the_example_models(folder):
    assert count(folder) == real_count(json.loads((folder / "config.json").read_text()))


def test_a_hub_id(distilgpt2):
    assert count(distilgpt2) == 81_912_576


def test_a_hub_id_without_the_extra_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(ImportError, match=r"some/model.*pip install 'trainconf\[hub\]'"):
        count("some/model")
    assert count(str(LLAMA_7B)) == 6_738_415_616


def test_a_hub_that_has_no_such_model(monkeypatch):
    def refuse(name, file):
        raise RuntimeError("404\n\nnot found")

    monkeypatch.setattr("huggingface_hub.hf_hub_download", refuse)
    with pytest.raises(OSError, match=r"no file or folder some/model.*404 not found"):
        count("some/model")


@pytest.mark.parametrize("path", ["missing.json", "./missing", "a/b/c", "a b"])
def test_what_is_plainly_a_path_is_not_sent_to_the_hub(path, monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(FileNotFoundError):
        count(path)
