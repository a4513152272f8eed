"""Merging, hashing and checking one ordinary config, beside what people use today."""

import copy
import hashlib
import json
import logging
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import jsonschema_rs
import orjson
import pytest
import xxhash
from omegaconf import OmegaConf

import trainconf as tc

FILE = Path(__file__).with_name("workload.json")
BASE = json.loads(FILE.read_text())
OVER = {
    "train_micro_batch_size_per_gpu": 2,
    "optimizer": {"params": {"lr": 1e-4}},
    "zero_optimization": {"stage": 2},
}


def lay_over(target, other):
    for key, value in other.items():
        if isinstance(value, dict) and isinstance(target.get(key), dict):
            lay_over(target[key], value)
        else:
            target[key] = value
    return target


@pytest.mark.parametrize("route", ["trainconf.merge", "Config.merge", "deepcopy + update", "OmegaConf.merge"])
def test_merge(benchmark, route):
    benchmark.group = "merge"
    configs, omega = [tc.Config(BASE), tc.Config(OVER)], [OmegaConf.create(BASE), OmegaConf.create(OVER)]
    routes = {
        "trainconf.merge": lambda: tc.merge(BASE, OVER),
        "Config.merge": lambda: configs[0].merge(configs[1]),
        "deepcopy + update": lambda: lay_over(copy.deepcopy(BASE), OVER),
        "OmegaConf.merge": lambda: OmegaConf.merge(*omega),
    }
    assert tc.Config(benchmark(routes[route])) == routes["deepcopy + update"]()


HASHES = {
    "trainconf": tc.fingerprint,
    "sorted json + md5": lambda config: hashlib.md5(json.dumps(config, sort_keys=True).encode()).hexdigest(),
    "orjson + xxh3": lambda config: xxhash.xxh3_128_hexdigest(
        orjson.dumps(config, option=orjson.OPT_SORT_KEYS)
    ),
}


@pytest.mark.parametrize("route", HASHES)
def test_fingerprint(benchmark, route):
    benchmark.group = "fingerprint a dict"
    assert benchmark(HASHES[route], BASE) == HASHES[route](dict(reversed(BASE.items())))


@pytest.mark.parametrize("step", ["read the dict", "SHA-256 of as many bytes as its JSON"])
def test_floor(benchmark, step):
    """What no check or fingerprint can do without."""
    benchmark.group = "fingerprint a dict"
    if step == "read the dict":
        assert benchmark(tc.Config, BASE) == BASE
    else:
        assert benchmark(lambda text: hashlib.sha256(text).digest(), orjson.dumps(BASE))


@pytest.fixture
def reader(monkeypatch):
    from deepspeed.runtime import config

    logging.getLogger("DeepSpeed").setLevel(logging.ERROR)
    monkeypatch.setattr(config, "dist", SimpleNamespace(get_rank=lambda: 0, get_world_size=lambda: 16))
    return config


@pytest.mark.parametrize("route", ["a sound config", "three faults", "DeepSpeedConfig, which words nothing"])
def test_findings(benchmark, reader, route):
    benchmark.group = "every finding of a dict"
    faults = {"train_batch_size": 100, "gradient_cliping": 1, "zero_optimization": {"overlap_com": True}}
    config = tc.merge(BASE, faults) if route == "three faults" else BASE

    def messages():
        return [finding.message for finding in tc.check(config, world_size=16, deepspeed="0.20.3").findings]

    if route.startswith("DeepSpeed"):
        assert benchmark(reader.DeepSpeedConfig, BASE).gradient_accumulation_steps == 8
    else:
        advice = len(tc.check(BASE, world_size=16, deepspeed="0.20.3").findings)
        assert len(benchmark(messages)) == advice + (3 if route == "three faults" else 0)


@pytest.mark.parametrize("route", ["trainconf", "trainconf, a Config", "DeepSpeedConfig", "jsonschema-rs"])
def test_check(benchmark, reader, route):
    benchmark.group = "check a dict"
    schema = subprocess.run([sys.executable, "-m", "trainconf", "schema"], capture_output=True, timeout=60)
    validator, resident = jsonschema_rs.validator_for(json.loads(schema.stdout)), tc.Config(BASE)
    routes = {
        "trainconf": lambda: tc.check(BASE, world_size=16, deepspeed="0.20.3").ok,
        "trainconf, a Config": lambda: tc.check(resident, world_size=16, deepspeed="0.20.3").ok,
        "DeepSpeedConfig": lambda: reader.DeepSpeedConfig(BASE).gradient_accumulation_steps == 8,
        "jsonschema-rs": lambda: validator.is_valid(BASE),
    }
    assert benchmark(routes[route])


COMMANDS = {
    "trainconf check": ["-m", "trainconf", "check", FILE, "--world-size", "1"],
    "a DeepSpeedConfig script": ["-c", "import sys, deepspeed; deepspeed.DeepSpeedConfig(sys.argv[1])", FILE],
}


@pytest.mark.parametrize("route", COMMANDS)
def test_start(benchmark, route):
    benchmark.group = "check a file in a new process"
    command = [sys.executable, *COMMANDS[route]]
    done = benchmark.pedantic(subprocess.run, [command], {"capture_output": True, "timeout": 120}, rounds=5)
    assert done.returncode == 0
