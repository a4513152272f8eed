"""trainconf against what the frameworks themselves did with generated recipes (scripts/record_recipes.py)."""

import json
from pathlib import Path

import pytest

import trainconf

HERE = Path(__file__).parent
WORKING = json.loads((HERE / "working.json").read_text())


def verdicts(framework):
    versions, *rows = map(json.loads, (HERE / f"{framework}.jsonl").read_text().splitlines())
    for row in rows:
        recipe = WORKING[framework] | row["changes"]
        # The frameworks were recorded with their own checks of other libraries' releases switched off.
        report = trainconf.check(recipe, versions=versions, world_size=1, ignore=["release-conflict"])
        assert report.to_dict()["kind"] == framework
        yield row, [finding.message for finding in report.findings if str(finding.severity) == "error"]


@pytest.mark.parametrize("framework", WORKING)
def test_errors_are_the_frameworks_refusals(framework):
    judged = list(verdicts(framework))
    assert [(row["changes"], errors) for row, errors in judged if errors and not row["refusal"]] == []
    # The rest depend on the machine, on installed packages, or on code that the data cannot express.
    found = [bool(errors) for row, errors in judged if row["refusal"] not in (None, "ImportError")]
    assert len(found) > 50
    assert sum(found) >= 0.75 * len(found)
