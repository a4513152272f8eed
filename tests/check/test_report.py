"""What `check` assumes, and what its report holds."""

import gc
import pickle
import re
import typing
import weakref

import pytest

import trainconf as tc
from support import ROOT
from trainconf._core.check import rule_summaries, rules_page

BASE = tc.Config(
    {"train_micro_batch_size_per_gpu": 2, "optimizer": {"type": "AdamW", "params": {"lr": 1e-4}}}
)
AUTO = tc.Config({"train_micro_batch_size_per_gpu": "auto", "zero_optimization": {"stage": 2}})


def only(config, least="warning", **target):
    shown = ("error", "warning", "note")[: ("error", "warning", "note").index(least) + 1]
    report = tc.check(config, **{"world_size": 1, "deepspeed": "0.20.3", **target})
    (finding,) = [finding for finding in report.findings if finding.severity in shown]
    return finding


def test_a_finding_has_its_line_and_column(tmp_path):
    file = tmp_path / "ds.json"
    file.write_text('{\n  "train_batch_size": 2,\n  "zero_optimization": {"é": 1, "stage": 4}\n}')
    report = tc.check(file, world_size=1)
    assert [(f.rule, f.path, f.line, f.column, f.file) for f in report.findings] == [
        ("unknown-key", "zero_optimization.é", 3, 25, str(file)),
        ("invalid-choice", "zero_optimization.stage", 3, 42, str(file)),
    ]
    assert pickle.loads(pickle.dumps(report.findings)) == report.findings
    with pytest.raises(
        tc.ConfigError, match=r"(?s)ds.json:3:25: .*zero_optimization.é.*ds.json:3:42"
    ) as raised:
        report.raise_for_errors()
    assert (raised.value.key, raised.value.line) == ("zero_optimization.é", 3)


@pytest.mark.parametrize(
    ("override", "hint"),
    [
        ("gradient_acumulation_steps=2", "did you mean gradient_accumulation_steps?"),
        ("Gradient-Clipping=2", "did you mean gradient_clipping?"),
        ("max_grad_norm=2", "did you mean gradient_clipping?"),
        ("overlap_comm=true", "it belongs at zero_optimization.overlap_comm"),
        ("zero_optimization={stage:2,gradient_clipping:1}", "it belongs at gradient_clipping"),
        ("optimizer.eps=1e-8", "it belongs at optimizer.params.eps"),
        ("seed=1", "ignores the key seed"),
        ("aio.thread_count=2", "this release calls it aio.intra_op_parallelism"),
        ("monitors.wandb.enabled=true", "its keys belong one level up"),
    ],
)
def test_an_unknown_key_gets_a_suggestion(override, hint):
    assert only(BASE.override(override)).message.endswith(hint)


def test_an_underscore_marks_a_comment_except_in_a_strict_section():
    assert tc.check(BASE.override("_why=because", "optimizer._why=1"), world_size=1).findings == []
    assert only(BASE.override("fp16={enabled:false,_why:1}")).severity == "error"


def test_patch_releases_differ():
    config = BASE.override("zero_optimization={stage:1,reduce_bucket_size:0}")
    assert [tc.check(config, deepspeed=release).ok for release in ("0.19.5", "0.19.6")] == [True, False]


def test_a_newer_release_is_checked_as_the_newest_with_unknown_keys_as_warnings():
    config = BASE.override("zero_optimization={stage:1,brand_new:1}")
    assert only(config, deepspeed="0.99.0").severity == "warning"
    assert "checked as 0.20.3" in tc.check(config, deepspeed="0.99.0").assumptions


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"deepspeed": "0.8.3"}, "0.8.3 is older than the releases that trainconf knows, 0.9.0 to"),
        ({"deepspeed": "0.16"}, "not a full version number"),
        ({"host": "trainer"}, "host: must be"),
        ({"world_size": 0}, "world_size: must be at least 1"),
        ({"ignore": ["unknown-keys"]}, "did you mean unknown-key"),
        ({"host": "deepspeed", "training_arguments": {}}, "training_arguments"),
    ],
)
def test_a_bad_target_is_refused(keywords, message):
    with pytest.raises(tc.ConfigError, match=message):
        tc.check(BASE, **keywords)


def test_the_defaults_are_the_installed_release_and_an_inferred_host():
    plain, hosted = tc.check(BASE), tc.check(AUTO)
    assert (plain.deepspeed, plain.host, hosted.host) == ("0.20.3", "deepspeed", "transformers")
    assert "(installed)" in plain.assumptions and 'inferred from "auto"' in hosted.assumptions


def test_a_fault_of_one_possible_host_is_a_warning_that_names_it():
    config = AUTO.override("bf16.enabled='true'")
    assert only(config, host="transformers").severity == "error"
    inferred = only(config)
    assert inferred.severity == "warning" and "Trainer" in inferred.message


@pytest.mark.parametrize(
    ("overrides", "severity", "message"),
    [
        (["train_batch_size=12"], "note", "world size 1, 2, 3 or 6"),
        (["train_batch_size=12", "gradient_accumulation_steps=2"], "note", "world size 3"),
        (["train_batch_size=12", "tensor_parallel.autotp_size=2"], "note", "world size 2 or 6"),
        (["train_batch_size=7"], "error", "works at no world size"),
        (["train_batch_size=6", "tensor_parallel.autotp_size=2"], "error", "no world size suits"),
    ],
)
def test_without_a_world_size_it_says_which_work(overrides, severity, message):
    finding = only(BASE.override(*overrides), "note", world_size=None)
    assert finding.severity == severity and message in finding.message


def test_only_sequence_parallelism_divides_the_world_size():
    config = BASE.override("train_batch_size=4", "gradient_accumulation_steps=1")
    assert tc.check(config.override("sequence_parallel_size=2"), world_size=4).ok
    assert not tc.check(config.override("sequence_parallel_size=2"), world_size=4, deepspeed="0.16.9").ok
    assert not tc.check(config.override("tensor_parallel.autotp_size=2"), world_size=4).ok


def test_a_whole_float_is_an_integer_in_a_file_but_not_in_a_dict(tmp_path):
    file = tmp_path / "ds.json"
    file.write_text(
        '{"train_batch_size": 1, "scheduler": {"type": "WarmupLR", "params": {"warmup_num_steps": 4.0}}}'
    )
    assert tc.check(file).ok and not tc.check(tc.load(file)).ok


@pytest.mark.parametrize("size", [True, 2.5, "2", 0, -2])
def test_a_batch_size_is_a_positive_whole_number(size):
    assert only({"train_micro_batch_size_per_gpu": size}).severity == "error"


def test_a_rule_can_be_silenced():
    assert tc.check(BASE.override("amp.enabled=false"), world_size=1, ignore=["removed-key"]).findings == []


def test_rule_names_are_kebab_case_and_their_page_is_current():
    names = [name for name, _ in rule_summaries()]
    assert len(set(names)) == len(names)
    assert all(re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", name) for name in names)
    assert (ROOT / "docs/rules.md").read_text() == rules_page()


def test_a_budget_warns_of_a_run_that_will_not_fit():
    budget = tc.Budget(
        ROOT / "examples/models/llama-2-7b", gpu_memory="40GiB", seq_len=2048, checkpointing=True
    )
    config = BASE.override("bf16.enabled=true")
    finding = only(config.override("zero_optimization.stage=1"), world_size=2, budget=budget)
    assert (finding.rule, finding.severity, finding.path) == (
        "will-not-fit",
        "warning",
        "zero_optimization.stage",
    )
    assert tc.check(config.override("zero_optimization.stage=3"), world_size=16, budget=budget).findings == []


@pytest.mark.parametrize(
    ("overrides", "rule"),
    [
        ("zero_optimization.stage=2 torch_autocast={enabled:true,dtype:fp16}", "autocast-clipping"),
        ("fp16={enabled:false,auto_cast:true}", "auto-cast-without-fp16"),
        ("activation_checkpointing.contiguous_memory_optimization=true", "activation-checkpointing"),
        ("scheduler={type:WarmupDecayLR,params:{total_num_steps:5000}}", "learning-rate-override"),
        ("scheduler={type:WarmupLR,params:{warmup_min_lr:1,warmup_max_lr:1e-4}}", "warmup-shape"),
        ("zero_optimization.overlap_comm=true", "not-switched-on"),
        ("hybrid_engine={enabled:true,inference_tp_size:2}", "parallel-size"),
        ("dump_state=no", "text-as-flag"),
        ("optimizer.params.lr=2e5", "unusual-value"),
        ("allgather_size=100", "unused-feature"),
        ("data_parallel_size=2", "unused-feature"),
        ("optimizer.type=SparseAdam", "optimizer-type"),
        ("zero_optimization={stage:3,elastic_checkpoint:true}", "zero3-saving"),
    ],
)
def test_a_run_that_starts_but_not_as_meant_is_a_warning(overrides, rule):
    finding = only(BASE.override(*overrides.split()))
    assert (finding.rule, finding.severity) == (rule, "warning")


@pytest.mark.parametrize(
    ("overrides", "rule", "path"),
    [
        ("zero_optimization={stage:2,sub_group_size:8}", "no-effect", "sub_group_size"),
        ("zero_optimization={stage:3,offload_param:{device:cpu,nvme_path:x}}", "no-effect", "nvme_path"),
        ("aio.queue_depth=4", "unused-feature", "aio"),
        (
            "zero_optimization.stage=1 fp16={enabled:true,loss_scale:8,hysteresis:3}",
            "unused-feature",
            "hysteresis",
        ),
        ("optimizer={type:Adam,params:{weight_decay:0.1}}", "unusual-value", "type"),
        ("zero_optimization=true", "deprecated-key", "zero_optimization"),
    ],
)
def test_a_setting_without_effect_is_a_note(overrides, rule, path):
    finding = only(BASE.override(*overrides.split()), "note")
    assert (finding.rule, finding.severity, finding.path.split(".")[-1]) == (rule, "note", path)


@pytest.mark.parametrize(
    ("override", "ok"),
    [
        ("zero_optimization={stage:3,leaf_module:{names:one}}", True),
        ("csv_monitor=auto", True),
        ("timers=[a]", True),
        ("timers=true", False),
        ("bf16=null", True),
        ("bfloat16=null", False),
        ("torch_autocast.lower_precision_safe_modules=one", True),
        ("torch_autocast={enabled:true,lower_precision_safe_modules:one}", False),
    ],
)
def test_odd_values_get_the_verdict_that_deepspeed_gave(override, ok):
    assert tc.check(BASE.override(override), world_size=1).ok == ok


def test_a_mapping_is_not_ok_on_releases_that_fail_together():
    report = tc.check(BASE, versions={"deepspeed": "0.14.0", "torch": "2.5.1"})
    assert not report.ok
    assert [finding.rule for finding in report.findings if finding.severity == "error"] == [
        "release-conflict"
    ]


def test_findings_are_what_their_constructors_make_of_the_json():
    report = tc.check(ROOT / "examples/launch/train.sh")
    rows = report.to_dict()["findings"]
    assert any(row["fix"] and row["related"] for row in rows)
    for finding, row in zip(report.findings, rows, strict=True):
        related = tuple(tc.Label(**label) for label in row["related"])
        made = tc.Finding(**row | {"fix": row["fix"] and tc.Fix(**row["fix"]), "related": related})
        assert (finding, hash(finding), repr(finding)) == (made, hash(made), repr(made))
        assert list(vars(finding).items()) == list(vars(made).items())
        with pytest.raises(AttributeError):
            finding.message = ""


@pytest.mark.parametrize(
    ("key", "argument"),
    [
        ("train_micro_batch_size_per_gpu", "per_device_train_batch_size"),
        ("gradient_accumulation_steps", "gradient_accumulation_steps"),
    ],
)
def test_an_auto_that_is_filled_with_a_bad_value_is_not_to_blame(key, argument):
    config = AUTO.merge({key: "auto"})
    report = tc.check(config, training_arguments={argument: 0})
    (finding,) = [
        finding for finding in report.findings if finding.message.startswith(key + " must be a whole")
    ]
    assert finding.message.endswith("but the Trainer fills it with 0") and finding.fix is None
    assert "unfilled-auto" not in [finding.rule for finding in report.findings]
    assert tc.fix(config, training_arguments={argument: 0}, unsafe=True) == config


def test_findings_are_made_once_and_can_be_replaced():
    report = tc.check(BASE.merge({"gradient_cliping": 1}), world_size=1)
    assert report.findings is report.findings
    report.findings, report.label = [], "mine"
    assert (report.findings, report.label) == ([], "mine")


def test_a_report_in_a_cycle_is_freed():
    report = tc.check(BASE, world_size=1)
    report.findings.append(report)
    alive = weakref.ref(report)
    del report
    gc.collect()
    assert alive() is None


def test_a_flag_is_no_world_size_even_after_the_number_one_was():
    assert tc.check(BASE, world_size=1).ok
    with pytest.raises(TypeError, match="world_size"):
        tc.check(BASE, world_size=True)


@pytest.mark.parametrize("function", [tc.check, tc.fix])
@pytest.mark.parametrize("keyword", ["installed", "ignored"])
def test_an_unknown_keyword_is_refused_by_name(function, keyword):
    with pytest.raises(TypeError, match=f"{function.__name__} has no argument {keyword}"):
        function(BASE, **{keyword: None})


@pytest.mark.parametrize("function", [tc.check, tc.fix])
def test_the_types_of_the_keywords_can_be_looked_up(function):
    assert typing.get_type_hints(function)["client_optimizer"] == bool | None
