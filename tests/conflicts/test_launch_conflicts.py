"""`check` reports the conflicts that touch a launch, as surely as the releases are known."""

import json

import pytest

import trainconf as tc

TRAINER = """
from transformers import AutoModelForCausalLM, HfArgumentParser, Trainer, TrainingArguments
from dataclasses import dataclass

@dataclass
class Own:
    model_name_or_path: str = "model"

own, args = HfArgumentParser((Own, TrainingArguments)).parse_args_into_dataclasses()
Trainer(model=AutoModelForCausalLM.from_pretrained(own.model_name_or_path), args=args).train()
"""
PLAIN = "import torch\n"
RECIPE = (
    "model_name_or_path: org/model\nstage: sft\ntemplate: qwen\ndo_train: true\ndataset: a\noutput_dir: out\n"
)


def zero(stage, **more):
    return {"train_batch_size": "auto", "gradient_accumulation_steps": "auto"} | {
        "zero_optimization": {"stage": stage, **more}
    }


@pytest.fixture
def found(tmp_path):
    """The findings about releases of a launch of the Trainer on two processes."""

    def check(pins, flags="", *, files=None, entry="train.sh", **keywords):
        script = f"torchrun --nproc_per_node 2 train.py --output_dir out {flags}\n"
        written = {"train.sh": script, "train.py": TRAINER, "requirements.txt": "\n".join(pins.split())}
        for name, content in (written | (files or {})).items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content))
        report = tc.check(tmp_path / entry, cwd=tmp_path, versions=tmp_path / "requirements.txt", **keywords)
        return [each for each in report.findings if each.rule in ("release-conflict", "model-release")]

    return check


def severities(findings):
    return [each.severity for each in findings]


def test_exact_pins_give_an_error_at_both_lines_with_a_cure(found):
    (finding,) = found("torch==2.4.0 transformers==4.37.2 accelerate==1.2.1")
    assert (finding.severity, finding.line, finding.related[0].line) == ("error", 2, 3)
    assert "dispatch_batches" in finding.message
    cure = finding.message.rpartition("to cure it, install ")[2]
    pins = {"transformers": "transformers==4.37.2", "accelerate": "accelerate==1.2.1"}
    assert found(" ".join(["torch==2.4.0", *(pins | {cure.partition("==")[0]: cure}).values()])) == []


@pytest.mark.parametrize(
    ("accelerate", "expected"),
    [
        ("accelerate>=1.0", ["error"]),
        ("accelerate>=0.30", ["warning"]),
        ("accelerate", ["warning"]),
        ("", ["warning"]),
        ("accelerate>=0.30,<1", []),
        ("accelerate==1.2.1;python_version>'3.9' accelerate==0.30.1;python_version<='3.9'", ["warning"]),
        ("accelerate==1.2.77", ["warning"]),
        ("accelerate==1.3.0.dev0", ["warning"]),
        ("git+https://example.org/accelerate.git", []),
    ],
)
def test_it_is_an_error_only_if_every_allowed_release_fails(found, accelerate, expected):
    assert severities(found(f"torch==2.4.0 transformers==4.37.2 {accelerate}")) == expected


def test_a_warning_names_a_release_that_works(found):
    (finding,) = found("torch==2.4.0 transformers==4.37.2 accelerate>=0.30")
    assert "also allow accelerate==0.34.2" in finding.message


def test_an_unknown_release_is_said_to_be_unknown(found):
    (finding,) = found("torch==2.4.0 transformers==4.37.2 accelerate==9.0.0")
    assert finding.severity == "warning" and "does not know accelerate 9.0.0" in finding.message


def test_code_that_the_launch_never_runs_does_not_count(found):
    assert found("torch==2.4.0 transformers==4.37.2 accelerate==1.2.1", files={"train.py": PLAIN}) == []


@pytest.mark.parametrize(
    ("stage", "steps", "expected"), [(2, 4, ["error"]), (3, 4, ["error"]), (1, 1, []), (2, 1, [])]
)
def test_a_reported_conflict_needs_its_settings(found, stage, steps, expected):
    pins = "torch==2.4.0 transformers==4.46.1 accelerate==1.0.1 deepspeed==0.16.0"
    flags = f"--deepspeed ds.json --gradient_accumulation_steps {steps}"
    assert severities(found(pins, flags, files={"ds.json": zero(stage)})) == expected


def test_a_preset_of_swift_has_its_stage(found):
    pins = "ms-swift==3.0.0 torch==2.4.0 transformers==4.46.1 accelerate==1.0.1 deepspeed==0.16.0"
    script = "NPROC_PER_NODE=2 swift sft --model m --dataset d --gradient_accumulation_steps 4 --deepspeed "
    assert severities(found(pins, files={"train.sh": script + "zero2"})) == ["error"]
    (at_stage_1,) = found(pins, files={"train.sh": script + "zero1"})
    assert "refuses the step" in at_stage_1.message


def test_a_guard_that_is_switched_off_leaves_only_the_declared_requirement(found):
    pins = "llamafactory==0.9.5 torch==2.8.0 transformers==4.54.0 accelerate==1.11.0 peft==0.18.1"
    launch = {"files": {"r.yaml": RECIPE}, "entry": "r.yaml"}
    assert severities(found(pins, **launch)) == ["error"]
    assert severities(found(pins, **launch, env={"DISABLE_VERSION_CHECK": "1"})) == ["warning"]


def test_a_lone_config_is_judged_on_the_newest_allowed_and_only_on_what_is_given():
    def errors(**keywords):
        report = tc.check({"train_batch_size": 8}, **keywords)
        return [each.severity for each in report.findings if each.rule == "release-conflict"]

    assert errors(versions={"deepspeed": "0.14.0", "torch": ">=2.2,<2.5"}) == ["error"]
    assert errors(versions={"deepspeed": "0.14.0", "torch": "2.2.2"}) == []
    assert errors(versions={"deepspeed": "0.14.0"}) == errors(deepspeed="0.14.0") == []


@pytest.mark.parametrize(
    ("transformers", "config", "expected"),
    [
        ("==4.46.3", {"model_type": "qwen3"}, ["error"]),
        ("==4.51.3", {"model_type": "qwen3"}, []),
        ("<4.51", {"model_type": "qwen3"}, ["error"]),
        ("==4.46.3", {"model_type": "qwen3", "auto_map": {"AutoConfig": "own.Config"}}, []),
        ("==4.46.3", {"model_type": "unheard_of"}, []),
        ("==4.42.4", {"model_type": "llama", "rope_scaling": {"rope_type": "llama3"}}, ["error"]),
        ("==4.43.1", {"model_type": "llama", "rope_scaling": {"rope_type": "llama3"}}, []),
    ],
)
def test_a_model_that_came_later(found, transformers, config, expected):
    pins = f"torch==2.6.0 transformers{transformers} accelerate==1.6.0"
    findings = found(pins, "--model_name_or_path model", files={"model/config.json": config})
    assert severities(findings) == expected


def test_a_well_known_model_needs_no_folder(found):
    (finding,) = found(
        "torch==2.6.0 transformers==4.46.3 accelerate==1.6.0", "--model_name_or_path Qwen/Qwen3-8B"
    )
    assert "which came in 4.51.0" in finding.message
