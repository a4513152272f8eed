"""The questions behind the digests in `configs.jsonl` and `keys.jsonl`.

The answers were recorded from version 0.1.0 and cannot be recorded again, so nothing here may change.
"""

import hashlib

import trainconf as tc

PATCHES = {"0.14": 6, "0.15": 5, "0.16": 10, "0.17": 7, "0.18": 10, "0.19": 10}
RELEASES = [f"{minor}.{patch}" for minor, count in PATCHES.items() for patch in range(count)]
RELEASES += ["0.20.2", "0.20.3"]
HOSTS = ["deepspeed", "transformers", "accelerate"]

# Each key is given each of these, which shows how it converts and refuses values.
ORDINARY_VALUES = [True, False, 8, 0.5, "word"]
ODD_VALUES = [None, 0, 1, -1, 2.0, "auto", "8", "0.5", "true", "", [], [8], ["word"], {}, {"mine": 1}]

# Each key is set beside each of these, which shows when it has no effect.
SURROUNDINGS = [
    {"zero_optimization.stage": 0},
    {"zero_optimization.stage": 2},
    {"zero_optimization.stage": 3},
    {"zero_optimization.stage": 0, "bf16.enabled": True},
    {"zero_optimization.stage": 0, "compile.deepcompile": True},
    {"torch_autocast.enabled": True, "autotuning.enabled": True},
    {
        "zero_optimization.stage": 3,
        "zero_optimization.offload_optimizer.device": "cpu",
        "zero_optimization.offload_param.device": "cpu",
    },
]


def digest(ids):
    return hashlib.sha256(" ".join(ids).encode()).hexdigest()[:16]


def scheme_1(config, release, host):
    return tc.run_id(config, world_size=2, deepspeed=release, host=host, scheme=1)


def under_every_release(config):
    return digest(scheme_1(config, release, host) for release in RELEASES for host in HOSTS)


def nested(settings):
    config = {"train_micro_batch_size_per_gpu": 1}
    for path, value in settings.items():
        *sections, name = path.split(".")
        section = config
        for step in sections:
            section = section.setdefault(step, {})
        section[name] = value
    return config


def key_probes(key, switches, own_values):
    """Configs that set one key, each with a host. `switches` are the settings that make the key count."""
    usual, every = ORDINARY_VALUES + own_values, ORDINARY_VALUES + ODD_VALUES + own_values
    at_stage = [{"zero_optimization.stage": stage, **switches} for stage in range(4)]
    questions = [
        *((surrounding, "deepspeed", usual) for surrounding in SURROUNDINGS + at_stage[:2]),
        (at_stage[2], "deepspeed", every),
        (at_stage[3], "deepspeed", every),
        (at_stage[3], "transformers", every),
        (at_stage[3], "accelerate", [*usual, "auto"]),
        ({}, "transformers", [*usual, "auto"]),
    ]
    return [(nested({**beside, key: value}), host) for beside, host, values in questions for value in values]


def of_key(probes, release):
    return digest(scheme_1(config, release, host) for config, host in probes)
