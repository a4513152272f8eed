"""torch's optimizers and schedulers are judged on torch's release."""

import inspect
import json

import pytest
import torch
from generate import spans
from generate.libraries import LIBRARIES

import trainconf as tc

BATCH = {"train_micro_batch_size_per_gpu": 1}
VERBOSE = {
    "optimizer": {"type": "SGD", "params": {"lr": 0.1}},
    "scheduler": {"type": "StepLR", "params": {"step_size": 9, "verbose": True}},
}
FUSED = {"optimizer": {"type": "SGD", "params": {"lr": 0.1, "fused": True}}}
ADAFACTOR = {"optimizer": {"type": "Adafactor", "params": {"lr": 0.1}}}
PROGRAM = """
import argparse, deepspeed
args = deepspeed.add_config_arguments(argparse.ArgumentParser()).parse_known_args()[0]
deepspeed.initialize(args=args, model=None)
"""
STORED = json.loads(LIBRARIES["torch-optim"].file.read_text())


def found(report):
    about_torch = [one for one in report.findings if "torch " in one.message]
    return [(one.rule, one.severity) for one in about_torch if one.rule != "release-conflict"]


@pytest.mark.parametrize(
    ("sections", "versions", "expected"),
    [
        (VERBOSE, {"deepspeed": "0.16.9", "torch": "2.6.0"}, []),
        (VERBOSE, {"deepspeed": "0.16.9", "torch": "2.7.0"}, [("scheduler-params", "error")]),
        (VERBOSE, {"deepspeed": "0.14.4"}, [("scheduler-params", "warning")]),
        (VERBOSE, {}, [("scheduler-params", "error")]),
        (FUSED, {"deepspeed": "0.16.9", "torch": "2.2.2"}, [("optimizer-params", "error")]),
        (FUSED, {"deepspeed": "0.16.9", "torch": "2.3.0"}, []),
        (FUSED, {"deepspeed": "0.16.9"}, []),
        (ADAFACTOR, {"deepspeed": "0.16.9", "torch": "<2.5"}, [("optimizer-type", "error")]),
        (ADAFACTOR, {"deepspeed": "0.16.9", "torch": "2.5.0"}, []),
    ],
)
def test_a_lone_config(sections, versions, expected):
    report = tc.check(BATCH | sections, versions=versions)
    assert found(report) == expected
    assert report.ok == all(severity != "error" for _, severity in expected)


@pytest.mark.parametrize(("allowed", "severity"), [(">=2.4", "warning"), (">=2.7", "error")])
def test_a_script_fails_only_if_every_allowed_torch_refuses(allowed, severity, tmp_path):
    (tmp_path / "ds.json").write_text(json.dumps(BATCH | VERBOSE))
    (tmp_path / "train.py").write_text(PROGRAM)
    (tmp_path / "train.sh").write_text("deepspeed train.py --deepspeed --deepspeed_config ds.json\n")
    report = tc.check(tmp_path / "train.sh", cwd=tmp_path, versions={"deepspeed": "0.16.9", "torch": allowed})
    assert found(report) == [("scheduler-params", severity)]


def test_the_data_has_the_signatures_of_the_installed_torch():
    names = spans.expand(STORED)[torch.__version__.partition("+")[0]]["keys"]
    classes = vars(torch.optim) | vars(torch.optim.lr_scheduler)
    for name in (name for name in names if "." not in name):
        taken = [f"{name}.{parameter}" for parameter in inspect.signature(classes[name]).parameters][1:]
        assert sorted(taken) == [one for one in names if one.startswith(f"{name}.")]


def test_no_name_leaves_torch_and_returns():
    """The core keeps one span for each."""
    assert {len(each) for each in STORED["keys"].values()} == {1}
