"""Seeded DeepSpeed configs: ordinary ones, with a few keys then set to plausible or to wrong values."""

import json
import random
from typing import Any

import releases
from generate import spans

Config = dict[str, Any]

_NUMBERS = [0, 1, 2, 3, 4, 7, -1, 32, 100, 1000, 0.0, 0.5, 1.0, 2.5, 4.0, 1e-4, 1e6]
_WORDS = ["auto", "true", "false", "2", "2.0", "1e-4", "x", "", "cpu", "CPU", "none", "sum", "step", "info"]
_DTYPES = ["fp32", "fp16", "bf16", "BF16", "float32", "bfloat16", "half"]
_ANYTHING = [
    *_NUMBERS,
    *_WORDS,
    *_DTYPES[:3],
    True,
    False,
    None,
    None,
    [],
    [0.9, 0.99],
    ["a"],
    {},
    {"enabled": True},
]
_OPTIMIZERS = ["AdamW", "AdamW", "Adam", "adam", "SGD", "Lamb", "Lion", "Adagrad", "RMSprop", "sgd", "Muon"]
_OPTIMIZER_PARAMS = (
    "lr betas eps weight_decay momentum nesterov amsgrad torch_adam adam_w_mode bias_correction"
)
_ODD_OPTIMIZER_PARAMS = "max_grad_norm adamw_mode fp32_optimizer_states foreach maximize"
_SCHEDULERS: dict[str, Config] = {
    "WarmupLR": {"warmup_min_lr": 0, "warmup_max_lr": 0.01, "warmup_num_steps": 2},
    "WarmupDecayLR": {"warmup_max_lr": 0.01, "warmup_num_steps": 2, "total_num_steps": 10},
    "WarmupCosineLR": {"warmup_num_steps": 2, "total_num_steps": 10, "cos_min_ratio": 0.1},
    "OneCycle": {"cycle_min_lr": 0.001, "cycle_max_lr": 0.01, "cycle_first_step_size": 2},
    "LRRangeTest": {"lr_range_test_min_lr": 0.001, "lr_range_test_step_size": 2},
    "StepLR": {"step_size": 2},
}
# Whether these run depends on the model, the hardware or another package, which no config tells.
_NOT_FOR_TRAINING = (
    *("amp", "aio", "autotuning", "comet", "compile", "compression_training", "curriculum_learning"),
    *("data_efficiency", "datastates_ckpt", "deterministic_mode", "elasticity", "expert_parallel"),
    *("graph_harvesting", "hybrid_engine", "nebula", "progressive_layer_drop", "quantiz", "sparse_attention"),
    *("tensor_parallel", "tensorboard", "wandb", "weight_quantization", "checkpoint.writer"),
    *(f"zero_optimization.{name}" for name in ("reflow", "zenflow", "zero_quantized", "mics", "zeropp")),
    "zero_optimization.offload_optimizer.super_offload",
)
# Of these removed features, only what DeepSpeed itself tests is checked, and not the type of each key.
_UNDESCRIBED = ("compression_training.", "sparse_attention.", "nebula.", "elasticity.", "quantize_training")


def put(config: Config, dotted: str, value: Any) -> None:
    """Set a dotted key, making its sections."""
    *sections, name = dotted.split(".")
    for section in sections:
        if not isinstance(config.get(section), dict):
            config[section] = {}
        config = config[section]
    config[name] = json.loads(json.dumps(value))


class Generator:
    """Draws configs. With `training`, it keeps to keys whose outcome a CPU run can show.

    With a `release` it keeps to that release's keys, since an old one refuses most others before it trains.
    """

    def __init__(self, seed: str, *, training: bool, release: str | None = None) -> None:
        self.random = random.Random(seed)
        stored = json.loads(releases.SCHEMA_FILE.read_text())
        newest = {name: history[-1] for name, history in stored["keys"].items()}
        keys = spans.expand(stored)[release]["keys"] if release else newest
        skipped = _UNDESCRIBED + (_NOT_FOR_TRAINING if training else ())
        self.facts = {name: facts for name, facts in keys.items() if not name.startswith(skipped)}
        aliases = [
            f"{name.rpartition('.')[0]}.{facts['alias']}"
            for name, facts in self.facts.items()
            if "alias" in facts
        ]
        central = [
            name for name in self.facts if name.startswith(("zero", "fp16", "bf16", "gradient", "data_t"))
        ]
        self.keys = [*self.facts, *aliases, *central, "sequence_parallel_size"]

    def ordinary(self) -> Config:
        """A config of the kind that people write, which may still hold a clash."""
        choice, chance = self.random.choice, self.random.random
        buckets = {"reduce_bucket_size": 4096, "allgather_bucket_size": 4096}
        config: Config = {
            "train_micro_batch_size_per_gpu": 2,
            "zero_optimization": {"stage": choice(range(4)), **buckets},
        }
        if chance() < 0.3:
            config |= choice([{"gradient_accumulation_steps": 2}, {"train_batch_size": 8}])
        if precision := choice(["", "bf16", "fp16"]):
            config[precision] = {"enabled": True}
        if chance() < 0.8:
            config["optimizer"] = {"type": choice(_OPTIMIZERS[: choice([4, 99])]), "params": {"lr": 0.01}}
            config["zero_allow_untested_optimizer"] = chance() < 0.7
        if chance() < 0.4:
            name = choice(list(_SCHEDULERS))
            config["scheduler"] = {"type": name, "params": dict(_SCHEDULERS[name])}
        for section in ("offload_optimizer", "offload_param"):
            if chance() < 0.25:
                config["zero_optimization"][section] = {"device": "cpu"}
                config["zero_force_ds_cpu_optimizer"] = False
        return config

    def mutated(self) -> Config:
        """An ordinary config with up to three more keys set."""
        return self.mutate(self.ordinary())

    def mutate(self, config: Config) -> Config:
        """Set up to three keys of a config, in place."""
        for _ in range(self.random.choice([1, 1, 2, 3])):
            key = self._key(config)
            put(config, key, self._value(key))
        return config

    def _key(self, config: Config) -> str:
        draw = self.random.random()
        if draw < 0.12 and "optimizer" in config:
            names = f"{_OPTIMIZER_PARAMS} {_OPTIMIZER_PARAMS} {_ODD_OPTIMIZER_PARAMS}".split()
            return f"optimizer.params.{self.random.choice(names)}"
        if draw < 0.24 and "scheduler" in config:
            names = [name for params in _SCHEDULERS.values() for name in params]
            return f"scheduler.params.{self.random.choice([*names, 'warmup_type', 'last_batch_iteration'])}"
        key = self.random.choice(self.keys)
        return key[:-1] if draw > 0.96 else key

    def _value(self, key: str) -> Any:
        default = self.facts.get(key, {}).get("default")
        if self.random.random() < 0.45:
            return self.random.choice(_ANYTHING)
        if "dtype" in key or key.endswith("data_type"):
            return self.random.choice(_DTYPES)
        if isinstance(default, bool):
            return not default
        return self.random.choice(_WORDS if isinstance(default, str) else _NUMBERS)
