"""The budget and the estimate of launcher configs, and what a report says when it cannot judge."""

import json

import pytest
from memory.common import GIB, LLAMA_7B, config, launcher

import trainconf as tc

P = 6_738_415_616
ONE_SAMPLE = {"per_device_train_batch_size": 1}
AUTO = dict.fromkeys(
    ["train_batch_size", "train_micro_batch_size_per_gpu", "gradient_accumulation_steps"], "auto"
)
FULL_SHARD = {"fsdp_version": 2, "fsdp_auto_wrap_policy": "TRANSFORMER_BASED_WRAP"}


def verdict(settings, gpu="8GiB", budget=None, **options):
    """The warning's text, and the reason why the question was left open. Either may be None."""
    budget = tc.Budget(LLAMA_7B, gpu_memory=gpu, **{"seq_len": 4096} | (budget or {}))
    report = tc.check(settings, budget=budget, **options)
    warnings = [finding.message for finding in report.findings if finding.rule == "will-not-fit"]
    doubts = [line for line in report.unchecked if line.startswith("whether the run fits")]
    assert len(warnings + doubts) <= 1
    return next(iter(warnings), None), next(iter(doubts), None)


def estimate(settings, **options):
    return tc.estimate(LLAMA_7B, settings, **{"world_size": 8, "seq_len": 4096} | options)


@pytest.mark.parametrize(("stage", "device"), [(1, "none"), (2, "none"), (2, "cpu"), (3, "none"), (3, "cpu")])
def test_an_inline_deepspeed_section_is_judged_as_the_equal_json(stage, device):
    inline = launcher("DEEPSPEED", deepspeed_config={"zero_stage": stage, "offload_optimizer_device": device})
    zero = {"stage": stage, "offload_optimizer": {"device": device}}
    equal = AUTO | {"bf16": {"enabled": True}, "zero_optimization": zero}
    warning, _ = verdict(inline)
    assert warning is not None
    assert warning == verdict(equal, world_size=8)[0]
    assert estimate(inline) == estimate(equal)


def test_a_launcher_file_is_estimated_with_the_file_beside_it(tmp_path):
    (tmp_path / "ds.json").write_text(json.dumps(config(3, micro_batch=2)))
    path = tmp_path / "launcher.yaml"
    path.write_text("distributed_type: DEEPSPEED\ndeepspeed_config:\n  deepspeed_config_file: ds.json\n")
    assert estimate(path) == estimate(config(3, micro_batch=2))
    (tmp_path / "ds.json").unlink()
    with pytest.raises(tc.ConfigError, match=r"launcher\.yaml:3:\d+: .*no such file"):
        estimate(path)
    assert "no such file" in verdict(path)[1]


def test_plain_training_keeps_everything_in_fp32_and_ddp_adds_its_buckets():
    alone, replica = estimate(launcher("NO", processes=1), world_size=1), estimate(launcher())
    assert (alone.weights, alone.gradients, alone.optimizer_states, alone.buckets) == (4 * P, 4 * P, 8 * P, 0)
    assert (replica.model_states, replica.buckets) == (16 * P, 4 * P)
    assert verdict(launcher(), "H100")[0].endswith("assuming no checkpointing and fp32 weights")
    assert verdict(launcher(), "256GiB", training_arguments=ONE_SAMPLE) == (None, None)


def test_fsdp_is_said_to_fit_only_if_its_accumulation_is_known():
    fsdp = launcher("FSDP", fsdp_config=FULL_SHARD)
    warning, _ = verdict(fsdp)
    assert " or more" in warning
    assert f"model states take {12 * P / 8 / GIB:.1f} GiB" in warning
    assert "--accumulation" in verdict(fsdp, "H200", training_arguments=ONE_SAMPLE)[1]
    one_pass = ONE_SAMPLE | {"gradient_accumulation_steps": 1}
    assert verdict(fsdp, "H200", training_arguments=one_pass) == (None, None)


def test_fsdps_own_checkpointing_counts():
    plain, checkpointed = (
        launcher("FSDP", fsdp_config=FULL_SHARD | {"fsdp_activation_checkpointing": on})
        for on in (False, True)
    )
    assert verdict(plain, "24GiB")[0].endswith("assuming no checkpointing")
    assert verdict(checkpointed, "24GiB")[0] is None


@pytest.mark.parametrize("name", ["gradient_checkpointing", "activation_checkpointing"])
def test_checkpointing_is_taken_from_the_trainer(name):
    def under(**arguments):
        return verdict(
            config(3), "32GiB", world_size=16, training_arguments=ONE_SAMPLE | {"bf16": True} | arguments
        )

    assert under(**{name: True}) == (None, None)
    assert under()[0] == under(**{name: False})[0] + ", assuming no checkpointing"


def test_without_a_world_size_sharded_states_are_said_to_be_left_out():
    warning, _ = verdict(config(3))
    assert "model states are not counted, since the world size is not known" in warning


@pytest.mark.parametrize(
    ("settings", "options", "words"),
    [
        (config("auto"), {"world_size": 8}, "ZeRO stage"),
        (config(1, top={"tensor_parallel": {"autotp_size": 2}}), {"world_size": 8}, "model parallelism"),
        (config(3), {}, "--world-size"),
        (config(3, micro_batch="auto"), {"world_size": 8}, "micro batch"),
        (config(3, top={"bf16": {"enabled": "auto"}}), {"world_size": 8}, "precision"),
        (config(3), {"world_size": 8, "budget": {"parameters": P}}, "activations"),
        (launcher("MEGATRON_LM"), {}, "not covered"),
        (launcher("MULTI_CPU"), {}, "no GPU"),
        (launcher(precision="fp8"), {}, "fp8"),
        (launcher("FSDP", parallelism_config={"parallelism_config_tp_size": 2}), {}, "model parallelism"),
        (launcher(), {"training_arguments": {"optim": "galore_adamw"}}, "optimizer"),
        (launcher(), {"training_arguments": {"fsdp": "full_shard"}}, "fsdp"),
    ],
)
def test_what_cannot_be_judged_is_listed_as_not_checked(settings, options, words):
    assert words in verdict(settings, "1TiB", **options)[1]


@pytest.mark.parametrize(
    ("name", "mebibytes"), [("A10", 23_028), ("A800", 81_920), ("H800", 81_559), ("H20", 97_871)]
)
def test_a_gpu_has_the_memory_that_its_driver_reports(name, mebibytes):
    assert tc.Budget(LLAMA_7B, gpu_memory=name, seq_len=1).gpu_memory == mebibytes << 20


def test_only_sizes_of_the_same_card_are_suggested():
    def refusal(name):
        with pytest.raises(tc.ConfigError) as caught:
            tc.Budget(LLAMA_7B, gpu_memory=name, seq_len=1)
        return str(caught.value)

    assert refusal("A100").endswith("or A100-40GB or A100-80GB")
    # An A4 is not an A40, so the whole list is shown.
    assert "T4, " in refusal("A4")
