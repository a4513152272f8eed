"""From 0.16.0 DeepSpeed refuses to step inside `no_sync`, which the hosts enter below stage 2 as well."""

import pytest

import trainconf as tc


@pytest.mark.parametrize(
    ("transformers", "accelerate", "deepspeed", "accumulation", "fails"),
    [
        ("4.46.2", "1.16.0", "0.20.3", 1, True),
        ("4.46.2", "1.1.1", "0.15.4", 1, False),
        ("4.46.3", "1.1.1", "0.20.3", 1, False),
        ("4.46.3", "1.7.0", "0.20.3", 4, True),
        ("4.46.3", "1.8.0", "0.20.3", 4, False),
        ("4.47.1", "1.1.1", "0.20.3", 4, False),
    ],
)
@pytest.mark.parametrize("stage", [0, 1])
def test_the_pair_is_an_error_where_it_raises(
    transformers, accelerate, deepspeed, accumulation, fails, stage
):
    arguments = {"gradient_accumulation_steps": accumulation}
    config = {"train_micro_batch_size_per_gpu": "auto", "zero_optimization": {"stage": stage}, **arguments}
    versions = {"transformers": transformers, "accelerate": accelerate, "deepspeed": deepspeed}
    report = tc.check(config, world_size=2, training_arguments=arguments, versions=versions)
    assert [one.severity for one in report.findings if "no_sync" in one.message] == ["error"] * fails
