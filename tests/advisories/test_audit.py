"""The recorded runs of the gradient audit against the advisories, and a sample of them run again."""

import functools
import json
import sys

import generate_advisories_page
import pytest
import releases
from gradient_audit import design
from gradient_audit.record import AGREES, DIFFERS, RAISES, Record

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


# These make a run fail, but only with certain models, so they are no errors.
RAISING = {
    "adagrad-loses-its-groups",
    "autocast-gradient-not-found",
    "full-bucket-not-found",
    "large-gradient-not-found",
    "stage-3-fails-on-large-gradient",
    "zenflow-fails-on-padded-vector",
    "zenflow-fails-on-split-vector",
}


@functools.cache
def launch_of(name):
    run = design.parse(name)
    config = trainconf.Config({"fp16": {"enabled": False}, "bf16": {"enabled": False}, **design.config(run)})
    host = "transformers" if "loop" in run else "deepspeed"
    return config, {"host": host, "world_size": int(design.level(run, "ranks"))}


@functools.cache
def severities(name, release):
    """Those of a run's findings, by the name of the advisory or else of the rule."""
    config, keywords = launch_of(name)
    found = trainconf.check(config, deepspeed=release, versions={}, **keywords).findings
    return {
        one.message.rpartition(" ")[2][:-1] if one.rule == "release-defect" else one.rule: one.severity
        for one in sorted(found, key=lambda one: one.severity == "error")
    }


def warnings_about(*run):
    warned = {name for name, severity in severities(*run).items() if severity == "warning"}
    return warned & {*ADVISORIES, AUTOCAST} - RAISING


def errors_about(*run):
    return {name for name, severity in severities(*run).items() if severity == "error"}


def failures_foretold(*run):
    return errors_about(*run) or severities(*run).keys() & RAISING


def recorded(verdict):
    return [
        (name, at) for name, row in RECORD.verdicts.items() for at, mark in row.items() if mark == verdict
    ]


def test_the_record_has_the_small_design_for_every_release():
    names = {*map(design.name, design.small())}
    assert [one for one in releases.known() if not RECORD.of_release(one).keys() >= names] == []


def test_every_cause_is_bisected():
    assert RECORD.next_to_bisect(releases.known()) is None


def test_every_difference_has_an_advisory():
    assert [run for run in recorded(DIFFERS) if not warnings_about(*run)] == []


def test_every_failure_is_foretold():
    assert [run for run in recorded(RAISES) if not failures_foretold(*run)] == []


def test_a_run_that_trains_gets_no_error():
    assert [run for run in recorded(AGREES) if errors_about(*run)] == []
    # That rule is about a CPU optimizer with weights on a GPU, which a CPU cannot show.
    assert [run for run in recorded(DIFFERS) if errors_about(*run) - {"accumulation-dtype"}] == []


def test_a_run_that_agrees_meets_no_advisory_that_always_shows():
    always = {name for name, entry in ADVISORIES.items() if "only_with" not in entry} - RUN_ELSEWHERE
    # Its first effect is on memory and rounding, which the audit does not compare.
    always.remove("fp32-gradients-lose-their-optimizer")

    def expected(name):
        """Clipping brings a gradient that is merely too small back to the limit."""
        return always - {"divides-the-trainers-loss-again"} if "clipping=reached" in name else always

    met = [(*run, warnings_about(*run) & expected(run[0])) for run in recorded(AGREES)]
    assert [one for one in met if one[-1]] == []


def shown_by_the_record():
    """An advisory that takes more than settings is shown only by a run that no other accounts for."""
    met = [warnings_about(*run) for run in recorded(DIFFERS)]
    met += [failures_foretold(*run) for run in recorded(RAISES)]
    return {
        name
        for names in met
        for name in names
        if len(names) == 1 or "only_with" not in ADVISORIES.get(name, {})
    }


def test_an_advisory_is_marked_as_run_exactly_if_a_recorded_run_shows_it():
    marked = {name for name, entry in ADVISORIES.items() if entry["evidence"] == "run"}
    assert marked == shown_by_the_record() & ADVISORIES.keys() | RUN_ELSEWHERE


def test_bisection_picks_the_release_between_two_verdicts():
    record = Record({"stage=2": {"0.1.0": AGREES, "0.5.0": DIFFERS}, "stage=2 ranks=1": {"0.5.0": DIFFERS}})
    releases = [f"0.{minor}.0" for minor in range(1, 6)]
    assert record.next_to_bisect(releases) == "0.3.0"
    record.verdicts["stage=2"] |= {"0.3.0": DIFFERS, "0.2.0": AGREES}
    assert record.next_to_bisect(releases) is None


def test_bisection_looks_beyond_the_last_release_that_differs():
    record = Record({"stage=2": {"0.1.0": AGREES, "0.2.0": DIFFERS}})
    assert record.next_to_bisect([f"0.{minor}.0" for minor in range(1, 6)]) == "0.4.0"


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
