"""Liger, the kernels of hybrid layers and the experts of Transformers 4, against their recordings."""

import json

import pytest
import yaml
from memory import gpu_kernels, model_types, older_experts
from memory.common import LLAMA_7B, config

import trainconf as tc

KERNELS, EXPERTS = gpu_kernels.recorded(), older_experts.recorded()
TRAINER = "python train.py --save_strategy no --lr_scheduler_type cosine --gradient_accumulation_steps 2"
LIGER = "--use_liger_kernel true"
LLAMA = json.loads((LLAMA_7B / "config.json").read_text())
RUN = {"seq_len": 2048, "dtype": "bf16"}


def launch_with(folder, flags, micro_batch=2):
    (folder / "run.sh").write_text(f"{TRAINER} --per_device_train_batch_size {micro_batch} {flags}\n")
    (launch,) = tc.launches(folder / "run.sh", versions={"transformers": "5.27.1"})
    return launch


def assert_covers(estimate, row, most_saved, most_peak):
    """No more than 2% of the saved bytes and 5% of the peak may be missing, as for every model type."""
    plain, checkpointed = estimate(False), estimate(True)
    assert plain.parameters == row["plain"]["parameters"]
    assert 0.98 < plain.saved_activations / row["plain"]["saved_activations"] < most_saved
    assert checkpointed.saved_activations == pytest.approx(row["checkpointed"]["saved_activations"], rel=0.02)
    assert 0.95 < checkpointed.activation_peak / row["checkpointed"]["activation_peak"] < most_peak


@pytest.mark.parametrize(("kind", "model_type"), KERNELS)
def test_gpu_kernels(kind, model_type, tmp_path):
    row, launch = KERNELS[kind, model_type], launch_with(tmp_path, LIGER if kind == "liger" else "")
    options = {"seq_len": gpu_kernels.OPTIONS["seq_len"], "dtype": "bf16"}
    assert_covers(lambda on: tc.estimate(row["config"], launch, checkpointing=on, **options), row, 1.06, 1.15)


@pytest.mark.parametrize("model_type", EXPERTS)
def test_the_experts_of_transformers_4(model_type):
    row, settings = EXPERTS[model_type], config(micro_batch=older_experts.OPTIONS["micro_batch"])
    options = {
        "world_size": 1,
        "seq_len": older_experts.OPTIONS["seq_len"],
        "transformers": row["transformers"],
    }
    assert_covers(
        lambda on: tc.estimate(row["config"], settings, checkpointing=on, **options), row, 1.05, 1.2
    )


def test_liger_does_nothing_for_a_type_that_it_does_not_know(tmp_path):
    model = LLAMA | {"model_type": "cohere"}
    asked, plain = (tc.estimate(model, launch_with(tmp_path, flags), **RUN) for flags in (LIGER, ""))
    assert asked.peak == plain.peak and asked.logits_peak > 0
    assert any("Liger has no kernels" in note for note in asked.notes)


def test_liger_gives_granite_a_loss_that_holds_the_logits(tmp_path):
    launch = launch_with(tmp_path, LIGER)
    llama, granite = (
        tc.estimate(LLAMA | {"model_type": name}, launch, **RUN) for name in ("llama", "granite")
    )
    assert (llama.logits_peak, granite.logits_peak) == (0, 4 * 2 * 2048 * LLAMA["vocab_size"])


def test_the_loss_keyword_wins_over_what_liger_has(tmp_path):
    model = LLAMA | {"model_type": "cohere"}
    assert tc.estimate(model, launch_with(tmp_path, LIGER), loss="fused-linear", **RUN).logits_peak == 0


def of_recipe(folder, model, **settings):
    recipe = {
        "model_name_or_path": "m",
        "stage": "sft",
        "do_train": True,
        "dataset": "d",
        "template": "default",
    }
    recipe |= {"per_device_train_batch_size": 2, "disable_gradient_checkpointing": True}
    (folder / "sft.yaml").write_text(yaml.safe_dump(recipe | settings))
    (launch,) = tc.launches(folder / "sft.yaml", versions={"llamafactory": "0.9.5", "transformers": "5.27.1"})
    return tc.estimate(model, launch, world_size=1, **RUN)


def test_ligers_config_switches_the_gated_kernel_off(tmp_path):
    fused, apart = (
        of_recipe(tmp_path, LLAMA, use_liger_kernel=True, liger_kernel_config={"swiglu": on})
        for on in (True, False)
    )
    activated = 2 * 2048 * LLAMA["intermediate_size"] * 2
    assert apart.saved_activations - fused.saved_activations == activated * LLAMA["num_hidden_layers"]


@pytest.mark.parametrize(("model_type", "is_fused"), [("qwen3", True), ("smollm3", False)])
def test_llamafactory_hands_only_some_types_to_liger(model_type, is_fused, tmp_path):
    model = model_types.recorded()[model_type]["cases"][0]["config"]
    assert (of_recipe(tmp_path, model, enable_liger_kernel=True).logits_peak == 0) == is_fused
