"""A Slurm cluster of two nodes on this machine, which listens on 127.0.0.1 only."""

import contextlib
import os
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from support import ranks

PROGRAMS = ["munged", "slurmctld", "slurmd", "sbatch"]
SEARCH = os.pathsep.join([os.environ["PATH"], "/usr/sbin", "/sbin"])
NODES = ["n1", "n2"]
MAX_ARRAY_SIZE = 4
# A job takes its port from its id, counted from the first of these. Clusters that run at the same time share
# 127.0.0.1, so each claims a stretch of ids.
JOB_PORTS = range(20000, 29000, 200)
CONFIG = """\
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
AuthType=auth/munge
AuthInfo=socket={folder}/munge.sock
SlurmUser=root
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool-%n
SlurmctldPidFile={folder}/ctld.pid
SlurmdPidFile={folder}/%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1{scheduling}
SlurmdParameters=config_overrides
MaxArraySize={max_array_size}
KillWait=3
FirstJobId={first_job}
MessageTimeout=60
BatchStartTimeout=120
{settings}
NodeName=n1 NodeHostname={host} NodeAddr=127.0.0.1 Port={ports[1]} {node}
NodeName=n2 NodeHostname={host} NodeAddr=127.0.0.1 Port={ports[2]} {node}
PartitionName=all Nodes=ALL Default=YES State=UP
"""


def obstacle():
    """Why the cluster cannot run here, or None."""
    if missing := [name for name in PROGRAMS if not shutil.which(name, path=SEARCH)]:
        return f"needs {', '.join(missing)}; scripts/install-slurm installs them"
    if os.geteuid() != 0:
        return "the Slurm daemons need root"
    # The daemons listen on the address of the machine's name, so that must be the loopback address.
    names = Path("/etc/hosts").read_text().splitlines()
    if not any(line.split()[:1] == ["127.0.0.1"] and socket.gethostname() in line.split() for line in names):
        return "/etc/hosts must give this machine's name the address 127.0.0.1"
    return None


def require():
    if reason := obstacle():
        (pytest.fail if os.environ.get("TRAINCONF_REQUIRE_SLURM") else pytest.skip)(reason)


def wait_for(condition, what):
    deadline = time.monotonic() + 400
    while not (found := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.2)
    return found


class Cluster:
    def __init__(self, config):
        self.environment = ranks.environment(SLURM_CONF=str(config), HF_HUB_OFFLINE="1")

    def run(self, *command, check=True, cwd=None):
        done = ranks.run(command, env=self.environment, timeout=120, cwd=cwd)
        assert done.returncode == 0 or not check, done.stdout
        return done.stdout

    def queue(self, *options):
        return self.run("squeue", "--noheader", "--array", "--format=%F_%K", *options).split()

    def drain(self):
        wait_for(lambda: not self.queue(), "the queue to empty")


@contextlib.contextmanager
def cluster(node="CPUs=1", settings="", scheduling="", gres=""):
    # A socket's path must be short, which pytest's folders are not.
    with tempfile.TemporaryDirectory(prefix="slurm") as name, contextlib.ExitStack() as stack:
        folder = Path(name)
        folder.chmod(0o755)
        key = folder / "munge.key"
        key.write_bytes(os.urandom(128))
        key.chmod(0o600)
        host, ports = socket.gethostname().split(".")[0], [ranks.free_port() for _ in range(3)]
        own = {"node": node, "settings": settings, "scheduling": scheduling}
        own["first_job"] = ranks.free_port(JOB_PORTS) - JOB_PORTS.start + 1
        text = CONFIG.format(host=host, ports=ports, folder=folder, max_array_size=MAX_ARRAY_SIZE, **own)
        (folder / "gres.conf").write_text(gres)
        (folder / "slurm.conf").write_text(text)
        slurm = Cluster(folder / "slurm.conf")
        log = stack.enter_context((folder / "daemons.log").open("w"))

        def start(program, *arguments):
            command = [shutil.which(program, path=SEARCH), *arguments]
            daemon = subprocess.Popen(command, env=slurm.environment, stdout=log, stderr=log, cwd=folder)
            stack.callback(stop, daemon)

        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
        start("munged", "--foreground", "--force", f"--socket={folder}/munge.sock", *files)
        try:
            wait_for((folder / "munge.sock").exists, "munged")
            start("slurmctld", "-D")
            for node in NODES:
                start("slurmd", "-D", "-N", node)
            states = ["sinfo", "--noheader", "--Node", "--format=%T"]
            wait_for(lambda: slurm.run(*states, check=False).split() == ["idle"] * len(NODES), "the nodes")
        except AssertionError as error:
            raise AssertionError(f"{error}\n{(folder / 'daemons.log').read_text()}") from None
        try:
            yield slurm
        finally:
            slurm.run("scancel", "--partition=all")
            slurm.drain()


def stop(daemon):
    daemon.terminate()
    try:
        daemon.wait(20)
    except subprocess.TimeoutExpired:
        daemon.kill()
        daemon.wait()
