"""`trainconf show`."""

import json

import pytest

AUTO = """{
  "train_batch_size": "auto", "train_micro_batch_size_per_gpu": "auto", "gradient_accumulation_steps": "auto",
  "bf16": {"enabled": "auto"},
  "zero_optimization": {"stage": 3, "offload_optimizer": {"device": "cpu"}}
}"""
PROGRAM = """from transformers import HfArgumentParser, Trainer, TrainingArguments
(arguments,) = HfArgumentParser(TrainingArguments).parse_args_into_dataclasses()
Trainer(args=arguments).train()
"""
SCRIPT = """BATCH=4
torchrun --nproc_per_node ${N:-8} train.py --deepspeed ds.json \\
  --per_device_train_batch_size $BATCH --gradient_accumulation_steps 2 \\
  --bf16 --learning_rate $LR --max_steps 100
"""


@pytest.fixture
def values(run):
    def values(*arguments):
        shown = json.loads(run("show", *arguments, "--format", "json").out)
        assert shown["version"] == 1
        return shown["launches"][0]["values"]

    return values


def test_a_script(write, values):
    write({"a.sh": SCRIPT, "ds.json": AUTO, "train.py": PROGRAM})
    shown = values("a.sh")
    placed = {
        name: (each["value"], each["file"], each["line"]) for name, each in shown.items() if "file" in each
    }
    assert placed["launcher"] == ("torchrun", "a.sh", 2)
    assert placed["micro_batch"] == (4, "a.sh", 1)
    assert placed["precision"] == ("bf16", "a.sh", 4)
    assert placed["sharding"] == ("ZeRO stage 3", "ds.json", 4)
    assert placed["offload"] == ("optimizer to cpu", "ds.json", 4)
    assert placed["length"] == ("100 steps", "a.sh", 4)
    assert (shown["global_batch"]["value"], shown["global_batch"]["source"]) == (64, "computed")
    assert shown["learning_rate"]["source"] == "unknown" and "$LR" in shown["learning_rate"]["message"]
    given = values("a.sh", "--env", "N=2", "--env", "LR=1e-4")
    assert (given["global_batch"]["value"], given["learning_rate"]["value"]) == (16, 1e-4)
    assert (given["schedule"]["value"], given["schedule"]["library"]) == ("linear", "Transformers")


def test_a_config_that_is_not_there_leaves_its_values_unknown(write, values):
    write({"a.sh": SCRIPT})
    shown = values("a.sh")
    assert {shown[name]["source"] for name in ("sharding", "offload", "optimizer", "schedule")} == {"unknown"}


def test_the_defaults_of_a_program_that_is_not_read_are_unknown(write, values):
    write({"a.sh": SCRIPT, "ds.json": AUTO})
    shown = values("a.sh")
    assert (shown["schedule"]["source"], shown["global_batch"]["value"]) == ("unknown", 64)


def test_a_lone_config(write, values):
    write(
        {
            "ds.json": '{"train_batch_size": 32, "train_micro_batch_size_per_gpu": 2,\n'
            '"fp16": {"enabled": true}}'
        }
    )
    assert values("ds.json")["accumulation"]["source"] == "unknown"
    shown = values("ds.json", "--world-size", 4)
    assert [shown[name]["value"] for name in ("accumulation", "precision", "optimizer")] == [4, "fp16", None]
    assert (shown["processes"]["source"], shown["sharding"]["source"]) == ("option", "default")


def test_a_launcher_file(write, values):
    write(
        {
            "a.yaml": "distributed_type: FSDP\nnum_processes: 4\nmixed_precision: bf16\n"
            "fsdp_config:\n  fsdp_version: 2\n"
        }
    )
    shown = values("a.yaml")
    assert [shown[name]["value"] for name in ("processes", "precision", "sharding")] == [
        4,
        "bf16",
        "FSDP 2, fully sharded",
    ]


def test_text_names_each_launch_and_the_releases(write, run):
    write({"a.sh": SCRIPT + SCRIPT, "ds.json": AUTO, "requirements.txt": "numpy\ndeepspeed==0.16.9\n"})
    lines = [line.split() for line in run("show", "a.sh", "--versions", "project").out.splitlines()]
    assert ["a.sh:", "launch", "2", "of", "2"] in lines
    assert ["deepspeed", "0.16.9", "requirements.txt:2"] in [line[:3] for line in lines]


@pytest.mark.parametrize(("name", "text"), [("a.sh", "echo\n"), ("a.json", '{"name": "x"}'), ("a.json", "{")])
def test_nothing_to_show_is_an_error(name, text, write, run):
    write({name: text})
    done = run("show", name)
    assert (done.status, done.out) == (2, "") and done.err.startswith(f"error: {name}:")


def test_a_recipe(write, values):
    write(
        {"sft.yaml": "model_name_or_path: m\ndataset_name: d\nper_device_train_batch_size: 2\nfp16: true\n"}
    )
    shown = values("sft.yaml")
    assert [(shown[name]["value"], shown[name]["line"]) for name in ("micro_batch", "precision")] == [
        (2, 3),
        ("fp16", 4),
    ]


def test_a_preset_is_shown_where_it_is_named(write, values):
    write({"a.sh": "swift sft --model m \\\n  --deepspeed zero2\n"})
    sharding = values("a.sh")["sharding"]
    assert (sharding["value"], sharding["line"]) == ("ZeRO stage 2", 2)
