"""Sweeps, beside the usual Python route, the best tuned one and OmegaConf.

Each result has `microseconds_per_point` in its extra info. The peers work on a sample of the grid, and check
less: none of them finds equivalent runs.
"""

import copy
import hashlib
import itertools
import json
import logging
import os
import random
import signal
import subprocess
import sys
import threading
import time
import timeit
from pathlib import Path
from types import SimpleNamespace

import pytest

import trainconf as tc

RELEASE = "0.20.3"
BASE = {
    "train_batch_size": 512,
    "train_micro_batch_size_per_gpu": 4,
    "gradient_clipping": 1.0,
    "steps_per_print": 50,
    "bf16": {"enabled": True},
    "fp16": {"enabled": False, "loss_scale": 0, "loss_scale_window": 500, "initial_scale_power": 15},
    "data_types": {"grad_accum_dtype": "fp32"},
    "optimizer": {
        "type": "AdamW",
        "params": {"lr": 1e-5, "betas": [0.9, 0.98], "eps": 1e-8, "weight_decay": 0.01},
    },
    "scheduler": {
        "type": "WarmupDecayLR",
        "params": {
            "warmup_min_lr": 0,
            "warmup_max_lr": 1e-5,
            "warmup_num_steps": 200,
            "total_num_steps": 5000,
        },
    },
    "zero_optimization": {
        "stage": 3,
        "offload_optimizer": {"device": "none", "pin_memory": True},
        "offload_param": {"device": "none", "pin_memory": True},
        "overlap_comm": True,
        "contiguous_gradients": True,
        "sub_group_size": 1e9,
        "reduce_bucket_size": 2e8,
        "allgather_bucket_size": 2e8,
        "stage3_prefetch_bucket_size": 5e7,
        "stage3_param_persistence_threshold": 1e4,
        "stage3_max_live_parameters": 1e9,
        "stage3_gather_16bit_weights_on_model_save": True,
    },
}
ZERO = "zero_optimization."
AXES = {
    ZERO + "stage": [0, 1, 2, 3],
    (ZERO + "offload_optimizer.device", ZERO + "offload_param.device"): [
        ("none", "none"),
        ("cpu", "none"),
        ("cpu", "cpu"),
    ],
    "train_micro_batch_size_per_gpu": [1, 2, 4, 8, 12, 16],
    ("optimizer.params.lr", "scheduler.params.warmup_max_lr"): [
        (lr, lr) for lr in tc.log_uniform(1e-6, 1e-4, 15)
    ],
    ZERO + "reduce_bucket_size": [5e7, 1e8, 2e8, 5e8, 1e9],
    ZERO + "stage3_prefetch_bucket_size": [1e7, 5e7, 1e8, 5e8],
    "world_size": [8, 16, 24, 32, 64],
}
POINTS = 108_000


@pytest.fixture(scope="module")
def sample():
    """The world size and the nested override of 300 points."""

    def override(values):
        tree = {}
        for key, value in values.items():
            *sections, name = key.split(".")
            section = tree
            for step in sections:
                section = section.setdefault(step, {})
            section[name] = value
        return tree.pop("world_size"), tree

    sweep = tc.Sweep(BASE, AXES, deepspeed=RELEASE)
    return [override(sweep[index].values) for index in random.Random(0).sample(range(POINTS), 300)]


def ours(threads=None):
    return tc.Sweep(BASE, AXES, deepspeed=RELEASE).runs(threads=threads).ids()


def record(benchmark, points, *, is_peer=False):
    """Note the time for each point, and for a peer its ratio to ours. Timing may be switched off."""
    if benchmark.stats is None:
        return
    each = benchmark.extra_info["microseconds_per_point"] = benchmark.stats.stats.min / points * 1e6
    if is_peer:
        benchmark.extra_info["times_slower"] = each / (
            min(timeit.repeat(ours, number=1, repeat=7)) / POINTS * 1e6
        )


def race(benchmark, sample, peer):
    ids = benchmark(lambda: [peer(world_size, override) for world_size, override in sample])
    record(benchmark, len(sample), is_peer=True)
    return ids


@pytest.mark.benchmark(group="sweep: 108,000 points")
@pytest.mark.parametrize("threads", [None, 1], ids=["all cores", "one core"])
def test_runs(benchmark, sample, threads):
    ids = set(benchmark(ours, threads))
    record(benchmark, POINTS)
    assert len(ids) == 22_800
    for world_size, override in sample:
        config, target = tc.merge(BASE, override), {"world_size": world_size, "deepspeed": RELEASE}
        assert tc.check(config, **target).ok == (tc.run_id(config, **target) in ids)


@pytest.mark.benchmark(group="sweep: 108,000 points")
def test_every_id_and_dict(benchmark):
    def work():
        count = 0
        for run in tc.Sweep(BASE, AXES, deepspeed=RELEASE).runs():
            count += len(run.id) == 34 and len(run.config.to_dict()) == len(BASE)
        return count

    assert benchmark(work) == 22_800
    record(benchmark, 22_800)


@pytest.mark.benchmark(group="sweep: the Trainer's arguments")
def test_trainer_axes_beside_config_axes(benchmark):
    """The same grid of rates and batches, written as keys of the config and as the Trainer's arguments."""
    values = [tc.log_uniform(1e-6, 1e-4, 100), [1, 2, 4, 8], [1, 2, 4, 8, 16], tc.uniform(0, 0.1, 25)]
    keys = ["optimizer.params.lr", "train_micro_batch_size_per_gpu", "gradient_accumulation_steps"]
    keys.append("optimizer.params.weight_decay")
    names = ["learning_rate", "per_device_train_batch_size", "gradient_accumulation_steps", "weight_decay"]
    base = tc.Config(BASE).override("~scheduler", "~train_batch_size", *(f"{key}=auto" for key in keys))

    def count(keys):
        axes = {ZERO + "stage": [2, 3], **dict(zip(keys, values, strict=True))}
        return len(tc.Sweep(base, axes, deepspeed=RELEASE, world_size=8).runs(threads=1))

    assert benchmark(count, [f"trainer.{name}" for name in names]) == count(keys) > 90_000
    record(benchmark, 100_000)
    if benchmark.stats is not None:
        by_keys = min(timeit.repeat(lambda: count(keys), number=1, repeat=7))
        benchmark.extra_info["times_config_axes"] = benchmark.stats.stats.min / by_keys


@pytest.mark.benchmark(group="sweep: a script")
def test_script(benchmark):
    script = Path(__file__).parent.parent / "examples/launch/train.sh"
    axes = {"trainer.seed": range(100), "trainer.per_device_train_batch_size": [8], ZERO + "stage": [2, 3]}
    assert len(benchmark(lambda: tc.Sweep(script, axes, deepspeed=RELEASE).runs(threads=1))) == 200
    record(benchmark, 200)


@pytest.mark.benchmark(group="sweep: peers on 300 points")
def test_deepcopy_deepspeed_md5(benchmark, sample, monkeypatch):
    monkeypatch.setenv("DS_ACCELERATOR", "cpu")
    module = pytest.importorskip("deepspeed.runtime.config")
    monkeypatch.setattr(module.dist, "get_rank", lambda *_: 0)
    logging.getLogger("DeepSpeed").setLevel(logging.ERROR)

    def lay_over(config, override):
        for key, value in override.items():
            config[key] = lay_over(config[key], value) if isinstance(value, dict) else value
        return config

    def peer(world_size, override):
        config = lay_over(copy.deepcopy(BASE), override)
        try:
            module.DeepSpeedConfig(
                config, mpu=SimpleNamespace(get_data_parallel_world_size=lambda: world_size)
            )
        except AssertionError:
            return None
        return hashlib.md5(json.dumps(config).encode()).hexdigest()

    assert 150 < len(set(race(benchmark, sample, peer))) < 300


@pytest.mark.benchmark(group="sweep: peers on 300 points")
def test_tuned_merge_jsonschema_xxh3(benchmark, sample):
    jsonschema, orjson, xxhash = map(pytest.importorskip, ["jsonschema_rs", "orjson", "xxhash"])

    def schema(value):
        if isinstance(value, dict):
            properties = {key: schema(item) for key, item in value.items()}
            return {"type": "object", "properties": properties, "additionalProperties": False}
        return {"type": {bool: "boolean", str: "string", list: "array"}.get(type(value), "number")}

    def shared_merge(base, override):
        return base | {k: shared_merge(base[k], v) if type(v) is dict else v for k, v in override.items()}

    validator = jsonschema.validator_for(schema(BASE))

    def peer(world_size, override):
        if BASE["train_batch_size"] % (world_size * override["train_micro_batch_size_per_gpu"]):
            return None
        config = shared_merge(BASE, override)
        text = orjson.dumps(config, option=orjson.OPT_SORT_KEYS)
        return validator.is_valid(config) and xxhash.xxh3_128_hexdigest(text, world_size)

    assert 150 < len(set(race(benchmark, sample, peer))) < 300


@pytest.mark.benchmark(group="sweep: peers on 300 points")
def test_omegaconf_md5(benchmark, sample):
    """It checks nothing."""
    omegaconf = pytest.importorskip("omegaconf").OmegaConf
    base = omegaconf.create(BASE)

    def peer(world_size, override):
        config = omegaconf.to_container(omegaconf.merge(base, override))
        return hashlib.md5(json.dumps([config, world_size], sort_keys=True).encode()).hexdigest()

    assert len(set(race(benchmark, sample, peer))) == 300


def measure(kind, millions):
    """Print the seconds, the runs and the peak bytes of one large sweep. It runs in a process of its own."""
    if kind == "realistic":
        axes = {"params.seed": range(round(millions * 1e6 / POINTS + 0.5)), **AXES}
    else:
        axes = {"params.seed": range(millions * 10), "gradient_clipping": range(1, 1001)}
        axes |= {ZERO + "reduce_bucket_size": range(1, 26), "world_size": [8, 16, 32, 64]}
    sweep = tc.Sweep(BASE, axes, deepspeed=RELEASE)
    start = time.perf_counter()
    runs = sweep.runs()
    seconds = time.perf_counter() - start
    # Unlike getrusage's peak, this one does not start from the parent's.
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    peak = int(status["VmHWM"].split()[0]) << 10
    print(json.dumps({"points": len(sweep), "runs": len(runs), "seconds": seconds, "peak_bytes": peak}))


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.benchmark(group="sweep: ten million points")
@pytest.mark.parametrize("kind", ["realistic", "all distinct"])
def test_ten_million_points(benchmark, kind):
    def child(millions):
        command = [sys.executable, __file__, kind, str(millions)]
        return json.loads(subprocess.run(command, check=True, capture_output=True, timeout=500).stdout)

    small = min((child(1) for _ in range(3)), key=lambda result: result["seconds"])
    large = benchmark.pedantic(child, (10,))
    before, after = (result["seconds"] / result["points"] * 1e6 for result in (small, large))
    # A growth of 1 is linear time.
    benchmark.extra_info.update(large, microseconds_per_point=after, growth_per_point=after / before)
    assert large["points"] >= 10**7 and large["peak_bytes"] < 500 << 20
    assert large["runs"] == (large["points"] // POINTS * 22_800 if kind == "realistic" else 10**7)


@pytest.mark.benchmark(group="sweep: a trillion points")
def test_make_index_and_sample(benchmark):
    def work():
        sweep = tc.Sweep(BASE, {f"params.p{n}": range(10) for n in range(12)}, deepspeed=RELEASE)
        return sweep[-1], list(itertools.islice(sweep.sample(10**9), 10))

    assert set(benchmark(work)[0].params.values()) == {9}


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.benchmark(group="sweep: a trillion points")
def test_ctrl_c(benchmark):
    sweep = tc.Sweep(BASE, {f"params.p{n}": range(10) for n in range(12)}, deepspeed=RELEASE, world_size=8)
    sent = []

    def interrupt():
        sent.append(time.perf_counter())
        signal.raise_signal(signal.SIGINT)

    def seconds_to_stop():
        threading.Timer(1, interrupt).start()
        with pytest.raises(KeyboardInterrupt):
            sweep.runs()
        return time.perf_counter() - sent[-1]

    old = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        benchmark.extra_info["seconds_to_stop"] = benchmark.pedantic(seconds_to_stop)
    finally:
        signal.signal(signal.SIGINT, old)


if __name__ == "__main__":
    measure(sys.argv[1], int(sys.argv[2]))
