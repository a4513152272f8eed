"""Seeded model configs and training options. The sizes vary widely, so that the peak moves around."""

import random

FAMILIES = ("llama", "mistral", "qwen2", "qwen3", "gemma", "gpt2", "gpt_neox", "starcoder2", "arcee")
ACTIVATIONS = (
    *("silu", "swish", "gelu", "gelu_pytorch_tanh", "mish", "relu", "sigmoid", "tanh"),
    *("gelu_new", "gelu_accurate", "gelu_python_tanh", "gelu_fast", "quick_gelu", "relu2"),
)
PROJECTIONS = {
    "gpt2": ["c_attn", "attn.c_proj", "c_fc", "mlp.c_proj", "c_proj"],
    "gpt_neox": ["query_key_value", "dense", "dense_h_to_4h", "dense_4h_to_h"],
    "starcoder2": ["q_proj", "k_proj", "v_proj", "o_proj", "c_fc", "c_proj"],
    "arcee": ["q_proj", "k_proj", "v_proj", "o_proj", "up_proj", "down_proj"],
}
WITHOUT_DEFAULT_TARGETS = ("starcoder2", "arcee")
LLAMA_PROJECTIONS = ["q_proj", "k_proj", "v_proj", "o_proj", "gate_proj", "up_proj", "down_proj"]


def some(rng, **choices):
    """Each field with one of its values, or left out so that its default applies."""
    return {key: rng.choice(values) for key, values in choices.items() if rng.random() < 0.5}


def generate_model(rng, family):
    heads = rng.choice([1, 2, 4, 6, 8])
    hidden = heads * rng.choice([8, 16, 24])
    intermediate = int(hidden * rng.choice([0.5, 1, 2.75, 4, 8]))
    layers = rng.choice([1, 2, 3, 5, 6])
    flag = [False, True]
    model = {"model_type": family, "vocab_size": rng.choice([16, 100, 1500])}
    model |= {"bos_token_id": 1, "eos_token_id": 1} | some(rng, tie_word_embeddings=flag)
    if family == "gpt2":
        model |= {"n_embd": hidden, "n_head": heads, "n_layer": layers, "attn_pdrop": 0.0}
        model |= some(rng, n_inner=[None, intermediate], n_positions=[200], activation_function=ACTIVATIONS)
        return model | some(rng, resid_pdrop=[0.0], embd_pdrop=[0.0], reorder_and_upcast_attn=flag)
    model |= {"hidden_size": hidden, "num_attention_heads": heads, "num_hidden_layers": layers}
    model |= {"intermediate_size": intermediate} | some(rng, hidden_act=ACTIVATIONS, attention_bias=flag)
    if family == "gpt_neox":
        return model | some(rng, rotary_pct=[0.5, 1.0], use_parallel_residual=flag, hidden_dropout=[0.1])
    model["num_key_value_heads"] = rng.choice([n for n in (1, 2, 3, 4, 8) if heads % n == 0])
    model |= some(rng, head_dim=[8, 32, 48, 264], mlp_bias=flag)
    if family == "starcoder2":
        model |= some(rng, use_bias=flag, residual_dropout=[0.1], embedding_dropout=[0.1])
    if family in ("mistral", "starcoder2"):
        model |= some(rng, sliding_window=[None, 8, 32])
    if family in ("qwen2", "qwen3") and rng.random() < 0.5:
        model |= {"use_sliding_window": True, "sliding_window": 16, "max_window_layers": rng.randrange(3)}
    return model


def generate_options(rng, model):
    options = {"micro_batch": rng.choice([1, 2, 3]), "seq_len": rng.choice([8, 32, 50, 128])}
    options |= {"attention": rng.choice(["sdpa", "sdpa", "eager"]), "padded": rng.random() < 0.3}
    if rng.random() < 0.35:
        names = PROJECTIONS.get(model["model_type"], LLAMA_PROJECTIONS)
        targets = rng.choice([None, "all-linear", rng.sample(names, rng.randint(1, 3))])
        if targets is None and model["model_type"] in WITHOUT_DEFAULT_TARGETS:
            targets = "all-linear"
        options |= {"lora_rank": rng.choice([2, 16]), "lora_targets": targets}
        options |= some(rng, lora_dropout=[0.05])
    return options


def generate_case(family, seed):
    """A model, the options of a run, and its precision."""
    rng = random.Random(f"{family} {seed}")
    model = generate_model(rng, family)
    return model, generate_options(rng, model), rng.choice(["bf16", "bf16", "fp32"])
