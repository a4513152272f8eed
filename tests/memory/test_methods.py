"""A launch's own flags and recipes give the same run as the keywords that they stand for."""

import json

import pytest
from memory.common import LLAMA_7B, launcher

import trainconf as tc

VERSIONS = {"transformers": "5.27.1", "trl": "1.20.0", "llamafactory": "0.9.5", "axolotl": "0.21.0"}
BATCH = "--per_device_train_batch_size 2 --gradient_accumulation_steps 2"
TRL = f"trl sft --model_name_or_path m --dataset_name d {BATCH}"
OWN = (
    f"torchrun --nproc_per_node 8 train.py --lr_scheduler_type cosine --save_strategy no --bf16 true {BATCH}"
)
LLAMAFACTORY = """model_name_or_path: m
stage: sft
do_train: true
dataset: d
template: llama2
output_dir: o
bf16: true
per_device_train_batch_size: 2
gradient_accumulation_steps: 2
"""
AXOLOTL = """base_model: m
datasets: [{path: d}]
learning_rate: 1.0e-4
optimizer: adamw_torch_fused
micro_batch_size: 2
gradient_accumulation_steps: 2
"""
SWIFT = f"swift sft --model m --dataset d {BATCH}"
MIXED = {"mixed_precision": "bf16"}
HALF = MIXED | {"dtype": "bf16"}
ALL = {"lora_targets": "all-linear"}
LAYERS = {"fsdp_auto_wrap_policy": "TRANSFORMER_BASED_WRAP"}


def report(folder, name, text, world_size, versions=None):
    (folder / name).write_text(text + "\n")
    budget = tc.Budget(LLAMA_7B, gpu_memory="1GiB", seq_len=1024)
    return tc.check(folder / name, world_size=world_size, budget=budget, versions=VERSIONS | (versions or {}))


def assert_needs(found, ours):
    (message,) = [finding.message for finding in found.findings if finding.rule == "will-not-fit"]
    peak, states, activations = map(
        tc._core.memory.format_size, [ours.peak, ours.model_states, ours.activation_peak]
    )
    assert f"estimated {peak}" in message
    assert f"states take {states} and activations {activations}" in message


def estimate(settings=None, *, world_size=1, **options):
    defaults = {"seq_len": 1024, "micro_batch": 2, "accumulation": 2}
    return tc.estimate(LLAMA_7B, settings, world_size=world_size, **defaults | options)


QLORA = "--use_peft --lora_r 32 --lora_target_modules all-linear --load_in_4bit --dtype bfloat16"
QLORA_KEYWORDS = HALF | ALL | {"lora_rank": 32, "lora_dropout": 0.05, "checkpointing": True}


@pytest.mark.parametrize(
    ("flags", "versions", "keywords"),
    [
        ("", {}, MIXED | {"checkpointing": True, "loss": "chunked"}),
        (QLORA, {}, QLORA_KEYWORDS | {"quantization": "nf4", "loss": "chunked"}),
        (
            f"{QLORA} --use_bnb_nested_quant --optim paged_adamw_8bit",
            {"trl": "0.25.1", "transformers": "4.57.1"},
            QLORA_KEYWORDS
            | {"quantization": "nf4-double", "kbit_upcast": True}
            | {"optimizer": "paged_adamw_8bit", "transformers": "4.57.1"},
        ),
    ],
)
def test_trls_flags(tmp_path, flags, versions, keywords):
    assert_needs(report(tmp_path, "run.sh", f"{TRL} {flags}", 1, versions), estimate(**keywords))


def test_liger_under_trl_is_the_trainers(tmp_path):
    (tmp_path / "own.sh").write_text(f"{OWN} --use_liger_kernel true\n")
    ours = tc.estimate(LLAMA_7B, tmp_path / "own.sh", world_size=1, seq_len=1024, checkpointing=True, **HALF)
    found = report(tmp_path, "run.sh", f"{TRL} --use_liger_kernel --dtype bfloat16", 1, {"trl": "1.0.0"})
    assert_needs(found, ours)
    assert ours.logits_peak == 0


def test_the_common_flags_of_another_program(tmp_path):
    found = report(tmp_path, "run.sh", f"{OWN} --lora_enable True --lora_r 64 --bits 4", None)
    assert_needs(found, estimate(world_size=8, lora_rank=64, quantization="nf4", **MIXED, **ALL))


@pytest.mark.parametrize(
    ("flags", "release", "section"),
    [
        ("--fsdp 'full_shard auto_wrap'", "4.57.1", {"fsdp_version": 1} | LAYERS),
        ("--fsdp full_shard", "4.57.1", {"fsdp_version": 1}),
        (
            "--fsdp 'shard_grad_op offload'",
            "5.27.1",
            {"fsdp_version": 2, "fsdp_reshard_after_forward": False, "fsdp_offload_params": True} | LAYERS,
        ),
    ],
)
def test_the_trainers_own_fsdp(tmp_path, flags, release, section):
    found = report(tmp_path, "run.sh", f"{OWN} {flags} --fsdp_config '{{}}'", None, {"transformers": release})
    assert_needs(found, estimate(launcher("FSDP", fsdp_config=section), world_size=8, transformers=release))


def test_reducing_after_each_pass_keeps_gradients_sharded(tmp_path):
    option = json.dumps({"gradient_accumulation_kwargs": {"sync_each_batch": True}})
    found = report(
        tmp_path, "run.sh", f"{OWN} --fsdp --fsdp_config '{{}}' --accelerator_config '{option}'", None
    )
    (message,) = [finding.message for finding in found.findings if finding.rule == "will-not-fit"]
    assert f"states take {tc._core.memory.format_size(16 * 6_738_415_616 // 8)}" in message


@pytest.mark.parametrize(
    ("name", "text", "keywords"),
    [
        (
            "r.yaml",
            LLAMAFACTORY + "finetuning_type: full\nuse_reentrant_gc: false",
            MIXED | {"checkpointing": True},
        ),
        (
            "r.yaml",
            LLAMAFACTORY + "quantization_bit: 4\ndisable_gradient_checkpointing: true",
            HALF | ALL | {"lora_rank": 8, "quantization": "nf4-double"},
        ),
        ("r.yaml", AXOLOTL, HALF),
        (
            "r.yaml",
            AXOLOTL
            + "adapter: lora\nlora_r: 4\nlora_target_modules: [q_proj]\n"
            + "load_in_8bit: true\ncut_cross_entropy: true",
            HALF
            | {"lora_rank": 4, "lora_targets": ["q_proj"], "quantization": "int8", "loss": "fused-linear"},
        ),
        (
            "run.sh",
            f"{SWIFT} --torch_dtype bfloat16",
            HALF | ALL | {"lora_rank": 8, "lora_dropout": 0.05, "checkpointing": True},
        ),
    ],
)
def test_recipes(tmp_path, name, text, keywords):
    assert_needs(report(tmp_path, name, text, 1), estimate(**keywords))


def test_llamafactory_trains_the_last_layers_in_fp32(tmp_path):
    found = report(tmp_path, "r.yaml", LLAMAFACTORY + "finetuning_type: freeze", 1)
    (message,) = [finding.message for finding in found.findings if finding.rule == "will-not-fit"]
    frozen = estimate(frozen=["embeddings", "head"], frozen_layers=30)
    states = 2 * frozen.parameters + 14 * frozen.trainable_parameters
    assert f"states take {tc._core.memory.format_size(states)}" in message


def test_axolotls_fsdp(tmp_path):
    keys = {"auto_wrap_policy": "TRANSFORMER_BASED_WRAP", "activation_checkpointing": True}
    section = f"fsdp_version: 2\nfsdp_config: {json.dumps(keys)}"
    equal = launcher("FSDP", fsdp_config={"fsdp_version": 2, "fsdp_activation_checkpointing": True} | LAYERS)
    assert_needs(
        report(tmp_path, "r.yaml", AXOLOTL + section, 8), estimate(equal, world_size=8, dtype="bf16")
    )


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("run.sh", TRL.replace("sft", "dpo"), "supervised training only"),
        ("run.sh", f"{TRL} --use_peft --lora_modules_to_save lm_head", "lora_modules_to_save: "),
        ("run.sh", f"{TRL} --use_peft --lora_r $RANK_OF_ADAPTERS", "lora_r: its value is not known"),
        ("run.sh", f"{OWN} --use_lora", "rank is not known; give lora_rank"),
        ("r.yaml", LLAMAFACTORY.replace("sft", "dpo"), "stage: "),
        ("r.yaml", LLAMAFACTORY + "finetuning_type: full\nuse_galore: true", "use_galore: "),
        ("r.yaml", LLAMAFACTORY + "quantization_bit: 4\nquantization_method: hqq", "quantization_method: "),
        ("r.yaml", AXOLOTL + "context_parallel_size: 2", "context_parallel_size: "),
        ("run.sh", f"{SWIFT} --tuner_type vera", "tuner_type: "),
    ],
)
def test_what_is_not_covered_is_not_estimated_as_something_else(tmp_path, name, text, words):
    found = report(tmp_path, name, text, None if "torchrun" in text else 8)
    assert "will-not-fit" not in [finding.rule for finding in found.findings]
    assert any(words in line for line in found.unchecked), found.unchecked


def test_the_flag_counts_where_the_program_assigns_to_checkpointing(tmp_path):
    (tmp_path / "train.py").write_text(
        "from transformers import HfArgumentParser, TrainingArguments\n"
        "(arguments,) = HfArgumentParser(TrainingArguments).parse_args_into_dataclasses()\n"
        "arguments.gradient_checkpointing = arguments.gradient_checkpointing and is_wanted()\n"
    )
    found = report(tmp_path, "run.sh", f"{OWN} --gradient_checkpointing true", None)
    assert_needs(found, estimate(world_size=8, checkpointing=True, **MIXED))


@pytest.mark.parametrize(
    ("name", "text", "key"),
    [
        ("a.yaml", f"{AXOLOTL}reward_model: true", "reward_model"),
        ("run.sh", f"{SWIFT} --task_type embedding", "task_type"),
    ],
)
def test_other_heads_are_refused(tmp_path, name, text, key):
    found = report(tmp_path, name, text, 1)
    assert any(f"{key}: the memory estimate covers" in each for each in found.unchecked)
