"""Every covered type of model against Transformers and PEFT: the recording of all, and a fresh sample."""

import json
import re
from pathlib import Path

import pytest
import transformers
from memory import model_types
from memory.common import TINY, config

import trainconf as tc

RECORDED = model_types.recorded()
# One for each kind of block.
SAMPLE = ("gemma3_text", "qwen3_moe", "deepseek_v3", "qwen3_5_text", "llava")
MIXTRAL = TINY | {"model_type": "mixtral", "num_key_value_heads": 2, "num_local_experts": 4}
SAVED_TOLERANCE = 0.02


def estimate(model, *, micro_batch=2, seq_len=32, **options):
    return tc.estimate(model, config(micro_batch=micro_batch), world_size=1, seq_len=seq_len, **options)


def small(model_type):
    return RECORDED[model_type]["cases"][0]["config"]


def test_the_recording_and_the_docs_have_every_type():
    covered = model_types.covered_types()
    assert list(RECORDED) == covered
    assert all(row["cases"] for row in RECORDED.values())
    page = (Path(__file__).parents[2] / "docs/models.md").read_text()
    listed = re.findall(r"`(.+?)`", "".join(re.findall(r"^\|.* \(\d+\) \|.*", page, re.MULTILINE)))
    assert sorted(listed) == covered


@pytest.mark.parametrize("model_type", RECORDED)
def test_recorded_models(model_type):
    for case in RECORDED[model_type]["cases"]:
        ours, real = estimate(case["config"], **case["options"]), case["real"]
        assert (ours.parameters, ours.trainable_parameters) == (
            real["parameters"],
            real["trainable_parameters"],
        )
        # Hybrid layers ran without their kernels here, so only what lies between layers compares.
        is_hybrid = any("Hybrid" in note for note in ours.notes)
        if not is_hybrid or case["options"].get("checkpointing"):
            assert ours.saved_activations == pytest.approx(real["saved_activations"], rel=SAVED_TOLERANCE)
        if not is_hybrid and "activation_peak" in real:
            assert 0.95 < ours.activation_peak / real["activation_peak"] < 1.1


@pytest.mark.parametrize(
    "model_type",
    [name for name, row in RECORDED.items() if "default_parameters" in row and name != "deepseek_v2"],
)
def test_default_configs_as_transformers_saves_them(model_type):
    """DeepSeek V2's names no number of experts for a token, so it is built but cannot run."""
    saved = json.loads(transformers.AutoConfig.for_model(model_type).to_json_string())
    assert estimate(saved).parameters == RECORDED[model_type]["default_parameters"]


@pytest.mark.parametrize("model_type", SAMPLE)
def test_the_recording_is_what_the_libraries_do(model_type):
    for case in RECORDED[model_type]["cases"]:
        assert model_types.measure(case["config"], **case["options"]) == case["real"]


@pytest.mark.parametrize(
    ("model_type", "targets"),
    [
        ("gemma4", None),
        ("llava", ["q_proj", "v_proj"]),
        ("mixtral", ["w1", "w3", "o_proj"]),
        ("qwen2_moe", ["down_proj"]),
        ("gpt_bigcode", None),
        ("llava", r"model.language_model.layers.[\d]+.(mlp|self_attn).(up|q)_proj"),
    ],
)
def test_adapters_go_where_peft_puts_them(model_type, targets):
    options = {"micro_batch": 1, "seq_len": 8, "attention": "sdpa", "lora_rank": 2, "lora_targets": targets}
    real = model_types.measure(small(model_type), **options)
    assert estimate(small(model_type), **options).trainable_parameters == real["trainable_parameters"]


@pytest.mark.parametrize(
    ("model_type", "options", "message"),
    [
        ("mamba2", {"lora_targets": "all-linear"}, "lora_targets: PEFT refuses to adapt out_proj"),
        ("mixtral", {"lora_targets": ["w1"]}, "lora_targets: .*only together"),
        (
            "mixtral",
            {"lora_targets": ["w2"], "lora_dropout": 0.1},
            "lora_dropout: PEFT has no dropout for w2",
        ),
    ],
)
def test_adapters_that_peft_refuses(model_type, options, message):
    peft = pytest.importorskip("peft")
    with pytest.raises(tc.ConfigError, match=message):
        estimate(small(model_type), lora_rank=2, **options)
    adapters = peft.LoraConfig(
        target_modules=options["lora_targets"], lora_dropout=options.get("lora_dropout", 0)
    )
    with pytest.raises(ValueError):
        peft.get_peft_model(model_types.build(small(model_type)), adapters)


def test_experts_are_linear_layers_in_transformers_4():
    options = {
        "dtype": "bf16",
        "quantization": "nf4",
        "lora_rank": 2,
        "lora_targets": ["q_proj"],
        "seq_len": 8,
    }
    older, newer = (
        tc.estimate(MIXTRAL, None, world_size=1, transformers=v, **options) for v in ("4.57", "5.0")
    )
    experts = 4 * 3 * TINY["hidden_size"] * TINY["intermediate_size"] * TINY["num_hidden_layers"]
    assert older.parameters == newer.parameters
    assert newer.weights - older.weights == pytest.approx(experts * (2 - 0.5 - 4 / 64), rel=0.01)
    assert [any("Experts are not quantized" in note for note in e.notes) for e in (older, newer)] == [
        False,
        True,
    ]


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (TINY | {"model_type": "rwkv"}, {}, 'model_type: "rwkv" is not covered'),
        (TINY | {"model_type": "clip_vision_model"}, {}, 'model_type: "clip_vision_model" is not covered'),
        (small("llava") | {"text_config": {"model_type": "t5"}}, {}, 'text_config.model_type: "t5" is not'),
        (
            small("llava") | {"text_config": {"model_type": "siglip_vision_model"}},
            {},
            r"text_config\.",
        ),
        (small("llava") | {"text_config": {"hidden_size": -1}}, {}, "text_config.hidden_size: must be"),
        (small("llava") | {"vision_config": 3}, {}, "vision_config: must be"),
        (
            small("gemma3_text") | {"use_bidirectional_attention": True},
            {},
            "use_bidirectional_attention: .*not covered",
        ),
        (small("bloom") | {"pretraining_tp": 2, "slow_but_exact": True}, {}, "slow_but_exact: .*not covered"),
        (small("qwen3") | {"layer_types": ["full_attention"]}, {}, "layer_types: must have one entry"),
        (small("qwen3") | {"layer_types": ["conv"] * 6}, {}, "layer_types: Transformers runs no model"),
        (TINY | {"per_layer_config": {"0": {"head_dim": 8}}}, {}, "per_layer_config: .*not covered"),
        (small("bloom"), {"attention": "flash_attention_2"}, "attention: Transformers has no flash"),
        (TINY, {"image_patches": 16}, "image_patches: this model has no vision tower"),
        (small("mllama"), {"image_patches": 16}, "image_patches: .*not covered"),
        (
            TINY,
            {"lora_rank": 2, "lora_targets": r".*layers\.1\..*_proj"},
            "lora_targets: .*only some of the layers",
        ),
        (TINY, {"lora_rank": 2, "lora_targets": "(?!lm_head).*"}, "lora_targets: .*lookaround"),
        (TINY, {"lora_rank": 2, "lora_targets": "(q|v)_proj"}, "lora_targets: .*matches no projection"),
        (TINY, {"frozen_layers": 100}, "frozen_layers: 100 is more than"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_covered_is_refused_by_name(model, options, message):
    with pytest.raises(tc.ConfigError, match=message):
        estimate(model, **options)


def test_a_count_alone_never_fits():
    assert estimate({"model_type": "rwkv"}, parameters=1000).verdict("80GB") != "fits"


@pytest.mark.parametrize("value", [0, -1, 2**40, 0.5, "x", [], [0], {}, None, True], ids=repr)
def test_no_value_of_any_field_panics(value):
    outcomes = set()
    for model_type in (*SAMPLE, "gemma4_text", "nemotron_h", "llama4_text"):
        for key in small(model_type):
            try:
                outcomes.add(estimate(small(model_type) | {key: value}).parameters > 0)
            except tc.ConfigError as error:
                outcomes.add(bool(error.key))
    assert outcomes == {True}


def test_a_model_without_sdpa_is_counted_with_eager_attention():
    default, eager = estimate(small("gpt_oss")), estimate(small("gpt_oss"), attention="eager")
    assert default.activation_peak == eager.activation_peak
    assert any("no SDPA" in note for note in default.notes)


def test_a_vision_language_model_takes_another_language_model():
    model = small("llava") | {"text_config": small("qwen3_moe")}
    options = {"micro_batch": 2, "seq_len": 8, "attention": "sdpa"}
    ours, real = estimate(model, **options), model_types.measure(model, **options)
    assert (ours.parameters, ours.saved_activations) == (real["parameters"], real["saved_activations"])


def test_older_files_have_the_language_models_keys_at_the_top():
    nested = small("qwen2_5_vl")
    flat = nested["text_config"] | {key: value for key, value in nested.items() if key != "text_config"}
    assert estimate(flat) == estimate(nested)


@pytest.mark.parametrize("checkpointing", [False, True])
@pytest.mark.parametrize(
    "frozen",
    [{"frozen_layers": 3}, {"frozen": ["embeddings"], "frozen_layers": 3}, {"frozen": ["head"]}],
    ids=str,
)
def test_frozen_parts(frozen, checkpointing):
    options = {"micro_batch": 2, "seq_len": 16, "attention": "sdpa", "checkpointing": checkpointing} | frozen
    ours, real = estimate(small("llama"), **options), model_types.measure(small("llama"), **options)
    assert ours.trainable_parameters == real["trainable_parameters"]
    assert ours.saved_activations == real["saved_activations"]


@pytest.mark.parametrize("frozen", [[], ["vision"]], ids=str)
@pytest.mark.parametrize("model_type", ["llava", "qwen2_5_vl"])
def test_images(model_type, frozen):
    model, patches = model_types.WITH_IMAGES[model_type]
    options = {"micro_batch": 2, "seq_len": 80, "attention": "sdpa", "frozen": frozen}
    real = model_types.measure(model, has_images=True, **options)
    ours, text = estimate(model, image_patches=patches, **options), estimate(model, **options)
    assert ours.trainable_parameters == real["trainable_parameters"]
    assert (
        text.saved_activations < ours.saved_activations == pytest.approx(real["saved_activations"], rel=0.05)
    )
