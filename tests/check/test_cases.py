"""Small model-written files with one fault each or none, and public files if they are at hand."""

import json
from pathlib import Path

import pytest

import trainconf as tc
from support import SHARED

CASES = [
    json.loads(line)
    for name in ("cases.jsonl", "with_context.jsonl")
    for line in Path(__file__).with_name(name).read_text().splitlines()
]
MANIFEST = SHARED / "corpus/manifest.jsonl"


def findings(case, text, folder):
    file = folder / case["filename"]
    file.write_text(text)
    context = case.get("context", {})
    if case["kind"] == "accelerate":
        named = {"train_micro_batch_size_per_gpu": "auto", "zero_optimization": {"stage": 3}}
        (folder / "ds_config.json").write_text(json.dumps(named))
        return tc.check(
            file, deepspeed=case["deepspeed_version"], host="accelerate" if context else None
        ).findings
    return tc.check(
        file,
        world_size=case["world_size"],
        host=case["host"],
        deepspeed=case["deepspeed_version"],
        training_arguments=context.get("training_arguments"),
        client_optimizer=context.get("client_optimizer"),
        model_kind=context.get("model"),
    ).findings


def is_near(path, wanted):
    keys = [wanted] if isinstance(wanted, str) else wanted
    return any(
        key in ("", path) or path.startswith(key + ".") or path == key.rpartition(".")[0] for key in keys
    )


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_case(case, tmp_path):
    found = findings(case, case["text"], tmp_path)
    there = {finding.severity for finding in found if is_near(finding.path, case["path"])}
    assert all(finding.line >= 1 and finding.column >= 1 for finding in found)
    if case["expect"] == "error":
        assert "error" in there, found
    else:
        assert not [finding for finding in found if finding.severity == "error"]
        assert bool(there) if case["expect"] == "warning" else "warning" not in there, found
    if case["expect"] != "clean":
        assert not [f for f in findings(case, case["fixed_text"], tmp_path) if f.severity == "error"]


@pytest.mark.skipif(not MANIFEST.exists(), reason="the public configs are not beside this checkout")
def test_public_files_get_the_real_verdict():
    entries = [json.loads(line) for line in MANIFEST.read_text().splitlines()]
    refused = trained = 0
    for entry in (entry for entry in entries if entry["kind"] == "deepspeed"):
        file = MANIFEST.parent / entry["file"]
        if entry.get("trains"):
            trained += 1
            assert tc.check(file, world_size=1, deepspeed="0.20.3").ok, file
        for release, by_size in ({} if entry["has_auto"] else entry["verdicts"]).items():
            for size, verdict in by_size.items():
                if not verdict["accepted"] and verdict["reject_class"] != "needs_cuda":
                    refused += 1
                    assert not tc.check(file, world_size=int(size), host="deepspeed", deepspeed=release).ok, (
                        file
                    )
    assert refused > 50 and trained > 50


def test_a_check_in_two_steps_finds_what_a_whole_one_does():
    """A mapping is first only screened for errors, unless `versions` is given."""
    compared = 0
    for case in CASES:
        try:
            config = json.loads(case["text"])
            target = {"host": "deepspeed", "world_size": case["world_size"]}
            quick = tc.check(config, deepspeed=case["deepspeed_version"], **target)
        except (ValueError, TypeError, KeyError):
            continue
        whole = tc.check(config, versions={"deepspeed": case["deepspeed_version"]}, **target)
        assert (quick.ok, quick.findings) == (whole.ok, whole.findings), case["id"]
        compared += 1
    assert compared > len(CASES) / 2
