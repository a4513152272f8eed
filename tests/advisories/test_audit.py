"""The recorded runs of the gradient audit against the advisories, and a sample of them run again."""

import functools
import json
import sys

import generate_advisories_page
import pytest
from gradient_audit import design
from gradient_audit.record import AGREES, DIFFERS, Record

import trainconf
from support import ROOT, ranks

ADVISORIES = generate_advisories_page.advisories("deepspeed")
RECORD = Record.read()
# A defect of design, which has a rule of its own.
AUTOCAST = "autocast-clipping"
# The audit uses no schedule and writes the first loss scale. test_schedules.py and the test of ids run these.
RUN_ELSEWHERE = {
    "first-loss-scale-too-high",
    "one-cycle-momentum-grows",
    "one-cycle-ignores-stairs",
    "first-step-at-full-rate",
    "cosine-first-step-at-full-rate",
}


@functools.cache
def warnings_about(name, release):
    run = design.parse(name)
    config = {"fp16": {"enabled": False}, "bf16": {"enabled": False}, **design.config(run)}
    host = "transformers" if "loop" in run else "deepspeed"
    report = trainconf.check(config, deepspeed=release, host=host, world_size=int(design.level(run, "ranks")))
    grave = [finding for finding in report.findings if finding.severity != "note"]
    named = {one.message.rpartition(" ")[2][:-1] for one in grave if one.rule == "release-defect"}
    return named | {finding.rule for finding in grave if finding.rule == AUTOCAST}


def recorded(verdict):
    return [
        (name, at) for name, row in RECORD.verdicts.items() for at, mark in row.items() if mark == verdict
    ]


def test_every_difference_has_an_advisory():
    assert [run for run in recorded(DIFFERS) if not warnings_about(*run)] == []


def test_a_run_that_agrees_meets_no_advisory_that_always_shows():
    always = {name for name, entry in ADVISORIES.items() if "only_with" not in entry} - RUN_ELSEWHERE
    # Its first effect is on memory and rounding, which the audit does not compare.
    always.remove("fp32-gradients-lose-their-optimizer")
    assert [(*run, names) for run in recorded(AGREES) if (names := warnings_about(*run) & always)] == []


def shown_by_the_record():
    """An advisory that takes more than settings is shown only by a difference that no other accounts for."""
    met = [warnings_about(*run) for run in recorded(DIFFERS)]
    return {
        name
        for names in met
        for name in names
        if len(names) == 1 or "only_with" not in ADVISORIES.get(name, {})
    }


def test_an_advisory_is_marked_as_run_only_if_a_recorded_run_shows_it():
    shown = shown_by_the_record()
    assert {name for name, entry in ADVISORIES.items() if entry["evidence"] == "run"} - shown <= RUN_ELSEWHERE


def test_bisection_picks_the_release_between_two_verdicts():
    record = Record({"stage=2": {"0.1.0": AGREES, "0.5.0": DIFFERS}, "stage=2 ranks=1": {"0.5.0": DIFFERS}})
    releases = [f"0.{minor}.0" for minor in range(1, 6)]
    assert record.next_to_bisect(releases) == ("0.3.0", ["stage=2"])
    record.verdicts["stage=2"] |= {"0.3.0": DIFFERS, "0.2.0": AGREES}
    assert record.next_to_bisect(releases) is None


def audit(*arguments):
    return ranks.run(
        [sys.executable, ROOT / "scripts/gradient_audit", *arguments], env=ranks.environment(), timeout=550
    )


def test_the_record_still_holds():
    done = audit("0.20.3", "--check", "--run=precision=fp16", "--run=stage=2 accumulation=3")
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("scheme", [[], ["--scheme=1"]])
def test_configs_with_equal_ids_train_alike(scheme):
    """Scheme 1 alone does not keep that promise, which shows that the test can fail."""
    done = audit("0.16.9", "--ids", *scheme)
    assert done.returncode == len(scheme), done.stdout
    assert ("{'fp16.initial_scale_power': 16}" in done.stdout) == bool(scheme)


TRAINER = json.loads((ROOT / "tests/advisories/trainer.json").read_text())


def advisories_of_trainer(release, name):
    """Those that a recorded run of the Trainer meets, with the notes on a loss of the model's own."""
    strategy, accumulation, loss = name.split()
    arguments = {"gradient_accumulation_steps": int(accumulation)}
    launcher = {"distributed_type": "MULTI_GPU", "num_processes": 2}
    config = launcher if strategy == "ddp" else {"train_micro_batch_size_per_gpu": 2, **arguments}
    versions = {"transformers": release}
    findings = trainconf.check(config, world_size=2, training_arguments=arguments, versions=versions).findings
    named = {
        one.message.rpartition(" ")[2][:-1]: one.severity for one in findings if one.rule == "release-defect"
    }
    return {
        advisory
        for advisory, severity in named.items()
        if severity == "warning" or (loss == "own" and advisory.startswith("own-loss"))
    }


def test_the_trainers_steps_are_wrong_where_an_advisory_says_so():
    shown = set()
    for release, steps in TRAINER.items():
        for name, size in (step for step in steps.items() if step[1] != "raises"):
            met = advisories_of_trainer(release, name)
            if size != 1:
                assert met, (release, name, size)
                shown |= met
            elif name.endswith("tokens"):
                assert not met, (release, name)
    entries = generate_advisories_page.advisories("transformers")
    assert {name for name, entry in entries.items() if entry["evidence"] == "run"} <= shown
