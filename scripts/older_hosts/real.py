"""Runs launches under the importable Trainer and Accelerate, on one CPU rank, each in a forked process.

A case may have a `launcher` file's text with the `flags` of `accelerate launch`, and a DeepSpeed `config`.
With `trainer` it trains under the Trainer with those arguments, and with `accelerate` in a loop of its own.
A verdict has the `error`, or else the `config` that reached DeepSpeed and what the launcher set up.

The launcher runs up to where it would start processes. FSDP needs a GPU, so only its plugin is built.
"""

import contextlib
import copy
import gc
import importlib
import json
import logging
import multiprocessing
import os
import sys
import tempfile
import traceback
import types
import warnings
from pathlib import Path
from typing import Any
from unittest import mock

import oracle
import releases

from .stacks import Case, Verdict

HIDDEN_SIZE = 8
_CASE_SECONDS = 300


def _model() -> Any:
    torch = sys.modules["torch"]

    def forward(self: Any, x: Any) -> dict[str, Any]:
        return {"loss": self.layer(x.to(self.layer.weight.dtype)).float().square().mean()}

    model = type("Model", (torch.nn.Module,), {"forward": forward, "_no_split_modules": ["Linear"]})()
    model.config = sys.modules["transformers"].PretrainedConfig(hidden_size=HIDDEN_SIZE)
    model.layer = torch.nn.Linear(HIDDEN_SIZE, HIDDEN_SIZE)
    return model


def _rows() -> list[dict[str, Any]]:
    return [{"x": row} for row in sys.modules["torch"].randn(32, HIDDEN_SIZE)]


def _launch(case: Case) -> Verdict:
    """Takes on the environment that `accelerate launch` prepares."""
    launch = sys.modules["accelerate.commands.launch"]
    Path("launch.yaml").write_text(case["launcher"])
    prepared: dict[str, str] = {}

    def probe_port(port: Any) -> bool:
        """Raises on text as the real probe does, but never connects."""
        return not range(port + 1)

    def start_one(_command: Any, env: dict[str, str]) -> Any:
        prepared.update(env)
        return mock.Mock(returncode=0)

    with (
        mock.patch("torch.distributed.run.run", lambda _: prepared.update(os.environ)),
        mock.patch.object(launch, "subprocess", types.SimpleNamespace(Popen=start_one)),
        mock.patch("accelerate.utils.launch.is_port_in_use", probe_port, create=True),
    ):
        words = ["--config_file", "launch.yaml", *case.get("flags", "").split(), "train.py"]
        launch.launch_command(launch.launch_command_parser().parse_args(words))
    os.environ.update(prepared)
    utils = sys.modules["accelerate.utils"]
    if os.environ.get("ACCELERATE_USE_FSDP") != "true":
        return {"dynamo": utils.TorchDynamoPlugin().backend.value}
    with (
        mock.patch("torch.cuda.current_device", lambda: 0),
        mock.patch("accelerate.utils.dataclasses.is_cuda_available", lambda: True, create=True),
    ):
        plugin = utils.FullyShardedDataParallelPlugin()
    plugin.set_auto_wrap_policy(_model())
    version = getattr(plugin, "fsdp_version", 1)
    sharding = plugin.sharding_strategy.name if version == 1 else bool(plugin.reshard_after_forward)
    return {"fsdp": {"version": version, "sharding": sharding, "wraps": plugin.auto_wrap_policy is not None}}


def _under_trainer(case: Case) -> None:
    transformers = sys.modules["transformers"]
    # Only the oldest releases must be told of the CPU. Told so, the later ones would do without DeepSpeed.
    on_cpu = {"no_cuda": True} if releases.number(transformers.__version__) < (4, 30) else {}
    quiet = {"report_to": [], "save_strategy": "no", "logging_strategy": "no", "disable_tqdm": True}
    given = {**on_cpu, **quiet, **case["trainer"]}
    arguments = transformers.TrainingArguments("out", **given)
    transformers.Trainer(model=_model(), args=arguments, train_dataset=_rows()).train()


def _under_accelerate(case: Case) -> None:
    torch, accelerate, given = sys.modules["torch"], sys.modules["accelerate"], case["accelerate"]
    plugin = None if "launcher" in case else accelerate.DeepSpeedPlugin(hf_ds_config="ds.json")
    accelerator = accelerate.Accelerator(deepspeed_plugin=plugin, mixed_precision=given["mixed_precision"])
    model, sections = _model(), accelerator.state.deepspeed_plugin.deepspeed_config
    build = accelerate.utils.DummyOptim if "optimizer" in sections else torch.optim.AdamW
    optimizer = build(model.parameters(), lr=given["lr"])
    parts = [model, optimizer, torch.utils.data.DataLoader(_rows()[:8], batch_size=given["batch_size"])]
    if "scheduler" in sections:
        steps = {name: given[name] for name in ("total_num_steps", "warmup_num_steps")}
        parts.append(accelerate.utils.DummyScheduler(optimizer, **steps))
    engine, _, loader, *_ = accelerator.prepare(*parts)
    for batch in loader:
        accelerator.backward(engine(**batch)["loss"])


def _train(case: Case) -> Verdict:
    torch, deepspeed = sys.modules["torch"], sys.modules["deepspeed"]
    os.environ.update(RANK="0", LOCAL_RANK="0", WORLD_SIZE="1", LOCAL_SIZE="1", LOCAL_WORLD_SIZE="1")
    torch.distributed.init_process_group("gloo", store=torch.distributed.HashStore(), rank=0, world_size=1)
    deepspeed.init_distributed("gloo")
    seen: Verdict = {}
    initialize = deepspeed.initialize

    def watched(**arguments: Any) -> Any:
        seen["config"] = copy.deepcopy(arguments["config_params"])
        # Accelerate makes this infinite, which JSON cannot hold.
        seen["config"].pop("steps_per_print", None)
        # Older releases would fill a buffer of 2 GB.
        arguments["config_params"].get("zero_optimization", {}).setdefault("reduce_bucket_size", 4096)
        return initialize(**arguments)

    with mock.patch.object(deepspeed, "initialize", watched), _device_for_deepspeed():
        (_under_trainer if "trainer" in case else _under_accelerate)(case)
    return seen


def _device_for_deepspeed() -> contextlib.ExitStack:
    """Older releases take DeepSpeed to mean a GPU."""
    stack = contextlib.ExitStack()
    stack.enter_context(mock.patch.dict(os.environ, ACCELERATE_TORCH_DEVICE="cpu"))
    stack.enter_context(mock.patch("torch.cuda.set_device"))
    stack.enter_context(mock.patch("transformers.training_args.is_torch_bf16_gpu_available", lambda: True))
    return stack


def _run(case: Case, folder: str) -> None:
    os.chdir(folder)
    try:
        Path("ds.json").write_text(json.dumps(case.get("config")))
        verdict = _launch(case) if "launcher" in case else {}
        if "trainer" in case or "accelerate" in case:
            verdict |= _train(case)
    except (Exception, SystemExit) as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        # The message is the library's own prose, so only the place is kept.
        verdict = {"error": f"{type(error).__name__} in {Path(frame.filename).name}, {frame.name}"}
        traceback.print_exc()
    Path("verdict.json").write_text(json.dumps(verdict))


def _in_a_process(case: Case) -> Verdict:
    with tempfile.TemporaryDirectory(dir=Path.cwd()) as folder:
        process = multiprocessing.get_context("fork").Process(target=_run, args=(case, folder))
        process.start()
        process.join(_CASE_SECONDS)
        process.kill()
        verdict: Verdict = json.loads(Path(folder, "verdict.json").read_text())
    return verdict


def prepare(release: str) -> None:
    """Import what every case needs, with this release of DeepSpeed."""
    gc.disable()
    warnings.simplefilter("ignore")
    # These are installed for the newest Transformers, and the older ones would import them.
    sys.modules.update(dict.fromkeys(["peft", "kernels", "wandb", "mlflow", "optuna"]))  # type: ignore[arg-type]
    sys.modules.setdefault("pkg_resources", mock.Mock())  # Accelerate 0.20 imports it for TPUs
    releases.activate(release)
    oracle.prepare_training(importlib.import_module("deepspeed"), release)
    for name in ("accelerate.commands.launch", "torch.distributed.run", "transformers.trainer"):
        importlib.import_module(name)
    logging.disable(logging.CRITICAL)
    gc.freeze()  # or a collection in a child would copy all of its parent's memory


if __name__ == "__main__":
    cases: dict[str, Case] = json.load(sys.stdin)
    prepare(sys.argv[1])
    Path("verdicts.json").write_text(json.dumps({name: _in_a_process(case) for name, case in cases.items()}))
