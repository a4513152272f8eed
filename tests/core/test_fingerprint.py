"""The fingerprint scheme, written a second time from its description in the docs."""

import hashlib
import struct

import pytest
from core.generated import configs, content, examples, few_keys
from hypothesis import given
from hypothesis import strategies as st

import trainconf as tc


def encoded(value):
    if value is None:
        return b"n"
    if isinstance(value, bool):
        return b"t" if value else b"f"
    if isinstance(value, int | float):
        is_whole = -(2**63) <= value < 2**63 and value == int(value)
        return b"i" + struct.pack("<q", int(value)) if is_whole else b"d" + struct.pack("<d", value)
    if isinstance(value, str):
        return b"s" + struct.pack("<I", len(value.encode())) + value.encode()
    if isinstance(value, list):
        return b"l" + struct.pack("<I", len(value)) + b"".join(map(encoded, value))
    entries = (encoded(key) + encoded(value[key]) for key in sorted(value, key=str.encode))
    return b"m" + struct.pack("<I", len(value)) + b"".join(entries)


def respelt(value):
    if isinstance(value, dict):
        return {key: respelt(value[key]) for key in reversed(value)}
    if isinstance(value, list):
        return [respelt(item) for item in value]
    return float(value) if type(value) is int and float(value) == value else value


@examples(300)
@given(configs())
def test_the_scheme_ignores_order_and_number_spelling(config):
    assert tc.fingerprint(config) == hashlib.sha256(encoded(config)).hexdigest()[:32]
    assert tc.fingerprint(respelt(config)) == tc.fingerprint(config)
    assert tc.Config(respelt(config)) == tc.Config(config)
    assert hash(tc.Config(respelt(config))) == hash(tc.Config(config))


NEAR = [
    None,
    False,
    True,
    0,
    -0.0,
    1,
    1.0,
    "",
    "1",
    "n",
    [],
    {},
    [[]],
    [None],
    ["a", "b"],
    ["ab"],
    ["b", "a"],
]
NEAR += [2**53, 2**53 + 1, 2.0**53, 2**63 - 1, 2.0**63, -(2**63), -(2.0**63), float("inf"), "é", "e\u0301"]


@examples(100)
@given(st.lists(configs(few_keys, st.sampled_from(NEAR)), max_size=8))
def test_it_tells_all_else_apart(drawn):
    known = [(content(config), tc.fingerprint(config), tc.Config(config)) for config in drawn]
    known += [
        (content({"a": value}), tc.fingerprint({"a": value}), tc.Config({"a": value})) for value in NEAR
    ]
    for plain, fingerprint, config in known:
        for other_plain, other_fingerprint, other in known:
            assert (plain == other_plain) == (fingerprint == other_fingerprint) == (config == other)


@pytest.mark.parametrize(
    ("config", "fingerprint"),
    [
        ({}, "8424d6438c96c96c9a3593b278cfbaa5"),
        (
            {"train_batch_size": 32, "zero_optimization": {"stage": 3, "reduce_bucket_size": 5e8}},
            "999d6a1a9b99fdfae9c2c4b7bb2596a5",
        ),
        (
            {"é": [None, True, False, -1, 0.1, 1e300, "😀"], "Z": {}, "\uffff": 1, "😀": 2},
            "69fbe75704714704602ee6b3cbcec3b1",
        ),
    ],
)
def test_fingerprints_never_change(config, fingerprint):
    assert tc.fingerprint(config) == fingerprint
