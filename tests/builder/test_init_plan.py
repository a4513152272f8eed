"""`plan_init`. Its plans are run under real FSDP in `torch_layer`."""

import copy
import pickle

import pytest
import torch
from omegaconf import OmegaConf
from torch.distributed.fsdp import MixedPrecision, ShardingStrategy

from trainconf import ConfigError, ConfigWarning, InitPlan, plan_init


def test_an_empty_mapping_is_fsdp_for_both_decisions():
    plan = plan_init("meta", fsdp={}, master_weights_dtype=torch.bfloat16)
    assert plan.device == "meta" and plan.fsdp["mixed_precision"]["keep_low_precision_grads"]
    assert pickle.loads(pickle.dumps(plan)) == plan


def test_meta_without_fsdp_falls_back_with_a_warning():
    with pytest.warns(ConfigWarning, match="meta"):
        assert plan_init("meta") == InitPlan(device="cpu", fsdp=None)


def test_mixed_is_meta_beyond_rank_0_and_has_the_targets_own_keys(monkeypatch):
    assert plan_init("mixed", fsdp={}, rank=0) == InitPlan(device="cpu", fsdp={"sync_module_states": True})
    monkeypatch.setenv("RANK", "3")
    assert plan_init("mixed", fsdp={"use_orig_params": True}, target="composer") == InitPlan(
        device="meta",
        fsdp={"use_orig_params": True, "sync_module_states": True, "load_monolith_rank0_only": True},
    )


@pytest.mark.parametrize(
    ("policy", "reduce", "buffer"),
    [("PURE", "bf16", "bf16"), ("default", "fp32", "bf16"), ("FULL", None, None), (None, None, None)],
)
def test_16_bit_weights_keep_a_presets_other_dtypes(policy, reduce, buffer):
    plan = plan_init(fsdp={"mixed_precision": policy}, master_weights_dtype="BF16", target="composer")
    assert plan.fsdp["mixed_precision"] == {
        "param_dtype": None,
        "reduce_dtype": reduce,
        "buffer_dtype": buffer,
        "keep_low_precision_grads": True,
    }


@pytest.mark.parametrize("kind", [dict, OmegaConf.create])
def test_other_keys_are_kept_and_no_argument_changes(kind):
    policy = {"param_dtype": "bf16", "reduce_dtype": "float32", "cast_forward_inputs": True}
    fsdp = kind({"sharding_strategy": "SHARD_GRAD_OP", "mixed_precision": policy})
    before = copy.deepcopy(fsdp)
    assert plan_init("mixed", fsdp=fsdp, master_weights_dtype="amp_bf16").fsdp_keywords() == {
        "sharding_strategy": ShardingStrategy.SHARD_GRAD_OP,
        "sync_module_states": True,
        "mixed_precision": MixedPrecision(
            reduce_dtype=torch.float32, cast_forward_inputs=True, keep_low_precision_grads=True
        ),
    }
    assert fsdp == before


def test_torchs_own_policy_object_is_adapted():
    policy = MixedPrecision(param_dtype=torch.float16, reduce_dtype=torch.float32)
    plan = plan_init(fsdp={"mixed_precision": policy}, master_weights_dtype="fp16")
    expected = MixedPrecision(reduce_dtype=torch.float32, keep_low_precision_grads=True)
    assert plan.fsdp_keywords() == {"mixed_precision": expected} and policy.param_dtype == torch.float16


@pytest.mark.parametrize(
    ("message", "keywords"),
    [
        ("device: .*cpu, meta, mixed", {"device": "cuda"}),
        ("device: ", {"device": None}),
        ("device: ", {"device": "mixed"}),
        ("master_weights_dtype: ", {"master_weights_dtype": "fp8"}),
        ("rank: ", {"rank": -1}),
        ("fsdp: ", {"fsdp": True}),
        ("fsdp.sync_module_states: ", {"device": "mixed", "fsdp": {"sync_module_states": False}}),
        ("fsdp.load_monolith_rank0_only: ", {"fsdp": {"load_monolith_rank0_only": True}}),
        ("fsdp.mixed_precision: ", {"fsdp": {"mixed_precision": "HALF"}}),
        ("precision: ", {"fsdp": {"mixed_precision": "PURE"}}),
    ],
)
def test_refuses_by_name(message, keywords):
    with pytest.raises(ConfigError, match=f"^{message}"):
        plan_init(**keywords)
