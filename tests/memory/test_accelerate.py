"""FSDP, adapters, quantized weights and optimizers against the tensors that the real libraries hold."""

import importlib.util

import pytest
from memory.common import TINY, launcher
from memory.recordings import measured, on_two_ranks

import trainconf as tc

# fp32 is several times faster on a CPU, so 16 bits are used only where they matter.
MODEL = TINY | {"num_hidden_layers": 4, "hidden_size": 64, "intermediate_size": 192, "vocab_size": 512}
LAYERS = {"fsdp_auto_wrap_policy": "TRANSFORMER_BASED_WRAP"}
FIRST, SECOND = ({"fsdp_version": version} | LAYERS for version in (1, 2))
MIXED = {"mixed_precision": "bf16"}
LORA = {"dtype": "bf16", "lora_rank": 8, "lora_targets": ["q_proj", "v_proj"]}
CHECKPOINTED = {"checkpointing": True, "seq_len": 24}
BY_SIZE = {"fsdp_auto_wrap_policy": "SIZE_BASED_WRAP", "fsdp_min_num_params": 30_000}
TIED = {"tie_word_embeddings": True}


def case(fsdp=None, model=None, **options):
    """With few tokens, the weights and gradients in flight are the peak."""
    run = {"dtype": "fp32", "micro_batch": 2, "seq_len": 4, "accumulation": 1}
    return {"model": MODEL | (model or {}), "fsdp": fsdp or {}, "options": run | options}


def both(name, changes=None, model=None, **options):
    versions = {"FSDP 1": FIRST, "FSDP 2": SECOND}
    return {
        f"{label}, {name}": case(fsdp | (changes or {}), model, **options) for label, fsdp in versions.items()
    }


CASES = {
    **both("fp32"),
    **both("mixed", **MIXED),
    **both("activations", seq_len=32),
    **both("checkpointing", **CHECKPOINTED),
    **both("tied", model=TIED),
    **both("accumulation", accumulation=2),
    **both("not wrapped", {"fsdp_auto_wrap_policy": "NO_WRAP"}),
    **both("LoRA", **LORA),
    **both("QLoRA", **LORA | MIXED | CHECKPOINTED, quantization="nf4-double"),
    **both("frozen parts", frozen=["embeddings"], frozen_layers=2),
    "FSDP 1, by size": case(FIRST | BY_SIZE),
    "FSDP 1, prefetch": case(FIRST | {"fsdp_backward_prefetch": "BACKWARD_PRE"}, **CHECKPOINTED),
    "FSDP 1, not resharded": case(FIRST | {"fsdp_sharding_strategy": "SHARD_GRAD_OP"}, seq_len=16),
    "FSDP 1, not sharded": case(FIRST | {"fsdp_sharding_strategy": "NO_SHARD"}),
    "FSDP 1, Adafactor": case(FIRST, optimizer="adafactor"),
    "FSDP 2, not resharded": case(SECOND | {"fsdp_reshard_after_forward": False}, seq_len=16),
    "FSDP 2, unfused AdamW": case(SECOND, optimizer="adamw_torch"),
    "16-bit weights": case(dtype="bf16", **MIXED, seq_len=16),
    "growing gradients": case(**CHECKPOINTED | {"seq_len": 48}),
    "frozen parts": case(frozen=["head"], frozen_layers=1, **CHECKPOINTED),
    "kept logits": case(keeps_logits=True, seq_len=64, checkpointing=True),
    "Adafactor": case(optimizer="adafactor", dtype="bf16"),
    "8-bit AdamW": case(optimizer="adamw_8bit"),
    "LoRA": case(**LORA, lora_dropout=0.1, seq_len=32),
    "LoRA, mixed": case(**LORA | MIXED | CHECKPOINTED, lora_dropout=0.1),
    "QLoRA": case(**LORA, quantization="nf4", seq_len=32),
    "QLoRA, upcast": case(**LORA | MIXED | CHECKPOINTED, quantization="nf4-double", kbit_upcast=True),
    "8-bit weights": case(**LORA | CHECKPOINTED, quantization="int8"),
}
REFUSED = {
    "FSDP 2, by size": case(SECOND | BY_SIZE),
    "FSDP 2, Adafactor": case(SECOND, optimizer="adafactor"),
    "FSDP 2, 8-bit AdamW": case(SECOND, optimizer="adamw_8bit"),
    "FSDP 1, 8-bit weights": case(FIRST, **LORA, quantization="int8"),
    "FSDP 1, upcast": case(FIRST, **LORA, quantization="nf4", kbit_upcast=True),
}
SAMPLE = ["FSDP 1, mixed", "FSDP 2, LoRA", "FSDP 2, by size", "growing gradients", "LoRA"]


def needs_bitsandbytes(run):
    return "quantization" in run["options"] or "8bit" in run["options"].get("optimizer", "")


@pytest.fixture(scope="module")
def ranks(tmp_path_factory):
    """Gives what each rank that ran a case has measured."""
    pytest.importorskip("peft")
    folder, is_there = tmp_path_factory.mktemp("ranks"), importlib.util.find_spec("bitsandbytes")

    def measure(cases):
        runnable = {name: run for name, run in cases.items() if is_there or not needs_bitsandbytes(run)}
        return on_two_ranks("accelerate_ranks.py", runnable, folder)

    results = measured("accelerate", CASES | REFUSED, SAMPLE, measure)
    return lambda name: results.get(name) or pytest.skip("needs bitsandbytes")


def estimate(run):
    fsdp = run["fsdp"] and launcher("FSDP", processes=2, precision="no", fsdp_config=run["fsdp"])
    return tc.estimate(run["model"], fsdp or None, world_size=2 if fsdp else 1, **run["options"])


# FSDP 1 also keeps the shards of its gradients until the next pass comes by, which is never the peak.
@pytest.mark.parametrize("name", [name for name in CASES if not name.startswith("FSDP 1")])
def test_what_stays_between_steps(ranks, name):
    ours = estimate(CASES[name])
    assert ours.weights + ours.optimizer_states == pytest.approx(ranks(name)[0]["held"], rel=0.01)


@pytest.mark.parametrize("name", CASES)
def test_the_peak_of_a_whole_step(ranks, name):
    peak = max(rank["peak"] for rank in ranks(name))
    assert estimate(CASES[name]).allocated == pytest.approx(peak, rel=0.02)


@pytest.mark.parametrize("name", REFUSED)
def test_what_is_refused_really_fails(ranks, name):
    assert "error" in ranks(name)[0]
    with pytest.raises(tc.ConfigError):
        estimate(REFUSED[name])
