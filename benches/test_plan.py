"""Estimates and plans from a file, beside DeepSpeed's estimator. The widest plan should take under 50 ms."""

import functools
import json
import timeit
from pathlib import Path

import pytest

import trainconf as tc

MODELS = Path(__file__).parents[1] / "examples" / "models"
SMALL_MODELS = Path(__file__).parents[1] / "tests" / "memory" / "model_types.jsonl"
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


@pytest.fixture(scope="module")
def every_type():
    """Each type's default config, or a small one where that cannot run."""
    transformers = pytest.importorskip("transformers")
    models = {}
    for row in map(json.loads, SMALL_MODELS.read_text().splitlines()):
        name = row["model_type"]
        try:
            models[name] = json.loads(transformers.AutoConfig.for_model(name).to_json_string())
            estimate_of(models[name])
        except tc.ConfigError:
            models[name] = row["cases"][0]["config"]
    return models


def estimate_of(model):
    try:
        return tc.estimate(model, STAGE_3, world_size=16, seq_len=4096, checkpointing=True)
    except tc.ConfigError as error:
        if error.key != "checkpointing":
            raise
        return tc.estimate(model, STAGE_3, world_size=16, seq_len=4096)


def widest_plan_of(model):
    """Finding that nothing fits is a result too. None stands for a refusal."""
    cluster = CLUSTER | {"gpu_memory": "H200", "seq_len": 1024}
    try:
        return tc.plan(model, **cluster, strategies="all", methods=["full", "lora", "qlora"])
    except tc.DoesNotFitError as shortfall:
        return shortfall
    except tc.ConfigError:
        return None


@pytest.mark.benchmark(group="the slowest type")
@pytest.mark.parametrize(("function", "rounds"), [(estimate_of, 10), (widest_plan_of, 2)])
def test_the_slowest_type(benchmark, every_type, function, rounds, capsys):
    """An estimate should take under 1 ms, and the widest plan under 50 ms."""
    seconds = {
        name: min(timeit.repeat(functools.partial(function, model), number=1, repeat=rounds))
        for name, model in every_type.items()
    }
    slowest = sorted(seconds, key=seconds.get, reverse=True)
    with capsys.disabled():
        print("\n", *(f"{name} {seconds[name] * 1000:.2f} ms;" for name in slowest[:5]))
    assert benchmark(function, every_type[slowest[0]])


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
