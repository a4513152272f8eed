"""The estimate beside figures measured on GPUs. docs/plan.md must show the differences as they are.

No source gives all its settings, so nothing here is a tolerance. `pytest -s` prints the table.
"""

import json

from memory.common import GIB, LLAMA_7B, MODELS, config

import trainconf as tc
from support import ROOT

QWEN_14B = MODELS / "qwen2.5-14b"
FLASH = {"attention": "flash_attention_2", "checkpointing": True}
CPU = {"device": "cpu"}


def torchtune():
    settings = config(micro_batch=2)
    ours = tc.estimate(MODELS / "llama-3.2-3b", settings, world_size=1, seq_len=4096)
    # No DeepSpeed: bf16 weights and two bf16 moments, and no gradients yet when the loss peaks.
    return 3 * ours.weights + ours.activation_peak


def swift(stage, bucket, **zero):
    settings = config(stage, accumulation=2, reduce_bucket_size=bucket, **zero)
    return tc.estimate(QWEN_14B, settings, world_size=8, seq_len=8192, **FLASH).peak


def torchtitan(checkpointing):
    settings = config(3, micro_batch=2)
    model = MODELS / "llama-3-8b"
    return tc.estimate(model, settings, world_size=8, seq_len=8192, checkpointing=checkpointing).peak


def offloaded():
    settings = config(3, offload_optimizer=CPU, offload_param=CPU)
    return tc.estimate(LLAMA_7B, settings, world_size=4, seq_len=1).peak


def rows():
    figures = [
        (60.0, torchtune()),
        (80.0, swift(2, 2e8)),
        (58.0, swift(3, 5120**2, stage3_prefetch_bucket_size=int(0.9 * 5120**2))),
        (82.4, torchtitan(True)),
        (82.4, torchtitan(False)),
        (20_000 / 1024, offloaded()),
    ]
    return [f"| {real:.1f} | {ours / GIB:.1f} | {ours / GIB / real - 1:+.0%} |" for real, ours in figures]


def test_the_docs_show_todays_differences():
    print("\n| Published, GiB | Estimate, GiB | Difference |", *rows(), sep="\n")
    page = (ROOT / "docs" / "plan.md").read_text(encoding="utf-8")
    assert [row for row in rows() if row not in page] == []


def test_the_set_ups_that_qwen_recommends_fit():
    """Qwen's first models are Llamas with as many key heads as heads and a larger vocabulary."""
    small = json.loads((LLAMA_7B / "config.json").read_text()) | {"vocab_size": 151_936}
    large = small | {"hidden_size": 5120, "intermediate_size": 13_696, "num_hidden_layers": 40}
    large |= {"num_attention_heads": 40, "num_key_value_heads": 40}
    for model, stage, gpus in [(small, 3, 2), (small, 2, 4), (large, 3, 4)]:
        settings = config(stage, accumulation=16)
        assert tc.estimate(model, settings, world_size=gpus, seq_len=512, **FLASH).peak < 80 * GIB
