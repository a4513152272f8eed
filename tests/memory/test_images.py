"""A model with a vision tower "fits" only once somebody has said what the tower gets."""

import json

import pytest
from memory.common import TINY, config

import trainconf as tc
from trainconf.cli import main

LLAVA = {"model_type": "llava"}
RUN = {"world_size": 8, "seq_len": 1024, "checkpointing": True}


def test_an_estimate():
    unsaid, text, images = (
        tc.estimate(LLAVA, config(3), image_patches=count, **RUN) for count in (None, 0, 577)
    )
    assert unsaid.peak == text.peak < images.peak
    assert [each.verdict("H100") for each in (unsaid, text, images)] == ["tight", "fits", "fits"]
    assert [each.images_left_out for each in (unsaid, text, images)] == [True, False, False]
    assert unsaid.verdict("4GiB") == "does not fit"


def test_a_model_without_a_tower_needs_no_word_of_images():
    assert {tc.estimate(TINY, config(3), image_patches=n, **RUN).verdict("H100") for n in (None, 0)} == {
        "fits"
    }


@pytest.mark.parametrize(("patches", "doubts"), [(None, 1), (0, 0)])
def test_a_budget(patches, doubts):
    budget = tc.Budget(LLAVA, gpu_memory="H100", seq_len=1024, checkpointing=True, image_patches=patches)
    report = tc.check(config(3), world_size=8, budget=budget)
    assert sum("--image-patches" in each for each in report.unchecked) == doubts


def test_a_plan_is_that_for_text_but_promises_nothing():
    cluster = {"gpus_per_node": 8, "gpu_memory": "A100-40GB", "global_batch": 256, "seq_len": 2048}
    unsaid, text = tc.plan(LLAVA, **cluster), tc.plan(LLAVA, image_patches=0, **cluster)
    assert [plan.config for plan in unsaid] == [plan.config for plan in text]
    assert {plan.estimate.verdict("A100-40GB") for plan in unsaid} == {"tight"}


@pytest.mark.parametrize(
    ("flags", "source", "verdict"), [([], "assumed", "tight"), (["--image-patches", "0"], "option", "fits")]
)
def test_the_command(flags, source, verdict, tmp_path, capsys):
    (tmp_path / "config.json").write_text(json.dumps(LLAVA))
    run = [
        "estimate",
        "--model",
        str(tmp_path),
        "--world-size",
        "1",
        "--seq-len",
        "64",
        "--gpu",
        "B200",
        *flags,
    ]
    assert main([*run, "--format", "json"]) == 0
    (launch,) = json.loads(capsys.readouterr().out)["launches"]
    assert (launch["values"]["image_patches"]["source"], launch["verdict"]) == (source, verdict)
    assert main(run) == 0
    assert ("images are left out, so give --image-patches" in capsys.readouterr().out) == (verdict == "tight")
