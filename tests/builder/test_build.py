"""What `build` writes and what it refuses."""

import copy
import inspect
import json
import warnings
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import HealthCheck, event, given, settings
from hypothesis import strategies as st

from trainconf import Config, ConfigError, build, check

ADAMW = {"optimizer": "AdamW", "lr": 1e-3}


def built(**keywords):
    return build(**{"micro_batch": 4} | keywords).to_dict()


def test_the_least_config_states_what_releases_and_hosts_disagree_on():
    assert isinstance(build(micro_batch=4), Config)
    assert built() == {
        "train_micro_batch_size_per_gpu": 4,
        "gradient_accumulation_steps": 1,
        "fp16": {"enabled": False},
        "bf16": {"enabled": False},
        "zero_optimization": {"stage": 0},
        "gradient_clipping": 0,
    }


def test_the_trainer_gets_auto_for_all_that_it_fills():
    assert build(host="transformers", stage=3, optimizer="AdamW", scheduler="WarmupDecayLR").to_dict() == {
        "train_batch_size": "auto",
        "train_micro_batch_size_per_gpu": "auto",
        "gradient_accumulation_steps": "auto",
        "fp16": {"enabled": "auto"},
        "bf16": {"enabled": "auto"},
        "zero_optimization": {"stage": 3, "stage3_gather_16bit_weights_on_model_save": True},
        "optimizer": {
            "type": "AdamW",
            "params": dict.fromkeys(["lr", "betas", "eps", "weight_decay"], "auto"),
        },
        "scheduler": {
            "type": "WarmupDecayLR",
            "params": {"warmup_min_lr": 0, "warmup_type": "linear"}
            | dict.fromkeys(["warmup_max_lr", "warmup_num_steps", "total_num_steps"], "auto"),
        },
        "gradient_clipping": "auto",
    }
    assert build(micro_batch="auto") == build(host="transformers")


def test_accelerate_gets_no_auto_that_it_cannot_fill():
    assert build(host="accelerate", optimizer="AdamW")["optimizer"]["params"] == Config(
        {"lr": "auto", "weight_decay": "auto"}
    )


@pytest.mark.parametrize(
    ("keywords", "expected"),
    [
        ({"world_size": 8, "global_batch": 64, "micro_batch": 2}, [64, 2, 4]),
        ({"world_size": 8, "global_batch": 64}, [64, 8, 1]),
        ({"world_size": 8, "micro_batch": np.int64(2), "accumulation": 3.0}, [48, 2, 3]),
        ({"global_batch": 64, "micro_batch": 2}, [64, 2, None]),
        ({"host": "accelerate", "world_size": 8, "global_batch": 64, "micro_batch": 2}, [64, 2, 4]),
        ({"host": "transformers", "world_size": 8, "micro_batch": 2}, ["auto", 2, "auto"]),
        ({"task": "eval", "world_size": 8, "global_batch": 64}, [64, 8, 1]),
    ],
)
def test_batch(keywords, expected):
    keys = ["train_batch_size", "train_micro_batch_size_per_gpu", "gradient_accumulation_steps"]
    assert json.dumps([build(**keywords).get(key) for key in keys]) == json.dumps(expected)


@pytest.mark.parametrize("name", ["bf16", "BF16", "bfloat16", "amp_bf16", torch.bfloat16])
def test_precision_has_aliases(name):
    assert built(precision=name)["bf16"] == {"enabled": True}


def test_sections_land_where_deepspeed_reads_them():
    config = built(
        world_size=16,
        stage=3,
        precision="fp16",
        loss_scaling={"loss_scale_window": 100},
        accumulation_dtype=torch.float32,
        offload_optimizer="nvme",
        nvme_path=Path("/scratch"),
        quantize_frozen_weights=True,
        hpz_partition_size=8,
        zero={"stage3_max_live_parameters": 3e7},
        activation_checkpointing={"cpu_checkpointing": True, "partition_activations": True},
        hybrid_engine={"inference_tp_size": 2},
        autotuning=True,
        tensorboard=Path("logs"),
        wandb={"project": "p"},
        log_every=10,
        accumulation=4,
        **ADAMW,
    )
    assert json.dumps(config["zero_optimization"]) == json.dumps(
        {
            "stage": 3,
            "offload_optimizer": {"device": "nvme", "pin_memory": True, "nvme_path": "/scratch"},
            "stage3_gather_16bit_weights_on_model_save": True,
            "zero_quantized_nontrainable_weights": True,
            "zero_hpz_partition_size": 8,
            "stage3_max_live_parameters": 30_000_000,
        }
    )
    assert config["fp16"] == {"enabled": True, "loss_scale_window": 100}
    assert config["data_types"] == {"grad_accum_dtype": "fp32"}
    assert config["hybrid_engine"] == {"enabled": True, "inference_tp_size": 2}
    assert config["tensorboard"] == {"enabled": True, "output_path": "logs"}
    assert (config["autotuning"], config["wandb"]) == ({"enabled": True}, {"enabled": True, "project": "p"})
    assert config["steps_per_print"] == 10


def test_none_is_no_offload():
    assert built(offload_optimizer="none", offload_params="none") == built()


def test_an_override_of_one_precision_switches_the_other_off(tmp_path):
    file = tmp_path / "over.json"
    file.write_text('{\n  // the old name of the section\n  "bfloat16": {"enabled": true}\n}')
    assert build(micro_batch=4, precision="fp16", overrides=file) == build(micro_batch=4, precision="bf16")


def test_an_override_of_the_batch_is_solved_with_the_rest():
    config = built(world_size=2, overrides={"train_batch_size": 64})
    assert (config["train_batch_size"], config["gradient_accumulation_steps"]) == (64, 8)


def test_an_override_of_the_optimizer_drops_the_old_ones_arguments():
    config = built(betas=(0.9, 0.95), eps=1e-6, overrides={"optimizer": {"type": "SGD"}}, **ADAMW)
    assert config["optimizer"] == {"type": "SGD", "params": {"lr": 1e-3}}


def test_an_override_of_the_rate_reaches_the_scheduler(tmp_path):
    file = tmp_path / "over.yaml"
    file.write_text("optimizer:\n  params:\n    lr: 1e-4\n")
    config = built(warmup_steps=5, overrides=file, **ADAMW)
    assert config["optimizer"]["params"]["lr"] == config["scheduler"]["params"]["warmup_max_lr"] == 1e-4


def test_an_override_of_the_scheduler_replaces_it():
    scheduler = {"type": "StepLR", "params": {"step_size": 5}}
    assert built(warmup_steps=5, overrides={"scheduler": scheduler}, **ADAMW)["scheduler"] == scheduler


def test_an_override_of_the_stage_brings_what_that_stage_needs():
    assert built(stage=2, overrides={"zero_optimization": {"stage": 3}}) == built(stage=3)


def test_an_override_wins_under_either_spelling_of_a_key():
    overrides = {"zero_optimization": {"gather_16bit_weights_on_model_save": False}}
    assert built(stage=3, overrides=overrides) == built(stage=3, gather_on_save=False)


def test_arguments_are_not_changed():
    keywords = {"stage": 2, "zero": {"reduce_bucket_size": 5e8}, "overrides": {"bfloat16": {"enabled": True}}}
    before = copy.deepcopy(keywords)
    built(**keywords)
    assert repr(keywords) == repr(before)


REFUSALS = [
    ("task", {"task": "evaluate"}),
    ("host", {"host": "deepsped"}),
    ("micro_batch", {"micro_batch": None}),
    *[("micro_batch", {"micro_batch": size}) for size in (0, -4, True, 2.5, "4")],
    ("global_batch", {"world_size": 1, "global_batch": 10}),
    ("world_size", {"world_size": 0}),
    ("micro_batch", {"host": "deepspeed", "micro_batch": "auto"}),
    *[("stage", {"stage": stage}) for stage in (True, "2", 4, -1)],
    ("stage", {"task": "eval", "stage": 2}),
    ("stage", {"task": "eval", "host": "transformers"}),
    ("optimizer", {"task": "eval", **ADAMW}),
    ("offload_params", {"task": "eval", "offload_params": "cpu"}),
    ("zero.reduce_bucket_size", {"task": "eval", "stage": 3, "zero": {"reduce_bucket_size": 1e8}}),
    ("precision", {"precision": "junk"}),
    ("autocast", {"autocast": True}),
    ("autocast", {"autocast": True, "precision": "bf16", "deepspeed": "0.16.9"}),
    ("cast_inputs", {"precision": "bf16", "cast_inputs": True}),
    ("cast_inputs", {"precision": "auto", "cast_inputs": True}),
    ("loss_scaling", {"precision": "bf16", "loss_scaling": {"hysteresis": 2}}),
    ("loss_scaling.hysteresis", {"precision": "fp16", "loss_scaling": {"loss_scale": 8, "hysteresis": 2}}),
    ("loss_scaling.enabled", {"precision": "fp16", "loss_scaling": {"enabled": False}}),
    ("loss_scaling.initial_scale_power", {"precision": "fp16", "loss_scaling": {"initial_scale_power": 48}}),
    ("accumulation_dtype", {"precision": "bf16", "accumulation_dtype": "fp32"}),
    ("offload_optimizer", {"offload_optimizer": "cpu"}),
    ("offload_optimizer", {"stage": 2, "offload_optimizer": True}),
    ("offload_optimizer", {"stage": 2, "offload_optimizer": "nvme", "nvme_path": "/scratch"}),
    ("offload_params", {"stage": 2, "offload_params": "cpu"}),
    ("nvme_path", {"stage": 3, "offload_params": "nvme"}),
    ("nvme_path", {"stage": 3, "offload_params": "cpu", "nvme_path": "/scratch"}),
    ("pin_memory", {"stage": 3, "pin_memory": True}),
    ("gather_on_save", {"stage": 2, "gather_on_save": True}),
    ("quantize_frozen_weights", {"stage": 2, "quantize_frozen_weights": True}),
    ("quantize_frozen_weights", {"stage": 3, "offload_params": "cpu", "quantize_frozen_weights": True}),
    *[
        ("hpz_partition_size", {"stage": 3, "world_size": ranks, "hpz_partition_size": size})
        for ranks, size in [(2, 8), (12, 8), (2, 0), (8, 8), (None, 8)]
    ],
    ("zero.stage", {"zero": {"stage": 2}}),
    ("zero.cpu_offload", {"stage": 2, "zero": {"cpu_offload": False}}),
    ("zero.overlap_com", {"stage": 2, "zero": {"overlap_com": True}}),
    ("zero.reduce_bucket_size", {"stage": 2, "zero": {"reduce_bucket_size": "large"}}),
    ("zero.reduce_bucket_size", {"zero": {"reduce_bucket_size": 1e8}}),
    ("zero.stage3_max_live_parameters", {"stage": 2, "zero": {"stage3_max_live_parameters": 1e9}}),
    ("optimizer", {"optimizer": "bogus", "lr": 1e-3}),
    ("optimizer", {"optimizer": "OneBitAdam", "lr": 1e-3}),
    ("optimizer", {"optimizer": "Lamb", "lr": 1e-3, "stage": 1}),
    ("lr", {"optimizer": "AdamW"}),
    ("lr", {"optimizer": "AdamW", "lr": "1e-4"}),
    ("lr", {"optimizer": "AdamW", "lr": -1}),
    ("lr", {"lr": 1e-3}),
    ("lr", {"warmup_steps": 10}),
    ("betas", {"betas": (0.9, 1.0), **ADAMW}),
    ("betas", {"optimizer": "SGD", "lr": 1e-3, "betas": (0.9, 0.99)}),
    ("betas", {"host": "accelerate", "optimizer": "AdamW", "betas": "auto"}),
    ("optimizer_params.lr", {"optimizer_params": {"lr": 1}, **ADAMW}),
    ("optimizer_params.max_grad_norm", {"optimizer_params": {"max_grad_norm": 1}, **ADAMW}),
    ("scheduler", {"scheduler": "bogus"}),
    ("warmup_steps", {"scheduler": "WarmupLR", "warmup_steps": 0, **ADAMW}),
    ("warmup_steps", {"scheduler": "StepLR", "warmup_steps": 5}),
    ("total_steps", {"scheduler": "WarmupDecayLR", **ADAMW}),
    ("total_steps", {"warmup_steps": 5, "total_steps": 50, **ADAMW}),
    ("scheduler_params", {"scheduler_params": {"gamma": 0.5}}),
    ("gradient_clipping", {"gradient_clipping": -1}),
    (
        "activation_checkpointing.contiguous_memory_optimization",
        {"activation_checkpointing": {"partition_activations": True, "contiguous_memory_optimization": True}},
    ),
    ("activation_checkpointing.partition", {"activation_checkpointing": {"partition": True}}),
    ("hybrid_engine.enabled", {"hybrid_engine": {"enabled": False}}),
    ("flops_profiler.step", {"flops_profiler": {"step": 3}}),
    ("log_every", {"log_every": 0}),
    ("log_every", {"host": "transformers", "log_every": 10}),
    ("overrides.zero_optimization", {"overrides": {"zero_optimization": None}}),
    ("overrides.amp", {"overrides": {"amp": {"enabled": True}}}),
    ("overrides.gradient_accumulation_dtype", {"overrides": {"gradient_accumulation_dtype": "fp32"}}),
    ("overrides.train_batch_size", {"overrides": {"train_batch_size": "many"}}),
]


@pytest.mark.parametrize(("keyword", "keywords"), REFUSALS, ids=[str(keywords) for _, keywords in REFUSALS])
def test_refuses_by_name(keyword, keywords):
    with pytest.raises(ConfigError) as refusal:
        built(**keywords)
    message, (option, _, inner) = str(refusal.value), keyword.partition(".")
    assert refusal.value.key == keyword and message.startswith(option) and inner in message
    assert not inner or f"{inner}: {inner}" not in message


def test_takes_keywords_only_and_no_strangers():
    with pytest.raises(TypeError):
        build(3)
    with pytest.raises(TypeError, match="gradient_accumulate_steps"):
        build(micro_batch=1, gradient_accumulate_steps=8)


VALUES = {
    "task": ["eval"],
    "host": ["deepspeed", "transformers", "accelerate"],
    "deepspeed": ["0.14.5", "0.17.6", "0.19.9"],
    "world_size": [1, 16],
    "global_batch": [128, "auto"],
    "micro_batch": [2, "auto"],
    "accumulation": [4, "auto"],
    "precision": ["fp32", "fp16", "bf16", "auto"],
    "autocast": [True],
    "cast_inputs": [True],
    "loss_scaling": [{"loss_scale": 64}, {"initial_scale_power": 12}],
    "accumulation_dtype": ["fp32", "bf16"],
    "stage": [1, 2, 3],
    "offload_optimizer": ["cpu", "nvme"],
    "offload_params": ["cpu", "nvme"],
    "nvme_path": ["/scratch"],
    "pin_memory": [False],
    "gather_on_save": [False],
    "quantize_frozen_weights": [True],
    "hpz_partition_size": [8],
    "zero": [{"overlap_comm": False}, {"reduce_bucket_size": "auto"}, {"stage3_max_reuse_distance": 1e8}],
    "optimizer": ["Adam", "AdamW", "Lion", "Lamb", "Adagrad", "SGD"],
    "lr": [3e-4, "auto"],
    "betas": [(0.8, 0.9), "auto"],
    "eps": [1e-6],
    "weight_decay": [0.1],
    "optimizer_params": [{"torch_adam": True}],
    "scheduler": ["WarmupLR", "WarmupDecayLR", "WarmupCosineLR"],
    "warmup_steps": [7, "auto"],
    "total_steps": [700],
    "scheduler_params": [{"warmup_type": "log"}],
    "gradient_clipping": [0.5, "auto"],
    "activation_checkpointing": [{"partition_activations": True}],
    "hybrid_engine": [True],
    "autotuning": [True],
    "flops_profiler": [True],
    "tensorboard": ["logs"],
    "wandb": [True],
    "csv": ["logs"],
    "log_every": [10],
    "versions": [{"deepspeed": "0.16.9"}],
    "overrides": [{"wall_clock_breakdown": True}, {"bf16": {"enabled": True}}],
}
CHOICES = [(keyword, value) for keyword, values in VALUES.items() for value in values]


def test_the_property_below_covers_every_keyword():
    assert set(VALUES) == set(inspect.signature(build).parameters)


@settings(
    max_examples=100, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
@given(st.permutations(CHOICES))
def test_whatever_is_built_passes_check_and_the_rest_is_refused_by_name(choices):
    """Adds one keyword after another and keeps those that are taken, so as to reach large combinations."""
    keywords = {"micro_batch": 1, **ADAMW}
    for keyword, value in choices:
        trial = keywords | {keyword: value}
        try:
            with warnings.catch_warnings(record=True) as warned:
                warnings.simplefilter("always")
                config = build(**trial)
        except ConfigError as refusal:
            assert refusal.key.partition(".")[0] in VALUES, (trial, refusal)
            continue
        keywords = trial
        run = {name: trial.get(name) for name in ("world_size", "deepspeed", "versions")}
        for host in (trial.get("host"), None):
            grave = [f for f in check(config, host=host, **run).findings if f.severity != "note"]
            assert all((f.rule, f.severity) == ("release-defect", "warning") for f in grave), trial
            assert warned or not grave or host is None, trial
    event(f"{len(keywords) // 5 * 5} keywords")
