"""Fingerprints, saved names and run ids of scheme 1 are permanent. A failure here is a fault in the code."""

import json
from pathlib import Path

import pytest

import trainconf as tc
from released import id_probes
from trainconf.compat import launcher


def rows(file, label="name"):
    found = [json.loads(line) for line in (Path(__file__).parent / "ids" / file).read_text().splitlines()]
    return pytest.mark.parametrize("row", found, ids=[row[label] for row in found])


@rows("names.jsonl")
def test_fingerprints_and_file_names(row, tmp_path):
    config = row["config"]
    assert tc.fingerprint(config) == row["fingerprint"]
    assert tc.save(config, tmp_path).name == row["saved"]
    for format in ("json", "yaml"):
        path = tc.save(config, tmp_path, format=format)
        assert path.name == f"{Path(row['saved']).stem}.{format}"
        assert tc.fingerprint(tc.load(path)) == row["fingerprint"]
    assert launcher.get_config_md5(config) == row["md5"]
    assert Path(launcher.save_temp_config(config, "ds", tmp_path)).name == row["md5_name"]


@rows("runs.jsonl")
def test_run_ids(row):
    assert tc.run_id(row["config"], **row["target"], scheme=1) == row["id"]


@rows("files.jsonl")
def test_ids_of_files(row, tmp_path):
    path = tmp_path / row["file"]
    path.write_text(row["text"], encoding="utf-8")
    assert tc.fingerprint(path) == row["fingerprint"]
    assert tc.save(path, tmp_path).name == row["saved"]
    assert {target: id_probes.scheme_1(path, *target.split()) for target in row["ids"]} == row["ids"]
    assert id_probes.under_every_release(path) == row["every_release"]


@rows("configs.jsonl")
def test_run_ids_under_every_release_and_host(row):
    assert id_probes.scheme_1(row["config"], "0.20.3", "deepspeed") == row["id"]
    assert id_probes.under_every_release(row["config"]) == row["every_release"]


@rows("keys.jsonl", label="key")
def test_what_each_key_adds_to_a_run_id(row):
    """The releases are the first, the last, and those on both sides of each change in how the key is read."""
    probes = id_probes.key_probes(row["key"], row["switches"], row["values"])
    assert {release: id_probes.of_key(probes, release) for release in row["ids"]} == row["ids"]
