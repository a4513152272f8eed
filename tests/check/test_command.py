"""`trainconf check`, `explain`, `id`, `resolve` and `diff`."""

import contextlib
import json
import os
import pty
import subprocess
import sys

import pytest

import trainconf as tc
from support.command import trainconf

GOOD = '{"train_micro_batch_size_per_gpu": 2}'
WARNED = '{"train_micro_batch_size_per_gpu": 2, "max_grad_norm": 1}'
BROKEN = '{\n  "train_micro_batch_size_per_gpu": 2,\n  "zero_optimization": {"stage": 4}\n}\n'


@pytest.fixture
def folder(tmp_path):
    for name, text in {"good": GOOD, "warned": WARNED, "broken": BROKEN}.items():
        (tmp_path / f"{name}.json").write_text(text)
    return tmp_path


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ("good.json --strict", 0),
        ("warned.json", 0),
        ("warned.json --strict", 1),
        ("warned.json --strict --ignore no-effect,unknown-key", 0),
        ("good.json broken.json", 1),
        ("broken.json absent.json", 2),
        ("good.json --deepspeed 0.8.3", 2),
        ("good.json --world-size 0", 2),
        ("good.json --ignore nothing", 2),
        ("good.json --unsafe-fixes", 2),
    ],
)
def test_exit_status(arguments, status, folder):
    done = trainconf("check", *arguments.split(), cwd=folder)
    assert done.returncode == status
    assert done.stderr.count("\n") == (status == 2)


def test_text_shows_the_line_with_a_caret(folder):
    assert trainconf(
        "check", "broken.json", "--world-size", 2, "--deepspeed", "0.20.3", cwd=folder
    ).stdout == (
        "error[invalid-choice]: zero_optimization.stage must be 0, 1, 2 or 3, not 4\n"
        " --> broken.json:3:34\n"
        "  |\n"
        '3 |   "zero_optimization": {"stage": 4}\n'
        "  |                                  ^\n"
        "\n"
        "broken.json: 1 error\n"
        "  for DeepSpeed 0.20.3, host deepspeed (inferred), world size 2\n"
    )


@pytest.mark.parametrize(("no_colour", "coloured"), [("", True), ("1", False)])
def test_colour_on_a_terminal(no_colour, coloured, folder):
    ours, theirs = pty.openpty()
    settings = {**os.environ, "TERM": "xterm", "NO_COLOR": no_colour}
    command = [sys.executable, "-m", "trainconf", "check", "broken.json"]
    subprocess.run(command, cwd=folder, stdout=theirs, env=settings, timeout=60)
    os.close(theirs)
    shown = b""
    with contextlib.suppress(OSError):
        while chunk := os.read(ours, 4096):
            shown += chunk
    os.close(ours)
    assert b"invalid-choice" in shown and (b"\x1b[" in shown) == coloured


def test_json(folder):
    done = trainconf(
        "check", "warned.json", "--format", "json", "--world-size", 2, "--deepspeed", "0.16.9", cwd=folder
    )
    finding = {
        "rule": "unknown-key",
        "severity": "warning",
        "path": "max_grad_norm",
        "message": "DeepSpeed 0.16.9 ignores the key max_grad_norm; did you mean gradient_clipping?",
        "file": "warned.json",
        "line": 1,
        "column": 39,
        "fix": {"title": "rename it to gradient_clipping", "safe": False},
        "related": [],
    }
    target = {"host": "deepspeed", "deepspeed": "0.16.9", "checked_as": "0.16.9", "world_size": 2}
    report = {"file": "warned.json", "kind": "deepspeed", "ok": True, **target, "findings": [finding]}
    report |= {"unchecked": [], "versions": {"deepspeed": "0.16.9"}}
    assert json.loads(done.stdout) == {"version": 1, "ok": True, "reports": [report], "not_checked": []}


def test_github_annotations_escape_what_a_file_holds(tmp_path):
    (tmp_path / "a,b:c.json").write_text('{"train_micro_batch_size_per_gpu": 2, "5%\\n::x": 1}')
    done = trainconf("check", "a,b:c.json", "--format", "github", "--deepspeed", "0.20.3", cwd=tmp_path)
    assert done.stdout == (
        "::warning title=trainconf (unknown-key),file=a%2Cb%3Ac.json,line=1,col=39"
        "::DeepSpeed 0.20.3 ignores the key 5%25\\n::x\n"
    )


def test_a_folder_is_searched_for_configs_alone(folder):
    for name, text in {
        "deep/er/launch.yml": "distributed_type: 'NO'\n",
        "deep/cut.json": BROKEN[:-9],
        "deep/package.json": '{"name": "x"}',
        "deep/trainer.yaml": "train_batch_size: 8\nlr: 1\nepochs: 2\nseed: 3\n",
        ".venv/hidden.json": BROKEN,
    }.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    reports = json.loads(trainconf("check", ".", "--format", "json", cwd=folder).stdout)["reports"]
    assert [report["file"] for report in reports] == [
        "broken.json",
        "deep/cut.json",
        "deep/er/launch.yml",
        "good.json",
        "warned.json",
    ]
    assert trainconf("check", "deep/package.json", cwd=folder).returncode == 1
    assert trainconf("check", "deep/package.json", "--only-configs", cwd=folder).returncode == 0
    (folder / "empty").mkdir()
    assert trainconf("check", "empty", cwd=folder).returncode == 2


def test_pyproject_silences_rules_and_names_the_release(folder):
    (folder / "configs").mkdir()
    (folder / "configs/a.json").write_text(WARNED)
    (folder / "pyproject.toml").write_text(
        '[tool.trainconf]\nignore = ["unknown-key"]\ndeepspeed = "0.15.4"\n'
    )
    done = trainconf("check", folder / "configs/a.json", "--strict")
    assert done.returncode == 0 and "DeepSpeed 0.15.4" in done.stdout
    (folder / "pyproject.toml").write_text('[tool.trainconf]\nignore = ["unknown"]\n')
    done = trainconf("check", folder / "configs/a.json")
    assert done.returncode == 2 and "pyproject.toml:2:1: tool.trainconf.ignore" in done.stderr


@pytest.mark.parametrize("content", [b"", BROKEN[:30].encode(), bytes(range(256)), b"[1]"])
def test_a_file_that_is_no_config_is_a_finding(content, tmp_path):
    (tmp_path / "ds.json").write_bytes(content)
    done = trainconf("check", "ds.json", cwd=tmp_path)
    assert done.returncode == 1 and "ds.json: 1 error" in done.stdout


def test_facts_about_the_script_are_flags(folder):
    (folder / "hf.json").write_text(
        '{"train_micro_batch_size_per_gpu": 2, "zero_optimization": {"stage": 2}}'
    )
    for flags, rule in [
        ("--trainer-arg per_device_train_batch_size=4", "trainer-mismatch"),
        ("--no-client-optimizer", "optimizer-missing"),
        ("--model-kind pipeline", "model-kind"),
    ]:
        assert f"error[{rule}]" in trainconf("check", "hf.json", *flags.split(), cwd=folder).stdout


def test_explain():
    assert "batch-mismatch" in trainconf("explain").stdout
    assert "exponent" in trainconf("explain", "loss-scale").stdout
    assert trainconf("explain", "nothing").returncode == 2


def test_id(folder):
    file = folder / "good.json"
    assert trainconf("id", file).stdout == tc.fingerprint(file) + "\n"
    wanted = tc.run_id(file, world_size=2, deepspeed="0.20.3", params={"seed": 1})
    assert (
        trainconf("id", file, "--world-size", 2, "--deepspeed", "installed", "--param", "seed=1").stdout
        == wanted + "\n"
    )
    assert trainconf("id", file, "--world-size", 2).returncode == 2


def test_resolve_and_diff(folder):
    assert (
        json.loads(trainconf("resolve", "good.json", "--world-size", 4, cwd=folder).stdout)[
            "train_batch_size"
        ]
        == 8
    )
    assert trainconf("diff", "good.json", "good.json", cwd=folder).returncode == 0
    done = trainconf("diff", "good.json", "--deepspeed", "0.19.2", "--deepspeed", "0.19.3", cwd=folder)
    assert (done.returncode, done.stdout) == (1, "gradient_clipping: 0.0 -> 1.0\n")


@pytest.mark.parametrize(
    "command",
    ["check", "explain", "new", "merge", "resolve", "diff", "id", "batch", "schema", "sweep", "plan"],
)
def test_help_has_examples(command):
    assert f"  trainconf {command}" in trainconf(command, "--help").stdout.partition("examples:")[2]


def test_version():
    assert trainconf("--version").stdout == f"trainconf {tc.__version__}\n"
