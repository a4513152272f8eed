"""What `build` makes trains under real DeepSpeed on two ranks, with the settings that were asked for."""

import json
from pathlib import Path

import pytest

import trainconf
from support.ranks import launch

DTYPES = {"fp32": "torch.float32", "bf16": "torch.bfloat16", "fp16": "torch.float16"}
BATCH = {"world_size": 2, "global_batch": 16, "micro_batch": 4}
ADAMW = {"optimizer": "AdamW", "lr": 1e-2}
UNCOMPILED = ADAMW | {"optimizer_params": {"torch_adam": True}}


def case(stage, precision="fp32", **keywords):
    # The default buckets take gigabytes, and the default loss scale skips this model's first steps.
    if stage:
        keywords["zero"] = {"reduce_bucket_size": 1e4} | keywords.get("zero", {})
    if precision == "fp16":
        keywords.setdefault("loss_scaling", {"initial_scale_power": 8})
    return BATCH | {"stage": stage, "precision": precision} | keywords


TRAINING = {f"stage {s} {p}": case(s, p, **UNCOMPILED) for s in range(4) for p in DTYPES} | {
    "stage 1 offload": case(1, "fp16", offload_optimizer="cpu", **ADAMW),
    "stage 2 offload": case(2, "bf16", offload_optimizer="cpu", pin_memory=False, **ADAMW),
    "stage 3 offload": case(3, offload_optimizer="cpu", offload_params="cpu", **ADAMW),
    "stage 3 parameter offload": case(3, "bf16", offload_params="cpu", offload_optimizer="cpu", **UNCOMPILED),
    "own optimizer": case(2),
    "own optimizer offloaded": case(2, "bf16", offload_optimizer="cpu"),
    "SGD": case(1, optimizer="SGD", lr=0.1, optimizer_params={"momentum": 0.9}, gradient_clipping=0.5),
    "Adam": case(2, optimizer="Adam", lr=1e-2, betas=(0.9, 0.95), eps=1e-6, weight_decay=0.1),
    "fp32 accumulation": case(2, "bf16", accumulation_dtype="fp32", **UNCOMPILED),
    "autocast": case(2, "bf16", autocast=True, **UNCOMPILED),
    "cast inputs": case(2, "fp16", cast_inputs=True, loss_scaling={"loss_scale": 128}, **UNCOMPILED),
    "warm-up": case(0, warmup_steps=4, **UNCOMPILED),
    "no warm-up": case(0, warmup_steps=0, **UNCOMPILED),
    "linear decay": case(0, scheduler="WarmupDecayLR", total_steps=6, **UNCOMPILED),
    "cosine decay": case(0, scheduler="WarmupCosineLR", warmup_steps=2, total_steps=6, **UNCOMPILED),
    "torch scheduler": case(0, scheduler="StepLR", scheduler_params={"step_size": 3}, **UNCOMPILED),
    "hybrid engine": case(3, "bf16", hybrid_engine={"max_out_tokens": 64}, **UNCOMPILED),
    "monitors": case(1, csv="logs", log_every=2, flops_profiler={"output_file": "flops.txt"}, **UNCOMPILED),
    "overrides": case(
        2,
        "bf16",
        betas=(0.9, 0.95),
        warmup_steps=2,
        overrides={
            "fp16": {"enabled": True, "loss_scale": 8},
            "optimizer": {"type": "SGD", "params": {"lr": 0.3}},
        },
        **ADAMW,
    ),
}
EVALUATION = {
    "eval stage 0": {"task": "eval", "micro_batch": 4, "precision": "fp16"},
    "eval stage 3": {
        "task": "eval",
        "micro_batch": 4,
        "precision": "bf16",
        "stage": 3,
        "offload_params": "cpu",
    },
}
TRAINER = {
    "host": "transformers",
    "stage": 2,
    "zero": {"reduce_bucket_size": 1e4},
    "optimizer": "AdamW",
    "optimizer_params": {"torch_adam": True},
    "scheduler": "WarmupDecayLR",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("training")
    cases = TRAINING | EVALUATION | {"trainer": TRAINER}
    files = {
        name: str(trainconf.save(trainconf.build(**keywords), folder)) for name, keywords in cases.items()
    }
    (folder / "cases.json").write_text(json.dumps(files))
    launch(Path(__file__).with_name("train_ranks.py"), folder, cwd=folder, timeout=560)
    return folder


@pytest.fixture
def outcome(folder):
    def read(name, rank=0):
        result = json.loads((folder / f"{rank}.json").read_text())[name]
        assert "error" not in result, result["error"]
        return result

    return read


@pytest.mark.parametrize("name", TRAINING)
def test_trains_as_asked(outcome, name):
    asked = TRAINING[name]
    for result in (outcome(name, 0), outcome(name, 1)):
        assert result["losses"][-1] < result["losses"][0]
        assert result["output"] == DTYPES["fp16" if name == "overrides" else asked["precision"]]
        assert (result["stage"], result["global_batch"], result["skipped"]) == (asked["stage"], 16, 0)
        assert result["clipping"] == asked.get("gradient_clipping", 0)
        assert result["offload"] == ["offload_optimizer" in asked, "offload_params" in asked]
        assert result["saved"] is (True if asked["stage"] == 3 else None)


def test_every_stage_learns_the_same_in_fp32(outcome):
    losses = [
        outcome(name)["losses"][-1] for name in [*(f"stage {s} fp32" for s in range(4)), "stage 3 offload"]
    ]
    assert losses == pytest.approx([losses[0]] * 5, abs=0.01)


def test_optimizers_are_the_named_ones(outcome):
    names = ["SGD", "overrides", "own optimizer offloaded", "stage 2 offload", "Adam"]
    assert [outcome(name)["optimizer"] for name in names] == ["SGD"] * 3 + ["DeepSpeedCPUAdam", "FusedAdam"]
    assert not outcome("Adam")["decoupled_decay"]


def test_schedules(outcome):
    def rates(name):
        return outcome(name)["rates"][1::2]

    assert rates("no warm-up") == [1e-2] * 6
    assert rates("warm-up") == pytest.approx([0, 0.0025, 0.005, 0.0075, 0.01, 0.01])
    assert rates("torch scheduler")[-1] == pytest.approx(1e-4)
    assert rates("overrides")[-1] == pytest.approx(0.3)
    for name in ("linear decay", "cosine decay"):
        assert 0.008 < max(rates(name)) <= 0.01 and rates(name)[-1] < 0.003


def test_features_take_effect(outcome, folder):
    assert outcome("fp32 accumulation")["accumulation_dtype"] == "torch.float32"
    assert outcome("hybrid engine")["engine"] == "DeepSpeedHybridEngine"
    assert list((folder / "logs").rglob("*.csv")) and (folder / "flops.txt").read_text()


@pytest.mark.parametrize("name", EVALUATION)
def test_evaluates_without_an_optimizer(outcome, name):
    assert outcome(name)["output"] == DTYPES[EVALUATION[name]["precision"]]
    assert outcome(name)["losses"] == pytest.approx(outcome("stage 0 fp32")["losses"][:1], abs=0.02)


def test_the_trainer_fills_what_was_left_to_it(outcome):
    result = outcome("trainer")
    assert (result["output"], result["global_batch"], result["clipping"]) == ("torch.bfloat16", 8, 0.5)
    assert result["losses"][-1] < result["losses"][0]
