"""What `build_launcher` makes, under real Accelerate."""

import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import pytest

import trainconf
from support.ranks import free_port, run

SCRIPT = Path(__file__).with_name("accelerate_ranks.py")


def launch_two_ranks(folder, *configs):
    """Run one `accelerate launch` for each config, all at once, and return what the two ranks wrote."""

    def launch(config):
        file = trainconf.save(config, folder)
        return run(
            [sys.executable, "-m", "accelerate.commands.launch", "--config_file", file, SCRIPT, folder]
        )

    with ThreadPoolExecutor() as pool:
        for done in pool.map(launch, configs):
            assert done.returncode == 0, done.stdout[-6000:]
    first, second = (json.loads((folder / f"{rank}.json").read_text()) for rank in range(2))
    assert first["probe"] == second["probe"] and first["losses"] != second["losses"]
    assert first["losses"][-1] < first["losses"][0]
    assert (first["processes"], first["precision"], first["computed_in"]) == (2, "bf16", ["torch.bfloat16"])
    return first


def test_deepspeed_on_two_ranks_really_is_bf16(tmp_path, monkeypatch):
    config = trainconf.build(host="accelerate", stage=3, precision="bf16", zero={"reduce_bucket_size": 1e4})
    with monkeypatch.context() as elsewhere:
        elsewhere.chdir(tmp_path)
        launcher = trainconf.build_launcher(
            deepspeed_config=trainconf.save(config, "my configs"),
            world_size=2,
            precision="bf16",
            zero3_init=False,
            main_port=free_port(),
        )
    outcome = launch_two_ranks(tmp_path, launcher)
    assert (outcome["wrapper"], outcome["zero3_init"]) == ("DeepSpeedEngine", False)


def test_ddp_on_two_nodes_really_is_bf16(tmp_path):
    job = {
        "world_size": 2,
        "nodes": 2,
        "main_address": "127.0.0.1",
        "main_port": free_port(),
        "precision": "bf16",
    }
    outcome = launch_two_ranks(
        tmp_path, *(trainconf.build_launcher(node_rank=rank, **job) for rank in range(2))
    )
    assert outcome["wrapper"] == "DistributedDataParallel"


@pytest.fixture
def parse(tmp_path):
    """Accelerate's own reading of a launcher config, up to the point where it would start processes."""
    from accelerate.commands import launch

    def parse(**keywords):
        file = trainconf.save(trainconf.build_launcher(**keywords), tmp_path)
        arguments = launch.launch_command_parser().parse_args(["--config_file", str(file), "train.py"])
        arguments = launch._validate_launch_command(arguments)[0]
        arguments.deepspeed_fields_from_accelerate_config = ""
        return arguments

    return parse


def fsdp_plugin(arguments):
    """Accelerate runs FSDP only on a GPU, so the test ends at the plugin that each process would make."""
    from accelerate.utils import FullyShardedDataParallelPlugin, prepare_multi_gpu_env

    with mock.patch.dict(os.environ, prepare_multi_gpu_env(arguments)):
        assert os.environ["ACCELERATE_USE_FSDP"] == "true"
        return FullyShardedDataParallelPlugin()


def test_fsdp_2_reaches_the_plugin(parse):
    plugin = fsdp_plugin(parse(world_size=2, main_port=0, fsdp=True))
    assert (plugin.fsdp_version, plugin.reshard_after_forward) == (2, True)
    assert not plugin.cpu_ram_efficient_loading and plugin.state_dict_type.name == "SHARDED_STATE_DICT"

    fsdp = {"sharding": "grad_op", "wrap": ["A", "B"], "offload": True, "activation_checkpointing": True}
    plugin = fsdp_plugin(parse(world_size=2, main_port=0, fsdp=fsdp | {"cpu_ram_efficient_loading": True}))
    assert (plugin.reshard_after_forward, plugin.transformer_cls_names_to_wrap) == (False, ["A", "B"])
    assert plugin.cpu_offload and plugin.activation_checkpointing and plugin.cpu_ram_efficient_loading


@pytest.mark.parametrize(
    ("sharding", "strategy"),
    [("full", "FULL_SHARD"), ("grad_op", "SHARD_GRAD_OP"), ("hybrid", "HYBRID_SHARD")],
)
def test_fsdp_1_reaches_the_plugin(parse, sharding, strategy):
    fsdp = {
        "version": 1,
        "sharding": sharding,
        "wrap": 1e6,
        "full_state_dict": True,
        "sync_module_states": False,
    }
    arguments = parse(world_size=4, nodes=2, node_rank=1, main_address="127.0.0.1", fsdp=fsdp)
    plugin = fsdp_plugin(arguments)
    assert (plugin.sharding_strategy.name, plugin.min_num_params) == (strategy, 10**6)
    assert plugin.use_orig_params and plugin.state_dict_type.name == "FULL_STATE_DICT"
    assert (arguments.nnodes, arguments.node_rank, arguments.nproc_per_node) == ("2", 1, "2")


def test_deepspeed_on_several_nodes_uses_torchrun_or_the_hostfile(parse, tmp_path):
    from accelerate.utils import prepare_deepspeed_cmd_env

    file = trainconf.save(trainconf.build(host="accelerate", stage=2), tmp_path)
    job = {"deepspeed_config": file, "world_size": 16, "nodes": 2, "main_address": "127.0.0.1"}
    arguments = parse(node_rank=1, **job)
    assert prepare_deepspeed_cmd_env(arguments)[0] is None
    assert (arguments.rdzv_backend, arguments.rdzv_endpoint) == ("static", "127.0.0.1:29500")
    assert (arguments.node_rank, arguments.nproc_per_node) == (1, "8")

    command = " ".join(
        prepare_deepspeed_cmd_env(parse(hostfile=tmp_path / "hosts", main_port=free_port(), **job))[0]
    )
    assert f"--hostfile {tmp_path / 'hosts'}" in command and "--launcher pdsh --num_gpus 8" in command


@pytest.mark.parametrize("cpu", [False, True])
def test_one_process(parse, cpu):
    from accelerate.utils import prepare_simple_launcher_cmd_env

    arguments = parse(cpu=cpu, precision="fp16")
    environment = prepare_simple_launcher_cmd_env(arguments)[1]
    assert not (arguments.multi_gpu or arguments.use_deepspeed or arguments.use_fsdp)
    assert (environment["ACCELERATE_USE_CPU"], environment["ACCELERATE_MIXED_PRECISION"]) == (
        str(cpu),
        "fp16",
    )
