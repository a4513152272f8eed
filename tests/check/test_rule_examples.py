"""The examples that `trainconf explain` prints do what it says of them."""

import json
import re
import shlex

import pytest

from support import ROOT
from trainconf._core import check as core
from trainconf.cli import main

RULES = [name for name, _ in core.rule_summaries()]
FILE = re.compile(r"^`(\S+)`(?:, saved as (\S+))?\n```\w+\n(.*?)^```$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r", for `trainconf (check .*)`")


def test_every_rule_has_one_example_and_every_example_a_rule():
    data = (ROOT / "rust/core/data/rule_examples.txt").read_text(encoding="utf-8")
    _common_files, *names = re.findall(r"^=== (.*)", data, re.MULTILINE)
    assert names == RULES


@pytest.mark.parametrize("rule", RULES)
def test_the_faulty_example_gives_the_rule_and_the_mended_one_passes(rule, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def findings(example, command):
        for name, encoding, text in FILE.findall(example):
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text, encoding=encoding or "utf-8")
        status = main([*shlex.split(command[1]), "--format=json"])
        (report,) = json.loads(capsys.readouterr().out)["reports"]
        return status, report["findings"]

    assert main(["explain", rule]) == 0
    _, faulty, mended = re.split(r"\*\*(?:Faulty|Mended)\*\*", capsys.readouterr().out)

    _, before = findings(faulty, COMMAND.match(faulty))
    own = [finding for finding in before if finding["rule"] == rule]
    assert own, before
    assert "--notes" in faulty or any(finding["severity"] != "note" for finding in own)
    for finding in before:
        assert not finding["message"].startswith(("it ", "its ", "they ", f"{finding['path']}:"))

    status, after = findings(mended, COMMAND.match(mended) or COMMAND.match(faulty))
    assert [finding for finding in after if finding["rule"] == rule or finding["severity"] == "error"] == []
    assert status == 0
