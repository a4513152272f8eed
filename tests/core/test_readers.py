"""Each reader against the library that it models."""

import datetime
import json
import random
import re

import hjson
import pytest
import yaml
from core.generated import configs, exact, examples
from hypothesis import given
from hypothesis import strategies as st

from trainconf import ConfigError
from trainconf._core import syntax

ORACLES = {"json": json.loads, "hjson": hjson.loads, "pyyaml": yaml.safe_load}
REFUSED = "refused"


def can_hold(value):
    if isinstance(value, dict):
        return all(isinstance(key, str) and can_hold(item) for key, item in value.items())
    if isinstance(value, list):
        return all(map(can_hold, value))
    return not isinstance(value, datetime.date) and not (type(value) is int and abs(value) >= 2**63)


def assert_agrees(reader, text):
    try:
        read = ORACLES[reader](text)
    except Exception:
        read = REFUSED
    if not can_hold(read):
        return
    try:
        ours = exact(syntax.parse(text, reader))
    except ConfigError:
        ours = REFUSED
    assert ours == (exact(read) if isinstance(read, dict) else REFUSED), text


@examples(200)
@given(configs(), st.sampled_from([None, 2, "\t"]), st.booleans())
def test_generated_json(config, indent, escapes):
    for reader in ["json", "hjson"]:
        assert_agrees(reader, json.dumps(config, indent=indent, ensure_ascii=escapes))


@examples(200)
@given(configs())
def test_generated_hjson(config):
    assert_agrees("hjson", hjson.dumps(config))


@examples(200)
@given(configs(), st.sampled_from([False, None, True]))
def test_generated_yaml(config, flow):
    assert_agrees("pyyaml", yaml.safe_dump(config, default_flow_style=flow, sort_keys=False))


SAMPLES = {
    "json": '{\n "a": [1, -2.5e3, true, null],\n "b": {"c": "x\\u00e9\\n"}\n}',
    "hjson": '{\n  "a": 1, // c\n  b: [1.0, 5e8, true, "x\\n"],\n  c: some text\n  \'d\': {"e": null},\n'
    "  f: '''\n     m\n     '''\n}",
    "pyyaml": "env: LOCAL\n# c\nds: &ds\n  stage: 3  # c\n  file: 'a b'\n  lr: 1.0e-4\nhosts:\n- a\n"
    '- {b: 1, c: [x, "y"]}\nother:\n  <<: *ds\n  text: |\n    one\n    two\ncpu: false\n',
}
SLIPS = [*" \t\n,'\"[]{}*=~\\/.0_e\xa0", "", "", "\r\n", ": ", "- ", " #", "//", "/*", "'''", "&ds ", "no"]


@pytest.mark.parametrize("reader", ORACLES)
def test_slips_of_the_hand(reader):
    sample, chance = SAMPLES[reader], random.Random(0)
    for _ in range(2500):
        at = chance.randrange(len(sample))
        text = sample[:at] + chance.choice(SLIPS) + sample[at + chance.choice([0, 1]) :]
        if not (reader == "pyyaml" and re.search(r"{.*:[\[{]", text)):
            assert_agrees(reader, text)


@pytest.mark.xfail(strict=True, reason="YAML 1.2 wants a space after the colon, and the message says so")
def test_a_bracket_that_touches_a_colon_inside_braces():
    assert_agrees("pyyaml", "a: {b:[1]}")


@examples(600)
@given(st.text("0179_.:+-eExbo", min_size=1, max_size=7).filter(lambda word: not word.endswith(":")))
def test_words_that_look_like_numbers(word):
    for reader, text in [("pyyaml", f"a: {word}"), ("hjson", f"a: {word}"), ("json", f'{{"a": {word}}}')]:
        # PyYAML itself fails on a prefix without digits, and a float may overflow.
        if not word.lstrip("+-").rstrip("_").endswith(("0x", "0b")) and not word[-3:].isdigit():
            assert_agrees(reader, text)


@pytest.mark.parametrize(
    "text",
    [
        *["a:\t1", "a: 1\t", "a: x\ty", "a:\n\tb: 1", "a: 1\n\t\nb: 2", "a: 1\t# c", "a: [1,\t2]"],
        *["a: 'x\ty'", "a: 1 #\tc", "a: |\n  x\ty\n", "a: |\n  x", "a: 'no'# c\nb: [1]# d\n"],
        *["a: &k 1\nb: &k 2", "a: &k.l 1", "a: =", "a: <<", "a: [x?]", "a: {{ x }}", "a: *k", "a: 1\n---\n"],
        *["a: \x1b", "a: !!python/tuple [1]", "a: !!int [1]", ": 1", "a: 1\na: 2", "a: off", "a: 1:30"],
        "a: &a {x: 1}\nb: &b {x: 2, y: 2}\nc: {z: 0, <<: [*a, *b], y: 3}",
    ],
)
def test_pyyaml_quirks(text):
    assert_agrees("pyyaml", text)


@pytest.mark.parametrize(
    ("reader", "text", "expected"),
    [
        ("meant-json", '{"a": 1.0, "b": 5e8}', {"a": 1.0, "b": 5e8}),
        ("meant-json", '{"a": True, "b": [None, False]}', {"a": True, "b": [None, False]}),
        ("meant-json", '{"a": .5, "b": 1., "c": 1_000}', {"a": 0.5, "b": 1.0, "c": 1000}),
        ("meant-json", '{"a": auto, "b": cpu // why\n}', {"a": "auto", "b": "cpu"}),
        ("meant-json", '{\n a: True\n b: x,\n "c": x, y\n}', {"a": "True", "b": "x,", "c": "x, y"}),
        (
            "meant-yaml",
            "a: 1e-4\nb: no\nc: 1:30\nd: 1_000\n---\n",
            {"a": 1e-4, "b": "no", "c": "1:30", "d": 1000},
        ),
    ],
)
def test_what_the_author_meant(reader, text, expected):
    assert exact(syntax.parse(text, reader)) == exact(expected)
