"""The editor: exact text for the layouts people write, and the real parsers as judges of the rest."""

import ast
import copy
import json

import hjson
import pytest
import yaml
from core.generated import configs, content, examples, few_keys, values
from hypothesis import given
from hypothesis import strategies as st

from trainconf import ConfigError
from trainconf._core import syntax


def edits(*texts):
    """`a.b=1` sets a Python literal, `~a` removes, and `a>b` moves."""
    for text in texts:
        if text.startswith("~"):
            yield "remove", text[1:].split("."), None
        elif "=" in text:
            key, value = text.split("=", 1)
            yield "set", key.split("."), ast.literal_eval(value)
        else:
            yield "move", *(key.split(".") for key in text.split(">"))


JSON_CASES = [
    ('{\n    "a": 1,\n    "b": 2\n}\n', ["a=1.0"], '{\n    "a": 1.0,\n    "b": 2\n}\n'),
    ('{\n    "a": 1,\n    "b": 2\n}\n', ["~b"], '{\n    "a": 1\n}\n'),
    ('{\n    "a": 1,\n    "b": 2\n}\n', ["~a", "~b"], "{}\n"),
    ('{\n    "a": 1,\n    "b": 2\n}\n', ["a>c"], '{\n    "c": 1,\n    "b": 2\n}\n'),
    ('{\n\t"a": 1\n}', ["b.c=[1, 2]"], '{\n\t"a": 1,\n\t"b": {\n\t\t"c": [1, 2]\n\t}\n}'),
    ('{\n  "a": {},\n  "b": 2\n}', ["b>a.b"], '{\n  "a": {\n    "b": 2\n  }\n}'),
    ('{\n  "a": 1,\n\n  "b": 2,\n\n  "c": 3\n}', ["~b"], '{\n  "a": 1,\n\n  "c": 3\n}'),
    ('{\n  "a": 1,\n\n  "b": 2,\n\n  "c": 3\n}', ["~a", "~c"], '{\n  "b": 2\n}'),
    ('{"a": 1, "b": 2}', ["~a", "c.d=None"], '{"b": 2, "c": {"d": null}}'),
    ('{ "a": 1, "b": 2 }', ["~a"], '{ "b": 2 }'),
    ('{"a":1}', ["b.c='x'"], '{"a":1,"b":{"c":"x"}}'),
    ('{"a": [1, 2, 3]}', ["~a.0", "a.1=5e8"], '{"a": [2, 500000000.0]}'),
    ("{}\n", ["a=1"], '{\n  "a": 1\n}\n'),
    ('{"a": 1, "b": 2, "a": 3}', ["~a"], '{"b": 2}'),
    ('{"a": 1, "b": 2, "a": 3}', ["a>c"], '{"b": 2, "c": 3}'),
]
HJSON_CASES = [
    ('{\n  "a": True,\n  "b": 2\n}', ["a=True"], '{\n  "a": true,\n  "b": 2\n}'),
    ('{\n  "a": 1, // one\n}', ["b=2"], '{\n  "a": 1, // one\n  "b": 2,\n}'),
    ('{\n  "a": 1 // one\n}', ["b=2"], '{\n  "a": 1, // one\n  "b": 2\n}'),
    ('{\n  "a": 1, // one\n  "b": 2}', ["~b"], '{\n  "a": 1 // one\n}'),
    ('{\n  // above\n  "a": 1, // beside\n  "b": 2\n}', ["~a"], '{\n  // above\n  "b": 2\n}'),
    (
        '{\n  /* above\n     it */\n  "a": 5e8, # beside\n  "z": {\n    "b": 2\n  }\n}',
        ["a>z.c"],
        '{\n  "z": {\n    "b": 2,\n    /* above\n       it */\n    "c": 5e8 # beside\n  }\n}',
    ),
    ("{\n  a: cpu\n  b: x\n}", ["a='nvme'", "b='1'", "c=3"], '{\n  a: nvme\n  b: "1"\n  c: 3\n}'),
    ("a: 1\nb: x\n", ["c.d=1"], "a: 1\nb: x\nc: {\n  d: 1\n}\n"),
    ("{'a': 'x'}", ["a='y'", "b='z'"], "{'a': 'y', 'b': 'z'}"),
    ("{\n  a: x\n  b: {c: 1}\n}", ["a>b.a"], "{\n  b: {c: 1, a: x\n  }\n}"),
]
YAML_CASES = [
    ("a: 1e-4  # rate\n", ["a=0.0001"], "a: 0.0001  # rate\n"),
    ("a: 1e-8\nb: True\n", ["a=1e-8", "b=True"], "a: 1.0e-8\nb: true\n"),
    ("a: no\nb: 'x'\nc: \"x\"\n", ["a='no'", "b='y'", "c='z'"], 'a: "no"\nb: \'y\'\nc: "z"\n'),
    ("a:\nb:  # none\n", ["a=1", "b.c=2"], "a: 1\nb:  # none\n  c: 2\n"),
    ("a: 1", ["b='x'"], "a: 1\nb: x"),
    ("a: {}\n", ["a.b=1"], "a:\n  b: 1\n"),
    ("a:  # why\n    b: 1\nc: 2\n", ["~a.b"], "a: {}  # why\nc: 2\n"),
    ("a:\n    b: 1\nc: 2\n", ["a=3", "d.e=[1]"], "a: 3\nc: 2\nd:\n    e: [1]\n"),
    (
        "---\n# top\n\n# above\na: 1 # by\nz:\n  b: 2\n",
        ["a>z.a"],
        "---\n# top\n\nz:\n  b: 2\n  # above\n  a: 1 # by\n",
    ),
    ("z:\n  a:\n  - 1\n  - 2\n  b: |\n    text\n", ["z.a>a", "z.b>b"], "z: {}\na:\n- 1\n- 2\nb: |\n  text\n"),
    ("a:\n- b: 1\n  c: 2\n- 3\n", ["~a.0.b", "a.1={'d': 4}"], "a:\n- c: 2\n- d: 4\n"),
    ("a: {b: 1}\nc: x, y\n", ["c>a.c"], 'a: {b: 1, c: "x, y"}\n'),
    ("a: !!str 1\nb: &k 2\n", ["a=1", "b=3"], "a: 1\nb: &k 3\n"),
    ("a: &k\n  b: 1\nc:\n  <<: *k\n", ["c.b=2"], "a: &k\n  b: 1\nc:\n  <<: *k\n  b: 2\n"),
    ("a: &k\n  b: 1\nc: *k\n", ["c.d=2"], "a: &k\n  b: 1\nc:\n  b: 1\n  d: 2\n"),
    ("a: 1\n", ["~a"], "{}\n"),
    ("# nothing yet\n", ["a=1"], "# nothing yet\na: 1\n"),
]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("reader", "before", "changes", "after"),
    [(reader, *case) for reader in ["json", "meant-json"] for case in JSON_CASES]
    + [(reader, *case) for reader in ["hjson", "meant-json"] for case in HJSON_CASES]
    + [(reader, *case) for reader in ["pyyaml", "meant-yaml"] for case in YAML_CASES],
)
def test_layout_is_kept(reader, before, changes, after, newline):
    if "\n" in before:
        before, after = before.replace("\n", newline), after.replace("\n", newline)
    assert syntax.rewrite(before, reader, list(edits(*changes))) == after


@pytest.mark.parametrize(
    ("text", "change", "message"),
    [
        ("a: &k\n  b: 1\nc: *k\n", "a.b=2", r"c\.b: .*anchor"),
        ("a: &k\n  b: 1\nc: *k\n", "~a", "anchor"),
        ("a: &k\n  b: 1\nc:\n  <<: *k\n  d: 2\n", "~c.b", r"c\.b: .*anchor"),
        ("a: 1\n", "~b", "b: there is no such key"),
        ("a: 1\nb: 2\n", "a>b", "b: .* in the way"),
        ("a: 1\nb: 2\n", "a>b.c", r"b\.c: .* in the way"),
        ("a: [1]\n", "a.1=2", "past the end"),
        ("a: [1\n", "b=2", "invalid YAML"),
    ],
)
def test_an_edit_that_would_go_wrong_is_refused(text, change, message):
    with pytest.raises(ConfigError, match=message):
        syntax.rewrite(text, "pyyaml", list(edits(change)))


def key_paths(section, above=()):
    for key, value in section.items():
        yield (*above, key)
        if isinstance(value, dict):
            yield from key_paths(value, (*above, key))


def holder(config, path):
    for key in path[:-1]:
        if not isinstance(config.get(key), dict):
            config[key] = {}
        config = config[key]
    return config


def draw_edits(data, config):
    """Valid edits, made on `config` as they are drawn."""
    drawn = []
    for _ in range(data.draw(st.integers(1, 4))):
        paths = list(key_paths(config))
        action = data.draw(st.sampled_from(["set", "remove", "move"] if paths else ["set"]))
        if action == "set":
            above = data.draw(st.sampled_from([(), *paths]))
            path = above + tuple(data.draw(st.lists(few_keys, min_size=not above, max_size=2)))
            operand = data.draw(values(few_keys))
            holder(config, path)[path[-1]] = copy.deepcopy(operand)
        else:
            path = data.draw(st.sampled_from(paths))
            value, operand = holder(config, path).pop(path[-1]), None
        if action == "move":
            sections = [at for at in key_paths(config) if isinstance(holder(config, at)[at[-1]], dict)]
            operand = (*data.draw(st.sampled_from([(), *sections])), f"new{len(drawn)}")
            operand += tuple(data.draw(st.lists(few_keys, max_size=1)))
            holder(config, operand)[operand[-1]] = value
        drawn.append((action, path, operand))
    return drawn


def commented(text, mark):
    return "".join(f"{mark} above {at}\n{line} {mark} by\n" for at, line in enumerate(text.splitlines()))


ORACLES = {"json": json.loads, "hjson": hjson.loads, "pyyaml": yaml.safe_load}
WRITERS = {
    "indented": ("json", lambda config: json.dumps(config, indent=4)),
    "one line": ("json", json.dumps),
    "commented": ("hjson", lambda config: commented(json.dumps(config, indent=2), "//")),
    "quoteless": ("hjson", hjson.dumps),
    "block": ("pyyaml", yaml.safe_dump),
    "commented block": ("pyyaml", lambda config: commented(yaml.safe_dump(config, default_style='"'), "#")),
    "mixed": ("pyyaml", lambda config: yaml.safe_dump(config, default_flow_style=None, indent=4, width=20)),
    "flow": ("pyyaml", lambda config: yaml.safe_dump(config, default_flow_style=True, width=20)),
}
PLAIN_LEAVES = st.sampled_from([None, True, 1, 0.5, 1e-8, "auto", "no", "a b", "a, b", "a\nb", "", "é"])


@pytest.mark.parametrize("writer", WRITERS)
@examples(150)
@given(config=configs(few_keys, PLAIN_LEAVES), data=st.data())
def test_the_real_parser_reads_what_a_plain_model_gives(writer, config, data):
    reader, write = WRITERS[writer]
    text, expected = write(copy.deepcopy(json.loads(json.dumps(config)))), json.loads(json.dumps(config))
    changes = draw_edits(data, expected)
    assert content(syntax.apply(config, changes)) == content(expected)
    assert content(ORACLES[reader](syntax.rewrite(text, reader, changes))) == content(expected)
    assert syntax.rewrite(text, reader, []) == text


@pytest.mark.parametrize(
    ("before", "after", "comments"),
    [
        ('{\n  "a": 5e8,\n  "b": [1, 2,],\n}\n', '{\n  "a": 5e8,\n  "b": [1, 2]\n}\n', False),
        ("{'a': True, 'b': None, c: False}", '{"a": true, "b": null, "c": false}', False),
        ('{\n  "a": 1\n  "b": "// #"\n}', '{\n  "a": 1,\n  "b": "// #"\n}', False),
        ('{\n  "a": auto,\n  "b": {"c": cpu}\n}', '{\n  "a": "auto",\n  "b": {"c": "cpu"}\n}', False),
        ("a: x # y\nb: '''\n   z\n   '''\n", '{\n   "a": "x # y",\n   "b": "z"\n}\n', False),
        ('# top\n{\n  // above\n  "a": /* in */ 1, // by\n}', '{\n  "a": 1\n}', True),
        ('{"a": 1\r\n  "a": 2 # by\r\n}', '{"a": 1,\r\n  "a": 2\r\n}', True),
    ],
)
def test_strict_json(before, after, comments):
    assert syntax.strict_json(before) == after
    assert syntax.strict_json(after) == after
    assert syntax.has_comments(before) == comments


@examples(150)
@given(configs())
def test_strict_json_of_generated_hjson(config):
    text = hjson.dumps(config)
    try:
        expected = syntax.parse(text, "meant-json")
    except ConfigError:
        with pytest.raises(ConfigError):
            syntax.strict_json(text)
    else:
        assert content(json.loads(syntax.strict_json(text))) == content(expected)


@pytest.mark.parametrize(
    ("reader", "before", "after"),
    [
        ("json", '{\n  "a": 1,\n  "b": 2,\n  "a": 3,\n  "a": 4\n}', '{\n  "b": 2,\n  "a": 4\n}'),
        ("json", '{"a": {"b": 1, "b": 2}, "a": [{"c": 1, "c": 2}]}', '{"a": [{"c": 2}]}'),
        ("hjson", "{\n  # why\n  a: x\n  a: y\n}", "{\n  # why\n  a: y\n}"),
        ("pyyaml", "a:\n  b: 1\nc: 2\na:\n  d: 1\n  d: 2\n", "c: 2\na:\n  d: 2\n"),
    ],
)
def test_drop_duplicates(reader, before, after):
    assert syntax.drop_duplicates(before, reader) == after
