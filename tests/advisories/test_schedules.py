"""The advisories on DeepSpeed's schedulers, against each release's own classes."""

import functools
import importlib.util
import runpy
from pathlib import Path

import pytest
import releases
import torch

import trainconf as tc

CYCLE = {"cycle_min_lr": 0.1, "cycle_max_lr": 0.9, "cycle_first_step_size": 8}


def beta_passes_1(steps):
    return steps[-1][0]["betas"][0] > 1


def rate_changes_at_every_step(steps):
    return len({groups[0]["lr"] for groups in steps[:8]}) > 4


def starts_at_full_rate(steps):
    return steps[0][0]["lr"] == 1


def only_second_group_starts_at_full_rate(steps):
    return [group["lr"] == 1 for group in steps[0]] == [False, True]


PROBES = {
    "one-cycle-momentum-grows": (
        "OneCycle",
        CYCLE | {"decay_step_size": 2, "decay_mom_rate": 0.1},
        beta_passes_1,
    ),
    "one-cycle-ignores-stairs": (
        "OneCycle",
        CYCLE | {"cycle_first_stair_count": 2},
        rate_changes_at_every_step,
    ),
    "first-step-at-full-rate": ("WarmupLR", {"warmup_max_lr": 1, "warmup_num_steps": 8}, starts_at_full_rate),
    "cosine-first-step-at-full-rate": (
        "WarmupCosineLR",
        {"total_num_steps": 30, "warmup_num_steps": 8},
        only_second_group_starts_at_full_rate,
    ),
}


@functools.cache
def schedulers(release):
    """The file needs nothing of its package but the logger, which the installed release lends it."""
    installed = Path(importlib.util.find_spec("deepspeed").origin).parents[1]
    folder = installed if release == releases.known()[-1] else releases.folder(release)
    return runpy.run_path(str(folder / "deepspeed/runtime/lr_schedules.py"))


@pytest.mark.parametrize("release", ["0.14.5", "0.16.9", "0.18.9", releases.known()[-1]])
@pytest.mark.parametrize("name", PROBES)
def test_the_advisory_is_given_where_the_scheduler_goes_wrong(name, release):
    kind, params, goes_wrong = PROBES[name]
    optimizer = torch.optim.Adam([{"params": [torch.zeros(1)]} for _ in range(2)], lr=1)
    scheduler, steps = schedulers(release)[kind](optimizer, **params), []
    for _ in range(24):
        steps.append([dict(group) for group in optimizer.param_groups])
        scheduler.step()
    config = {"train_micro_batch_size_per_gpu": 1, "scheduler": {"type": kind, "params": params}}
    findings = tc.check(config, deepspeed=release, host="transformers").findings
    assert any(f"(advisory {name})" in finding.message for finding in findings) == goes_wrong(steps)
