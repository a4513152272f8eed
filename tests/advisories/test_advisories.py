"""The advisories' data, its page, and what `check` and `build` make of it."""

import json
import shutil
import warnings

import generate_advisories_page
import pytest
import releases

import trainconf as tc
from support import ROOT

FSDP = {"distributed_type": "FSDP", "fsdp_config": {"fsdp_auto_wrap_policy": "TRANSFORMER_BASED_WRAP"}}


def defects(report):
    return [finding for finding in report.findings if finding.rule == "release-defect"]


def test_the_page_is_fresh():
    assert (ROOT / "docs/advisories.md").read_text() == generate_advisories_page.page()


def test_build_writes_the_harmless_key():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        config = tc.build(micro_batch=1, precision="fp16", stage=2, deepspeed="0.16.9")
    assert config["fp16"]["initial_scale_power"] == 16


def test_build_warns_of_what_the_caller_asked_for():
    with pytest.warns(tc.ConfigWarning, match="last micro batch"):
        config = tc.build(micro_batch=1, accumulation=4, stage=2, deepspeed="0.18.2")
    assert config["zero_optimization"]["stage"] == 2


def plans(release):
    model = ROOT / "examples/models/llama-2-7b"
    return tc.plan(
        model, gpu_memory="80GiB", gpus_per_node=8, global_batch=512, seq_len=2048, deepspeed=release
    )


@pytest.mark.parametrize("release", ["0.16.9", "0.18.2", releases.known()[-1]])
def test_no_plan_is_defective(release):
    for plan in plans(release):
        report = tc.check(plan.config, host="transformers", world_size=8, deepspeed=release)
        assert [finding.message for finding in defects(report) if finding.severity != "note"] == []


def test_plan_warns_if_every_choice_is_defective():
    with pytest.warns(tc.ConfigWarning, match="divides-the-trainers-loss-again"):
        assert plans("0.18.3")


def test_build_takes_stage_1_if_it_has_the_choice():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert tc.build(micro_batch=1, precision="fp16")["zero_optimization"]["stage"] == 1
        assert tc.build(micro_batch=1, precision="bf16")["zero_optimization"]["stage"] == 0
    for stage in ({"stage": 0}, {"overrides": {"zero_optimization": {"stage": 0}}}):
        with pytest.warns(tc.ConfigWarning, match="fp16-without-zero-unscaled"):
            assert tc.build(micro_batch=1, precision="fp16", **stage)["zero_optimization"]["stage"] == 0


def test_a_sweep_warns_once_of_each_defect_that_a_run_meets():
    axes = {"zero_optimization.stage": [1, 2, 3], "gradient_accumulation_steps": [1, 2, 4, 1]}
    base, target = {"train_micro_batch_size_per_gpu": 1}, {"world_size": 2, "deepspeed": "0.18.2"}
    for walk in (tc.Sweep.runs, tc.Sweep.stream):
        with pytest.warns(tc.ConfigWarning) as warned:
            assert len(list(walk(tc.Sweep(base, axes, **target)))) == 9
        assert [str(one.message)[:56] for one in warned] == [
            "at point 5 and any like it, DeepSpeed 0.18.2 keeps only "
        ]
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        tc.Sweep(base, axes, **target, ignore=["release-defect"]).runs()
        tc.Sweep(base, axes, **target, where="zero_optimization.stage != 2").runs()


def advisories_met(config, **keywords):
    found = defects(tc.check(config, **keywords))
    return [one.message.rpartition(" ")[2][:-1] for one in found if one.severity != "note"]


@pytest.mark.parametrize(
    ("release", "flags", "expected"),
    [
        ("4.46.2", "", ["ranks-never-average"]),
        ("4.46.3", "", []),
        ("4.47.0", "--gradient_accumulation_steps 4", ["accumulation-not-divided"]),
        ("4.47.1", "--gradient_accumulation_steps 4", []),
        ("4.48.0", "--gradient_accumulation_steps 4 --deepspeed ds.json", []),
        ("4.48.3", "--gradient_accumulation_steps 4 --deepspeed ds.json", ["divided-again-by-deepspeed"]),
        ("5.5.3", "--gradient_accumulation_steps 4", ["divided-again-by-accelerate"]),
        ("5.5.3", "--gradient_accumulation_steps 4 --deepspeed ds.json", []),
        ("5.5.3", "", []),
        ("5.5.4", "--gradient_accumulation_steps 4", []),
    ],
)
def test_defects_of_the_trainer(release, flags, expected, tmp_path):
    shutil.copy(ROOT / "examples/launch/train.py", tmp_path)
    config = {"train_micro_batch_size_per_gpu": "auto", "gradient_accumulation_steps": "auto"}
    (tmp_path / "ds.json").write_text(json.dumps(config))
    script = tmp_path / "train.sh"
    script.write_text(f"torchrun --nproc_per_node 2 train.py --output_dir out {flags}\n")
    assert advisories_met(script, versions={"transformers": release, "deepspeed": "0.16.9"}) == expected


@pytest.mark.parametrize(
    ("release", "launcher", "expected"),
    [
        ("0.21.0", {"distributed_type": "MULTI_GPU", "gpu_ids": "2,3"}, ["gpu-ids-ignored"]),
        ("0.21.0", {"distributed_type": "MULTI_GPU", "gpu_ids": "all"}, []),
        ("0.21.0", {"distributed_type": "MULTI_GPU"}, []),
        ("0.34.0", FSDP, ["fsdp-wraps-letters"]),
        ("0.34.1", FSDP, []),
    ],
)
def test_defects_of_accelerate(release, launcher, expected):
    assert advisories_met({"num_processes": 2, **launcher}, versions={"accelerate": release}) == expected
