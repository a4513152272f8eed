"""`Config` as a Python value, and what may go into one."""

import collections.abc
import copy
import enum
import pickle
import types
from pathlib import Path

import numpy as np
import pytest
from core import child
from core.generated import configs, exact, examples
from hypothesis import given
from omegaconf import OmegaConf
from omegaconf.errors import MissingMandatoryValue

import trainconf as tc

PLAIN = {"zero": {"stage": 3, "bucket": 5e8}, "betas": [0.9, {"on": True}], "name": None}


def test_it_is_an_immutable_mapping():
    config = tc.Config(PLAIN)
    assert isinstance(config, collections.abc.Mapping)
    assert list(config) == list(config.keys()) == ["zero", "betas", "name"]
    assert dict(config.items()) == {**config} == PLAIN
    assert (len(config), "zero" in config, 1 in config, config.get("x", 4)) == (3, True, False, 4)
    assert config.get("name", 4) is None
    assert isinstance(config["zero"], tc.Config)
    assert isinstance(config["betas"][1], tc.Config)
    with pytest.raises(KeyError, match="missing"):
        config["missing"]
    with pytest.raises(TypeError):
        config["zero"] = 1
    config["betas"].clear()
    config.to_dict()["zero"].clear()
    assert exact(config.to_dict()) == exact(PLAIN)


def test_equality_with_other_things():
    config = tc.Config({"a": 1})
    assert config == {"a": 1.0}
    assert {"a": 1} == config  # noqa: SIM300
    assert config != {"a": True}
    assert config != {1: 2}
    assert config != "config.json"


@examples(150)
@given(configs())
def test_round_trips_keep_order_and_types(plain):
    config = tc.Config(plain)
    for twin in [config, pickle.loads(pickle.dumps(config)), copy.deepcopy(config), tc.Config(config)]:
        assert exact(twin.to_dict()) == exact(plain)
    assert eval(repr(config), {"Config": tc.Config}) == config


def test_stored_pickles_still_load():
    stored = b"ctrainconf\nConfig\n((dVzero\n(dVstage\nI3\nsVbucket\nF500000000.0\nsstR."
    assert exact(pickle.loads(stored).to_dict()) == exact({"zero": {"stage": 3, "bucket": 5e8}})
    assert pickle.dumps(tc.Config({"a": 1}), 0) == b"ctrainconf\nConfig\np0\n((dp1\nVa\np2\nI1\nstp3\nRp4\n."


def test_an_error_survives_a_trip_between_processes():
    with pytest.raises(tc.ConfigError) as raised:
        tc.Config({"a": {"b": float("nan")}})
    twin = pickle.loads(pickle.dumps(raised.value))
    assert (type(twin), str(twin), twin.key) == (tc.ConfigError, str(raised.value), "a.b")


class Device(str, enum.Enum):
    CPU = "cpu"


class Stage(enum.IntEnum):
    THREE = 3


@pytest.mark.parametrize(
    ("given_value", "expected"),
    [
        (np.int64(3), 3),
        (np.uint8(3), 3),
        (np.float32(0.5), 0.5),
        (np.float64(1e-4), 1e-4),
        (np.bool_(True), True),
        (np.str_("auto"), "auto"),
        ((0.9, (1,)), [0.9, [1]]),
        (Path("nvme"), "nvme"),
        (Device.CPU, "cpu"),
        (Stage.THREE, 3),
        ({Device.CPU: 1}, {"cpu": 1}),
        (types.MappingProxyType({"a": 1}), {"a": 1}),
        (OmegaConf.create({"a": [1, {"b": "${c}"}], "c": 2}), {"a": [1, {"b": 2}], "c": 2}),
        (tc.Config({"a": [1]}), {"a": [1]}),
    ],
    ids=repr,
)
def test_values_become_plain(given_value, expected):
    assert exact(tc.Config({"key": given_value}).to_dict()) == exact({"key": expected})
    assert exact(tc.merge({}, {"key": given_value})) == exact({"key": expected})


def test_a_value_that_omegaconf_still_lacks_is_not_taken_as_text():
    with pytest.raises(MissingMandatoryValue):
        tc.Config(OmegaConf.create({"lr": "???"}))


def test_no_heavy_library_is_imported(tmp_path):
    code = """
        config = tc.Config({"train_batch_size": 8, "betas": (1, 2)}).merge({"a": 1}).override("b=2")
        tc.load(tc.save(config, sys.argv[1]))
        tc.solve_batch(world_size=2, global_batch=8)
        print(*{name.split(".")[0] for name in sys.modules})
    """
    heavy = {"torch", "numpy", "deepspeed", "transformers", "accelerate", "yaml", "hjson", "pydantic"}
    assert heavy.isdisjoint(child.succeeds(code, tmp_path).split())
