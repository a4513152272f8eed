"""What a verdict makes of one release, a range, none, and a release that trainconf does not know."""

import json

import pytest

import trainconf as tc

PLAIN = {"train_micro_batch_size_per_gpu": 1, "zero_optimization": {"stage": 0}}
# Refused from DeepSpeed 0.19.8 on.
REMOVED = PLAIN | {"amp": {"enabled": False}}
# No known release has the first key or takes the second value.
MISSPELT = PLAIN | {"zero_optimization": {"stage": 2, "overlap_com": True}}
BAD_STAGE = PLAIN | {"zero_optimization": {"stage": 4}}
BAD_BATCH = {"train_batch_size": 7, "train_micro_batch_size_per_gpu": 2, "gradient_accumulation_steps": 1}

PROGRAM = """
from transformers import HfArgumentParser, Trainer, TrainingArguments
(arguments,) = HfArgumentParser(TrainingArguments).parse_args_into_dataclasses()
Trainer(args=arguments).train()
"""


@pytest.fixture
def in_script(tmp_path):
    def check(config, versions, flags="", **keywords):
        (tmp_path / "ds.json").write_text(json.dumps(config | {"train_micro_batch_size_per_gpu": "auto"}))
        (tmp_path / "train.py").write_text(PROGRAM)
        (tmp_path / "train.sh").write_text(
            f"torchrun --nproc_per_node 2 train.py --output_dir out --deepspeed ds.json {flags}\n"
        )
        return tc.check(tmp_path / "train.sh", cwd=tmp_path, versions=versions, **keywords)

    return check


def about(report, name):
    """The severity of the gravest finding about a key or flag."""
    found = {finding.severity for finding in report.findings if name in finding.path}
    return next((severity for severity in ("error", "warning") if severity in found), None)


@pytest.mark.parametrize(
    ("pin", "in_a_script", "alone"),
    [
        ("0.19.9", "error", "error"),
        ("0.16.9", None, None),
        (">=0.19.8", "error", "error"),
        (">=0.16", "warning", "error"),
        ("<0.19", None, None),
        (None, "warning", "error"),
    ],
)
def test_a_key_that_later_releases_refuse(in_script, pin, in_a_script, alone):
    versions = {"deepspeed": pin} if pin else {}
    assert about(in_script(REMOVED, versions), "amp") == in_a_script
    assert about(tc.check(REMOVED, versions=versions), "amp") == alone


def test_the_warning_names_the_releases_and_its_fix_must_be_opted_in_to(in_script):
    (finding,) = [each for each in in_script(REMOVED, {"deepspeed": "<0.20"}).findings if each.path == "amp"]
    assert "fails with DeepSpeed 0.19.9, though not with 0.19.7" in finding.message
    assert not finding.fix.safe


def test_what_every_release_refuses_stays_an_error(in_script):
    assert about(in_script(MISSPELT, {}), "overlap_com") == "error"


def test_a_release_that_fails_otherwise_is_no_way_out(in_script):
    config = REMOVED | {"zero_optimization": {"stage": 3, "stage3_module_granularity_threshold": 9}}
    assert about(in_script(config, {}), "amp") == "warning"
    pins = in_script(config, {"deepspeed": "!=0.15.*,!=0.16.*,!=0.17.*,!=0.18.*,!=0.19.*"})
    assert about(pins, "amp") == "error"


@pytest.mark.parametrize(
    ("pin", "severity"),
    [("4.40.2", None), ("5.0.0", "error"), (">=4.51", "error"), (">=4.40", "warning"), ("*", "warning")],
)
def test_a_flag_that_only_some_releases_have(in_script, pin, severity):
    report = in_script(PLAIN, {"transformers": pin}, "--evaluation_strategy no")
    assert about(report, "evaluation_strategy") == severity


def test_each_library_is_tried_by_itself(in_script):
    report = in_script(REMOVED, {}, "--evaluation_strategy no")
    assert (about(report, "amp"), about(report, "evaluation_strategy"), report.ok) == (
        "warning",
        "warning",
        True,
    )


def test_a_flag_that_came_and_went(in_script):
    report = in_script(PLAIN, {}, "--include_tokens_per_second")
    assert about(report, "include_tokens_per_second") == "warning"


@pytest.mark.parametrize(
    ("versions", "dropped", "misspelt"),
    [
        ({"llamafactory": "0.9.5"}, "error", "error"),
        ({"llamafactory": "0.9.0"}, None, "error"),
        ({}, "warning", "error"),
        ({"transformers": ">=4.46"}, "warning", "error"),
        ({"llamafactory": "99.0.0"}, "warning", "warning"),
        ({"llamafactory": "0.1.0"}, None, "warning"),
    ],
)
def test_a_recipe_is_judged_as_a_script_is(tmp_path, versions, dropped, misspelt):
    (tmp_path / "r.yaml").write_text(
        "model_name_or_path: m\noutput_dir: o\nstage: sft\ndo_train: true\nfinetuning_type: lora\n"
        "dataset: d\ntemplate: llama3\nevaluation_strategy: 'no'\nlora_rnak: 3\n"
    )
    report = tc.check(tmp_path / "r.yaml", versions=versions)
    assert (about(report, "evaluation_strategy"), about(report, "lora_rnak")) == (dropped, misspelt)


def test_an_older_release_gets_only_what_is_settled(in_script):
    old = {"deepspeed": "0.8.3"}
    for report in (in_script(BAD_STAGE, old), tc.check(BAD_STAGE, versions=old)):
        assert about(report, "stage") == "warning" and report.ok
        assert any("DeepSpeed 0.8.3" in line for line in report.unchecked)
        assert "older than any known" in report.assumptions
    assert about(tc.check(MISSPELT, versions=old), "overlap_com") == "warning"
    assert about(tc.check(BAD_BATCH, versions=old), "train_batch_size") == "error"
    assert "DeepSpeed <0.8 " in tc.check(PLAIN, versions={"deepspeed": "<0.8"}).assumptions


def test_naming_an_older_release_outright_is_refused():
    with pytest.raises(tc.ConfigError, match="older than the releases"):
        tc.check(PLAIN, deepspeed="0.8.3")


def test_an_older_release_lacks_what_came_later():
    report = tc.check(PLAIN, training_arguments={"eval_strategy": "no"}, versions={"transformers": "4.20.0"})
    assert about(report, "eval_strategy") == "error"


def test_a_newer_release_may_have_more_keys_and_flags():
    launcher = {"compute_environment": "LOCAL_MACHINE", "distributed_type": "NO", "new_key": 1}
    for release, severity in (("99.0.0", "warning"), (">=99", "warning"), ("*", "error")):
        versions = dict.fromkeys(["deepspeed", "accelerate", "transformers"], release)
        assert about(tc.check(MISSPELT, versions=versions), "overlap_com") == severity
        assert about(tc.check(launcher, versions=versions), "new_key") == severity
        misspelt = tc.check(PLAIN, training_arguments={"lerning_rate": 1}, versions=versions)
        assert about(misspelt, "lerning_rate") == severity
        assert about(tc.check(BAD_STAGE, versions=versions), "stage") == "error"


def test_the_report_says_which_releases_it_used_and_why(in_script, tmp_path):
    (tmp_path / "requirements.txt").write_text("deepspeed==0.15.4\ntransformers>=4.40,<4.41\n")
    report = in_script(PLAIN, "project")
    assert f"DeepSpeed 0.15.4 (from {tmp_path}/requirements.txt)" in report.assumptions
    assert "Transformers 4.40.2 (the newest of >=4.40,<4.41, from " in report.assumptions
    assert report.to_dict()["versions"].items() >= {"deepspeed": "0.15.4", "transformers": "4.40.2"}.items()


def test_a_lone_file_names_a_host_that_is_not_current():
    config = PLAIN | {"gradient_clipping": "auto"}
    assert "Transformers" not in tc.check(config).assumptions
    report = tc.check(config, host="transformers", versions={"transformers": "4.46.3", "accelerate": "1.1.1"})
    assert "Transformers 4.46.3 (from versions), Accelerate 1.1.1 (from versions)" in report.assumptions
    assert (
        "Transformers 4.46.9 (from versions), unknown"
        in tc.check(config, versions="transformers==4.46.9").assumptions
    )
    assert "older than any known" in tc.check(config, versions="accelerate==0.18.0").assumptions


def test_upgrade_from_takes_what_versions_takes(in_script, tmp_path):
    def changed(upgrade_from):
        report = in_script(
            PLAIN, {"deepspeed": "0.20.3", "transformers": "4.57.1"}, upgrade_from=upgrade_from
        )
        return sorted(each.message for each in report.findings if each.rule == "changed-default")

    old = tmp_path / "old.txt"
    old.write_text("deepspeed==0.16.9\ntransformers==4.53.0\n")
    of_deepspeed, of_trainer = changed("0.16.9"), changed({"transformers": "4.53.0"})
    assert of_deepspeed and any(message.startswith("optim is now") for message in of_trainer)
    assert changed(old) == changed(str(old)) == sorted(of_deepspeed + of_trainer)
    with pytest.raises(tc.ConfigError, match="is no file or folder"):
        changed("absent.txt")
    with pytest.raises(tc.ConfigError, match="not a full version number"):
        changed("0.16")
