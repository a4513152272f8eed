"""Faults of the copied modules' helpers, tried on their native replacements.

Those of their builders are among the refusals in test_build.py and test_build_launcher.py.
"""

import math
from pathlib import Path

import numpy as np
import pytest
import yaml
from omegaconf import MissingMandatoryValue, OmegaConf

import trainconf as tc


def test_the_fingerprint_follows_the_content():
    assert tc.fingerprint({"a": 1e4, "b": "x"}) == tc.fingerprint(OmegaConf.create({"b": "x", "a": 10000}))
    assert tc.fingerprint({"a": 1, "b": "x"}) == tc.fingerprint({"a": np.int64(1), "b": Path("x")})
    with pytest.raises(TypeError, match="key must be text"):
        tc.fingerprint({1: "x"})


def test_saved_names_are_long_and_files_are_plain(tmp_path):
    configs = [tc.build(micro_batch=1, hybrid_engine={"max_out_tokens": tokens}) for tokens in (65238, 89119)]
    assert [tc.load(path) for path in [tc.save(config, tmp_path) for config in configs]] == configs
    assert yaml.safe_load(tc.save({"a": (1, 2)}, tmp_path, format="yaml").read_text()) == {"a": [1, 2]}


@pytest.mark.parametrize(("config", "format"), [({"a": 1}, "yml"), ({"a": math.inf}, "json")])
def test_a_refused_save_leaves_nothing(tmp_path, config, format):
    with pytest.raises(tc.ConfigError):
        tc.save(config, tmp_path / "new", format=format)
    assert list(tmp_path.iterdir()) == []


def test_merge_replaces_scalars_takes_any_mapping_and_shares_nothing():
    base = yaml.safe_load("a: &twin {x: 1}\nb: *twin\nc: 1\nd: 1\ne: {x: 1}")
    other = {"a": OmegaConf.create({"y": 2}), "c": {"x": [OmegaConf.create({})]}, "d": {}, "e": None}
    merged = tc.merge(base, other)
    assert merged == {"a": {"x": 1, "y": 2}, "b": {"x": 1}, "c": {"x": [{}]}, "d": {}, "e": None}
    assert (
        base["a"] == {"x": 1}
        and merged["c"]["x"] is not other["c"]["x"]
        and type(merged["c"]["x"][0]) is dict
    )
    assert "e" not in tc.Config(merged).override("~e")
    base["a"]["x"] = base
    with pytest.raises(tc.ConfigError, match="contains itself"):
        tc.merge(base)


@pytest.mark.parametrize(("name", "text"), [("a.yaml", ""), ("a.json", '{"log_level": 1, "log_level": 2}')])
def test_an_empty_or_ambiguous_overrides_file_is_a_clear_error(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(tc.ConfigError, match=name):
        tc.build(micro_batch=1, overrides=tmp_path / name)


def test_the_batch_is_exact_unless_rounding_is_asked_for():
    with pytest.raises(tc.ConfigError, match="micro batch 2 or 5"):
        tc.solve_batch(world_size=1, global_batch=10, micro_batch=4)
    rounded = tc.solve_batch(world_size=1, global_batch=10, micro_batch=np.int64(4), round_up=True)
    assert (rounded.accumulation, rounded.global_batch) == (3, 12)
    assert tc.solve_batch(world_size=8, global_batch=16, micro_batch=8, round_up=True).micro_batch == 2
    assert (
        tc.solve_batch(world_size=1, global_batch=2**53 + 1, micro_batch=1, round_up=True).accumulation
        == 2**53 + 1
    )


@pytest.mark.parametrize("size", [0, -2, True, 2.5, "auto"])
@pytest.mark.parametrize("name", ["global_batch", "micro_batch"])
def test_a_senseless_batch_size_is_named(name, size):
    with pytest.raises((tc.ConfigError, TypeError), match=f"^{name}: "):
        tc.solve_batch(**{"world_size": 2, "global_batch": 8, "micro_batch": 2, name: size}, round_up=True)


def test_taking_a_key_out_resolves_first_and_tells_absent_from_none():
    source = OmegaConf.create({"n": 2, "model": {"width": "${n}"}, "none": None}, flags={"struct": True})
    config = tc.Config(source)
    assert config.override("~n").to_dict() == {"model": {"width": 2}, "none": None} and source.n == 2
    assert (config.get("none", "default"), config.get("absent", "default")) == (None, "default")
    with pytest.raises(KeyError):
        config["absent"]
    with pytest.raises(MissingMandatoryValue):
        tc.Config(OmegaConf.create({"lr": "???"}))
