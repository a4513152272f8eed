"""The flag that `torch.distributed.launch` adds, whose spelling changed with torch 2.0."""

import pytest

import trainconf

PROGRAM = "import argparse\np = argparse.ArgumentParser()\np.add_argument('--lr')\n{}\np.parse_args()\n"
OLD_SPELLING = "p.add_argument('--local_rank')"


@pytest.mark.parametrize(
    ("declares", "versions", "severities"),
    [
        (OLD_SPELLING, {"torch": "1.13.1"}, []),
        (OLD_SPELLING, {"torch": ">=1.3"}, ["warning"]),
        (OLD_SPELLING, {}, ["warning"]),
        (OLD_SPELLING, {"torch": ">=2"}, ["error"]),
        (OLD_SPELLING, {"torch": "2.4.0"}, ["error"]),
        ("", {"torch": ">=1.3"}, ["error"]),
    ],
)
def test_it_is_an_error_only_if_every_allowed_torch_fails(tmp_path, declares, versions, severities):
    (tmp_path / "train.py").write_text(PROGRAM.format(declares))
    (tmp_path / "a.sh").write_text("python -m torch.distributed.launch --nproc_per_node 2 train.py --lr 1\n")
    findings = trainconf.check(tmp_path / "a.sh", cwd=tmp_path, versions=versions).findings
    assert [finding.severity for finding in findings if finding.rule == "program-local-rank"] == severities
