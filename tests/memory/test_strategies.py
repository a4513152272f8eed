"""What no CPU rank shows: FSDP's offloading and hybrid sharding, fused kernels, refusals and verdicts."""

import random

import pytest
from memory.common import GIB, LLAMA_7B, MODELS, config, launcher

import trainconf as tc

P = 6_738_415_616
LLAMA_8B = MODELS / "llama-3-8b"
LORA = {"lora_rank": 16, "lora_targets": "all-linear", "dtype": "bf16"}


def fsdp(version=2, **keys):
    section = {"version": version, "auto_wrap_policy": "TRANSFORMER_BASED_WRAP"} | keys
    return launcher("FSDP", fsdp_config={f"fsdp_{name}": value for name, value in section.items()})


def estimate(settings=None, model=LLAMA_7B, **options):
    defaults = {"world_size": 8 if settings else 1, "seq_len": 4096, "checkpointing": True}
    return tc.estimate(model, settings, **defaults | options)


@pytest.mark.parametrize("settings", [None, launcher(), fsdp(1), fsdp(2), config(2), config(3)])
@pytest.mark.parametrize("options", [{}, LORA | {"quantization": "nf4"}, {"loss": "fused-linear"}])
def test_the_terms_add_up(settings, options):
    ours = estimate(settings, **options)
    passes = ours.buckets + ours.gathered_parameters + ours.activation_peak
    assert ours.allocated == ours.model_states + max(passes, ours.optimizer_step) == ours.peak - ours.reserve
    assert ours.allocated < ours.reserved < ours.process


def test_hybrid_sharding_shards_within_a_node():
    hybrid = fsdp(1, sharding_strategy="HYBRID_SHARD")
    assert estimate(hybrid, world_size=32).model_states == estimate(fsdp(1)).model_states == 12 * P / 8
    assert estimate(hybrid, world_size=32, gpus_per_node=4).model_states == 12 * P / 4
    mesh = {"parallelism_config_dp_replicate_size": 4, "parallelism_config_dp_shard_size": 2}
    assert estimate(fsdp(2) | {"parallelism_config": mesh}).model_states == 12 * P / 2


@pytest.mark.parametrize("version", [1, 2])
def test_offloading_leaves_only_what_is_in_flight(version):
    ours = estimate(fsdp(version, offload_params=True))
    assert ours.model_states == ours.optimizer_step == 0
    assert ours.allocated < estimate(fsdp(version)).allocated - 12 * P / 8
    # Weights and gradients are page-locked, which at most doubles them.
    assert 16 * P < ours.host_memory < 24 * P


@pytest.mark.parametrize("version", [1, 2])
def test_accumulating_under_fsdp_holds_whole_gradients(version):
    assert estimate(fsdp(version), accumulation=1).gradients == 0
    assert estimate(fsdp(version), accumulation=4).gradients == 2 * P


@pytest.mark.parametrize(
    ("name", "on_gpu", "on_host"),
    [
        ("adamw_torch", 8, 0),
        ("sgd", 0, 0),
        ("lion_32bit", 4, 0),
        ("paged_adamw_32bit", 0, 8),
        ("adafactor", 0, 0),
    ],
)
def test_the_bytes_of_an_optimizer(name, on_gpu, on_host):
    ours = estimate(optimizer=name)
    assert (ours.optimizer_states / P, ours.host_memory / P) == pytest.approx((on_gpu, on_host), abs=0.01)


def test_under_zero_an_optimizer_gets_flat_partitions():
    states = {
        name: estimate(config(2), optimizer=name).optimizer_states for name in ("adamw_8bit", "adafactor")
    }
    assert states == pytest.approx({"adamw_8bit": (4 + 2.03125) * P / 8, "adafactor": 8 * P / 8})


def test_zero_shards_4_bit_weights_at_stage_3_only():
    options = {"lora_rank": 1, "quantization": "nf4"}
    whole, sharded = (estimate(config(stage), **options).weights for stage in (2, 3))
    linear = 32 * (4 * 4096 * 4096 + 3 * 4096 * 11008)
    packed, scales = linear / 2 + 2 * (P - linear), linear / 16
    assert (whole, sharded) == pytest.approx((packed + scales, packed / 8 + scales), rel=0.001)


def test_each_loss_holds_fewer_copies_of_the_logits():
    def peak(loss, **options):
        return estimate(model=LLAMA_8B, loss=loss, micro_batch=8, **LORA | options).activation_peak

    logits = 8 * 4096 * 128_256
    assert peak("standard") - peak("fused") == pytest.approx(6 * logits, rel=0.02)
    assert peak("standard", keeps_logits=True) - peak("standard") == 2 * logits
    # Before 4.49, the loss copied the logits to shift them.
    assert peak("standard", transformers="4.48.1") - peak("standard") == pytest.approx(2 * logits, rel=0.05)
    # Without the logits, the peak lies in a layer.
    assert peak("fused-linear") == peak("chunked") < peak("fused")
    assert peak("fused-linear", fused_layers=True) < peak("fused-linear")


def test_the_verdict_has_three_answers():
    ours = estimate(**LORA)
    assert ours.verdict(max(ours.process, ours.peak)) == "fits"
    assert ours.verdict(max(ours.process, ours.peak) - 1) == "tight"
    assert ours.verdict(ours.allocated + GIB) == "tight"
    assert ours.verdict(ours.allocated) == ours.verdict("T4") == "does not fit"


@pytest.mark.parametrize("settings", [None, fsdp(), config(3)])
def test_a_parameter_count_never_fits_for_sure(settings):
    ours = estimate(settings, model=None, parameters=P)
    assert (ours.verdict("1TiB"), ours.verdict("4GiB")) == ("tight", "does not fit")


@pytest.mark.parametrize("settings", [launcher("NO", processes=1), fsdp(1), config(3)])
def test_a_budget_gives_the_estimates_verdict(settings):
    options = LORA | {"quantization": "nf4-double", "seq_len": 4096, "micro_batch": 1, "accumulation": 1}
    processes = settings.get("num_processes", 8)
    ours = tc.estimate(LLAMA_7B, settings, world_size=processes, **options)
    for size in (ours.allocated, ours.allocated + 2 * GIB, 2 * ours.process):
        report = tc.check(
            settings, world_size=processes, budget=tc.Budget(LLAMA_7B, gpu_memory=size, **options)
        )
        is_over = any(finding.rule == "will-not-fit" for finding in report.findings)
        is_tight = any("it is tight" in line for line in report.unchecked)
        assert (is_over, is_tight) == (ours.verdict(size) == "does not fit", ours.verdict(size) == "tight")


@pytest.mark.parametrize(
    ("settings", "options", "words"),
    [
        (None, {"quantization": "nf4"}, "quantization: .* without adapters"),
        (None, {"kbit_upcast": True}, "kbit_upcast: "),
        (None, {"quantization": "gptq", **LORA}, "quantization: "),
        (None, {"dtype": "fp16", "mixed_precision": "fp16"}, "dtype: .* fp16 gradients"),
        (None, {"optimizer": "galore_adamw"}, "optimizer: .*galore_adamw"),
        (None, {"loss": "dpo"}, "loss: "),
        (config(3), {"quantization": "int8", **LORA}, "quantization: .* int8"),
        (config(2, top={"optimizer": {"type": "Adam"}}), {"optimizer": "sgd"}, "optimizer: .* its own"),
        (config(2), {"mixed_precision": "fp16"}, "mixed_precision: "),
        (fsdp(1, offload_params=True), {"optimizer": "adamw_8bit"}, "optimizer: .* offloaded"),
        (fsdp(2, activation_checkpointing_offload=True), {}, "offloaded activations"),
    ],
)
def test_a_combination_is_refused_by_name(settings, options, words):
    with pytest.raises(tc.ConfigError, match=words):
        estimate(settings, **options)


CHOICES = {
    "world_size": [1, 2, 7, 2**40],
    "seq_len": [1, 512, 2**26],
    "accumulation": [None, 1, 3],
    "checkpointing": [False, True],
    "dtype": [None, "bf16", "fp32"],
    "lora_rank": [None, 1, 64],
    "quantization": [None, None, "fp4-double", "int8"],
    "frozen": [None, None, "embeddings", ["head", "vision"]],
    "frozen_layers": [None, None, 1, 32],
    "optimizer": [None, "adafactor", "paged_ademamix_8bit", "adamw_torch"],
    "loss": ["standard", "fused", "fused-linear", "chunked"],
    "fused_layers": [False, True],
    "keeps_logits": [False, True],
    "transformers": [None, "4.40.0", "4.48.0", "4.57.1"],
}


def test_any_combination_is_refused_or_grows_with_the_batch():
    rng, estimated = random.Random(0), 0
    by_size = fsdp(1, auto_wrap_policy="SIZE_BASED_WRAP", min_num_params=10**8)
    zero = [config(stage, micro_batch="auto", accumulation="auto") for stage in range(4)]
    spreads = [
        None,
        fsdp(1),
        fsdp(2),
        fsdp(2, offload_params=True),
        fsdp(1, auto_wrap_policy="NO_WRAP"),
        by_size,
    ]
    for _ in range(300):
        settings = rng.choice(spreads + zero)
        options = {name: rng.choice(values) for name, values in CHOICES.items()}
        try:
            small, large = (estimate(settings, micro_batch=size, **options) for size in (2, 3))
        except tc.ConfigError:
            continue
        estimated += 1
        assert small.model_states <= small.allocated <= large.allocated, (settings, options)
        assert small.allocated <= small.reserved <= small.process, (settings, options)
    assert estimated > 100
