"""trainconf against older releases of the Trainer and Accelerate, as scripts/older_hosts recorded them."""

import json
import shlex

import pytest
from older_hosts.cases import cases_for
from older_hosts.real import HIDDEN_SIZE
from older_hosts.stacks import STACKS

import trainconf as tc

RECORDED = {
    release: {row["name"]: row for row in map(json.loads, stack.recording.read_text().splitlines())}
    for release, stack in STACKS.items()
}
TRAINER_PROGRAM = """
from transformers import HfArgumentParser, Trainer, TrainingArguments
(arguments,) = HfArgumentParser(TrainingArguments).parse_args_into_dataclasses()
Trainer(args=arguments).train()
"""
LOOP_PROGRAM = "from accelerate import Accelerator\nAccelerator().backward(None)\n"


def rows(is_wanted):
    found = [
        (release, name) for release in STACKS for name, row in RECORDED[release].items() if is_wanted(row)
    ]
    return pytest.mark.parametrize(("release", "name"), found)


def host_keywords(case):
    if "trainer" in case:
        return {"training_arguments": case["trainer"]}
    return {"host": "accelerate"}


def check_as_script(case, release, folder):
    """Checks the command that the case stands for."""
    (folder / "ds.json").write_text(json.dumps(case.get("config")))
    (folder / "launch.yaml").write_text(case.get("launcher", ""))
    (folder / "train.py").write_text(TRAINER_PROGRAM if "trainer" in case else LOOP_PROGRAM)
    start = (
        f"accelerate launch --config_file launch.yaml {case['flags']}" if "launcher" in case else "torchrun"
    )
    arguments = {"output_dir": "out", **case["trainer"]} if "trainer" in case else {}
    flags = " ".join(f"--{name} {shlex.quote(str(value))}" for name, value in arguments.items())
    (folder / "train.sh").write_text(f"{start} train.py {flags}\n")
    return tc.check(folder / "train.sh", cwd=folder, versions=STACKS[release].versions)


def assert_agrees(report, verdict):
    errors = [(finding.rule, finding.message) for finding in report.findings if finding.severity == "error"]
    assert bool(errors) == ("error" in verdict), (errors, verdict.get("error"))


@pytest.mark.parametrize("release", STACKS)
def test_the_recording_is_of_todays_cases(release):
    assert {name: row["case"] for name, row in RECORDED[release].items()} == cases_for(
        STACKS[release].versions
    )


@rows(lambda row: "accelerate" not in row["case"])
def test_a_script_has_an_error_exactly_if_it_fails(release, name, tmp_path):
    row = RECORDED[release][name]
    assert_agrees(check_as_script(row["case"], release, tmp_path), row["verdict"])


@rows(lambda row: "launcher" not in row["case"] and row["name"] != "JSON in place of the path")
def test_a_lone_config_has_an_error_exactly_if_it_fails(release, name):
    case, verdict = RECORDED[release][name]["case"], RECORDED[release][name]["verdict"]
    keywords = {"world_size": 1, "versions": STACKS[release].versions, **host_keywords(case)}
    report = tc.check(case["config"], **keywords)
    if report.ok and "error" in verdict:
        # The fault lies in a value that is filled from what only the script knows.
        resolved = tc.resolve(
            case["config"], hidden_size=HIDDEN_SIZE, accelerate_arguments=case.get("accelerate"), **keywords
        )
        report = tc.check(resolved, **keywords)
    assert_agrees(report, verdict)


@rows(lambda row: "launcher" not in row["case"] and "config" in row["verdict"])
def test_resolve_gives_the_run_that_deepspeed_got(release, name):
    case, verdict = RECORDED[release][name]["case"], RECORDED[release][name]["verdict"]
    run = {"world_size": 1, "versions": STACKS[release].versions}
    resolved = tc.resolve(
        case["config"],
        hidden_size=HIDDEN_SIZE,
        accelerate_arguments=case.get("accelerate"),
        **run,
        **host_keywords(case),
    )
    real = tc.Config(verdict["config"])
    # The hosts add this for the optimizer that they pass.
    differences = tc.diff(resolved, real, host="deepspeed", **run)
    assert [each for each in differences if each.path != "zero_allow_untested_optimizer"] == []
    for path in ("amp", "zero_optimization.stage3_prefetch_bucket_size"):
        assert resolved.get(path) == real.get(path)


@pytest.mark.parametrize("release", STACKS)
def test_what_is_built_runs_as_asked(release):
    recorded = RECORDED[release]
    assert recorded["what build gives"]["verdict"]["config"]["zero_optimization"]["stage"] == 3
    fsdp = recorded["what build_launcher gives"]["verdict"]["fsdp"]
    assert fsdp["wraps"] and (fsdp["version"], fsdp["sharding"]) in [(1, "SHARD_GRAD_OP"), (2, False)]


@pytest.mark.parametrize(
    ("name", "rule", "is_lost"),
    [
        ("built config", "launcher-ignored-value", lambda seen: "gradient_clipping" not in seen["config"]),
        ("dynamo without its prefix", "launcher-unknown-key", lambda seen: seen["dynamo"] == "NO"),
        ("FSDP 2", "launcher-unknown-key", lambda seen: seen["fsdp"]["version"] == 1),
    ],
)
@pytest.mark.parametrize("release", ["4.40.2", "4.46.3", "4.57.1"])
def test_a_setting_gets_a_warning_exactly_if_it_is_lost(release, name, rule, is_lost, tmp_path):
    row = RECORDED[release][name]
    report = check_as_script(row["case"], release, tmp_path)
    warned = {finding.rule for finding in report.findings if finding.severity == "warning"}
    assert (rule in warned) == is_lost(row["verdict"])


@pytest.mark.parametrize("release", ["4.40.2", "4.46.3", "4.57.1"])
def test_a_sample_still_does_what_is_recorded(release):
    names = [
        "warm-up from a ratio",
        "no warm-up, left open",
        "flag against the section",
        "strategy in small letters",
    ]
    sample = [RECORDED[release][name] for name in names]
    verdicts = STACKS[release].ask({row["name"]: row["case"] for row in sample})
    assert verdicts == {row["name"]: row["verdict"] for row in sample}
