"""Scripts as people save them, and scripts without an end."""

import pytest

import trainconf as tc
from support.command import trainconf

MENDED = (
    b"#!/bin/bash\n# entra\xeenement \xff, d\xc3\xa9j\xc3\xa0\ntorchrun --nproc_per_node 2 \\\n  train.py"
)


@pytest.mark.parametrize(
    "saved", [MENDED.replace(b"\n", b"\r\n"), b"\xef\xbb\xbf" + MENDED, MENDED.replace(b"\\\n", b"\\ \n")]
)
def test_a_fix_keeps_every_other_byte(tmp_path, saved):
    (tmp_path / "train.py").write_text("")
    script = tmp_path / "train.sh"
    script.write_bytes(saved)
    assert [finding.rule for finding in tc.check(script, cwd=tmp_path).findings] == ["broken-command"]
    done = trainconf("check", "--fix", "train.sh", cwd=tmp_path)
    assert script.read_bytes() == MENDED, done.stdout


def test_a_script_that_wraps_itself_is_left_at_the_limit(tmp_path):
    script = tmp_path / "train.sh"
    script.write_text("nohup bash train.sh\nnohup bash train.sh\n")
    assert "which is the limit" in str(tc.check(script, cwd=tmp_path))


def test_wrapped_scripts_share_one_limit_of_steps(tmp_path):
    (tmp_path / "long.sh").write_text("for a in {1..9000}; do for b in {1..9000}; do :; done; done\n")
    (tmp_path / "train.sh").write_text("for run in {1..500}; do nohup bash long.sh; done\n")
    assert "steps in all" in str(tc.check(tmp_path / "train.sh", cwd=tmp_path))
