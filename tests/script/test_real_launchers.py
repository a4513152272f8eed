"""Commands get the verdict and the world size that the real launchers' own functions give them."""

import shlex
import types
from pathlib import Path

import pytest

import trainconf as tc


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "train.py").write_text("")
    (tmp_path / "hosts").write_text("# two nodes\na slots=4\n\nb slots=2\n")
    (tmp_path / "twice").write_text("a slots=4\na slots=4\n")
    (tmp_path / "bare").write_text("a\n")
    (tmp_path / "gpu.yaml").write_text("distributed_type: MULTI_GPU\nnum_processes: 2\n")
    (tmp_path / "open.yaml").write_text("distributed_type: MULTI_GPU\n")
    (tmp_path / "ds.json").write_text('{"zero_optimization": {"stage": 2}}')
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


def assert_same(launcher, line, real, monkeypatch):
    """`line` is variables, then flags. `real` gives the world size for some arguments, or raises."""
    words = shlex.split(line)
    variables = [word for word in words if word.split("=")[0].isupper() and word[0] != "-"]
    arguments = [*words[len(variables) :], "train.py"]
    Path("train.sh").write_text(" ".join([*variables, launcher, shlex.join(arguments)]))
    for variable in variables:
        monkeypatch.setenv(*variable.split("=", 1))
    try:
        size = real(arguments)
    except (SystemExit, ValueError, AssertionError, RuntimeError, FileNotFoundError):
        size = None
    report = tc.check("train.sh", cwd=".")
    assert report.ok == (size is not None), report
    if report.ok:
        assert tc.launches("train.sh", cwd=".")[0].world_size == size


@pytest.mark.parametrize(
    "line",
    [
        "",
        "--nproc-per-node=4 --nnodes 2 --master_addr head",
        "--nnodes 2:2 --nproc_per_node 3 --rdzv_backend c10d --rdzv_endpoint head",
        "--nnodes 2 --rdzv_endpoint head",
        "--nnodes 2 --rdzv_endpoint head:29500",
        "--nnodes 0",
        "--nnodes 3:2",
        "--nnodes 1:2:3",
        "--nproc_per_node all",
        "--nproc_per_node 2.0",
        "--nproc_per_nodes 2",
        "--nproc_per 2",
        "--n 2",
        "--master_port",
        "--master_port 70000",
        "--use_env",
        "--standalone=1",
        "--no_python --module",
        "PET_NPROC_PER_NODE=3",
        "PET_NPROC_PER_NODE=3 --nproc_per_node 2",
        "PET_NNODES=none",
    ],
)
def test_torchrun(line, monkeypatch):
    run = pytest.importorskip("torch.distributed.run")
    from torch.distributed.elastic.rendezvous import RendezvousParameters, static_tcp_rendezvous

    def real(arguments):
        parsed = run.parse_args(arguments)
        parsed.master_port = parsed.master_port or 29500
        config, *_ = run.config_from_args(parsed)
        if config.rdzv_backend == "static":
            # Building the handler checks the endpoint, and opens no connection.
            sizes = config.min_nodes, config.max_nodes
            asked = RendezvousParameters("static", config.rdzv_endpoint, "id", *sizes, rank=0)
            static_tcp_rendezvous.create_rdzv_handler(asked)
        return config.max_nodes * config.nproc_per_node

    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert_same("torchrun", line, real, monkeypatch)


class Picked(Exception):
    """Stops DeepSpeed's launcher once it has picked its GPUs."""


@pytest.mark.parametrize(
    "line",
    [
        "--num_gpus 2",
        "--include localhost:1,3,3",
        "-i localhost:0-3",
        "--include 0,1",
        "--include localhost:0 --num_gpus 1",
        "--include localhost:0 --exclude localhost:1",
        "--num_gpu=3",
        "--nproc_per_node 2",
        "CUDA_VISIBLE_DEVICES=4,6",
        "CUDA_VISIBLE_DEVICES=4,6 --num_gpus 3",
        "CUDA_VISIBLE_DEVICES=4,6 --num_nodes 1",
        "CUDA_VISIBLE_DEVICES=4,6 -H hosts",
        "-H hosts --num_nodes 1",
        "-H hosts --num_nodes 3 --num_gpus 2",
        "-H hosts -i a:0,1@b",
        "-H hosts -e a:0",
        "-H hosts -e b",
        "-H hosts -i c",
        "-H hosts -i b:2",
        "-H twice",
        "-H bare",
        "-H absent --num_gpus 2",
        "-H absent --num_nodes 2",
    ],
)
def test_deepspeed(line, monkeypatch):
    runner = pytest.importorskip("deepspeed.launcher.runner")

    def stop(resources):
        raise Picked(sum(map(len, resources.values())))

    def real(arguments):
        with pytest.raises(Picked) as picked:
            runner.main(["--no_ssh_check", "--master_addr", "127.0.0.1", *arguments])
        return picked.value.args[0]

    gpus = types.SimpleNamespace(
        visible_devices_envs=lambda: ["CUDA_VISIBLE_DEVICES"], device_count=lambda: 8
    )
    monkeypatch.setattr(runner, "get_accelerator", lambda: gpus)
    monkeypatch.setattr(runner, "encode_world_info", stop)
    assert_same("deepspeed", line, real, monkeypatch)


@pytest.mark.parametrize(
    "line",
    [
        "--config_file gpu.yaml",
        "--config-file gpu.yaml --num-processes 4",
        "--config_file gpu.yaml --num_process 4",
        "--config_file gpu.yaml --mixed_precision half",
        "--config_file gpu.yaml --gpu_ids 0",
        "--config_file open.yaml",
        "--config_file open.yaml --num_processes 8",
        "--config_file absent.yaml",
        "--config_file ds.json",
        "--config_file gpu.yaml --multi_gpu --use_fsdp",
        "--multi_gpu --num_processes 1",
        "--multi_gpu --num_processes 3",
    ],
)
def test_accelerate(line, monkeypatch):
    launch = pytest.importorskip("accelerate.commands.launch")

    def real(arguments):
        parsed = launch.launch_command_parser().parse_args(arguments)
        return launch._validate_launch_command(parsed)[0].num_processes

    monkeypatch.setattr(launch, "default_config_file", "absent.yaml")
    assert_same("accelerate launch", line, real, monkeypatch)


def rules_of(command):
    Path("job.sh").write_text(command + "\n")
    return [finding.rule for finding in tc.check("job.sh", versions="installed").findings]


def test_the_later_of_two_flags_wins():
    run = pytest.importorskip("torch.distributed.run")
    line = "--nproc_per_node 2 --nproc-per-node 4 train.py"
    assert run.parse_args(line.split()).nproc_per_node == "4"
    assert "launcher-overridden" in rules_of(f"torchrun {line}")


@pytest.mark.parametrize("layer", ["LlamaDecoderLayer", "Qwen2DecoderLayer"])
def test_a_wrapped_class_must_be_the_models(layer):
    accelerate, transformers = map(pytest.importorskip, ["accelerate", "transformers"])
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(vocab_size=8, **sizes))
    model.save_pretrained("model")
    Path("train.py").write_text("from transformers import Trainer\nTrainer().train()\n")
    wrapping = {"auto_wrap_policy": "transformer_based_wrap", "transformer_cls_names_to_wrap": [layer]}
    plugin = accelerate.FullyShardedDataParallelPlugin(**wrapping)
    try:
        plugin.set_auto_wrap_policy(model)
    except ValueError:
        raises = True
    else:
        raises = False
    flags = "--use_fsdp --fsdp_auto_wrap_policy TRANSFORMER_BASED_WRAP"
    flags += f" --fsdp_transformer_layer_cls_to_wrap {layer}"
    found = rules_of(f"accelerate launch --num_processes 2 {flags} train.py --model_name_or_path model")
    assert ("fsdp-wrapped-class" in found) == raises == (layer != "LlamaDecoderLayer")
