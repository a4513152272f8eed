"""A base config, and the slow route that a sweep must agree with."""

import itertools
import warnings

import trainconf as tc

RELEASE = "0.20.3"
BASE = {
    "train_batch_size": 64,
    "train_micro_batch_size_per_gpu": 4,
    "gradient_clipping": 1.0,
    "bf16": {"enabled": True},
    "optimizer": {"type": "AdamW", "params": {"lr": 2e-5, "betas": [0.9, 0.95]}},
    "zero_optimization": {"stage": 3, "offload_optimizer": {"device": "none"}},
}
# As fine-tuners write it, for the Trainer to fill.
AUTO = {
    "train_batch_size": "auto",
    "train_micro_batch_size_per_gpu": "auto",
    "gradient_accumulation_steps": "auto",
    "gradient_clipping": "auto",
    "fp16": {"enabled": "auto"},
    "bf16": {"enabled": "auto"},
    "zero_optimization": {"stage": 3, "reduce_bucket_size": "auto"},
}
STAGE = "zero_optimization.stage"
MICRO = "train_micro_batch_size_per_gpu"
LR = "optimizer.params.lr"
PREFETCH = "zero_optimization.stage3_prefetch_bucket_size"
# 48 points: 16 whose batch does not divide, 8 duplicates and 24 runs.
AXES = {STAGE: [2, 3], MICRO: [1, 3, 4], PREFETCH: [1e7, 2e7], "params.seed": [1, 2], "world_size": [2, 8]}


def sweep(axes=AXES, base=BASE, **options):
    if "world_size" not in str(axes):
        options.setdefault("world_size", 8)
    return tc.Sweep(base, axes, **{"deepspeed": RELEASE, **options})


def quietly(work, *arguments, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", tc.ConfigWarning)
        return work(*arguments, **options)


def fate(report):
    """The rules for which a sweep must drop the point that `check` has this to say of."""
    errors = {finding.rule for finding in report.findings if finding.severity == "error"}
    warned = {finding.rule for finding in report.findings if finding.severity == "warning"}
    return errors or warned & {"will-not-fit"}


def laid_over(tree, steps, value):
    if not steps:
        return tc.merge(tree, value) if isinstance(tree, dict) and isinstance(value, dict) else value
    step, *rest = steps
    if isinstance(tree, list) and step.isdigit():
        return [laid_over(item, rest, value) if at == int(step) else item for at, item in enumerate(tree)]
    tree = tree if isinstance(tree, dict) else {}
    return {**tree, step: laid_over(tree.get(step), rest, value)}


def slow_points(base, axes, world_size=None):
    """The config, the world size and the params of each point, made without the sweep."""
    for rows in itertools.product(*axes.values()):
        config, size, params = base, world_size, {}
        for keys, row in zip(axes, rows, strict=True):
            for key, value in zip(keys, row, strict=True) if isinstance(keys, tuple) else [(keys, row)]:
                first, *rest = key.split(".")
                if key == "world_size":
                    size = value
                elif first == "params":
                    params = laid_over(params, rest, value)
                else:
                    config = laid_over(config, [first, *rest], value)
        yield config, size, params
