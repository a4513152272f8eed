"""Model states against the ZeRO paper, and against the tensors that real DeepSpeed holds."""

import pytest
from memory.common import TINY, config
from memory.recordings import measured, on_two_ranks

import trainconf as tc

# Rajbhandari et al., arXiv:1910.02054, Table 1: GB at stages 1, 2 and 3 for 7.5B, 128B and 1T parameters.
TABLE_1 = {
    1: "120 120 120  2048 2048 2048  16000 16000 16000",
    4: "52.5 41.3 30  896 704 512  7000 5500 4000",
    16: "35.6 21.6 7.5  608 368 128  4750 2875 1000",
    64: "31.4 16.6 1.88  536 284 32  4187 2218 250",
    256: "30.4 15.4 0.47  518 263 8  4046 2054 62.5",
    1024: "30.1 15.1 0.12  513 257 2  4011 2013 15.6",
}


@pytest.mark.parametrize("world_size", TABLE_1)
def test_table_1_of_the_zero_paper(world_size):
    columns = [(count, stage) for count in (7.5e9, 128e9, 1e12) for stage in (1, 2, 3)]
    for (count, stage), printed in zip(columns, TABLE_1[world_size].split(), strict=True):
        settings = config(stage, precision="fp16")
        ours = tc.estimate(None, settings, parameters=count, world_size=world_size, seq_len=1)
        # The paper rounds some cells and cuts others.
        last_digit = 10 ** -len(printed.partition(".")[2])
        assert abs(ours.model_states / 1e9 - float(printed)) < last_digit


def case(stage, *, precision="bf16", top=None, options=None, **zero):
    """Small buckets and few tokens, so that the model states are nearly all there is."""
    lean = {"stage3_prefetch_bucket_size": 0, "stage3_max_reuse_distance": 0}
    zero = {"reduce_bucket_size": 10_000, **(lean | {PERSISTENCE: 0} if stage == 3 else {}), **zero}
    # With these, torch's optimizers serve everywhere and nothing is compiled.
    top = {"zero_force_ds_cpu_optimizer": False, "zero_allow_untested_optimizer": True, **(top or {})}
    settings = config(stage, accumulation=2, precision=precision, top=top, **zero)
    return {"model": TINY, "config": settings, "seq_len": 2, "options": options or {}}


PERSISTENCE = "stage3_param_persistence_threshold"
CPU = {"device": "cpu", "pin_memory": False}
FP32_SUMS = {"data_types": {"grad_accum_dtype": "fp32"}}
ALL_BF16 = {"bf16": {"enabled": True, "bf16_master_weights_and_grads": True, "bf16_optimizer_states": True}}
LORA = {"lora_rank": 32, "lora_targets": "all-linear"}

STATES = {
    **{f"stage {stage}": case(stage) for stage in range(4)},
    **{f"stage {stage}, fp32": case(stage, precision="fp32") for stage in range(4)},
    **{f"stage {stage}, fp32 sums": case(stage, top=FP32_SUMS) for stage in (1, 2, 3)},
    **{f"stage {stage}, offload": case(stage, offload_optimizer=CPU) for stage in (1, 2, 3)},
    **{f"stage {stage}, all bf16": case(stage, top=ALL_BF16) for stage in (2, 3)},
    **{f"stage {stage}, LoRA": case(stage, options=LORA) for stage in (2, 3)},
    "stage 2, offload, fp32 sums": case(2, offload_optimizer=CPU, top=FP32_SUMS),
    "stage 3, both offloads": case(3, offload_optimizer=CPU, offload_param=CPU),
    "SGD": case(2, top={"optimizer": {"type": "SGD", "params": {"lr": 0.1, "fused": True}}}),
    "momentum": case(2, top={"optimizer": {"type": "SGD", "params": {"lr": 0.1, "momentum": 0.9}}}),
}
BUFFERS = {
    "stage 1, large bucket": case(1, reduce_bucket_size=700_000),
    "stage 2, overlap": case(2, reduce_bucket_size=200_000, overlap_comm=True),
    "stage 3, large bucket": case(3, reduce_bucket_size=700_000),
    "stage 3, prefetch": case(3, stage3_prefetch_bucket_size=50_000),
    "stage 3, reuse": case(3, stage3_max_reuse_distance=360_000),
    "stage 3, persistence": case(3, **{PERSISTENCE: 20_000}),
    "stage 3, sub-groups": case(3, sub_group_size=40_000),
    "stage 2, activations": case(2) | {"seq_len": 128},
    "stage 3, checkpointing": case(3, options={"checkpointing": True}) | {"seq_len": 128},
}
CASES = STATES | BUFFERS
SAMPLE = ["stage 1, fp32", "stage 2, offload", "stage 3, prefetch"]


@pytest.fixture(scope="module")
def ranks(tmp_path_factory):
    pytest.importorskip("peft")
    folder = tmp_path_factory.mktemp("ranks")
    return measured(
        "deepspeed", CASES, SAMPLE, lambda cases: on_two_ranks("deepspeed_ranks.py", cases, folder)
    )


def estimate(name):
    model, settings, seq_len, options = CASES[name].values()
    return tc.estimate(model, settings, world_size=2, gpus_per_node=1, seq_len=seq_len, reserve=0, **options)


# On a CPU rank, the GPU's memory and the host's are one.
@pytest.mark.parametrize("name", STATES)
def test_model_states_are_what_deepspeed_holds(ranks, name):
    ours = estimate(name)
    for rank in ranks[name]:
        assert ours.model_states + ours.host_memory == pytest.approx(rank["held"], rel=0.05)


@pytest.mark.parametrize("name", CASES)
def test_the_peak_covers_a_whole_step_closely(ranks, name):
    ours = estimate(name)
    real = max(rank[phase] for rank in ranks[name] for phase in ("backward", "step"))
    assert 0.95 <= (ours.peak + ours.host_memory) / real <= 1.2
