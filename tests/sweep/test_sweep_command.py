"""`trainconf sweep`."""

import contextlib
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import trainconf as tc
from support import ROOT, ranks
from support.sweeps import MICRO, RELEASE, STAGE
from trainconf.cli import main

ENDLESS = [f"params.p{n}=range(10)" for n in range(12)]
TARGET = f"--deepspeed {RELEASE} --world-size 2"


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    shutil.copytree(ROOT / "examples" / "sweep", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)

    def command(line):
        return (main(["sweep", *shlex.split(line)]), *capsys.readouterr())

    return command


def manifest(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()[1:]]


def test_the_summary_accounts_for_every_point(command):
    status, out, err = command("sweep.yaml")
    assert (status, err) == (0, "")
    rows = [line.split()[:2] for line in out.splitlines()[3:]]
    assert rows == [["48", "batch-mismatch"], ["24", "constraint"], ["18", "duplicate"], ["54", "runs"]]
    summary = json.loads(command("sweep.yaml --format json --out out")[1])
    assert (summary["points"], summary["runs"], summary["written"]) == (144, 54, {"out": "out"})
    assert summary["dropped"][2]["example"]["run_id"] == manifest("out/manifest.jsonl")[0]["id"]


def test_axes_may_stand_anywhere(command):
    line = f"base.json {STAGE}=1,2 {TARGET} 'params.x=range(0.1,0.4,0.1)' --manifest m ~gradient_clipping"
    assert command(f"{line} --param data=c4 --where 'params.x != 0.2'")[0] == 0
    base = tc.load("base.json").override("~gradient_clipping")
    axes = {STAGE: [1, 2], "params.x": [0.1, 0.3]}
    runs = tc.Sweep(base, axes, deepspeed=RELEASE, world_size=2, params={"data": "c4"}).runs()
    assert [line["id"] for line in manifest("m")] == runs.ids()


def test_the_command_line_replaces_the_files_axes(command):
    assert command(f"sweep.yaml {STAGE}=3 --world-size 4 --sample 30 --manifest m")[0] == 0
    assert {(line["values"][STAGE], line["world_size"]) for line in manifest("m")} == {(3, 4)}


def test_a_dry_run_writes_nothing(command):
    before = sorted(Path().rglob("*"))
    status, out, _ = command(
        "sweep.yaml --dry-run --out a/b --manifest m --slurm j --command t --gpus-per-node 8"
    )
    assert (status, sorted(Path().rglob("*"))) == (0, before)
    assert "and 44 more" in out and "would write a/b" in out


def test_skip_extends_a_sweep(command):
    command(f"wandb.yaml --base base.json {TARGET} --out first")
    command(f"wandb.yaml --base base.json {TARGET} --sample 40 --skip first --manifest more")
    assert min(line["index"] for line in manifest("more")) >= 20
    assert command(f"wandb.yaml --base base.json {TARGET} --skip first")[0] == 0


def test_slurm_flags(command):
    flags = "--gpus-per-node 1 --launcher accelerate --sbatch time=5 --sbatch exclusive --no-gpus"
    _, out, _ = command(f"sweep.yaml --slurm 'my jobs' --command 'train.py {{params.seed}}' {flags}")
    assert out.endswith("submit with: bash 'my jobs/submit.sh'\n")
    script = Path("my jobs/nodes2x1-0.sbatch").read_text()
    assert (
        "--time=5\n#SBATCH --exclusive\n" in script
        and "accelerate launch" in script
        and "--gpus" not in script
    )


def test_budget_flags(command):
    model = ROOT / "examples" / "models" / "llama-3.2-3b"
    line = (
        f"base.json world_size=1,4 {STAGE}=3 --deepspeed {RELEASE} --model {model} --gpu 40GiB --seq-len 128"
    )
    summary = json.loads(command(line + " --format json")[1])
    assert (summary["runs"], summary["dropped"][0]["reason"]) == (1, "will-not-fit")


def test_memory_flags_are_laid_over_the_files_budget(command):
    shutil.copytree(ROOT / "examples" / "models" / "llama-3.2-3b", "sub/model")
    budget = "{model: model, gpu_memory: 24GiB, seq_len: 128}"
    Path("sub/s.yaml").write_text(f"base: ../base.json\naxes: {{{STAGE}: [2]}}\nbudget: {budget}\n")
    assert "will-not-fit" in command(f"sub/s.yaml {TARGET}")[1]
    assert command(f"sub/s.yaml {TARGET} --lora-rank 8 --lora-targets q_proj,v_proj")[0] == 0


def test_ignore_takes_a_list(command):
    line = f"base.json {TARGET} {MICRO}=3 zero_optimization.nope=1"
    assert command(f"{line} --ignore unknown-key")[0] == 1
    assert command(f"{line} --ignore unknown-key,batch-mismatch")[0] == 0


def test_an_auto_base_has_its_host_inferred(command):
    Path("auto.json").write_text(json.dumps({MICRO: "auto", "zero_optimization": {"stage": 2}}))
    status, _, err = command(f"auto.json {TARGET} --host deepspeed")
    assert status == 1 and "--host transformers" in err
    assert command(f"auto.json {TARGET}")[::2] == (0, "")


def test_text_in_the_table_is_neither_markup_nor_wrapped(command, monkeypatch):
    monkeypatch.setenv("COLUMNS", "30")
    monkeypatch.setenv("FORCE_COLOR", "1")
    where = "params.x == '[/bold] :smile: [red]'"
    out = command(f'base.json {TARGET} params.x=a --where "{where}"')[1]
    assert f"     1  constraint  point 0: `{where}` does not hold" in out.splitlines()


def test_no_runs_is_a_fault_and_a_misspelling_a_warning(command):
    status, out, err = command(f"base.json zero_optimization.stgae=1,2 {TARGET} --out out")
    assert (status, Path("out").exists()) == (1, False)
    assert "unknown-key" in out and err.startswith(
        "warning: the axis zero_optimization.stgae may be misspelt"
    )


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("gone.yaml", "gone.yaml: No such file"),
        ("base.json --world-size 2", "--deepspeed"),
        (f"base.json --deepspeed {RELEASE}", "world_size: runs need the number of processes"),
        (f"wandb.yaml {TARGET}", "--base"),
        (f"base.json {TARGET} --base base.json", "has no axes"),
        (f"base.json {TARGET} {MICRO}=", "the axis is empty"),
        (f"base.json {TARGET} a=1 a=2", "swept twice"),
        (f"base.json {TARGET} ~gone", "no such key"),
        (f"base.json {TARGET} --out train.py/out", "train.py/out: Not a directory"),
        (f"base.json {TARGET} --out train.py", "train.py: Not a directory"),
        (f"base.json {TARGET} --manifest .", "Is a directory"),
        (f"base.json {TARGET} --skip gone", "gone: No such file"),
        (f"base.json {TARGET} --slurm j", "--slurm needs --command"),
        (f"base.json {TARGET} --command t", "--command needs --slurm"),
        (f"base.json {TARGET} --slurm j --command {{nope}} --gpus-per-node 1", "nope is not a key"),
        (f"base.json {TARGET} --gpu H100", "budget: a memory check also needs model and seq_len"),
    ],
)
def test_a_fault_is_one_line_before_any_work(command, line, message):
    status, out, err = command(f"{line} {' '.join(ENDLESS)}")
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


@pytest.mark.skipif(not hasattr(os, "geteuid"), reason="needs file permissions")
def test_a_read_only_folder_is_refused(command, tmp_path):
    (tmp_path / "locked").mkdir(0o555)
    # Root may write anywhere, so the folder is tried as another user.
    is_root = os.geteuid() == 0
    runs = tc.Sweep({MICRO: 1}, {}, deepspeed=RELEASE, world_size=1).runs()
    if is_root:
        os.seteuid(65534)
    try:
        with pytest.raises(PermissionError, match="locked/out"):
            runs.write_configs("locked/out")
    finally:
        if is_root:
            os.seteuid(0)


@pytest.mark.timeout(120)
def test_long_work_shows_a_bar_and_ends_on_ctrl_c(command):
    terminal, stderr = pytest.importorskip("pty").openpty()
    arguments = [
        sys.executable,
        "-m",
        "trainconf",
        "sweep",
        "base.json",
        *TARGET.split(),
        f"{MICRO}=3",
        *ENDLESS,
    ]
    with subprocess.Popen(
        arguments,
        stderr=stderr,
        env=ranks.environment(COLUMNS="100", TERM="xterm"),
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            os.close(stderr)
            shown = b""
            # The first two frames are drawn in one go. After those, the signal meets the work and not rich.
            while shown.count(b"left") < 2:
                shown += os.read(terminal, 4096)
            process.send_signal(signal.SIGINT)
            with contextlib.suppress(OSError):
                while more := os.read(terminal, 4096):
                    shown += more
            assert process.wait(60) == 130
        finally:
            process.kill()
            os.close(terminal)
    assert b"checking" in shown and b" of 1,000,000,000,000" in shown
    assert shown.endswith(b"\x1b[2K"), "the bar is erased"
