"""The settings that the audit varies, and a small set of runs that covers their combinations."""

import functools
import itertools
import random
from collections.abc import Iterator
from typing import Any

# A run names only the factors that are not at their first level, as in `stage=2 accumulation=3`.
Run = dict[str, str]

MAIN = {
    "stage": ["0", "1", "2", "3"],
    "precision": ["fp32", "bf16", "fp16"],
    "accumulation": ["1", "2", "3"],
    "offload": ["none", "optimizer", "both"],
    "gradient_dtype": ["unset", "fp32", "bf16"],
    "clipping": ["off", "reached", "not_reached"],
    "optimizer": ["sgd", "adamw", "torch_adamw", "muon"],
}
SWITCHES = {
    "ranks": ["2", "1"],
    "overlap_comm": ["false", "true"],
    "contiguous_gradients": ["true", "false"],
    "reduce_scatter": ["true", "false"],
    "bucket": ["large", "small"],
    "communication": ["unset", "fp32", "fp16"],
    "divide": ["after", "before", "split"],
    "round_robin_gradients": ["false", "true"],
    "use_multi_rank_bucket_allreduce": ["true", "false"],
    "sub_groups": ["one", "several"],
    "immediate_grad_update": ["unset", "true", "false"],
    "scale": ["dynamic", "fixed", "overflows"],
    "autocast": ["off", "bf16", "fp16"],
    "master_weights": ["fp32", "16_bit"],
    "fetch": ["gather", "all_reduce"],
    "checkpointing": ["off", "reentrant"],
    "loop": ["deepspeed", "trainer"],
}
# What each writes under `zero_optimization`. With a step at every micro batch, ZenFlow is plain AdamW.
FEATURES: dict[str, dict[str, Any]] = {
    "zenflow": {"zenflow": {"select_strategy": "step", "select_interval": 1000, "update_interval": 1}},
    "partial_offload": {"offload_optimizer": {"device": "cpu", "ratio": 0.5}, "sub_group_size": 50},
    "second_copy": {"zero_hpz_partition_size": 2},
    "sequential_fetch": {"stage3_allgather_sequential": True},
    "nothing_kept": {"stage3_max_live_parameters": 0, "stage3_max_reuse_distance": 0},
    "aligned": {"parameter_alignment": True},
    "retained": {"retain_gpu_grad_partition_until_step": True},
}
# Levels that are combined with the main factors, but not with the switches or with each other.
RARE = {"optimizer": ["adam", "adagrad"], "ranks": ["3"], "feature": list(FEATURES)}
COMMON = MAIN | SWITCHES
FACTORS = {
    factor: levels + RARE.get(factor, []) for factor, levels in (COMMON | {"feature": ["none"]}).items()
}

LEARNING_RATE, MOMENTUM, WEIGHT_DECAY = 0.2, 0.5, 0.1
# An epsilon this large keeps Adam from hiding a gradient of the wrong size.
ADAM = {"lr": LEARNING_RATE, "betas": [MOMENTUM, 0.9], "eps": 0.5, "weight_decay": WEIGHT_DECAY}
ADAGRAD = {key: value for key, value in ADAM.items() if key != "betas"}
CLIPPING = {"off": 0.0, "reached": 1.0, "not_reached": 30.0}


# ZenFlow sets the accumulation itself, and updates the columns that it selects with AdamW, unclipped.
_ZENFLOW = ("adamw", "1", "off")


def level(run: Run, factor: str) -> str:
    """The level of a factor in a run."""
    return run.get(factor, FACTORS[factor][0])


def name(run: Run) -> str:
    """A run as text."""
    return " ".join(
        f"{factor}={run[factor]}" for factor in FACTORS if level(run, factor) != level({}, factor)
    )


def parse(text: str) -> Run:
    """The run that `name` wrote."""
    run = dict(word.partition("=")[::2] for word in text.split())
    for factor, value in run.items():
        if value not in FACTORS.get(factor, []):
            raise ValueError(f"the audit has no level {factor}={value}")
    return {factor: value for factor, value in run.items() if value != FACTORS[factor][0]}


def is_meaningful(run: Run) -> bool:
    """Whether each level can take effect beside the others."""
    at = {factor: level(run, factor) for factor in FACTORS}
    stage, precision = int(at["stage"]), at["precision"]
    is_offloaded_adam = at["offload"] != "none" and at["optimizer"] in ("adamw", "adam")
    features = {
        "zenflow": is_offloaded_adam and (at["optimizer"], at["accumulation"], at["clipping"]) == _ZENFLOW,
        "partial_offload": is_offloaded_adam and stage == 3,
        "aligned": stage in (1, 2),
        "retained": stage in (1, 2, 3) and at["offload"] != "none",
    }
    needs = {
        "optimizer": at["optimizer"] != "adagrad"
        or at["offload"] == "none",  # the oracle has no kernel for it
        "feature": features.get(at["feature"], stage == 3),
        "offload": stage == 3 if at["offload"] == "both" else stage > 0,
        "gradient_dtype": precision != "fp32" and (stage > 0 or at["gradient_dtype"] == precision),
        "overlap_comm": stage > 0,
        "contiguous_gradients": stage > 0,
        "reduce_scatter": stage > 0,
        "bucket": stage > 0,
        "divide": stage < 2 or at["reduce_scatter"] == "false",
        "round_robin_gradients": stage in (1, 2),
        "use_multi_rank_bucket_allreduce": stage in (1, 2),
        "sub_groups": stage == 3,
        "immediate_grad_update": precision == "bf16" and stage <= 1,
        "scale": precision == "fp16",
        "autocast": precision == "fp32",
        "master_weights": precision != "fp32" and at["offload"] != "none" and at["optimizer"] == "adamw",
        "fetch": stage == 3,
    }
    return all(met or at[factor] == FACTORS[factor][0] for factor, met in needs.items())


def config(run: Run) -> dict[str, Any]:
    """The DeepSpeed config of a run."""
    at = {factor: level(run, factor) for factor in FACTORS}
    switches = ["overlap_comm", "contiguous_gradients", "reduce_scatter"]
    switches += [key for key in ("round_robin_gradients", "use_multi_rank_bucket_allreduce") if key in run]
    zero: dict[str, Any] = {"stage": int(at["stage"]), **{key: at[key] == "true" for key in switches}}
    # The defaults would allocate gigabytes. The small bucket is smaller than the largest parameter.
    zero["reduce_bucket_size"] = 100 if at["bucket"] == "small" else 1000
    zero["allgather_bucket_size"] = 1000
    if at["stage"] == "3":
        zero["stage3_param_persistence_threshold"] = 20
    if at["stage"] == "3" and at["optimizer"] == "muon":
        zero["reduce_scatter"] = False  # DeepSpeed refuses the pair
    if at["fetch"] == "all_reduce":
        zero["stage3_use_all_reduce_for_fetch_params"] = True
    if at["sub_groups"] == "several":
        zero["sub_group_size"] = 50
    for section, levels in [("offload_optimizer", ("optimizer", "both")), ("offload_param", ("both",))]:
        if at["offload"] in levels:
            zero[section] = {"device": "cpu"}
    zero |= FEATURES.get(at["feature"], {})
    written: dict[str, Any] = {
        "train_micro_batch_size_per_gpu": 32,
        "gradient_accumulation_steps": int(at["accumulation"]),
        "gradient_clipping": CLIPPING[at["clipping"]],
        "zero_optimization": zero,
        "zero_allow_untested_optimizer": True,
        "zero_force_ds_cpu_optimizer": False,
    }
    if at["precision"] == "fp16":
        scale = {"loss_scale": 128} if at["scale"] == "fixed" else {"initial_scale_power": 7}
        written["fp16"] = {"enabled": True, **scale}
    if at["precision"] == "bf16":
        written["bf16"] = {"enabled": True}
    if at["master_weights"] == "16_bit":
        written[at["precision"]][f"{at['precision']}_master_weights_and_grads"] = True
    if at["immediate_grad_update"] != "unset":
        written["bf16"]["immediate_grad_update"] = at["immediate_grad_update"] == "true"
    if at["autocast"] != "off":
        dtype = "bfloat16" if at["autocast"] == "bf16" else "float16"
        written["torch_autocast"] = {"enabled": True, "dtype": dtype}
    if at["gradient_dtype"] != "unset":
        written["data_types"] = {"grad_accum_dtype": at["gradient_dtype"]}
    if at["communication"] != "unset":
        written["communication_data_type"] = at["communication"]
    if at["divide"] == "before":
        written["prescale_gradients"] = True
    if at["divide"] == "split":
        written["gradient_predivide_factor"] = 4.0
    if at["optimizer"] == "muon":
        written["optimizer"] = {"type": "Muon", "params": {**ADAM, "momentum": MOMENTUM}}
    elif at["optimizer"] == "adagrad":
        written["optimizer"] = {"type": "Adagrad", "params": ADAGRAD}
    elif at["optimizer"] == "adam":
        written["optimizer"] = {"type": "Adam", "params": {**ADAM, "adam_w_mode": False}}
    elif at["optimizer"] != "sgd":
        choice = {"torch_adam": True} if at["optimizer"] == "torch_adamw" else {}
        written["optimizer"] = {"type": "AdamW", "params": {**ADAM, **choice}}
    return written


def _cover(candidates: list[Run], groups: list[tuple[str, ...]]) -> Iterator[Run]:
    """Candidates, picked greedily until they hold every combination of levels that any does in each group."""
    holds = [{(group, *(run[factor] for factor in group)) for group in groups} for run in candidates]
    missing = set().union(*holds)
    while missing:
        best = max(range(len(candidates)), key=lambda index: len(holds[index] & missing))
        missing -= holds[best]
        yield parse(name(candidates[best]))


def _draw(generator: random.Random) -> Run:
    run: Run = {}
    for factor, levels in COMMON.items():
        run[factor] = generator.choice([one for one in levels if is_meaningful({**run, factor: one})])
    return run


def _every_main_run() -> list[Run]:
    every = (dict(zip(MAIN, levels, strict=True)) for levels in itertools.product(*MAIN.values()))
    return list(filter(is_meaningful, every))


@functools.cache
def _drawn_runs() -> list[Run]:
    """Muon is left out of these, since its own defects would hide those of the switches."""
    generator = random.Random(0)
    return [run for run in (_draw(generator) for _ in range(1000)) if run["optimizer"] != "muon"]


def small() -> list[Run]:
    """Runs that hold every two levels of the main factors, and every level of a switch at each stage."""
    main = _cover(_every_main_run(), list(itertools.combinations(MAIN, 2)))
    return [*main, *_cover(_drawn_runs(), [("stage", factor) for factor in SWITCHES])]


def rare() -> list[Run]:
    """Runs that hold each rare level beside every level of the main factors but the gradient dtype."""
    plain = [
        run for run in _every_main_run() if run["gradient_dtype"] == "unset" and run["optimizer"] != "muon"
    ]
    groups: list[tuple[str, ...]] = [(factor,) for factor in MAIN]
    runs: list[Run] = []
    for factor, levels in RARE.items():
        for one in levels:
            runs += _cover([run for base in plain if is_meaningful(run := {**base, factor: one})], groups)
    return runs


def full() -> list[Run]:
    """Runs that hold every three levels of the main factors, and at each stage every two levels of any."""
    main = _cover(_every_main_run(), list(itertools.combinations(MAIN, 3)))
    pairs = itertools.combinations([factor for factor in COMMON if factor != "stage"], 2)
    return [*main, *_cover(_drawn_runs(), [("stage", *pair) for pair in pairs])]
