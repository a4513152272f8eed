"""What a start imports. Each module here costs milliseconds, which a check of one file cannot spare."""

import subprocess
import sys

import pytest

import trainconf as tc
from support import ROOT
from trainconf._core.check import installed_on

SLOW = {"dataclasses", "importlib.metadata", "inspect", "json", "pathlib", "rich", "shutil", "typing"}


@pytest.mark.parametrize(
    "code",
    ["import trainconf", "from trainconf.cli import main; main(['check', sys.argv[1], '--format=json'])"],
)
def test_a_start_imports_nothing_slow(code):
    code = f"import sys; old = set(sys.modules); {code}; print(*set(sys.modules) - old, file=sys.stderr)"
    command = [sys.executable, "-c", code, ROOT / "examples/ds_config.json"]
    imported = subprocess.run(command, capture_output=True, text=True, check=True, timeout=60).stderr.split()
    assert "trainconf._core" in imported and not SLOW.intersection(imported)


def test_every_public_name_is_found_when_it_is_first_used():
    assert [getattr(tc, name).__name__ for name in tc.__all__] == tc.__all__
    assert set(tc.__all__) <= set(dir(tc))
    assert not hasattr(tc, "chekc")


def test_installed_releases_are_read_from_the_names_of_their_metadata(tmp_path):
    names = ["a/torch-2.5.0+cpu.dist-info", "b/torch-2.1.0.dist-info", "b/ms_swift-3.0.0-py3.11.egg-info"]
    for name in [*names, "b/DeepSpeed.egg-info", "b/transformers"]:
        (tmp_path / name).mkdir(parents=True)
    (tmp_path / "b/DeepSpeed.egg-info/PKG-INFO").write_text("Metadata-Version: 2.1\nVersion: 0.16.9+abc\n")
    found = installed_on([tmp_path / "a", tmp_path / "absent", tmp_path / "b"])
    assert found == {"torch": "2.5.0+cpu", "ms-swift": "3.0.0", "deepspeed": "0.16.9+abc"}
