"""Record what Python's json, hjson and PyYAML make of a seeded corpus, for the tests of `rust/syntax`.

A verdict is "-" for a text that the library refuses, "?" for one that is not compared, and otherwise a short
digest of the config that the library reads. Run this after changing the corpus or the libraries' versions.
"""

import copy
import datetime
import hashlib
import json
import random
import re
import struct
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import hjson
import yaml

FOLDER = Path(__file__).resolve().parent.parent / "rust/syntax/tests/formats/recorded"
PARSERS: dict[str, Callable[[str], Any]] = {
    "json": json.loads,
    "hjson": hjson.loads,
    "pyyaml": yaml.safe_load,
}

Section = dict[str, Any]

FEW_KEYS = ["a", "b", "c", "d"]
LOOKALIKES = [
    *["", " ", "auto", "no", "on", "y", "null", "None", "True", "true", "~", "<<", "=", "-", "- a", "? a"],
    *["1e-4", "1.0", "010", "0x1f", "1_000", "1:30", "2024-01-02", ".inf", "NaN", "Infinity", "-0"],
    *["a: b", "a #b", "a,b", "// c", "/* c */", "'''", "'", '"', "\\", "{", "]", "&a", "*a", "!a", "%a", "|"],
    *[
        "a\nb",
        "\r",
        "\t",
        "\x00",
        "\x1b[31m",
        "\x7f",
        "\x85",
        "\xa0",
        "\u2028",
        "\ufeff",
        "\uffff",
        "é",
        "😀",
    ],
]
PLAIN_LEAVES = [None, True, 1, 0.5, 1e-8, "auto", "no", "a b", "a, b", "a\nb", "", "é"]

SAMPLES = {
    "json": '{\n "a": [1, -2.5e3, true, null],\n "b": {"c": "x\\u00e9\\n"}\n}',
    "hjson": '{\n  "a": 1, // c\n  b: [1.0, 5e8, true, "x\\n"],\n  c: some text\n  \'d\': {"e": null},\n'
    "  f: '''\n     m\n     '''\n}",
    "pyyaml": "env: LOCAL\n# c\nds: &ds\n  stage: 3  # c\n  file: 'a b'\n  lr: 1.0e-4\nhosts:\n- a\n"
    '- {b: 1, c: [x, "y"]}\nother:\n  <<: *ds\n  text: |\n    one\n    two\ncpu: false\n',
}
SLIPS = [*" \t\n,'\"[]{}*=~\\/.0_e\xa0", "", "\r\n", ": ", "- ", " #", "//", "/*", "'''", "&ds ", "no"]
PYYAML_QUIRKS = [
    *["a:\t1", "a: 1\t", "a: x\ty", "a:\n\tb: 1", "a: 1\n\t\nb: 2", "a: 1\t# c", "a: [1,\t2]"],
    *["a: 'x\ty'", "a: 1 #\tc", "a: |\n  x\ty\n", "a: |\n  x", "a: 'no'# c\nb: [1]# d\n"],
    *["a: &k 1\nb: &k 2", "a: &k.l 1", "a: =", "a: <<", "a: [x?]", "a: {{ x }}", "a: *k", "a: 1\n---\n"],
    *["a: \x1b", "a: !!python/tuple [1]", "a: !!int [1]", ": 1", "a: 1\na: 2", "a: off", "a: 1:30"],
    "a: &a {x: 1}\nb: &b {x: 2, y: 2}\nc: {z: 0, <<: [*a, *b], y: 3}",
]


def _fits_a_config(value: object) -> bool:
    if isinstance(value, dict):
        return all(isinstance(key, str) and _fits_a_config(item) for key, item in value.items())
    if isinstance(value, list):
        return all(map(_fits_a_config, value))
    return not isinstance(value, datetime.date) and not (type(value) is int and abs(value) >= 2**63)


def _exact(value: object) -> str:
    """A form that tells 1 from 1.0 and True, and one key order from another. `exact` in Rust is its twin."""
    match value:
        case dict():
            return "{" + "".join(_exact(key) + _exact(item) for key, item in value.items()) + "}"
        case list():
            return "[" + "".join(map(_exact, value)) + "]"
        case str():
            return f"text {len(value.encode())} {value};"
        case float():
            return f"float {struct.pack('>d', value + 0.0).hex()};"
        case _:
            return f"{json.dumps(value)};"


def verdict(parser: str, text: str) -> str:
    try:
        read = PARSERS[parser](text)
    except Exception:
        return "-"
    if not _fits_a_config(read):
        return "?"
    return hashlib.sha256(_exact(read).encode()).hexdigest()[:6] if isinstance(read, dict) else "-"


class Generator:
    """Small configs. Awkward ones hold text that looks like syntax, and numbers of every size."""

    def __init__(self, seed: str, *, awkward: bool) -> None:
        self.random, self.awkward = random.Random(seed), awkward

    def text(self) -> str:
        if self.random.random() < 0.7:
            return self.random.choice(LOOKALIKES)
        ends = self.random.choices([0x80, 0x80, 0x80, 0x800, 0xD800], k=self.random.randint(1, 6))
        return "".join(chr(self.random.randrange(end)) for end in ends)

    def leaf(self) -> object:
        if not self.awkward:
            return self.random.choice(PLAIN_LEAVES)
        integers = [self.random.randint(-3, 3), self.random.randrange(1 - 2**63, 2**63)]
        floats = [1e-4, 5e8, 1.0, 1e22, 2.0**63, -0.0, 5e-324]
        drawn = float(f"{self.random.uniform(-10, 10)}e{self.random.randint(-300, 300)}")
        constant = self.random.choice([None, True, False])
        others = [constant, *integers, self.random.choice(floats), drawn]
        return self.text() if self.random.random() < 0.5 else self.random.choice(others)

    def value(self, depth: int) -> object:
        shape = self.random.random() if depth else 0
        if shape < 0.6:
            return self.leaf()
        if shape < 0.75:
            return [self.value(depth - 1) for _ in range(self.random.randint(0, 3))]
        return self.section(depth - 1)

    def section(self, depth: int = 2) -> Section:
        def key() -> str:
            return (
                self.text() if self.awkward and self.random.random() < 0.4 else self.random.choice(FEW_KEYS)
            )

        return {key(): self.value(depth) for _ in range(self.random.randint(0, 4))}

    def edit(self, config: Section, fresh_key: str, fresh_value: object) -> list[object]:
        """A valid edit, which is also made on `config`."""
        choose, paths = self.random.choice, list(_key_paths(config))
        action = choose(["set", "remove", "move"] if paths else ["set"])
        if action == "set":
            above = choose([[], *paths])
            path = above + self.random.choices(FEW_KEYS, k=self.random.randint(0 if above else 1, 2))
            _holder(config, path)[path[-1]] = copy.deepcopy(fresh_value)
            return [action, path, fresh_value]
        path = choose(paths)
        value = _holder(config, path).pop(path[-1])
        if action == "remove":
            return [action, path, None]
        sections = [at for at in _key_paths(config) if isinstance(_holder(config, at)[at[-1]], dict)]
        target = [*choose([[], *sections]), fresh_key, *self.random.choices(FEW_KEYS, k=choose([0, 1]))]
        _holder(config, target)[target[-1]] = value
        return [action, path, target]


def _key_paths(section: Section) -> Iterator[list[str]]:
    for key, value in section.items():
        yield [key]
        if isinstance(value, dict):
            yield from ([key, *inner] for inner in _key_paths(value))


def _holder(config: Section, path: list[str]) -> Section:
    for key in path[:-1]:
        if not isinstance(config.get(key), dict):
            config[key] = {}
        config = config[key]
    return config


def generated() -> Iterator[list[object]]:
    """Rows of a text that a library wrote, and each reading library's verdict."""
    generator = Generator("generated", awkward=True)
    choose = generator.random.choice
    for _ in range(200):
        indents: list[int | str | None] = [None, 2, "\t"]
        text = json.dumps(generator.section(), indent=choose(indents), ensure_ascii=choose([True, False]))
        yield [text, {parser: verdict(parser, text) for parser in ("json", "hjson")}]
        text = hjson.dumps(generator.section())
        yield [text, {"hjson": verdict("hjson", text)}]
        flow = choose([False, None, True])
        text = yaml.safe_dump(generator.section(), default_flow_style=flow, sort_keys=False)
        yield [text, {"pyyaml": verdict("pyyaml", text)}]


def quirks() -> Iterator[list[object]]:
    """Rows as those of `generated`, for PyYAML's oddities and for words that look like numbers."""
    for text in PYYAML_QUIRKS:
        yield [text, {"pyyaml": verdict("pyyaml", text)}]
    chance = random.Random("numbers")
    words = ["".join(chance.choices("0179_.:+-eExbo", k=chance.randint(1, 7))) for _ in range(800)]
    for word in dict.fromkeys(words):
        # PyYAML itself fails on a prefix without digits, and a float may overflow.
        if not word.lstrip("+-").rstrip("_").endswith(("0x", "0b", ":")) and not word[-3:].isdigit():
            yield [f"a: {word}", {parser: verdict(parser, f"a: {word}") for parser in ("pyyaml", "hjson")}]
            yield [f'{{"a": {word}}}', {"json": verdict("json", f'{{"a": {word}}}')}]


def slips() -> Iterator[list[object]]:
    """A row for each parser: its sample, the slips, and the verdicts on every slip at every place.

    At each place a slip is first inserted, and then put in place of one character.
    """
    for parser, sample in SAMPLES.items():
        places = [(at, at + removed) for at in range(len(sample)) for removed in (0, 1)]
        texts = [sample[:start] + slip + sample[end:] for start, end in places for slip in SLIPS]
        # A bracket that touches a colon inside braces is a known difference, with a test of its own.
        differs = re.compile(r"{.*:[\[{]")
        verdicts = [
            "?" if parser == "pyyaml" and differs.search(text) else verdict(parser, text) for text in texts
        ]
        yield [parser, sample, SLIPS, " ".join(verdicts)]


def _commented(text: str, mark: str) -> str:
    return "".join(f"{mark} above {at}\n{line} {mark} by\n" for at, line in enumerate(text.splitlines()))


LAYOUTS: list[tuple[str, Callable[[Section], str]]] = [
    ("json", lambda config: json.dumps(config, indent=4)),
    ("json", json.dumps),
    ("hjson", lambda config: _commented(json.dumps(config, indent=2), "//")),
    ("hjson", hjson.dumps),
    ("pyyaml", yaml.safe_dump),
    ("pyyaml", lambda config: _commented(yaml.safe_dump(config, default_style='"'), "#")),
    ("pyyaml", lambda config: yaml.safe_dump(config, default_flow_style=None, indent=4, width=20)),
    ("pyyaml", lambda config: yaml.safe_dump(config, default_flow_style=True, width=20)),
]


def edits() -> Iterator[list[object]]:
    """Rows of a parser, a text that its library wrote, some edits, and the config that they must give."""
    generator, values = Generator("edits", awkward=False), Generator("values", awkward=True)
    for parser, write in LAYOUTS:
        for _ in range(40):
            config = generator.section()
            text = write(config)
            made = [
                generator.edit(config, f"new{at}", values.value(1))
                for at in range(generator.random.randint(1, 4))
            ]
            yield [parser, text, made, config]


def recordings() -> dict[str, str]:
    """The text of each file, by name."""
    corpora = [generated, quirks, slips, edits]
    return {
        f"{rows.__name__}.jsonl": "".join(json.dumps(row, separators=(",", ":")) + "\n" for row in rows())
        for rows in corpora
    }


if __name__ == "__main__":
    for name, recorded in recordings().items():
        (FOLDER / name).write_text(recorded)
