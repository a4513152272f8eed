"""What the memory tests share. It imports no torch."""

from support import ROOT

GIB = 2**30
MODELS = ROOT / "examples" / "models"
LLAMA_7B = MODELS / "llama-2-7b"
LLAMA_70B = MODELS / "llama-2-70b"
TINY = {
    "model_type": "llama",
    "vocab_size": 128,
    "hidden_size": 128,
    "intermediate_size": 256,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
}


def launcher(kind="MULTI_GPU", *, processes=8, precision="bf16", **sections):
    return {
        "compute_environment": "LOCAL_MACHINE",
        "distributed_type": kind,
        "num_processes": processes,
        "mixed_precision": precision,
        **sections,
    }


def config(stage=0, *, micro_batch=1, accumulation=1, precision="bf16", top=None, **zero):
    return {
        "train_micro_batch_size_per_gpu": micro_batch,
        "gradient_accumulation_steps": accumulation,
        **({} if precision == "fp32" else {precision: {"enabled": True}}),
        "zero_optimization": {"stage": stage, **zero},
        **(top or {}),
    }
