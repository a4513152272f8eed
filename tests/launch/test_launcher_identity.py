"""`resolve`, `diff`, `run_id` and `schema` on launcher configs."""

import json

import jsonschema_rs
import pytest

import trainconf as tc
from support.command import trainconf

ZERO = tc.Config(
    {
        "distributed_type": "DEEPSPEED",
        "num_processes": 8,
        "mixed_precision": "bf16",
        "deepspeed_config": {"zero_stage": 3, "gradient_accumulation_steps": 2},
    }
)
FSDP = tc.Config({"distributed_type": "FSDP", "num_processes": 4, "fsdp_config": {"fsdp_version": 2}})
RELEASE = {"deepspeed": "0.20.3"}


def with_file(folder, name, **zero):
    (folder / name).write_text(json.dumps({"train_micro_batch_size_per_gpu": 2, "zero_optimization": zero}))
    section = {"deepspeed_config_file": str(folder / name)}
    return {"distributed_type": "DEEPSPEED", "num_processes": 8, "deepspeed_config": section}


def rows(a, b):
    return [(each.path, each.a, each.b) for each in tc.diff(a, b, **RELEASE)]


def test_resolve_gives_the_deepspeed_config_that_will_run(tmp_path):
    assert tc.resolve(ZERO, accelerate_arguments={"batch_size": 4}, **RELEASE) == {
        "train_batch_size": 64,
        "train_micro_batch_size_per_gpu": 4,
        "gradient_accumulation_steps": 2,
        "gradient_clipping": 1.0,
        "zero_optimization": {"stage": 3},
        "bf16": {"enabled": True},
    }
    assert tc.resolve(with_file(tmp_path, "a.json", stage=1), **RELEASE)["train_batch_size"] == 16
    with pytest.raises(tc.ConfigError, match=r"needs accelerate_arguments\.batch_size"):
        tc.resolve(ZERO, **RELEASE)


def test_resolve_writes_out_the_defaults_of_a_launch_without_deepspeed():
    resolved = tc.resolve(FSDP)
    assert resolved["fsdp_config"]["fsdp_reshard_after_forward"] is True
    assert "fsdp_sharding_strategy" not in resolved["fsdp_config"]
    assert tc.diff(FSDP, resolved) == []
    assert tc.resolve(FSDP, world_size=2)["num_processes"] == 2
    assert [each for each in tc.check(resolved).findings if each.severity != "note"] == []


def test_diff_names_each_setting(tmp_path):
    assert rows(ZERO, ZERO.override("deepspeed_config.zero_stage=2", "num_processes=4")) == [
        ("deepspeed_config.zero_stage", 3, 2),
        ("num_processes", 8, 4),
    ]
    assert rows(FSDP, FSDP.override("fsdp_config.offload_params=true")) == [
        ("fsdp_config.fsdp_offload_params", False, True)
    ]
    first, second = with_file(tmp_path, "a.json", stage=1), with_file(tmp_path, "b.json", stage=2)
    assert rows(first, second) == [("zero_optimization.stage", 1, 2)]
    with pytest.raises(tc.ConfigError, match="cannot be compared"):
        tc.diff(FSDP, {"train_batch_size": 4})


@pytest.mark.parametrize(
    ("config", "override", "is_same"),
    [
        (ZERO, "mixed_precision=BF16", True),
        (ZERO, "deepspeed_config.offload_param_device=none", True),
        (ZERO, "fsdp_config.fsdp_version=2", True),
        (ZERO, "main_process_port=29501", True),
        (ZERO, "downcast_bf16=no", True),
        (ZERO, "mixed_precision=fp16", False),
        (ZERO, "num_processes=4", False),
        (ZERO, "deepspeed_config.zero_stage=2", False),
        (ZERO, "deepspeed_config.zero3_init_flag=true", False),
        (ZERO, "deepspeed_config.my_own=1", False),
        (FSDP, "fsdp_config.fsdp_offload_params=false", True),
        (FSDP, "fsdp_config.fsdp_sharding_strategy=NO_SHARD", True),
        (FSDP, "fsdp_config.fsdp_reshard_after_forward=false", False),
        (FSDP, "fsdp_config.fsdp_version=1", False),
    ],
)
def test_an_id_follows_the_effective_settings(config, override, is_same):
    assert (tc.run_id(config, **RELEASE) == tc.run_id(config.override(override), **RELEASE)) == is_same


def test_an_id_follows_the_named_file_and_not_its_name(tmp_path):
    named = [
        with_file(tmp_path, f"{name}.json", stage=stage) for name, stage in zip("abc", (1, 1, 2), strict=True)
    ]
    a, b, c = (tc.run_id(config, **RELEASE) for config in named)
    assert a == b != c
    (tmp_path / "a.json").unlink()
    with pytest.raises(tc.ConfigError, match="no such file"):
        tc.run_id(named[0], **RELEASE)


def test_launcher_ids_are_permanent():
    assert tc.run_id(ZERO, **RELEASE) == "2-53528dc0824452923d46bb24b903c9c4"
    assert tc.run_id(FSDP, params={"seed": 1}) == "2-7e70185d7cae739ced7b60ce106cadb7"


def test_an_id_never_guesses():
    with pytest.raises(TypeError, match="deepspeed"):
        tc.run_id(ZERO)
    with pytest.raises(TypeError, match="world_size"):
        tc.run_id(FSDP.override("~num_processes"))


def test_the_editor_schema_agrees_with_check():
    validator = jsonschema_rs.validator_for(json.loads(trainconf("schema", "launcher").stdout))
    sound = [ZERO, FSDP, tc.resolve(FSDP), tc.build_launcher(world_size=4, fsdp=True, precision="bf16")]
    assert [validator.is_valid(config.to_dict()) for config in sound] == [True] * len(sound)
    for fault in ("num_proceses=2", "mixed_precision=half", "~distributed_type", "deepspeed_config.stage=3"):
        faulty = ZERO.override(fault)
        assert not validator.is_valid(faulty.to_dict()), fault
        assert tc.check(faulty).findings, fault
