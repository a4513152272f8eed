"""Both sides of a conversion train under the real Trainer on two CPU ranks, and give the same losses."""

import pytest

import trainconf as tc
from support.training import SCRIPT, flags_of, train_each

STEPS = {"max_steps": 5}
# None of these is the Trainer's default, so a value that is not carried over shows in the losses.
BATCH = {"per_device_train_batch_size": 2, "gradient_accumulation_steps": 2}
ADAM = {"lr": 0.02, "betas": [0.8, 0.9], "eps": 1e-4, "weight_decay": 0, "torch_adam": True}
AGREEING = {"learning_rate": 0.02, "adam_beta1": 0.8, "adam_beta2": 0.9, "adam_epsilon": 1e-4}
ZERO_3 = {
    "train_batch_size": 8,
    "train_micro_batch_size_per_gpu": 2,
    "gradient_accumulation_steps": 2,
    "gradient_clipping": 0.05,
    "bf16": {"enabled": False},
    "optimizer": {"type": "AdamW", "params": ADAM},
    "zero_optimization": {"stage": 3, "reduce_bucket_size": 10_000},
}
MACHINE = {"compute_environment": "LOCAL_MACHINE", "num_processes": 2, "num_machines": 1}
FSDP_1 = MACHINE | {
    "distributed_type": "FSDP",
    "mixed_precision": "no",
    "fsdp_config": {
        "fsdp_sharding_strategy": "SHARD_GRAD_OP",
        "fsdp_auto_wrap_policy": "TRANSFORMER_BASED_WRAP",
        # FSDP 1 can do neither without a GPU.
        "fsdp_sync_module_states": False,
        "fsdp_cpu_ram_efficient_loading": False,
    },
}


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")

    def command(launcher, *arguments):
        merged = STEPS | {name: value for each in arguments for name, value in each.items()}
        return ["--config_file", launcher, SCRIPT, *flags_of(merged)]

    def converted(config, to, arguments):
        done = tc.convert(config, to=to)
        return command(done.save(folder)[-1], arguments, done.trainer_arguments)

    zero_3 = tc.save(tc.build_launcher(deepspeed_config=tc.save(ZERO_3, folder), world_size=2), folder)
    fsdp_2 = tc.build_launcher(world_size=2, precision="bf16", fsdp={"activation_checkpointing": True})
    script = BATCH | {"learning_rate": 0.02}
    commands = {
        "zero-3": command(zero_3, BATCH, AGREEING, {"max_grad_norm": 0.05}),
        "zero-3-as-fsdp": converted(zero_3, "fsdp2", {}),
        "without-arguments": command(tc.convert(zero_3, to="fsdp2").save(folder)[-1], script),
        "fsdp-1": command(tc.save(FSDP_1, folder), script),
        "fsdp-1-as-2": converted(FSDP_1, "fsdp2", script),
        "fsdp-1-as-zero": converted(FSDP_1, "deepspeed", script),
        "bf16": command(tc.save(fsdp_2, folder), script, {"bf16": True}),
        "bf16-as-zero": converted(fsdp_2, "deepspeed", script),
    }
    return train_each(commands, folder)


@pytest.mark.parametrize(
    ("before", "after", "stages", "tolerance"),
    [
        ("zero-3", "zero-3-as-fsdp", (3, None), 1e-5),
        ("fsdp-1", "fsdp-1-as-2", (None, None), 1e-5),
        ("fsdp-1", "fsdp-1-as-zero", (None, 2), 1e-5),
        ("bf16", "bf16-as-zero", (None, 3), 5e-3),
    ],
)
def test_the_losses_agree(seen, before, after, stages, tolerance):
    old, new = seen[before], seen[after]
    assert (old["stage"], new["stage"]) == stages and old["precision"] == new["precision"]
    assert new["sharded_layers"] == (new["stage"] is None)
    assert len(old["losses"]) == 5 and old["losses"][-1] < 0.8 * old["losses"][0]
    assert new["losses"] == pytest.approx(old["losses"], rel=tolerance)


def test_each_side_runs_under_its_own_library(seen):
    assert seen["fsdp-1"]["wrapper"] == "FullyShardedDataParallel"
    assert seen["bf16-as-zero"]["checkpointing"]


def test_the_trainers_arguments_are_needed(seen):
    assert seen["without-arguments"]["losses"] != pytest.approx(seen["zero-3"]["losses"], rel=1e-2)
