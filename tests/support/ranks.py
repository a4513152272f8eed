"""Start real training processes on the CPU, on the loopback address only and with a time limit."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

from support import CACHE, ROOT

_CLAIMS = []


def free_port(among=range(30000, 32000)):
    """A port that no other test gets while this process lives.

    A port that the system chose could go to any connection before the test uses it, so these lie below the
    system's range. Holding the UDP port of the same number is the claim on it.
    """
    for port in among:
        with contextlib.suppress(OSError), contextlib.ExitStack() as unless_free, socket.socket() as probe:
            claim = unless_free.enter_context(socket.socket(type=socket.SOCK_DGRAM))
            claim.bind(("127.0.0.1", port))
            probe.bind(("127.0.0.1", port))
            _CLAIMS.append(unless_free.pop_all())
            return port
    raise AssertionError(f"no port of {among} is free")


def environment(*search_first, **extra):
    search = [*map(str, search_first), str(ROOT / "tests"), os.environ.get("PYTHONPATH", "")]
    return {
        **os.environ,
        # DeepSpeed looks for ninja on the PATH.
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
        "PYTHONPATH": os.pathsep.join(filter(None, search)),
        "MASTER_ADDR": "127.0.0.1",
        "GLOO_SOCKET_IFNAME": "lo",
        "DS_ACCELERATOR": "cpu",
        "CUDA_VISIBLE_DEVICES": "",
        "OMP_NUM_THREADS": "1",
        "TORCH_EXTENSIONS_DIR": str(CACHE / "torch-extensions"),
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "WANDB_MODE": "offline",
        "WANDB_ERROR_REPORTING": "false",
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "DO_NOT_TRACK": "1",
        **extra,
    }


def run(command, *, timeout=400, env=None, cwd=None):
    """Run a command to its end. Past the time limit, end it and everything it started."""
    process = subprocess.Popen(
        [str(word) for word in command],
        env=env or environment(),
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        start_new_session=True,
    )
    try:
        output, _ = process.communicate(timeout=timeout)
    except BaseException:
        # torchrun passes SIGTERM on to its ranks, which SIGKILL would leave running.
        os.killpg(process.pid, signal.SIGTERM)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.communicate(timeout=40)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        raise
    return subprocess.CompletedProcess(command, process.returncode, output)


def launch(script, *arguments, ranks=2, **options):
    """Run a script under torchrun and return its output. Fails the test if a rank fails."""
    command = [sys.executable, "-m", "torch.distributed.run", "--nnodes=1", f"--nproc_per_node={ranks}"]
    command += ["--master_addr=127.0.0.1", f"--master_port={free_port()}", script, *arguments]
    done = run(command, **options)
    assert done.returncode == 0, done.stdout[-6000:]
    return done.stdout
