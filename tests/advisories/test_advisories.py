"""The advisories' data, its page, and what `check` and `build` make of it."""

import warnings

import generate_advisories_page
import pytest
import releases

import trainconf as tc
from support import ROOT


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
