"""Saved activations and their peak against what PyTorch holds."""

import dataclasses
import os

import pytest
import torch
from memory import shapes
from memory.common import MODELS, TINY, config, launcher
from memory.measure import Measured, build_model, make_batch, measure
from memory.recordings import measured
from torch.distributed._tools.mem_tracker import MemTracker

import trainconf as tc

SEEDS = int(os.environ.get("TRAINCONF_MEMORY_SEEDS", "6"))
DTYPES = {"bf16": torch.bfloat16, "fp16": torch.float16, "fp32": torch.float32}
PEAK_TOLERANCE = 0.02


def estimate(model, *, micro_batch, precision="bf16", **options):
    return tc.estimate(model, config(micro_batch=micro_batch, precision=precision), world_size=1, **options)


def generated(family, checkpointing, seed, autocast=False):
    model, options, precision = shapes.generate_case(family, 2 * seed + checkpointing)
    precision = "fp32" if autocast else precision
    return {
        "model": model,
        "precision": precision,
        "autocast": autocast,
        "options": options | {"checkpointing": checkpointing},
    }


GENERATED = {
    f"{family}-{checkpointing}-{seed}{'-autocast' * autocast}": generated(
        family, checkpointing, seed, autocast
    )
    for autocast in (False, True)
    for family in shapes.FAMILIES
    for checkpointing in (False, True)
    for seed in range(SEEDS // 3 if autocast else SEEDS)
}
SAMPLE = [f"{family}-True-0" for family in shapes.FAMILIES] + [
    "gpt2-False-0-autocast",
    "arcee-True-0-autocast",
]


@pytest.fixture(scope="module")
def real_shapes():
    def measure_one(case):
        dtype = DTYPES[case["precision"]]
        return dataclasses.asdict(
            measure(case["model"], dtype=dtype, autocast=case["autocast"], **case["options"])
        )

    pytest.importorskip("peft")
    results = measured(
        "shapes", GENERATED, SAMPLE, lambda cases: {name: measure_one(cases[name]) for name in cases}
    )
    return {name: Measured(**result) for name, result in results.items()}


def assert_agrees(model, *, precision="bf16", real=None, **options):
    real = real or measure(model, dtype=DTYPES[precision], **options)
    ours = estimate(model, precision=precision, **options)
    assert (ours.parameters, ours.trainable_parameters) == (real.parameters, real.trainable_parameters)
    assert ours.saved_activations == real.saved_activations
    assert ours.activation_peak == pytest.approx(real.activation_peak, rel=PEAK_TOLERANCE)
    return ours


@pytest.mark.parametrize("name", [name for name, case in GENERATED.items() if not case["autocast"]])
def test_generated_shapes(name, real_shapes):
    case = GENERATED[name]
    assert_agrees(case["model"], precision=case["precision"], real=real_shapes[name], **case["options"])


@pytest.mark.parametrize("name", [name for name, case in GENERATED.items() if case["autocast"]])
def test_generated_shapes_under_autocast(name, real_shapes):
    case, real = GENERATED[name], real_shapes[name]
    ours = tc.estimate(case["model"], launcher("NO"), world_size=1, **case["options"])
    assert ours.saved_activations == real.saved_activations
    assert ours.activation_peak == pytest.approx(real.activation_peak, rel=0.05)


@pytest.mark.parametrize("activation", shapes.ACTIVATIONS)
def test_every_activation_function(activation):
    model = TINY | {"hidden_act": activation, "hidden_size": 16, "vocab_size": 8}
    assert_agrees(model, micro_batch=2, seq_len=16, checkpointing=activation.startswith("gelu"))


def test_fp16():
    assert_agrees(TINY, precision="fp16", micro_batch=2, seq_len=16)


def test_with_a_large_vocabulary_the_loss_is_the_peak():
    model = TINY | {"vocab_size": 8000, "hidden_size": 32}
    ours = assert_agrees(model, micro_batch=2, seq_len=64, checkpointing=True)
    assert ours.logits_peak == pytest.approx(ours.activation_peak, rel=0.01)


def test_with_a_small_vocabulary_a_recomputed_layer_is_the_peak():
    ours = assert_agrees(TINY | {"vocab_size": 16}, micro_batch=2, seq_len=64, checkpointing=True)
    assert ours.activation_peak > 3 * (ours.saved_activations + ours.logits_peak)


def test_with_few_tokens_a_tied_embeddings_gradient_is_the_peak():
    ours = assert_agrees(TINY | {"vocab_size": 8000, "tie_word_embeddings": True}, micro_batch=1, seq_len=4)
    assert ours.activation_peak > 3 * (ours.saved_activations + ours.logits_peak)


@pytest.mark.parametrize("checkpointing", [False, True])
def test_alternating_window_layers(checkpointing):
    kinds = ["sliding_attention", "full_attention"] * 2 + ["sliding_attention"] * 4
    model = TINY | {
        "model_type": "qwen2",
        "num_key_value_heads": 2,
        "num_hidden_layers": 8,
        "hidden_size": 32,
    }
    model |= {"use_sliding_window": True, "sliding_window": 8, "layer_types": kinds}
    assert_agrees(model, micro_batch=2, seq_len=64, checkpointing=checkpointing)


@pytest.mark.parametrize("family", ["llama", "gpt_neox"])
def test_attention_dropout_is_counted_in_eager_attention(family):
    model = TINY | {"model_type": family, "attention_dropout": 0.1}
    assert_agrees(model, micro_batch=2, seq_len=64, attention="eager")


def test_attention_dropout_is_a_stated_allowance_in_fused_attention():
    plain, dropping = (
        estimate(TINY | {"attention_dropout": rate}, micro_batch=2, seq_len=64) for rate in (0.0, 0.1)
    )
    assert dropping.activation_peak == plain.activation_peak
    assert [note for note in dropping.notes if note not in plain.notes] == [
        "Attention dropout is allowed nothing: CUDA's fused kernels keep no mask."
    ]


def test_flash_attention_needs_no_mask_for_a_window():
    model = TINY | {"model_type": "mistral", "num_key_value_heads": 2, "sliding_window": 8}
    flash = estimate(model, micro_batch=2, seq_len=64, attention="flash_attention_2")
    unwindowed = estimate(model | {"sliding_window": None}, micro_batch=2, seq_len=64)
    assert flash.activation_peak == unwindowed.activation_peak
    assert any("unmeasured" in note for note in flash.notes)


@pytest.mark.filterwarnings("ignore:The module hierarchy tracking")
def test_pytorchs_own_tracker_sees_the_same_peak():
    network = build_model(TINY, dtype=torch.bfloat16)
    batch = make_batch(TINY["vocab_size"], 2, 64)
    network(**batch).loss.backward()
    tracker = MemTracker()
    tracker.track_external(network)
    with tracker:
        network(**batch).loss.backward()
    (peak,) = tracker.get_tracker_snapshot("peak").values()
    real = sum(size for kind, size in peak.items() if getattr(kind, "value", kind) in ("Activation", "Temp"))
    assert estimate(TINY, micro_batch=2, seq_len=64).activation_peak == pytest.approx(
        real, rel=PEAK_TOLERANCE
    )


# Recorded from torch 2.13 and Transformers 5.27 on fake tensors, which takes minutes.
@pytest.mark.parametrize(
    ("name", "micro_batch", "seq_len", "options", "saved", "peak"),
    [
        ("llama-2-7b", 1, 2048, {}, 12_553_068_556, None),
        ("llama-2-7b", 1, 4096, {}, 25_106_137_100, 26_154_647_560),
        ("llama-2-7b", 1, 4096, {"padded": True}, 26_179_878_924, None),
        ("llama-2-7b", 1, 4096, {"attention": "eager"}, 128_168_574_988, None),
        ("llama-2-7b", 1, 4096, {"checkpointing": True}, 1_732_329_484, 2_782_969_864),
        ("llama-2-7b", 4, 4096, {"checkpointing": True}, 6_929_317_892, 11_125_489_672),
        ("llama-2-7b", 16, 4096, {"checkpointing": True}, 27_717_271_556, 44_495_568_904),
        ("llama-3-8b", 1, 8192, {}, 57_124_487_180, None),
        ("llama-3-8b", 1, 8192, {"padded": True}, 64_640_679_948, None),
        ("llama-3-8b", 1, 8192, {"checkpointing": True}, 6_618_775_564, 15_028_289_544),
        ("llama-2-70b", 1, 4096, {}, 131_072_606_220, None),
    ],
)
def test_full_size_models(name, micro_batch, seq_len, options, saved, peak):
    ours = estimate(MODELS / name, micro_batch=micro_batch, seq_len=seq_len, **options)
    assert ours.saved_activations == saved
    assert peak is None or ours.activation_peak == pytest.approx(peak, rel=1e-4)
