"""Run ids and `diff`: equal exactly when DeepSpeed would do the same, and in doubt different."""

import hashlib
import struct

import mutations
import oracle
import pytest

import trainconf as tc

TARGET = {"world_size": 2, "deepspeed": "0.20.3"}
BASE = tc.Config(
    {
        "train_micro_batch_size_per_gpu": 2,
        "optimizer": {"type": "AdamW", "params": {"lr": 0.01}},
        "zero_optimization": {"stage": 2, "reduce_bucket_size": 4096, "allgather_bucket_size": 4096},
    }
)

SAME = [
    ("", "train_batch_size=4 gradient_accumulation_steps=1"),
    ("gradient_accumulation_steps=2", "train_batch_size=8"),
    ("", "gradient_clipping=1 _note=hello optimizer.type=adamw Z.stage='2'"),
    ("", "optimizer.params={betas:[0.9,0.999],eps:1e-8,weight_decay:0}"),
    ("", "Z.stage3_prefetch_bucket_size=7 Z.sub_group_size=9"),
    (
        "",
        "Z.offload_param.device=cpu Z.zero_hpz_partition_size=2",
    ),
    ("", "Z.offload_optimizer={device:none,pin_memory:false}"),
    (
        "",
        "Z.allgather_partitions=false Z.overlap_comm=false",
    ),
    ("", "fp16={enabled:false,loss_scale:8,hysteresis:5} bf16.enabled=auto csv_monitor.job_name=x"),
    ("bf16.enabled=true", "bfloat16.enabled='true' fp16={loss_scale:8,initial_scale_power:3}"),
    ("Z.stage=0", "Z={stage:0,reduce_bucket_size:8,reduce_scatter:false,overlap_comm:true}"),
    ("Z.stage=0 bf16.enabled=true", "Z.stage=0 bf16.enabled=true fp16={loss_scale:8,initial_scale_power:3}"),
    ("Z.offload_optimizer.device=cpu", "Z.cpu_offload=true"),
    ("Z.stage=3 Z.stage3_max_live_parameters=5e2", "Z.stage=3 Z.max_live_parameters=500 Z.overlap_comm=true"),
    ("Z.stage=3", "Z.stage=3 Z.allgather_bucket_size=8 Z.round_robin_gradients=true"),
    ("data_types.grad_accum_dtype=fp32", "data_types.grad_accum_dtype=float32"),
]
DIFFERENT = [
    ("", "Z.stage=1"),
    ("", "Z.overlap_comm=true"),
    ("", "gradient_clipping=0"),
    ("", "my_own_key=1"),
    ("", "fp16={enabled:false,auto_cast:true}"),
    ("", "Z.zenflow={}"),
    ("", "optimizer.params.torch_adam=true"),
    # torch's AdamW decays weights by default, and DeepSpeed's does not.
    ("optimizer.params.torch_adam=true", "optimizer.params={torch_adam:true,weight_decay:0}"),
    ("Z.stage=3", "Z.stage=3 Z.stage3_prefetch_bucket_size=7"),
    ("Z.stage=0 bf16.enabled=true", "Z.stage=0 bf16.enabled=true Z.allgather_bucket_size=8"),
    ("torch_autocast.enabled=true", "torch_autocast.enabled=true fp16.loss_scale=8"),
    ("gradient_accumulation_steps=2", "train_micro_batch_size_per_gpu=4"),
]


def changed(overrides):
    return BASE.override(
        *overrides.replace("Z.", "zero_optimization.").replace("Z=", "zero_optimization=").split()
    )


@pytest.mark.parametrize(("a", "b"), SAME)
def test_the_same_in_effect(a, b):
    assert tc.run_id(changed(a), **TARGET) == tc.run_id(changed(b), **TARGET)
    assert tc.diff(changed(a), changed(b), host="deepspeed", **TARGET) == []


@pytest.mark.parametrize(("a", "b"), DIFFERENT)
def test_different_in_effect(a, b):
    assert tc.run_id(changed(a), **TARGET) != tc.run_id(changed(b), **TARGET)
    assert tc.diff(changed(a), changed(b), **TARGET)


def test_equal_ids_give_equal_losses_under_real_deepspeed():
    pairs = [(changed(a), changed(b)) for a, b in SAME]
    generator = mutations.Generator("ids", training=True)
    while len(pairs) < len(SAME) + 25:
        plain = generator.ordinary()
        varied = generator.mutate(tc.merge(plain))
        is_news = tc.fingerprint(plain) != tc.fingerprint(varied)
        works = all(tc.check(config, host="deepspeed", **TARGET).ok for config in (plain, varied))
        if is_news and works and tc.run_id(plain, **TARGET) == tc.run_id(varied, **TARGET):
            pairs.append((plain, varied))
    control = (BASE, changed("gradient_clipping=1e-9"))
    cases = [
        {"config": tc.merge(config), "world_size": 2, "train": True}
        for pair in [control, *pairs]
        for config in pair
    ]
    losses = [verdict.get("losses") or pytest.fail(f"{verdict}") for verdict in oracle.ask("0.20.3", cases)]
    assert losses[0] != losses[1]
    for pair, first, second in zip(pairs, losses[2::2], losses[3::2], strict=True):
        assert first == second, pair


def test_diff_is_empty_exactly_when_the_ids_are_equal():
    generator, equal = mutations.Generator("diff", training=False), 0
    for _ in range(3000):
        plain = generator.ordinary()
        varied = generator.mutate(tc.merge(plain))
        same_id = tc.run_id(plain, **TARGET) == tc.run_id(varied, **TARGET)
        differing = {each.path for each in tc.diff(plain, varied, host="deepspeed", **TARGET)}
        if same_id and differing:
            # `diff` lists every faulty value, and the facts of ids are frozen without the newer faults.
            findings = tc.check(varied, host="deepspeed", **TARGET).findings
            faulty = (each for each in findings if each.rule in ("invalid-choice", "wrong-type"))
            differing -= {each.path for each in faulty if each.severity == "warning"}
        assert same_id == (not differing), (plain, varied)
        equal += same_id
    assert 100 < equal < 2900


def test_the_target_and_the_params_count():
    variants = [
        {},
        {"world_size": 4},
        {"deepspeed": "0.20.2"},
        {"host": "accelerate"},
        {"params": {"seed": 1}},
    ]
    assert len({tc.run_id(BASE, **{**TARGET, **variant}) for variant in variants}) == len(variants)
    assert tc.run_id(BASE, params={}, **TARGET) == tc.run_id(BASE, world_size=2, deepspeed="installed")


def test_under_a_host_auto_and_absent_keys_count_as_written():
    overrides = [
        "",
        "gradient_clipping=auto",
        "gradient_clipping=1",
        "bf16.enabled=auto",
        "bf16.enabled=false",
    ]
    ids = {tc.run_id(changed(text), host="transformers", **TARGET) for text in overrides}
    assert len(ids) == len(overrides)
    assert tc.run_id(changed("steps_per_print=5"), host="transformers", **TARGET) in ids


@pytest.mark.parametrize(
    "keywords", [{"deepspeed": "0.99.0"}, {"deepspeed": None}, {"world_size": None}, {"scheme": 2}]
)
def test_an_id_never_guesses(keywords):
    with pytest.raises((tc.ConfigError, TypeError), match=next(iter(keywords))):
        tc.run_id(BASE, **{**TARGET, **keywords})


def test_the_documented_scheme():
    def digest(data):
        return hashlib.sha256(data).digest()[:16]

    def text(value):
        return b"s" + struct.pack("<I", len(value)) + value.encode()

    def integer(value):
        return b"i" + struct.pack("<q", value)

    zero = [("allgather_bucket_size", 4096), ("reduce_bucket_size", 4096), ("stage", 2)]
    parts = [
        text("0.20.3") + text("deepspeed") + text("") + text("mine") + integer(7),
        b"".join(text(f"zero_optimization.{key}") + integer(value) for key, value in zero),
        text("optimizer.params.lr") + b"d" + struct.pack("<d", 0.01) + text("optimizer.type") + text("adamw"),
        text("gradient_clipping") + integer(0),
    ]
    params = bytes.fromhex(tc.fingerprint({"seed": 1}))
    expected = digest(b"".join(map(digest, parts)) + params + b"".join(map(integer, (2, 4, 2, 1))))
    assert (
        tc.run_id(changed("mine=7 gradient_clipping=0"), params={"seed": 1}, **TARGET)
        == "1-" + expected.hex()
    )


def test_diff_names_each_setting_with_both_values():
    assert tc.diff(BASE, changed("Z.overlap_comm=true gradient_accumulation_steps=4 mine=1"), **TARGET) == [
        tc.Difference("gradient_accumulation_steps", 1, 4),
        tc.Difference("mine", None, 1),
        tc.Difference("train_batch_size", 4, 16),
        tc.Difference("zero_optimization.overlap_comm", False, True),
    ]


def test_diff_needs_no_world_size():
    assert tc.diff(BASE, changed("gradient_accumulation_steps=1")) == []
    assert tc.diff(BASE, changed("gradient_accumulation_steps=2")) == [
        tc.Difference("gradient_accumulation_steps", 1, 2)
    ]


def test_diff_across_releases():
    config = changed("Z.offload_optimizer.device=cpu torch_autocast.enabled=true")
    assert tc.diff(config, deepspeed=("0.16.9", "0.20.3")) == [
        tc.Difference("gradient_clipping", 0.0, 1.0),
        tc.Difference("torch_autocast.enabled", None, True),
        tc.Difference("zero_optimization.offload_optimizer.pin_memory", False, True),
    ]
