"""What `convert` carries over, what it says is lost, and what it refuses."""

import itertools
import json
import pickle

import pytest

import trainconf as tc
from support import ROOT
from trainconf.cli import main

EXAMPLES = ROOT / "examples/convert"


def zero(stage=3, more=(), **section):
    config = tc.build(host="transformers", stage=stage, precision="bf16", gradient_clipping="auto")
    return config.merge({"zero_optimization": section}).merge(dict(more))


def fsdp(more=(), **section):
    machines = {"compute_environment": "LOCAL_MACHINE", "num_processes": 8, "num_machines": 1}
    section = {f"fsdp_{name}": value for name, value in section.items()}
    wrapped = {"fsdp_auto_wrap_policy": "TRANSFORMER_BASED_WRAP"} | section
    return (
        machines
        | {"distributed_type": "FSDP", "mixed_precision": "bf16", "fsdp_config": wrapped}
        | dict(more)
    )


TWO_MACHINES = {"num_machines": 2, "machine_rank": 1, "main_process_ip": "node0", "main_process_port": 29500}


def about(done, key):
    return " ".join(line for line in done.lost if key in line.split(": ")[0])


def complaints(done, folder):
    return [each.message for each in tc.check(done.save(folder)[-1]).findings if each.severity != "note"]


@pytest.mark.parametrize(
    ("stage", "precision", "offload"), list(itertools.product([2, 3], ["bf16", "fp16"], ["none", "cpu"]))
)
def test_there_and_back_gives_the_same_run(stage, precision, offload, tmp_path):
    devices = {"offload_optimizer": offload, "offload_params": offload if stage == 3 else "none"}
    config = tc.build(host="transformers", stage=stage, precision=precision, **devices)
    there = tc.convert(config, to="fsdp2", world_size=4)
    back = tc.convert(there.config, to="deepspeed")
    assert there.config["fsdp_config"]["fsdp_reshard_after_forward"] == (stage == 3)
    assert (there.config["mixed_precision"], there.config["num_processes"]) == (precision, 4)
    assert tc.diff(config, back.config) == []
    assert complaints(there, tmp_path) == complaints(back, tmp_path) == []


@pytest.mark.parametrize(
    ("config", "key", "words"),
    [
        (zero(0), "stage", "MULTI_GPU"),
        (zero(1), "stage", "shards the weights too"),
        (zero(more={"zero_optimization": {"stage": "auto"}}), "stage", "stage 2"),
        (
            zero(offload_optimizer={"device": "nvme", "nvme_path": "/nvme"}),
            "offload_optimizer.device",
            "nvme",
        ),
        (zero(offload_param={"device": "cpu"}), "offload_param.device", "together"),
        (zero(zero_hpz_partition_size=4), "zero_hpz_partition_size", "no such feature"),
        (zero(zero_quantized_gradients=True), "zero_quantized_gradients", "no such feature"),
        (zero(stage3_max_live_parameters=5), "stage3_max_live_parameters", "tuning"),
        (zero(more={"data_types": {"grad_accum_dtype": "fp32"}}), "grad_accum_dtype", "mixed_precision"),
        (zero(more={"bf16": {"bf16_master_weights_and_grads": True}}), "bf16_master_weights", "fp32"),
        (zero(more={"bf16": {"enabled": "auto"}}), "bf16.enabled", "--bf16"),
        (zero(more={"wandb": {"enabled": True}}), "wandb.enabled", "report_to"),
        (zero(more={"hybrid_engine": {"enabled": True}}), "hybrid_engine.enabled", "only DeepSpeed"),
        (zero(more={"my_setting": 1}), "my_setting", "the script may"),
        (zero(more={"optimizer": {"type": "Lamb"}}), "optimizer.type", "no Lamb"),
        (zero(more={"optimizer": {"type": "SGD", "params": {"momentum": 0.9}}}), "momentum", "no argument"),
        (
            zero(more={"optimizer": {"type": "Adam", "params": {"weight_decay": 0.1}}}),
            "weight_decay",
            "biases",
        ),
        (zero(more={"scheduler": {"type": "WarmupLR", "params": {}}}), "warmup_type", "logarithm"),
        (
            zero(more={"scheduler": {"type": "WarmupLR", "params": {"warmup_min_lr": 1e-6}}}),
            "min_lr",
            "no argument",
        ),
        (zero(more={"train_batch_size": 64}), "train_batch_size", "multiply to 64"),
    ],
)
def test_what_fsdp_cannot_do_is_named(config, key, words, tmp_path):
    done = tc.convert(config, to="fsdp2", world_size=8)
    assert words in about(done, key)
    assert complaints(done, tmp_path) == []


def test_keys_without_effect_are_not_named():
    idle = zero(
        2, stage3_max_live_parameters=5, contiguous_gradients=True, more={"wandb": {"enabled": False}}
    )
    assert tc.convert(idle, to="fsdp2").lost == tc.convert(zero(2), to="fsdp2").lost


def test_the_script_is_given_what_the_config_decided():
    done = tc.convert(ROOT / "examples/ds_config.json", to="fsdp2", world_size=8)
    assert done.trainer_arguments == {
        "per_device_train_batch_size": 4,
        "gradient_accumulation_steps": 16,
        "max_grad_norm": 1.0,
        "optim": "adamw_torch",
        "adam_beta1": 0.9,
        "adam_beta2": 0.95,
        "adam_epsilon": 1e-8,
        "weight_decay": 0.1,
        "lr_scheduler_type": "linear",
        "learning_rate": 2e-5,
        "warmup_steps": 100,
        "max_steps": 10000,
    }
    assert tc.convert(zero(), to="fsdp2").trainer_arguments == {}


@pytest.mark.parametrize(("release", "norm"), [("0.16.9", 0.0), ("0.20.3", 1.0)])
def test_absent_clipping_is_that_of_the_release(release, norm):
    done = tc.convert({"zero_optimization": {"stage": 3}}, to="fsdp2", deepspeed=release)
    assert done.trainer_arguments["max_grad_norm"] == norm


def test_the_processes_are_kept_derived_or_asked_for():
    batch = {"train_batch_size": 32, "train_micro_batch_size_per_gpu": 2, "gradient_accumulation_steps": 4}
    assert tc.convert(zero(more=batch), to="fsdp2").config["num_processes"] == 4
    assert tc.convert(EXAMPLES / "zero3.yaml", to="fsdp2").config["num_processes"] == 8
    assert tc.convert(EXAMPLES / "zero3.yaml", to="fsdp2", world_size=2).config["num_processes"] == 2
    unknown = tc.convert(zero(), to="fsdp2")
    assert "num_processes" not in unknown.config and "--world-size" in about(unknown, "num_processes")


@pytest.mark.parametrize(
    ("config", "release"),
    [
        (zero(mics_shard_size=4), "0.16.9"),
        (fsdp(TWO_MACHINES, sharding_strategy="HYBRID_SHARD"), None),
        (fsdp(TWO_MACHINES, sharding_strategy=4), None),
    ],
)
def test_groups_of_shards_become_a_mesh(config, release, tmp_path):
    done = tc.convert(config, to="fsdp2", world_size=8, deepspeed=release)
    assert list(done.config["parallelism_config"].values()) == [2, 4]
    assert complaints(done, tmp_path) == []


@pytest.mark.parametrize(
    ("config", "to", "key", "words"),
    [
        (fsdp(sharding_strategy="NO_SHARD"), "fsdp2", "strategy", "MULTI_GPU"),
        (fsdp(reshard_after_forward="SHARD_GRAD_OP"), "fsdp2", "reshard", "ran FULL_SHARD"),
        (fsdp(state_dict_type="LOCAL_STATE_DICT"), "fsdp2", "state_dict", "sharded"),
        (fsdp(forward_prefetch=True), "fsdp2", "forward_prefetch", "no such setting"),
        (fsdp(cpu_ram_efficient_loading=False), "fsdp2", "sync_module_states", "seed"),
        (
            fsdp(auto_wrap_policy="NO_WRAP", activation_checkpointing=True),
            "fsdp2",
            "checkpointing",
            "wrap policy",
        ),
        (fsdp(auto_wrap_policy="SIZE_BASED_WRAP"), "fsdp2", "min_num_params", "more modules"),
        (fsdp(TWO_MACHINES, sharding_strategy="HYBRID_SHARD"), "deepspeed", "strategy", "all processes"),
        (
            fsdp(sharding_strategy="SHARD_GRAD_OP", offload_params=True),
            "deepspeed",
            "offload",
            "only the optimizer",
        ),
        (fsdp(activation_checkpointing=True), "deepspeed", "checkpointing", "--gradient_checkpointing true"),
        (fsdp({"dynamo_config": {"dynamo_backend": "INDUCTOR"}}), "deepspeed", "dynamo", "not pass it on"),
        (fsdp({"mixed_precision": "no"}), "deepspeed", "mixed_precision", "fp32"),
    ],
)
def test_what_differs_from_fsdp_1_is_named(config, to, key, words, tmp_path):
    done = tc.convert(config, to=to)
    assert words in about(done, key)
    assert complaints(done, tmp_path) == []


def test_a_plain_fsdp_1_loses_nothing_and_still_saves_whole_weights():
    done = tc.convert(
        fsdp(transformer_layer_cls_to_wrap="LlamaDecoderLayer", use_orig_params=True), to="fsdp2"
    )
    assert done.lost == []
    assert done.config["fsdp_config"] == {
        "fsdp_version": 2,
        "fsdp_reshard_after_forward": True,
        "fsdp_state_dict_type": "FULL_STATE_DICT",
        "fsdp_auto_wrap_policy": "TRANSFORMER_BASED_WRAP",
        "fsdp_transformer_layer_cls_to_wrap": "LlamaDecoderLayer",
    }


def test_the_launcher_for_deepspeed_keeps_the_machines(tmp_path):
    done = pickle.loads(pickle.dumps(tc.convert(fsdp(TWO_MACHINES), to="deepspeed")))
    config, launcher = done.save(tmp_path / "my configs")
    written = tc.load(launcher)
    assert TWO_MACHINES.items() <= written.to_dict().items() and "mixed_precision" not in written
    assert written["deepspeed_config"]["deepspeed_config_file"] == str(config)
    assert written["deepspeed_config"]["deepspeed_multinode_launcher"] == "standard"


@pytest.mark.parametrize(
    ("config", "to", "message"),
    [
        (zero(), "fsdp", 'to: must be "fsdp2" or "deepspeed"'),
        (zero(), "deepspeed", "for DeepSpeed already"),
        (fsdp(version=2), "fsdp2", "for FSDP 2 already"),
        (zero(more={"zero_optimization": {"stage": 7}}), "fsdp2", "stage: must be 0, 1, 2 or 3"),
        (zero(more={"tensor_parallel": {"autotp_size": 2}}), "fsdp2", "autotp_size: model parallelism"),
        (fsdp(sharding_strategy="FULL"), "fsdp2", "fsdp_sharding_strategy: must be"),
        (fsdp({"mixed_precision": "fp8"}), "deepspeed", "mixed_precision: fp8"),
        (
            fsdp({"parallelism_config": {"parallelism_config_cp_size": 2}}, version=2),
            "deepspeed",
            "cp_size: model",
        ),
        ({"distributed_type": "MULTI_GPU"}, "fsdp2", "only DEEPSPEED and FSDP"),
        ({"name": "my-package", "version": "1.0"}, "fsdp2", "another program's file"),
        (ROOT / "examples/launch/train.sh", "fsdp2", "this is a script"),
    ],
)
def test_refusals_name_their_cause(config, to, message):
    with pytest.raises(tc.ConfigError, match=message):
        tc.convert(config, to=to)


def test_the_command_keeps_the_config_apart_from_the_list(tmp_path, capsys):
    expected = tc.convert(EXAMPLES / "zero3.yaml", to="fsdp2")
    assert main(["convert", str(EXAMPLES / "zero3.yaml"), "--to", "fsdp2"]) == 0
    printed = capsys.readouterr()
    (tmp_path / "new.yaml").write_text(printed.out)
    assert tc.load(tmp_path / "new.yaml") == expected.config
    assert [line.strip() for line in printed.err.splitlines()[1:]] == expected.lost

    flags = ["--to", "deepspeed", "--format", "json", "--out", str(tmp_path)]
    assert main(["convert", str(EXAMPLES / "fsdp1.yaml"), *flags]) == 0
    data = json.loads(capsys.readouterr().out)
    assert tc.load(data["written"][0]) == data["config"] and data["trainer_arguments"]["bf16"] is True
