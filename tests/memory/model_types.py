"""Small seeded models of every type, and what Transformers and PEFT hold while they train them.

Run this file to record the cases of the types that are named, or of all that the recording lacks.
"""

import contextlib
import copy
import dataclasses
import json
import random
import re
import sys
import warnings
import weakref
from pathlib import Path

RECORDING = Path(__file__).with_name("model_types.jsonl")
FAMILIES = Path(__file__).parents[2] / "rust/core/data/models/families.json"

# Each size that a config class has is replaced by the one here.
SMALL = {
    64: """
        hidden_size d_model embed_dim word_embed_proj_dim mamba_d_ssm lru_width out_hidden_size output_dim
    """,
    96: """
        intermediate_size intermediate_size_mlp ffn_dim ffn_hidden_size dense_intermediate_size
    """,
    200: """
        vocab_size vocab_size_per_layer_input max_position_embeddings
    """,
    32: """
        moe_intermediate_size shared_expert_intermediate_size shared_intermediate_size
        expert_ffn_hidden_size moe_shared_expert_intermediate_size kv_lora_rank q_lora_rank global_head_dim
        mamba_d_head mamba_head_dim
    """,
    16: """
        head_dim v_head_dim swa_head_dim sliding_window attention_chunk_size linear_key_head_dim
        linear_head_dim linear_value_head_dim mamba_d_state ssm_state_size state_size mamba_chunk_size
        chunk_size window_size
    """,
    8: """
        num_experts num_local_experts n_routed_experts moe_num_experts qk_rope_head_dim qk_nope_head_dim
        rotary_dim hidden_size_per_layer_input laurel_rank
    """,
    6: """
        num_hidden_layers num_layers
    """,
    4: """
        num_attention_heads num_heads linear_num_value_heads linear_num_heads mamba_n_heads mamba_num_heads
    """,
    2: """
        num_key_value_heads num_experts_per_tok moe_k moe_topk top_k_experts linear_num_key_heads depth
        zero_expert_num n_group num_kv_shared_layers
    """,
    1: """
        topk_group first_k_dense_replace n_groups mamba_n_groups bos_token_id eos_token_id pad_token_id
    """,
}
SIZES = {name: size for size, names in SMALL.items() for name in names.split()}
ROPE = {"rope_type": "default", "rope_theta": 10_000.0, "mrope_section": [2, 3, 3]}
# What a type needs besides, for its sizes to go together.
NEEDS = {
    "mamba2": {"num_heads": 8, "intermediate_size": None},
    "mamba": {"intermediate_size": None},
    "falcon_mamba": {"intermediate_size": None},
    "falcon_h1": {"mamba_n_heads": 2},
    "gpt_neo": {"attention_types": [[["global", "local"], 3]]},
    "gemma3n_text": {"layer_types": ["sliding_attention", "full_attention"] * 3},
    "gemma4_text": {"layer_types": ["sliding_attention", "full_attention"] * 3, "global_head_dim": 32},
    "gemma4_unified_text": {
        "layer_types": ["sliding_attention", "full_attention"] * 3,
        "global_head_dim": 32,
    },
    "hunyuan_v1_dense": {"head_dim": 16},
    "hunyuan_v1_moe": {"head_dim": 16},
    "ministral": {"head_dim": 16},
    "hunyuan_vl_text": {"head_dim": 16},
    "nemotron": {"num_key_value_heads": 2},
    "dots1": {"n_shared_experts": 1},
    "deepseek_ocr2_text": {"mlp_layer_types": ["dense", "sparse"] * 3},
    "cohere_compass_text": {"rope_parameters": {"full_attention": ROPE, "sliding_attention": ROPE}},
    "cosmos3_edge_text": {"rope_parameters": ROPE},
    "paddleocr_vl_text": {"rope_parameters": ROPE},
    "zaya": {"num_experts_per_tok": 1},
    "lfm2": {"full_attn_idxs": [1, 3]},
    "lfm2_moe": {"layer_types": ["conv", "full_attention"] * 3},
    "bamba": {"attn_layer_indices": [1, 3]},
    "granitemoehybrid": {"layer_types": ["mamba", "attention"] * 3},
    "mllama_text_model": {"cross_attention_layers": [1, 4]},
    "longcat_flash": {"head_dim": 8, "num_layers": 2, "num_hidden_layers": None},
}
# PEFT cannot adapt all the linear layers of these.
TARGETS = {
    **{name: ["in_proj"] for name in ("falcon_h1", "falcon_mamba", "mamba", "mamba2", "nemotron_h")},
    **{name: ["q_proj", "o_proj"] for name in ("llama4", "llama4_text", "phimoe")},
}
IMAGE_TOKEN = 150
TEXT = {"hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 2, "vocab_size": 200}
TEXT |= {"num_attention_heads": 4, "num_key_value_heads": 2, "bos_token_id": 1, "eos_token_id": 1}
TOWER = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 6, "num_attention_heads": 4}
# Models whose towers outweigh their language models, each with the patches of its image.
WITH_IMAGES = {
    "llava": (
        {
            "model_type": "llava",
            "text_config": TEXT,
            "vision_config": TOWER | {"image_size": 112, "patch_size": 14},
        }
        | {"image_token_index": IMAGE_TOKEN, "vision_feature_layer": -1},
        65,
    ),
    "qwen2_5_vl": (
        {"model_type": "qwen2_5_vl", "text_config": TEXT | {"rope_parameters": ROPE}}
        | {"vision_config": TOWER | {"out_hidden_size": 64}, "image_token_id": IMAGE_TOKEN},
        64,
    ),
}
# Adapters read the results of deep layers.
TOWER_DEPTHS = {"molmo2_vision": 25, "molmo3_vision": 25}
# These change what is returned or how it is started, and no size.
NOT_VARIED = (
    "use_cache",
    "output_",
    "return_",
    "is_",
    "add_cross",
    "use_mamba",
    "use_bidirectional",
    "rescale",
    "qkv_bias",
)


def covered_types():
    return [name for name, row in json.loads(FAMILIES.read_text()).items() if "model" in row]


def small_config(cls, rng=None, is_tower=False):
    """The class's config with small sizes. With `rng`, some of its switches are turned."""
    config, usual = {}, cls()
    for field in dataclasses.fields(cls):
        names = [field.name, *(alias for alias, own in cls.attribute_map.items() if own == field.name)]
        value, size = (
            getattr(usual, "__dict__", {}).get(field.name),
            next(filter(None, map(SIZES.get, names)), None),
        )
        if field.name in cls.sub_configs_defaults and value is not None:
            inner = small_config(type(value), rng, is_tower or field.name != "text_config")
            config[field.name] = inner | {"model_type": value.model_type}
        elif size and (type(field.default) is int or (field.default is None and "head" not in field.name)):
            config[field.name] = TOWER_DEPTHS.get(cls.model_type, 2) if is_tower and size == 6 else size
        elif field.name.endswith(("attention_dropout", "attn_pdrop", "attention_probs_dropout_prob")):
            # With dropout, a CPU has no fused attention.
            config[field.name] = 0.0
        elif rng and type(value) is bool and not field.name.startswith(NOT_VARIED) and rng.random() < 0.3:
            config[field.name] = not value
    if "kv_lora_rank" in config:
        config["num_key_value_heads"] = 4
        config.pop("head_dim", None)
    config |= NEEDS.get(cls.model_type, {})
    return {key: value for key, value in config.items() if value is not None}


def with_sections(config):
    """Sections of the rotary embedding that suit the small heads, for the types that split it."""
    import transformers

    text = config.get("text_config", config)
    usual = transformers.AutoConfig.for_model(**copy.deepcopy(config)).get_text_config()
    source = Path(sys.modules[type(usual).__module__].__file__).read_text()
    if "mrope_section" in source and "rope_type" in (getattr(usual, "rope_parameters", None) or {}):
        pairs = int(16 * usual.rope_parameters.get("partial_rotary_factor", 1)) // 2
        text["rope_parameters"] = usual.rope_parameters | {"mrope_section": [pairs - 2, 1, 1]}
    return config


def generate_case(model_type, seed):
    """Seed 0 is the plainest. Odd seeds checkpoint, and every fourth from 2 on has adapters."""
    import transformers

    rng, cls = random.Random(f"{model_type} {seed}"), transformers.CONFIG_MAPPING[model_type]
    config = with_sections(small_config(cls, rng if seed else None) | {"model_type": model_type})
    options = {"micro_batch": 2, "seq_len": 24, "attention": "sdpa"}
    if seed:
        options |= {
            "micro_batch": rng.choice([1, 3]),
            "seq_len": rng.choice([12, 40]),
            "padded": rng.random() < 0.3,
        }
        options |= {"attention": rng.choice(["sdpa", "eager"]), "checkpointing": seed % 2 == 1}
    if seed % 4 == 2:
        options |= {"lora_rank": 4, "lora_targets": TARGETS.get(model_type, "all-linear")}
    return config, options


def build(config, attention=None):
    import torch
    import transformers
    from transformers import initialization

    config = transformers.AutoConfig.for_model(**copy.deepcopy(config))
    has_tower = type(config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING
    auto = transformers.AutoModelForImageTextToText if has_tower else transformers.AutoModelForCausalLM
    with initialization.no_init_weights():
        # Asked for nothing, Transformers takes SDPA if the model has it.
        chosen = {"attn_implementation": attention} if attention == "eager" else {}
        network = auto.from_config(config, dtype=torch.bfloat16, **chosen)
    network.tie_weights()
    for parameter in network.parameters():
        parameter.data.fill_(0.01)
    return network


def count_default(model_type):
    """The parameters of the type's default config."""
    import torch

    with torch.device("meta"):
        return sum(parameter.numel() for parameter in build({"model_type": model_type}).parameters())


def freeze(network, frozen, frozen_layers):
    parts = {"embeddings": "embed_tokens", "head": "lm_head", "vision": r"vision_tower|visual"}
    patterns = [parts[part] for part in frozen] + [rf"layers\.{layer}\." for layer in range(frozen_layers)]
    for name, parameter in network.named_parameters():
        if any(re.search(pattern, name) for pattern in patterns):
            parameter.requires_grad_(False)


def add_images(batch, model_type):
    """One image of 8 by 8 patches for each sample."""
    import torch

    ids = batch["input_ids"]
    ids[:, : 64 if model_type == "llava" else 16] = IMAGE_TOKEN
    if model_type == "llava":
        return batch | {"pixel_values": torch.zeros(len(ids), 3, 112, 112, dtype=torch.bfloat16)}
    pixels = torch.zeros(len(ids) * 64, 3 * 2 * 14 * 14, dtype=torch.bfloat16)
    grids = torch.tensor([[1, 8, 8]] * len(ids))
    return batch | {
        "pixel_values": pixels,
        "image_grid_thw": grids,
        "mm_token_type_ids": (ids == IMAGE_TOKEN).int(),
    }


def measure(config, *, attention, frozen=(), frozen_layers=0, lora_rank=None, lora_targets=None, **options):
    """The counts and the saved bytes, and with checkpointing the peak too."""
    import peft

    network = build(config, attention)
    freeze(network, frozen, frozen_layers)
    if lora_rank:
        adapters = peft.LoraConfig(r=lora_rank, target_modules=lora_targets)
        network = peft.get_peft_model(network, adapters, autocast_adapter_dtype=False)
    return measure_network(network, **options)


def measure_network(
    network, *, micro_batch, seq_len, padded=False, checkpointing=False, has_images=False, **inputs
):
    import torch
    from memory.measure import LiveBytes, make_batch

    model_type = network.config.model_type
    if checkpointing:
        network.gradient_checkpointing_enable()
    trained = [parameter for parameter in network.train().parameters() if parameter.requires_grad]
    for parameter in trained:
        parameter.grad = torch.zeros_like(parameter)
    live = LiveBytes([*network.parameters(), *network.buffers(), *(parameter.grad for parameter in trained)])
    saved = {}

    def note_saved(tensor):
        storage = tensor.untyped_storage()
        if storage._cdata not in live.ignored:
            saved[storage._cdata] = weakref.ref(storage)
        return tensor.detach()

    with live if checkpointing else contextlib.nullcontext():
        batch = make_batch(100, micro_batch, seq_len, padded)
        if model_type == "molmo2":
            batch["mm_token_type_ids"] = torch.zeros_like(batch["input_ids"])
        batch = add_images(batch, model_type) if has_images else batch
        with torch.autograd.graph.saved_tensors_hooks(note_saved, lambda tensor: tensor):
            loss = network(**batch, **inputs, use_cache=False).loss
        saved_bytes = sum(storage().nbytes() for storage in saved.values() if storage() is not None)
        if checkpointing:
            loss.backward()
    return {
        "parameters": sum(parameter.numel() for parameter in network.parameters()),
        "trainable_parameters": sum(parameter.numel() for parameter in trained),
        "saved_activations": saved_bytes,
    } | ({"activation_peak": live.peak} if checkpointing else {})


def record(model_type):
    """A case that Transformers cannot run, as with switches that exclude each other, gives way to another."""
    row = {"model_type": model_type, "cases": []}
    with contextlib.suppress(Exception):
        row["default_parameters"] = count_default(model_type)
    for seeds in ([0, 4], [1, 5], [2, 6]):
        for seed in seeds:
            try:
                config, options = generate_case(model_type, seed)
                row["cases"].append(
                    {"config": config, "options": options, "real": measure(config, **options)}
                )
                break
            except Exception as error:
                print(f"{model_type} {seed}: {error!r:.200}", file=sys.stderr, flush=True)
    return row


def recorded():
    lines = RECORDING.read_text().splitlines() if RECORDING.exists() else []
    return {row["model_type"]: row for row in map(json.loads, lines)}


def main():
    import transformers

    warnings.simplefilter("ignore")
    transformers.logging.set_verbosity_error()
    for model_type in sys.argv[1:] or [name for name in covered_types() if name not in recorded()]:
        row = record(model_type)
        rows = recorded() | {model_type: row}
        lines = (json.dumps(rows[name], separators=(",", ":")) + "\n" for name in sorted(rows))
        RECORDING.write_text("".join(lines))


if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).parents[1])
    main()
