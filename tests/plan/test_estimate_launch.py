"""`estimate` of a script, a recipe or a config, what would make it fit, and budgets that read the same."""

import json
import pickle
import shutil
from pathlib import Path

import pytest

import trainconf as tc
from support import ROOT
from trainconf.cli import main

MODEL = ROOT / "examples/models/llama-3-8b"
ZERO_3 = tc.build(host="transformers", stage=3)
FLAGS = {
    "model_name_or_path": "llama",
    "max_length": 4096,
    "per_device_train_batch_size": 2,
    "gradient_accumulation_steps": 4,
    "gradient_checkpointing": "true",
    "attn_implementation": "eager",
    "bf16": "true",
    "deepspeed": "zero3.json",
}
SAME = {
    "world_size": 8,
    "seq_len": 4096,
    "micro_batch": 2,
    "accumulation": 4,
    "checkpointing": True,
    "attention": "eager",
}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    shutil.copytree(MODEL, tmp_path / "llama")
    (tmp_path / "zero3.json").write_text(json.dumps(ZERO_3.to_dict()))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "cache"))


def write(name, text):
    Path(name).write_text(text)
    return name


def command(processes=8, **changes):
    flags = " ".join(f"--{name} {value}" for name, value in (FLAGS | changes).items() if value is not None)
    return f"torchrun --nproc_per_node {processes} train.py {flags}\n"


def script(before="", **changes):
    return write("train.sh", before + command(**changes))


def report(capsys, *arguments):
    status = main(["estimate", *arguments, "--format=json"])
    return status, json.loads(capsys.readouterr().out)["launches"][0]


def values(launch):
    return {name: each["value"] for name, each in launch["values"].items()}


def test_a_script_needs_nothing_that_it_states():
    expected = tc.estimate(MODEL, ZERO_3, **SAME).peak
    assert tc.estimate(script()).peak == tc.estimate(tc.launches("train.sh")[0]).peak == expected


def test_keywords_win_over_the_launch():
    changed = {
        "world_size": 16,
        "seq_len": 512,
        "micro_batch": 1,
        "checkpointing": False,
        "attention": "sdpa",
    }
    other = ROOT / "examples/models/llama-2-7b"
    assert tc.estimate(other, script(), **changed).peak == tc.estimate(other, ZERO_3, **SAME | changed).peak


def test_a_program_with_a_loop_of_its_own_is_read_by_the_names_of_its_flags():
    expected = tc.estimate(MODEL, None, **SAME, mixed_precision="bf16")
    assert tc.estimate(script(deepspeed=None)).peak == expected.peak


@pytest.mark.parametrize(
    ("recipe", "expected"),
    [
        (
            "model_name_or_path: llama\nstage: sft\nfinetuning_type: lora\nlora_rank: 8\n"
            "dataset: d\nflash_attn: fa2\n"
            "max_length: 99\nper_device_train_batch_size: 2\nbf16: true\noutput_dir: out\n",
            {"seq_len": 2048, "attention": "flash_attention_2", "lora_rank": 8, "checkpointing": True},
        ),
        (
            "base_model: llama\nsequence_len: 4096\nmicro_batch_size: 2\nadapter: qlora\n"
            "load_in_4bit: true\nlora_r: 32\n"
            "lora_target_linear: true\nflash_attention: true\nbf16: true\ndatasets: [{path: d}]\n",
            {
                "seq_len": 4096,
                "attention": "flash_attention_2",
                "lora_rank": 32,
                "quantization": "nf4-double",
            },
        ),
        (
            "model: llama\ntuner_type: full\nmax_length: 512\nattn_impl: eager\n"
            "per_device_train_batch_size: 2\ndeepspeed: zero2\n",
            {"seq_len": 512, "attention": "eager", "sharding": "ZeRO stage 2"},
        ),
        (
            "model_name_or_path: llama\nmax_length: 256\nper_device_train_batch_size: 2\n"
            "use_peft: true\nlora_r: 4\n"
            "attn_implementation: kernels-community/flash-attn2\n",
            {"seq_len": 256, "attention": "flash_attention_2", "lora_rank": 4},
        ),
    ],
    ids=["llamafactory", "axolotl", "swift", "trl"],
)
def test_each_framework_has_its_own_names(recipe, expected, capsys):
    status, launch = report(capsys, write("recipe.yaml", recipe), "--world-size=4")
    assert (status, launch["error"]) == (0, None)
    assert values(launch).items() >= (expected | {"model": "llama", "micro_batch": 2}).items()


@pytest.mark.parametrize(
    ("before", "cache", "revision"),
    [
        ("", "cache", None),
        ("export HF_HOME=$PWD/home\n", "home/hub", None),
        ("", "cache", "v2"),
        ("", "cache", "0abc"),
    ],
)
def test_a_hub_id_is_found_in_the_cache(before, cache, revision, tmp_path):
    folder = tmp_path / cache / "models--some--llama"
    shutil.copytree(MODEL, folder / "snapshots/0abc")
    (folder / "refs").mkdir()
    (folder / "refs" / ("v2" if revision else "main")).write_text("0abc")
    launch = script(before, model_name_or_path="some/llama", model_revision=revision)
    assert tc.estimate(launch).parameters == 8_030_261_248


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model_name_or_path": None, "max_length": None}, "give --model and --seq-len"),
        ({"model_name_or_path": "some/llama"}, "some/llama is neither a folder .* cache; give --model"),
        ({"model_name_or_path": "$MODEL"}, r"\$MODEL .*; give --model"),
        ({"max_length": 0}, "not valid; give --seq-len"),
        ({"per_device_train_batch_size": None}, "give --micro-batch"),
        ({"gradient_accumulation_steps": '"$STEPS"'}, r"\$STEPS .*; give --accumulation"),
        ({"attn_implementation": "flex_attention"}, "flex_attention.*; give --attention"),
        ({"processes": '"$GPUS"'}, r"\$GPUS .*; give --world-size"),
    ],
)
def test_what_is_not_known_is_asked_for(changes, message, capsys):
    with pytest.raises(tc.ConfigError, match=message):
        tc.estimate(script(**changes))
    assert main(["estimate", "train.sh"]) == 2 and "; give --" in capsys.readouterr().err


def test_what_is_assumed_is_said(capsys):
    launch = script(gradient_checkpointing=None, attn_implementation=None)
    assert 'attention="sdpa", padded=false, checkpointing=false' in tc.estimate(launch).notes[-1]
    sources = {
        name: each["source"] for name, each in report(capsys, launch, "--seq-len=64")[1]["values"].items()
    }
    assert sources.items() >= {"model": "launch", "seq_len": "option", "checkpointing": "assumed"}.items()
    assert main(["estimate", launch, "--seq-len=64", "--gpu=H100"]) == 0
    assert capsys.readouterr().out.endswith("with what is assumed above.\n")


def test_a_model_in_memory_keeps_the_dtype_that_it_was_saved_in():
    text = "model_name_or_path: llama\nmax_length: 8\nper_device_train_batch_size: 1\ndtype: auto\n"
    recipe = write("recipe.yaml", text + "use_peft: true\n")
    for dtype, width in [("bfloat16", 2), ("torch.bfloat16", 2), ("float32", 4)]:
        model = json.loads((MODEL / "config.json").read_text()) | {"dtype": dtype}
        estimate = tc.estimate(model, recipe, world_size=1)
        assert round(estimate.weights / estimate.parameters) == width
        assert estimate == tc.estimate(write("config.json", json.dumps(model)), recipe, world_size=1)


def test_a_lone_recipe_may_be_sharded_by_its_launcher(capsys):
    recipe = write(
        "recipe.yaml", "model_name_or_path: llama\nmax_length: 8\nper_device_train_batch_size: 1\n"
    )
    assert report(capsys, recipe, "--world-size=2")[1]["values"]["sharding"]["source"] == "assumed"


def test_training_on_preferences_is_refused_before_any_flag_is_asked_for():
    with pytest.raises(tc.ConfigError, match=r"beta: .* supervised training only"):
        tc.estimate(write("dpo.yaml", "model_name_or_path: llama\nbeta: 0.1\noutput_dir: out\n"))


def test_each_of_several_launches_is_estimated(capsys):
    write("train.sh", command(max_length=None) + command())
    with pytest.raises(tc.ConfigError, match="2 launches"):
        tc.estimate("train.sh")
    assert tc.estimate(tc.launches("train.sh")[1]).peak
    assert main(["estimate", "train.sh"]) == 2
    printed = capsys.readouterr()
    assert "launch 1 of 2" in printed.err and "launch 2 of 2" in printed.out


def test_a_token_in_a_models_name_is_masked(capsys):
    token = "hf_" + "aB3" * 12
    assert main(["estimate", script(model_name_or_path=f"https://user:{token}@host/model")]) == 2
    assert token not in capsys.readouterr().err


@pytest.mark.parametrize(
    ("changes", "first", "as_keywords"),
    [
        (
            {"max_length": 16384, "per_device_train_batch_size": 1},
            ["SDPA in place of eager attention"],
            {"attention": "sdpa"},
        ),
        (
            {"attn_implementation": "sdpa", "per_device_train_batch_size": 8, "max_length": 8192},
            ["micro batch 2 with accumulation 16"],
            {"micro_batch": 2, "accumulation": 16},
        ),
        (
            {
                "attn_implementation": "sdpa",
                "per_device_train_batch_size": 1,
                "gradient_checkpointing": "false",
                "max_length": 12288,
            },
            ["checkpointing"],
            {"checkpointing": True},
        ),
    ],
)
def test_the_cheapest_remedy_comes_first_and_does_fit(changes, first, as_keywords, capsys):
    status, launch = report(capsys, script(**changes), "--gpu=H100")
    assert (status, launch["verdict"], launch["remedies"][0]["changes"]) == (1, "does not fit", first)
    mended = tc.estimate("train.sh", **as_keywords)
    assert (mended.peak, mended.verdict("H100")) == (launch["remedies"][0]["peak"], "fits")


def test_a_higher_stage_is_estimated_as_the_changed_config_would_be(capsys):
    settings = {"attn_implementation": "sdpa", "per_device_train_batch_size": 1, "max_length": 256}
    write("zero1.json", json.dumps(ZERO_3.override("zero_optimization.stage=1").to_dict()))
    _, launch = report(capsys, script(**settings, deepspeed="zero1.json"), "--gpu=30GiB")
    assert launch["remedies"][0]["changes"] == ["ZeRO stage 3"]
    assert launch["remedies"][0]["peak"] == tc.estimate(script(**settings)).peak
    assert len({each["changes"][-1] for each in launch["remedies"]}) == len(launch["remedies"]) > 1


def test_fsdp_is_told_to_reduce_after_each_pass(capsys):
    launcher = tc.save(tc.build_launcher(world_size=8, precision="bf16", fsdp=True), ".")
    _, launch = report(
        capsys, str(launcher), "--model=llama", "--seq-len=256", "--accumulation=4", "--gpu=30GiB"
    )
    assert launch["remedies"][0]["changes"] == ["sync_each_batch"]


def test_a_run_that_fits_or_never_can_has_no_remedy(capsys):
    assert report(capsys, script(max_length=64), "--gpu=H100")[1]["remedies"] == []
    assert main(["estimate", "train.sh", "--gpu=1GiB"]) == 1 and "No change" in capsys.readouterr().out


def test_without_a_file_it_is_plain_training(capsys):
    _, launch = report(capsys, "--model=llama", "--seq-len=64", "--world-size=1")
    assert launch["estimate"]["peak"] == tc.estimate(MODEL, None, world_size=1, seq_len=64).peak


def memory_findings(capsys, *arguments):
    main(["check", *arguments, "--format=json"])
    reports = json.loads(capsys.readouterr().out)["reports"]
    return [
        each["rule"]
        for one in reports
        for each in one["findings"]
        if each["rule"] in ("will-not-fit", "budget-not-checked")
    ]


def test_check_needs_only_the_gpu(capsys):
    assert memory_findings(capsys, script(max_length=16384), "--gpu=H100") == ["will-not-fit"]
    assert memory_findings(capsys, "train.sh", "--gpu=H100", "--attention=sdpa", "--seq-len=8192") == []
    assert memory_findings(capsys, script(max_length=None), "--gpu=H100") == ["budget-not-checked"]
    assert main(["check", "zero3.json", "--gpu=H100"]) == 2 and "--model" in capsys.readouterr().err


def test_one_budget_serves_launches_of_different_sizes():
    budget = pickle.loads(pickle.dumps(tc.Budget(gpu_memory="H100")))
    assert budget == tc.Budget(gpu_memory="H100") and "the launch's model" in repr(budget)
    for length, rules in [(16384, {"will-not-fit"}), (512, set()), (16384, {"will-not-fit"})]:
        findings = tc.check(script(max_length=length), budget=budget, ignore=["missing-file"]).findings
        assert {each.rule for each in findings if each.severity != "note"} == rules
    with pytest.raises(tc.ConfigError, match="budget: a config states no model"):
        tc.Sweep(ZERO_3, {}, deepspeed="0.20.3", budget=budget)


@pytest.mark.parametrize(
    ("name", "mebibytes"), [("L20", 46_068), ("h100 nvl", 95_830), ("RTX 6000 Ada", 49_140)]
)
def test_a_card_has_the_memory_that_its_driver_reports(name, mebibytes):
    assert tc.Budget(gpu_memory=name).gpu_memory == mebibytes << 20


def test_a_sweep_reads_the_length_of_each_point(capsys):
    flags = ["trainer.max_length=512,16384", "--gpu=H100", "--deepspeed=0.20.3", "--manifest=runs.jsonl"]
    assert main(["sweep", script(), *flags]) == 0
    assert "will-not-fit" in capsys.readouterr().out
    _, *runs = Path("runs.jsonl").read_text().splitlines()
    assert len(runs) == 1 and "16384" not in runs[0]
