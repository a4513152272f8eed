"""`get_config_md5` against Python's own `json` and `hashlib`."""

import collections
import enum
import hashlib
import json
import math
import random
import struct
from pathlib import Path

import numpy as np
import pytest
from compat.arguments import any_json
from hypothesis import given, settings

from trainconf.compat.launcher import get_config_md5


def expected(value):
    return hashlib.md5(json.dumps(value).encode()).hexdigest()


@settings(max_examples=500, derandomize=True, database=None, deadline=None)
@given(any_json)
def test_any_value(value):
    assert get_config_md5(value) == expected(value)


def test_floats_of_every_magnitude_and_ties():
    draw = random.Random(0)
    numbers = [struct.unpack("d", draw.randbytes(8))[0] for _ in range(50_000)]
    numbers += [math.ldexp(odd, power) for odd in (1, 3, 5, 625, 2**21 + 1) for power in range(-1074, 1000)]
    numbers += [draw.randrange(2**53) / 2 ** draw.randrange(12) for _ in range(50_000)]
    for power in range(-323, 308):
        round_number = float(f"1e{power}")
        numbers += [round_number, -2.5 * round_number, math.nextafter(round_number, 0)]
    assert [number for number in numbers if get_config_md5(number) != expected(number)] == []


def test_every_code_point():
    text = "".join(map(chr, range(0x110000)))
    for value in (text, text[:0xD800] + text[0xE000:], list(text[:0x100]), "\udc00\ud800", "\ud83d\ude00"):
        assert get_config_md5(value) == expected(value)


def test_integers_at_the_edges_and_keys_that_are_not_text():
    integers = [0, 2**63 - 1, 2**63, -(2**63), -(2**63) - 1, 10**400]
    value = dict.fromkeys([*integers, 1.5, math.nan, -math.inf, None, True], integers)
    assert get_config_md5(dict=value) == expected(value)


def test_subclasses_are_written_as_json_writes_them():
    class Stage(enum.IntEnum):
        HUGE = 2**70
        TWO = 2

    class Device(str, enum.Enum):
        CPU = "cpu"

    ordered = collections.OrderedDict(a=1, b=2)
    ordered.move_to_end("a")
    row = collections.namedtuple("Row", "a b")(np.float64(1e-7), collections.Counter("aab"))
    value = {Stage.TWO: list(Stage), Device.CPU: Device.CPU, np.float64(2): row, "ordered": ordered}
    assert get_config_md5(value) == expected(value)


@pytest.mark.parametrize("bad", [Path("x"), np.int64(1), b"x", {(1, 2): 3}])
def test_a_value_that_json_refuses_is_named(bad):
    with pytest.raises(TypeError, match=r"^a\.1\.b: JSON cannot hold"):
        get_config_md5({"a": [0, {"b": bad}]})


def test_cycles_and_depth_raise_what_json_raises():
    cycle = {"a": []}
    cycle["a"] += [cycle, cycle]
    with pytest.raises(ValueError, match=r"^a\.0: the value contains itself"):
        get_config_md5(cycle)
    deep = []
    for _ in range(100_000):
        deep = [deep]
    with pytest.raises(RecursionError):
        get_config_md5(deep)


def test_a_dict_that_changes_while_it_is_read_does_not_crash():
    class Meddler(dict):
        def items(self):
            outer.clear()
            return super().items()

    outer = {"a": Meddler(b=1), "c": 2}
    assert get_config_md5(outer) == expected({"a": {"b": 1}})
