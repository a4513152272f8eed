"""Processes for the audit. torch is imported once; each release gets a fork, and its ranks forks of that."""

import contextlib
import functools
import gc
import importlib
import logging
import multiprocessing
import os
import sys
import tempfile
import warnings
from collections.abc import Callable
from multiprocessing.connection import Connection, wait
from typing import Any, TypeVar

import oracle
import releases

Outcome = dict[str, Any]
Result = TypeVar("Result")

# A run takes 0.1 s. These are so long that a busy machine is not taken for a hang.
_RUN_SECONDS = 120
# How long a rank may take after another has finished.
_GRACE_SECONDS = 30
OUT_OF_STEP = "a rank hangs or has crashed"
_FORK = multiprocessing.get_context("fork")


def _serve(rank: int, size: int, folder: str, requests: Connection) -> None:
    os.chdir(folder)
    os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE=str(size), LOCAL_SIZE=str(size))
    torch = sys.modules["torch"]
    torch.distributed.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=size)
    sys.modules["deepspeed"].init_distributed("gloo")
    while True:
        function, argument = requests.recv()
        try:
            requests.send(function(argument))
        except Exception as error:
            requests.send({"error": oracle.describe(error)})
        gc.freeze()  # DeepSpeed collects garbage many times as it starts


class Ranks:
    """Ranks that take one run after another, and are replaced if a run leaves them out of step."""

    def __init__(self) -> None:
        self._stack = contextlib.ExitStack()
        self._pipes: dict[int, list[Connection]] = {}

    def _start(self, size: int) -> list[Connection]:
        folder = self._stack.enter_context(tempfile.TemporaryDirectory())
        pipes = []
        for rank in range(size):
            ours, theirs = _FORK.Pipe()
            process = _FORK.Process(target=_serve, args=(rank, size, folder, theirs))
            process.start()
            theirs.close()
            self._stack.callback(process.join)
            self._stack.callback(process.kill)
            pipes.append(self._stack.enter_context(ours))
        return pipes

    def stop(self) -> None:
        """End every rank."""
        self._stack.close()
        self._pipes.clear()

    def call(self, size: int, function: Callable[[Any], Outcome], argument: Any) -> list[Outcome]:
        """What `function(argument)` gives on each of `size` ranks, or the first `error` alone."""
        if size not in self._pipes:
            self._pipes[size] = self._start(size)
        outcomes: dict[Any, Outcome] = {}
        for pipe in self._pipes[size]:
            pipe.send((function, argument))
        while waiting := [pipe for pipe in self._pipes[size] if pipe not in outcomes]:
            ready: list[Any] = wait(waiting, _GRACE_SECONDS if outcomes else _RUN_SECONDS)
            if not ready:
                break
            try:
                outcomes[ready[0]] = ready[0].recv()
            except (EOFError, ConnectionError):
                break
        found = list(outcomes.values())
        errors = [outcome for outcome in found if "error" in outcome]
        if len(found) < size or (errors and errors != [errors[0]] * size):
            self.stop()
            return errors[:1] or [{"error": OUT_OF_STEP}]
        return errors[:1] or found


def _at_once(collective: Callable[..., Any]) -> Callable[..., Any]:
    def call(*arguments: Any, **keywords: Any) -> Any:
        # gloo copies into its outputs with torch's own operations, which autograd may refuse.
        with sys.modules["torch"].no_grad():
            if handle := collective(*arguments, **keywords):
                handle.wait()
        return handle

    return call


def _of_any_shapes(all_gather: Callable[..., Any]) -> Callable[..., Any]:
    # Callers may pass these two by torch's names.
    def call(tensor_list: list[Any], tensor: Any, *arguments: Any, **keywords: Any) -> Any:
        if all(output.shape == tensor.shape for output in tensor_list):
            return all_gather(tensor_list, tensor, *arguments, **keywords)
        collectives = sys.modules["torch.distributed"]
        tensor_list[collectives.get_rank()].copy_(tensor)
        for rank, output in enumerate(tensor_list):
            handle = collectives.broadcast(output, rank, async_op=True)
            handle.wait()
        return handle

    return call


def _by_dtype(tensors: list[Any]) -> list[list[Any]]:
    dtypes = dict.fromkeys(one.dtype for one in tensors)
    return [[one for one in tensors if one.dtype == dtype] for dtype in dtypes]


def _behave_as_on_gpus() -> None:
    """Remove the faults that DeepSpeed has only on a CPU, so that the audit reports none of them."""
    # It waits for the last of several gathers alone, which is enough on one CUDA stream.
    collectives = vars(sys.modules["torch.distributed"])
    for name in ("all_gather", "all_gather_into_tensor"):
        collectives[name] = _at_once(collectives[name])
    # NCCL gathers tensors of different shapes, and gloo does not.
    collectives["all_gather"] = _of_any_shapes(collectives["all_gather"])
    # It sorts gradients by names such as `torch.cuda.HalfTensor`, and drops those that match none.
    vars(sys.modules["deepspeed.runtime.zero.stage_1_and_2"])["split_half_float_double"] = _by_dtype


def import_torch() -> None:
    """Import what all releases share. Call it once, before `under`."""
    oracle.compile_kernels()
    os.environ.update(
        oracle.environment(), TORCH_FR_BUFFER_SIZE="0"
    )  # or each collective records a traceback
    warnings.simplefilter("ignore")
    importlib.import_module("torch").compile(lambda: None)
    # With torch's own first scale, the first steps under fp16 autocast would overflow.
    amp = vars(importlib.import_module("torch.amp"))
    amp["GradScaler"].__init__ = functools.partialmethod(amp["GradScaler"].__init__, init_scale=128.0)
    # DeepSpeed uses these where they are installed, and they take seconds to import.
    absent: dict[str, Any] = dict.fromkeys(["transformers", "wandb", "mlflow"])
    sys.modules.update(absent)
    cpu = importlib.import_module("cpuinfo")
    facts = cpu.get_cpu_info()
    vars(cpu)["get_cpu_info"] = lambda: facts
    gc.freeze()


def _work(release: str, work: Callable[[Ranks], Any], results: Connection) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    logging.disable(logging.CRITICAL)
    releases.activate(release)
    oracle.prepare_training(importlib.import_module("deepspeed"), release)
    _behave_as_on_gpus()
    gc.freeze()
    ranks = Ranks()
    try:
        results.send(work(ranks))
    finally:
        ranks.stop()


def under(release: str, work: Callable[[Ranks], Result]) -> Result:
    """What `work` returns in a process that has imported this release."""
    ours, theirs = _FORK.Pipe(duplex=False)
    process = _FORK.Process(target=_work, args=(release, work, theirs))
    process.start()
    theirs.close()
    try:
        result: Result = ours.recv()
    except EOFError:
        raise RuntimeError(f"DeepSpeed {release} could not be run") from None
    finally:
        process.join()
    return result
