"""Ask a real DeepSpeed release what it does with configs, on the CPU.

Run as a script, this reads cases from standard input and writes verdicts to a file; `ask` does that for you.
A case has `config`, or `text` for a file's content, and may have `world_size`, `client_optimizer`,
`model_kind` and `train`. Without `train`, only `DeepSpeedConfig` is built. With it, each rank is a forked
process that runs `deepspeed.initialize` and three optimizer steps, so a crash or a hang ends one case alone.
oracle_features.py explains `model`, `stand_ins` and `calls`.

Three things stand in for hardware: fp16 is declared supported, every release uses the Adam kernels compiled
for the installed one, and the kernels that have no CPU build (Lamb, Lion, Adagrad) do nothing.
Releases before 0.14 have no working CPU accelerator, so cuda_on_cpu.py lends them the CPU as a GPU.
"""

import contextlib
import copy
import gc
import importlib
import importlib.util
import json
import logging
import multiprocessing
import multiprocessing.connection
import os
import subprocess
import sys
import tempfile
import time
import traceback
import types
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import oracle_features
import releases

Case = dict[str, Any]
Verdict = dict[str, Any]

_CASE_SECONDS = 60
_KERNELS = ("cpu_adam", "fused_adam")
_COMPILE = "from deepspeed.ops.op_builder import *; CPUAdamBuilder().load(); FusedAdamBuilder().load()"


def environment() -> dict[str, str]:
    return {
        **os.environ,
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
        "TORCH_EXTENSIONS_DIR": str(releases.CACHE / "torch-extensions"),
        "DS_ACCELERATOR": "cpu",
        "MASTER_ADDR": "127.0.0.1",
        "GLOO_SOCKET_IFNAME": "lo",
        "OMP_NUM_THREADS": "1",
        "TORCHDYNAMO_DISABLE": "1",  # Muon would compile its step for a minute
        "WANDB_MODE": "offline",
        "WANDB_ERROR_REPORTING": "false",
    }


def compile_kernels() -> None:
    """Compile the installed release's two Adam kernels, unless that has been done."""
    if not all(map(_kernel_file, _KERNELS)):
        subprocess.run([sys.executable, "-c", _COMPILE], env=environment(), check=True, timeout=900)


def ask(release: str, cases: Sequence[Case], *, timeout: float = 550) -> list[Verdict]:
    """One verdict for each case: `error` is None or the exception's text, with `frames` or `losses`."""
    if any(case.get("train") for case in cases):
        compile_kernels()
    with tempfile.TemporaryDirectory() as scratch:
        command = [sys.executable, str(Path(__file__).resolve()), release]
        done = subprocess.run(
            command,
            input=json.dumps(cases),
            env=environment(),
            cwd=scratch,
            capture_output=True,
            text=True,
            timeout=timeout,
        )
        if done.returncode != 0:
            raise RuntimeError(f"DeepSpeed {release} could not be asked:\n{done.stderr[-3000:]}")
        verdicts: list[Verdict] = json.loads(Path(scratch, "verdicts.json").read_text())
    return verdicts


def _kernel_file(name: str) -> Path | None:
    return next((releases.CACHE / "torch-extensions").rglob(f"{name}.so"), None)


class _IdleKernel:
    def __getattr__(self, name: str) -> Any:
        return lambda *_, **__: None


def _load_kernel(name: str) -> Any:
    spec = importlib.util.spec_from_file_location(name, _kernel_file(name))
    assert spec is not None and spec.loader is not None
    kernel = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(kernel)
    return kernel


def _builder_of(kernel: Any) -> Any:
    return lambda: types.SimpleNamespace(load=lambda: kernel)


def prepare_training(deepspeed: Any, release: str) -> None:
    # This loads what each rank would otherwise spend seconds importing.
    torch = sys.modules["torch"]
    torch.compile(lambda: None)
    deepspeed.ops.__compatible_ops__["deepspeed_shm_comm"] = False
    accelerator = deepspeed.get_accelerator()
    accelerator.is_fp16_supported = lambda: True
    accelerator.supported_dtypes = lambda: [torch.float32, torch.float16, torch.bfloat16]
    if release == "0.14.0":  # its stage 3 waits on a stream, which a CPU does not have
        accelerator.current_stream = _IdleKernel
    if release == "0.14.2":  # its fp16 optimizer takes the rank's number for a device
        accelerator.current_device = lambda: "cpu"
    accelerator.device_count = lambda: 1
    accelerator.communication_backend_name = lambda: "gloo"
    cpu = importlib.import_module("cpuinfo")
    facts = cpu.get_cpu_info()
    for module, builder, kernel in [
        ("adam.cpu_adam", "CPUAdamBuilder", _load_kernel("cpu_adam")),
        ("adam.fused_adam", "FusedAdamBuilder", _load_kernel("fused_adam")),
        ("adagrad.cpu_adagrad", "CPUAdagradBuilder", _IdleKernel()),
        ("lamb.fused_lamb", "FusedLambBuilder", _IdleKernel()),
        ("lion.cpu_lion", "CPULionBuilder", _IdleKernel()),
        ("lion.fused_lion", "FusedLionBuilder", _IdleKernel()),
    ]:
        # Asking for the processor's name takes a second each time.
        replaced = {builder: _builder_of(kernel), "get_cpu_info": lambda: facts}
        if importlib.util.find_spec(f"deepspeed.ops.{module.partition('.')[0]}"):  # old ones have no Lion
            vars(importlib.import_module(f"deepspeed.ops.{module}")).update(replaced)


def _config_of(case: Case, folder: str) -> Any:
    if "text" not in case:
        return copy.deepcopy(case["config"])
    path = Path(folder, f"config-{os.getpid()}.json")
    path.write_text(case["text"], encoding=case.get("encoding", "utf-8"))
    return str(path)


def describe(error: BaseException) -> str:
    frame = traceback.extract_tb(error.__traceback__)[-1]
    text = " ".join(str(error).split())[:240]
    return f"{type(error).__name__}: {text} ({Path(frame.filename).name}:{frame.name})"


def _failure(error: BaseException) -> Verdict:
    # pydantic collects what a validator raises, and raises an error of its own.
    parts = error.errors() if type(error).__name__ == "ValidationError" else []  # type: ignore[attr-defined]
    causes = [part.get("ctx", {}).get("error") for part in parts]
    cause = next((cause for cause in causes if isinstance(cause, Exception)), error)
    frames = traceback.extract_tb(cause.__traceback__)
    return {"error": describe(error), "frames": [(frame.filename, frame.lineno) for frame in frames]}


def _parse(case: Case) -> Verdict:
    reader = vars(importlib.import_module("deepspeed.runtime.config"))
    real = reader["dist"]
    reader["dist"] = types.SimpleNamespace(
        get_rank=lambda: 0, get_world_size=lambda: case.get("world_size", 1)
    )
    try:
        reader["DeepSpeedConfig"](_config_of(case, "."))
    except Exception as error:
        return _failure(error)
    finally:
        reader["dist"] = real
    return {"error": None}


def _model(torch: Any, deepspeed: Any, kind: str | None) -> Any:
    nn = torch.nn
    torch.manual_seed(0)
    layers = [nn.Embedding(16, 16), nn.Linear(16, 32), nn.Tanh(), nn.Linear(32, 16)]
    if kind == "pipeline":
        return deepspeed.PipelineModule(layers, num_stages=1, loss_fn=nn.functional.cross_entropy)
    if kind == "moe":
        experts = importlib.import_module("deepspeed.moe.layer").MoE(16, nn.Linear(16, 16), num_experts=2)
        experts.register_forward_hook(lambda _module, _inputs, outputs: outputs[0])
        layers.append(experts)
    return nn.Sequential(*layers)


def _train(case: Case, rank: int, folder: str) -> list[float]:
    torch, deepspeed = sys.modules["torch"], sys.modules["deepspeed"]
    world = case.get("world_size", 1)
    os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE=str(world), LOCAL_SIZE=str(world))
    torch.distributed.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=world)
    deepspeed.init_distributed("gloo")
    for name in case.get("stand_ins", ()):
        oracle_features.STAND_INS[name]()
    family = case.get("model")
    model = oracle_features.model(family) if family else _model(torch, deepspeed, case.get("model_kind"))
    passes_one = case.get("client_optimizer", "config" in case and "optimizer" not in case["config"])
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-2) if passes_one else None
    engine, *_ = deepspeed.initialize(model=model, optimizer=optimizer, config=_config_of(case, folder))
    for name in case.get("calls", ()):
        oracle_features.CALLS[name](engine)
    if case.get("model_kind") == "pipeline" or case.get("steps") == 0:
        return []
    seed = 0 if "tensor_parallel" in case.get("config", {}) else rank  # its ranks must see the same input
    tokens = torch.randint(16, (2, 8), generator=torch.Generator().manual_seed(seed))
    losses = []
    for _ in range(3 * min(max(int(engine.gradient_accumulation_steps()), 1), 8)):
        loss = torch.nn.functional.cross_entropy(engine(tokens[0]).float(), tokens[1])
        engine.backward(loss)
        engine.step()
        losses.append(loss.item())
    torch.distributed.barrier()
    return losses


def _rank(case: Case, rank: int, folder: str, results: multiprocessing.connection.Connection) -> None:
    os.chdir(folder)
    try:
        results.send({"error": None, "losses": _train(case, rank, folder)})
    except BaseException as error:
        results.send(_failure(error))
    # A rank that left early would break the others' last collective.
    time.sleep(_CASE_SECONDS)


def _train_in_ranks(case: Case) -> Verdict:
    context = multiprocessing.get_context("fork")
    with tempfile.TemporaryDirectory(dir=Path.cwd()) as folder, contextlib.ExitStack() as stack:
        waiting: list[Any] = []
        for rank in range(case.get("world_size", 1)):
            ours, theirs = context.Pipe(duplex=False)
            process = context.Process(target=_rank, args=(case, rank, folder, theirs))
            process.start()
            theirs.close()
            stack.callback(process.join)
            stack.callback(process.kill)
            waiting.append(stack.enter_context(ours))
        losses = []
        while waiting:
            ready: list[Any] = multiprocessing.connection.wait(waiting, _CASE_SECONDS)
            try:
                verdict: Verdict = ready[0].recv() if ready else {"error": "a rank hangs"}
            except EOFError:
                return {"error": "a rank crashed"}
            if verdict["error"]:
                return verdict
            losses.append(verdict["losses"])
            waiting.remove(ready[0])
    return {"error": None, "losses": sorted(losses)}


def _main(release: str) -> None:
    cases: list[Case] = json.load(sys.stdin)
    releases.activate(release)
    warnings.simplefilter("ignore")
    deepspeed = importlib.import_module("deepspeed")
    if any(case.get("model") for case in cases):
        oracle_features.import_models()
    logging.disable(logging.CRITICAL)
    if any(case.get("train") for case in cases):
        prepare_training(deepspeed, release)
        gc.freeze()  # or a collection in a rank would copy all of its parent's memory
    verdicts = [_train_in_ranks(case) if case.get("train") else _parse(case) for case in cases]
    Path("verdicts.json").write_text(json.dumps(verdicts))


if __name__ == "__main__":
    if sys.argv[1] == "--compile":
        compile_kernels()
    else:
        _main(sys.argv[1])
