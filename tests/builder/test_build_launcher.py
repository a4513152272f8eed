"""What `build_launcher` writes and what it refuses."""

import pytest

from trainconf import ConfigError, build, build_launcher, check, save

TWO_NODES = {"world_size": 4, "nodes": 2, "node_rank": 1, "main_address": "node0"}


@pytest.fixture
def launcher(tmp_path):
    """`build_launcher`, which here takes the keywords of `build` in place of a DeepSpeed file."""

    def launcher(**keywords):
        if "deepspeed_config" in keywords:
            config = build(**{"host": "accelerate"} | keywords["deepspeed_config"])
            keywords["deepspeed_config"] = save(config, tmp_path)
        return build_launcher(**keywords)

    return launcher


def test_one_process_is_not_multi_gpu():
    assert build_launcher().to_dict() == {
        "compute_environment": "LOCAL_MACHINE",
        "distributed_type": "NO",
        "num_processes": 1,
        "num_machines": 1,
        "mixed_precision": "no",
    }
    assert build_launcher(world_size=2)["distributed_type"] == "MULTI_GPU"


def test_deepspeed_has_an_absolute_path_and_no_side_effect(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    file = save(build(host="accelerate", stage=3, precision="bf16", offload_optimizer="cpu"), ".")
    assert build_launcher(deepspeed_config=file.name, world_size=8, precision="bf16").to_dict() == {
        "compute_environment": "LOCAL_MACHINE",
        "distributed_type": "DEEPSPEED",
        "num_processes": 8,
        "num_machines": 1,
        "deepspeed_config": {"deepspeed_config_file": str(tmp_path / file.name), "zero3_init_flag": True},
    }
    assert [path.name for path in tmp_path.iterdir()] == [file.name] and capsys.readouterr() == ("", "")


@pytest.mark.parametrize("place", [{}, {"world_size": 8, "main_port": 0}, TWO_NODES])
@pytest.mark.parametrize(
    "strategy",
    [
        {"precision": "fp16"},
        {"fsdp": True, "precision": "bf16"},
        {"fsdp": {"version": 1, "wrap": "Block", "cpu_ram_efficient_loading": True}},
        {"fsdp": {"wrap": 10**6, "offload": True, "activation_checkpointing": True, "full_state_dict": True}},
        {"deepspeed_config": {"stage": 2}},
        {"deepspeed_config": {"stage": 3, "precision": "bf16"}, "precision": "bf16"},
        {"deepspeed_config": {"stage": 2, "precision": "bf16", "autocast": True}, "precision": "bf16"},
        {"deepspeed_config": {"host": "transformers", "stage": 3}},
        {"deepspeed_config": {"host": "deepspeed", "micro_batch": 2}},
    ],
    ids=str,
)
def test_passes_check_as_a_mapping_and_as_a_file(launcher, strategy, place, tmp_path):
    config = launcher(**strategy, **place)
    for checked in (config, save(config, tmp_path)):
        assert [f.message for f in check(checked).findings if str(f.severity) != "note"] == []


REFUSALS = [
    ("precision", {"precision": "junk"}),
    ("precision", {"deepspeed_config": {}, "precision": "bf16"}),
    ("precision", {"deepspeed_config": {"precision": "fp16"}, "precision": "bf16"}),
    ("precision", {"deepspeed_config": {"precision": "bf16"}, "precision": "fp32"}),
    ("world_size", {"world_size": 0}),
    ("world_size", {"world_size": True}),
    ("world_size", {"nodes": 2}),
    ("world_size", TWO_NODES | {"world_size": 3}),
    ("main_address", TWO_NODES | {"main_address": None}),
    ("main_address", {"world_size": 2, "main_address": "node0"}),
    ("node_rank", TWO_NODES | {"node_rank": None}),
    ("node_rank", TWO_NODES | {"node_rank": 2}),
    ("node_rank", TWO_NODES | {"deepspeed_config": {}, "hostfile": "hosts"}),
    ("main_port", {"main_port": 1234}),
    ("main_port", {"world_size": 2, "main_port": 70000}),
    ("main_port", TWO_NODES | {"main_port": 0}),
    ("hostfile", TWO_NODES | {"node_rank": None, "hostfile": "hosts"}),
    ("cpu", {"world_size": 2, "cpu": True}),
    ("zero3_init", {"zero3_init": True}),
    ("zero3_init", {"deepspeed_config": {"stage": 2}, "zero3_init": True}),
    (
        "deepspeed_config",
        {"world_size": 3, "deepspeed_config": {"world_size": 2, "global_batch": 8, "micro_batch": 4}},
    ),
    ("fsdp", {"deepspeed_config": {}, "fsdp": True}),
    ("fsdp.version", {"fsdp": {"version": 3}}),
    ("fsdp.shardng", {"fsdp": {"shardng": "full"}}),
    ("fsdp.sharding", TWO_NODES | {"fsdp": {"sharding": "hybrid"}}),
    ("fsdp.sharding", {"fsdp": {"version": 1, "sharding": "hybrid"}}),
    ("fsdp.use_orig_params", {"fsdp": {"use_orig_params": True}}),
    ("fsdp.wrap", {"fsdp": {"wrap": "A, B"}}),
    ("fsdp.wrap", {"fsdp": {"wrap": 0}}),
    (
        "fsdp.cpu_ram_efficient_loading",
        {"fsdp": {"version": 1, "cpu_ram_efficient_loading": True, "sync_module_states": False}},
    ),
]


@pytest.mark.parametrize(("keyword", "keywords"), REFUSALS, ids=[str(keywords) for _, keywords in REFUSALS])
def test_refuses_by_name(launcher, keyword, keywords):
    with pytest.raises(ConfigError) as refusal:
        launcher(**keywords)
    assert refusal.value.key == keyword


def test_the_deepspeed_config_must_be_a_deepspeed_file(tmp_path):
    with pytest.raises(FileNotFoundError):
        build_launcher(deepspeed_config=tmp_path / "absent.json")
    with pytest.raises(ConfigError, match=r"^deepspeed_config: .*save"):
        build_launcher(deepspeed_config=build(micro_batch=1))
    with pytest.raises(ConfigError, match=r"^deepspeed_config: is a launcher file"):
        build_launcher(deepspeed_config=save(build_launcher(), tmp_path))


@pytest.mark.parametrize("enabled", [True, 1, "true"])
def test_the_precision_is_the_one_that_deepspeed_reads(enabled, tmp_path):
    config = build(host="accelerate", stage=2, precision="bf16").merge({"bf16": {"enabled": enabled}})
    file = save(config, tmp_path)
    assert build_launcher(deepspeed_config=file, precision="bf16") == build_launcher(deepspeed_config=file)
    with pytest.raises(ConfigError, match=r'^precision: .* gives "bf16"'):
        build_launcher(deepspeed_config=file, precision="fp32")
