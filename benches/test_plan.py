"""Estimates and plans from a file, beside DeepSpeed's estimator. The widest plan should take under 50 ms."""

from pathlib import Path

import pytest

import trainconf as tc

MODELS = Path(__file__).parents[1] / "examples" / "models"
CLUSTER = {"nodes": 2, "gpus_per_node": 8, "gpu_memory": "40GiB", "global_batch": 512, "seq_len": 4096}
STAGE_3 = {"train_micro_batch_size_per_gpu": 1, "bf16": {"enabled": True}, "zero_optimization": {"stage": 3}}
PARAMETERS = 6_738_415_616


@pytest.mark.benchmark(group="plan")
@pytest.mark.parametrize(("model", "offload"), [("llama-2-7b", "none"), ("llama-2-70b", "optimizer")])
def test_plan(benchmark, model, offload):
    assert benchmark(tc.plan, MODELS / model, **CLUSTER)[0].offload == offload


@pytest.mark.benchmark(group="plan")
@pytest.mark.parametrize("model", ["llama-2-7b", "llama-2-70b"])
def test_widest_plan(benchmark, model):
    plans = benchmark(tc.plan, MODELS / model, **CLUSTER, strategies="all", methods=["full", "lora", "qlora"])
    assert {plan.method for plan in plans} == {"full", "lora", "qlora"}


@pytest.mark.benchmark(group="plan")
def test_nothing_fits(benchmark):
    def fewest_gpus():
        with pytest.raises(tc.DoesNotFitError) as caught:
            tc.plan(MODELS / "llama-2-70b", **CLUSTER, offload=False)
        return caught.value.fewest_gpus

    assert benchmark(fewest_gpus) == 64


@pytest.mark.benchmark(group="estimate")
def test_estimate(benchmark):
    estimate = benchmark(tc.estimate, MODELS / "llama-2-7b", STAGE_3, world_size=16, seq_len=4096)
    assert estimate.parameters == PARAMETERS


@pytest.mark.benchmark(group="estimate with many kinds of layer")
@pytest.mark.parametrize("model_type", ["deepseek_v3", "gemma3", "gemma4", "qwen3_next"])
def test_estimate_of_blocks(benchmark, model_type):
    model = pytest.importorskip("transformers").AutoConfig.for_model(model_type).to_diff_dict()
    assert benchmark(tc.estimate, model, STAGE_3, world_size=16, seq_len=4096, checkpointing=True).peak > 0


@pytest.mark.benchmark(group="estimate")
def test_deepspeed_estimator(benchmark):
    """It needs the model built, here on the meta device, and it leaves activations out."""
    stage3 = pytest.importorskip("deepspeed.runtime.zero.stage3")
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")

    def estimate():
        config = transformers.AutoConfig.from_pretrained(MODELS / "llama-2-7b")
        with torch.device("meta"):
            model = transformers.AutoModelForCausalLM.from_config(config)
        largest = model.lm_head.weight.numel()
        return stage3.estimate_zero3_model_states_mem_needs(
            model.num_parameters(), largest, 8, 2, False, False
        )

    assert benchmark(estimate)[1] > 16 * PARAMETERS / 16
