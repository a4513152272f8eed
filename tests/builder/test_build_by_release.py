"""The builders follow `versions`. tests/hosts/test_older_hosts.py has the real releases' verdicts on them."""

import pytest

import trainconf as tc
from trainconf.cli import main

ACCELERATE = [
    "0.20.3",
    "0.22.0",
    "0.25.0",
    "0.30.1",
    "0.34.0",
    "0.34.2",
    "1.2.1",
    "1.6.0",
    "1.10.1",
    "1.16.0",
]


@pytest.mark.parametrize("release", ACCELERATE)
@pytest.mark.parametrize("sharding", ["full", "grad_op"])
def test_a_launcher_has_no_finding_in_its_release(release, sharding):
    versions = {"accelerate": release}
    built = tc.build_launcher(world_size=2, fsdp={"sharding": sharding, "wrap": "Block"}, versions=versions)
    assert tc.check(built, versions=versions).findings == []


@pytest.mark.parametrize(
    ("release", "key", "value"),
    [
        ("0.25.0", "fsdp_sharding_strategy", 2),
        ("1.2.1", "fsdp_sharding_strategy", "SHARD_GRAD_OP"),
        ("1.6.0", "fsdp_reshard_after_forward", False),
    ],
)
def test_the_sharding_is_spelt_as_the_release_reads_it(release, key, value):
    built = tc.build_launcher(world_size=2, fsdp={"sharding": "grad_op"}, versions={"accelerate": release})
    assert built["fsdp_config"][key] == value


@pytest.mark.parametrize(
    ("release", "fsdp", "refusal"),
    [
        ("1.5.2", {"version": 2}, "fsdp.version: needs Accelerate 1.6.0"),
        (
            "0.30.1",
            {"activation_checkpointing": True},
            "fsdp.activation_checkpointing: needs Accelerate 0.31.0",
        ),
        ("1.6.0", {"full_state_dict": True}, "fsdp.full_state_dict: .*no full state dict before"),
        ("0.34.0", {}, "fsdp_transformer_layer_cls_to_wrap is not set"),
    ],
)
def test_what_the_release_cannot_do_is_refused(release, fsdp, refusal):
    with pytest.raises(tc.ConfigError, match=refusal):
        tc.build_launcher(world_size=2, fsdp=fsdp or True, versions={"accelerate": release})


def test_deepspeeds_release_comes_from_versions_unless_it_is_named(tmp_path):
    pins = tmp_path / "requirements.txt"
    pins.write_text("deepspeed==0.16.9\n")
    keywords = {"micro_batch": 1, "precision": "bf16", "autocast": True, "versions": pins}
    with pytest.raises(tc.ConfigError, match=r"autocast: .*new in 0\.17\.2"):
        tc.build(**keywords)
    assert tc.build(**keywords, deepspeed="0.20.3")["torch_autocast"]["enabled"] is True
    with pytest.raises(tc.ConfigError, match="older than the releases"):
        tc.build(micro_batch=1, versions={"deepspeed": "0.8.3"})


def test_offload_gets_leave_where_the_trainer_replaces_no_optimizer():
    def built(release):
        return tc.build(
            host="transformers", stage=2, offload_optimizer="cpu", versions={"transformers": release}
        )

    assert built("4.29.2")["zero_force_ds_cpu_optimizer"] is False
    assert "zero_force_ds_cpu_optimizer" not in built("4.30.0")


def test_sections_that_the_trainer_refuses_together_are_refused():
    with pytest.raises(tc.ConfigError, match=r"optimizer: .*without a scheduler"):
        tc.build(host="transformers", stage=2, optimizer="AdamW", versions={"transformers": "4.33.3"})


def test_releases_that_may_fail_together_get_a_warning_and_those_that_do_a_refusal():
    keywords = {"host": "accelerate", "stage": 2, "accumulation": 2, "world_size": 2}
    with pytest.warns(tc.ConfigWarning, match="no_sync"):
        tc.build(**keywords, versions={"accelerate": "1.2.1", "deepspeed": "0.16.9"})
    with pytest.raises(tc.ConfigError, match="fail together"):
        tc.build(**keywords, versions={"torch": "2.4.0", "deepspeed": "0.14.0"})


def test_the_command_takes_versions(capsys):
    assert main(["new", "launcher", "--world-size=2", "--fsdp", "--versions=accelerate==1.2.1"]) == 0
    assert "fsdp_sharding_strategy: FULL_SHARD" in capsys.readouterr().out
