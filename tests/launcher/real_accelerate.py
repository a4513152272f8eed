"""Puts launcher files through the real Accelerate, all in this process, and writes what became of each.

The command's own code runs up to the point where it would start processes. The script's side runs in
the environment that it prepared: DeepSpeed trains on one rank, and other launches get a stand-in for GPUs.
"""

import json
import os
import sys
import warnings
from contextlib import ExitStack
from pathlib import Path
from unittest import mock

import deepspeed
import torch
import torch.distributed as dist
from accelerate import Accelerator, DistributedType, InitProcessGroupKwargs
from accelerate.commands import launch
from accelerate.state import AcceleratorState, GradientState, PartialState
from accelerate.utils import fsdp2_apply_ac, is_port_in_use
from deepspeed.launcher import runner
from torch.distributed import run as torchrun
from torch.distributed.elastic.agent.server import WorkerSpec
from torch.testing._internal.distributed.fake_pg import FakeStore

deepspeed.ops.__compatible_ops__["deepspeed_shm_comm"] = False  # it would need a minute of compiling
warnings.simplefilter("ignore")
sys.modules["torchao.float8"] = mock.Mock()


class Block(torch.nn.Linear):
    pass


class Head(torch.nn.Linear):
    pass


def port_is_free(port):
    """The real probe raises on a bad port before it connects. A valid port is never probed."""
    return False if isinstance(port, int) and 0 <= port <= 65535 else is_port_in_use(port)


def run_command(file):
    """The environment and the number of processes that `accelerate launch` would start."""
    started = {}

    def through_torchrun(arguments):
        config = torchrun.config_from_args(arguments)[0]
        WorkerSpec("default", config.nproc_per_node, rdzv_handler=None, entrypoint="python")
        started.update(env=dict(os.environ), world=config.nproc_per_node * config.max_nodes)
        started.update(rdzv_backend=config.rdzv_backend, distributed=True)

    def directly(command, env, _quiet):
        if command[0] == "deepspeed":
            with mock.patch.object(runner, "subprocess") as never_started:
                never_started.Popen.return_value.returncode = 0
                runner.main(["--no_ssh_check", *command[1:]])
        started.update(env=dict(env), world=1, distributed=False)

    with (
        mock.patch.object(torchrun, "run", through_torchrun),
        mock.patch.object(launch, "_run_subprocess", directly),
        mock.patch("accelerate.utils.launch.is_port_in_use", port_is_free),
    ):
        launch.launch_command(launch.launch_command_parser().parse_args(["--config_file", file, "train.py"]))
    return started


def train_with_deepspeed(model):
    os.environ.update(RANK="0", LOCAL_RANK="0", WORLD_SIZE="1", LOCAL_WORLD_SIZE="1")
    accelerator = Accelerator(kwargs_handlers=[InitProcessGroupKwargs(backend="gloo")])
    loader = torch.utils.data.DataLoader(torch.randn(4, 8), batch_size=2)
    engine, optimizer, loader = accelerator.prepare(model, torch.optim.AdamW(model.parameters()), loader)
    for rows in loader:
        accelerator.backward(engine(rows.to(next(engine.parameters()).dtype)).float().square().mean())
        optimizer.step()
    plugin = accelerator.state.deepspeed_plugin
    seen = {"stage": engine.zero_optimization_stage(), "zero3_init": plugin.zero3_init_flag}
    seen["save_16bit"] = engine.zero_gather_16bit_weights_on_model_save()
    seen["dynamo"] = accelerator.state.dynamo_plugin.backend.value
    engine.destroy()
    return seen


def set_up_without_gpus(model, world, stack):
    dist.init_process_group("fake", store=FakeStore(), rank=0, world_size=world)
    stack.callback(dist.destroy_process_group)
    os.environ.update(LOCAL_RANK="0", ACCELERATE_TORCH_DEVICE="cpu")
    backend = ("fake", DistributedType.MULTI_GPU)
    stack.enter_context(mock.patch.object(PartialState, "_prepare_backend", lambda *_: backend))
    device = "accelerate.utils.dataclasses.get_torch_accelerator_backend"
    stack.enter_context(mock.patch(device, lambda: ("cuda", None)))
    accelerator = Accelerator()
    plugin = getattr(accelerator.state, "fsdp_plugin", None)
    if plugin is None:
        return {}
    plugin.set_auto_wrap_policy(model)
    if accelerator.is_fsdp2 and plugin.activation_checkpointing:
        fsdp2_apply_ac(accelerator, model)
    return {
        "strategy": getattr(plugin.sharding_strategy, "name", None),
        "reshard": plugin.reshard_after_forward,
        "prefetch": getattr(plugin.backward_prefetch, "name", None),
        "wraps": plugin.auto_wrap_policy is not None,
    }


def outcome(file):
    for state in (AcceleratorState, PartialState, GradientState):
        state._shared_state.clear()
    os.chdir(file.parent)
    with ExitStack() as stack:
        stack.enter_context(mock.patch.dict(os.environ))
        # The FP8 libraries need a GPU, but Accelerate converts their settings itself.
        for name in ["utils.launch.is_fp8_available", "state.is_fp8_available"] + [
            f"utils.dataclasses.is_{library}_available" for library in ("transformer_engine", "torchao")
        ]:
            stack.enter_context(mock.patch(f"accelerate.{name}", lambda: True))
        try:
            if "AMAZON_SAGEMAKER" in file.read_text():  # past its loader, such a launch needs AWS
                return {"loaded": type(launch.load_config_from_file(file.name)).__name__}
            started = run_command(file.name)
            os.environ.update(started.pop("env"))
            seen = {**started, "env": {k: v for k, v in os.environ.items() if k.startswith("ACCELERATE_")}}
            model = torch.nn.Sequential(Block(8, 8), Head(8, 8))
            if os.environ.get("ACCELERATE_USE_DEEPSPEED"):
                return seen | train_with_deepspeed(model)
            if started.get("distributed"):
                return seen | set_up_without_gpus(model, started["world"], stack)
            accelerator = Accelerator()
            if accelerator.mixed_precision != "fp8":
                accelerator.prepare(model)
            return seen
        except Exception as error:
            return {"error": f"{type(error).__name__}: {error}"[:300]}


def main(folder):
    files = sorted(folder.glob("*/launch.yaml"))
    # DeepSpeed keeps the first process group that it sees, so its files go last and share one.
    with_deepspeed = [file for file in files if "distributed_type: DEEPSPEED" in file.read_text()]
    outcomes = {file.parent.name: outcome(file) for file in files if file not in with_deepspeed}
    dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
    outcomes |= {file.parent.name: outcome(file) for file in with_deepspeed}
    dist.destroy_process_group()
    (folder / "outcomes.json").write_text(json.dumps(outcomes))


main(Path(sys.argv[1]))
