"""Files as people save them, and files that cannot be read."""

import codecs
import json

import hjson
import pytest
import yaml
from core import child
from core.generated import content, exact

import trainconf as tc
from support import SHARED

EXPECTED = {"bf16": {"enabled": True}, "lr": 0.0001, "clip": 1.0, "path": "/données"}
CLEAN = {
    "json": json.dumps(EXPECTED, indent=2, ensure_ascii=False) + "\n",
    "yaml": "bf16:\n  enabled: true\nlr: 1e-4\nclip: 1.0\npath: /données\n",
}
SAVERS = {
    "a BOM": lambda text: text.encode("utf-8-sig"),
    "PowerShell": lambda text: codecs.BOM_UTF16_LE + text.replace("\n", "\r\n").encode("utf-16-le"),
    "big-endian UTF-16": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "UTF-16 without a BOM": lambda text: text.encode("utf-16-le"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "no last line break": lambda text: text.rstrip().encode(),
    "comments": lambda text: ("# top\n\n" + text.replace("\n", "  # why\n")).encode(),
}


@pytest.mark.parametrize("saver", SAVERS)
@pytest.mark.parametrize("format", CLEAN)
def test_encodings_and_line_endings(format, saver, tmp_path):
    for name in [f"my config é.{format}", f"CONFIG.{format.upper()}", "config", "config.txt"]:
        (tmp_path / name).write_bytes(SAVERS[saver](CLEAN[format]))
        assert exact(tc.load(tmp_path / name).to_dict()) == exact(EXPECTED), name


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("tabs.json", CLEAN["json"].replace("  ", "\t")),
        ("commas.json", '{"bf16": {"enabled": true,}, /* c */ "lr": 1e-4, "clip": 1.0, "path": "/données",}'),
        ("python.json", repr(EXPECTED)),
        ("twice.json", CLEAN["json"].replace('"lr"', '"lr": 1e-4, "lr"')),
        ("bare.hjson", "bf16: {enabled: true}\nlr: 1e-4\nclip: 1.0\npath: /données"),
        ("json.yml", CLEAN["json"]),
        (
            "merged.yaml",
            "---\n<<: &all {bf16: {enabled: true}, lr: 1}\nlr: 1e-4\nclip: 1.0\npath: /données\n...\n",
        ),
    ],
)
def test_spellings(name, text, tmp_path):
    (tmp_path / name).write_text(text, encoding="utf-8")
    assert exact(tc.load(tmp_path / name).to_dict()) == exact(EXPECTED)


BAD_FILES = [
    ("a.json", b"", "1:1: the file is empty"),
    ("a.yaml", b"# soon\n", "1:1: the file is empty"),
    ("a.json", b'{\n "a": {\n  "b": 1,', "3:10: a: .*cut short"),
    ("a.json", b'{"a": "te', "1:10: a: .*cut short"),
    ("a.yaml", b"a:\n  b: [1, 2", r"\d:\d+: a.b: invalid YAML"),
    ("a.json", b"\x80\x02}q\x00.", "1:1: this is a binary file"),
    ("a.json", '{\n "a": "é"}'.encode("latin-1"), "2:8: byte 0xe9 is not UTF-8"),
    ("a.json", "{}".encode("utf-16")[:-1], "1:1: .*UTF-16 but is cut short"),
    ("a.json", "{}".encode("utf-32"), "1:1: the file is in UTF-32"),
    ("a.json", b"[1]", "1:1: a config is a map"),
    ("a.json", b"{}\n{}", "2:1: there is more text"),
    ("a.json", b'{"a": 1,\n "a": 2}', "2:2: a: the key is also set on line 1"),
    ("a.json", b'{"a": [NaN]}', "1:8: a.0: a config cannot hold NaN"),
    ("a.yaml", b"a: .nan", "1:4: a: a config cannot hold NaN"),
    ("a.json", b'{"a": 9223372036854775808}', "1:7: a: .*64 bits"),
    ("a.yaml", b"a: -9223372036854775809", "1:4: a: .*64 bits"),
    ("a.json", b'{"a": "C:\\dir"}', "1:10: a: unknown escape"),
    ("a.yaml", b"a: &a\n  b: *a", "2:6: a.b: .*cycle"),
    ("a.yaml", b"a:\n  1: x", "2:3: a: a key must be text"),
    ("a.yaml", b"a: 1\n---\nb: 2", "3:1: .*second YAML document"),
    ("a.yaml", b"a: !!python/object:os.system {}", r"1:\d+: a: .*not plain data"),
    ("a.yaml", b"a:\n\tb: 1", r"2:\d: a: .*this line has a tab"),
    ("a.yaml", "a:\xa01\nb: 2".encode(), r"2:\d: .*no-break space"),
    ("a.yaml", "a:\n\xa0\xa0b: 2".encode(), "2:1: .*no-break space"),
    ("a.json", '{\n\xa0"a": 1\n}'.encode(), "2:1: .*no-break space"),
    ("a.json", '{\n"a": \u201cauto\u201d\n}'.encode(), "2:6: a: .*curly quote"),
    ("a.json", b"```json\n{}\n```", "1:1: this is a Markdown code fence"),
    ("a.json", b'{\n<<<<<<< HEAD\n"a": 1\n=======\n', "2:1: .*merge conflict"),
]


@pytest.mark.parametrize(("name", "data", "message"), BAD_FILES)
def test_a_bad_file_is_explained_with_its_place(name, data, message, tmp_path):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(tc.ConfigError, match=f"{name}:{message}") as raised:
        tc.load(tmp_path / name)
    assert f"{name}:{raised.value.line}:{raised.value.column}: " in str(raised.value)


def test_the_file_system_raises_its_own_errors(tmp_path):
    with pytest.raises(FileNotFoundError) as raised:
        tc.load(tmp_path / "missing.json")
    assert raised.value.filename == str(tmp_path / "missing.json")
    for path in [tmp_path, "nul\0byte"]:
        with pytest.raises(OSError):
            tc.load(path)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", '{"\\u001b[2J\\u009b\\u202e": NaN}'),
        ("a.json", '{"a": 1 \x1b[2J, "b"'),
        ("a.yaml", '"\\e]0;x\\a": .nan'),
        ("a.yaml", '"\\e[2J"'),
        ("\x1b[2J.json", "{"),
        ("good.json", '{"\\u001b[2J": "\\u009b\\u202e\\r\\u007f"}'),
    ],
    ids=ascii,
)
def test_control_characters_never_reach_the_terminal(name, text, tmp_path):
    (tmp_path / name).write_text(text)
    for format in ["json", "yaml"]:
        done = child.command("merge", name, "--format", format, cwd=tmp_path)
        shown = (done.stdout + done.stderr).replace("\n", "")
        assert shown and shown.isprintable(), ascii(shown)


@pytest.mark.skipif(not (SHARED / "corpus").is_dir(), reason="needs the corpus of public configs")
def test_public_files_load_as_their_hosts_read_them_or_get_a_clear_error():
    entries = [json.loads(line) for line in (SHARED / "corpus" / "manifest.jsonl").read_text().splitlines()]
    assert len(entries) > 200
    for entry in entries:
        path = SHARED / "corpus" / entry["file"]
        try:
            ours = tc.load(path)
        except tc.ConfigError as error:
            assert error.line is not None, error
            assert entry["template"] or not entry.get("trains"), error
            continue
        if entry.get("trains"):
            assert content(ours.to_dict()) == content(hjson.loads(path.read_text())), path
        elif entry["kind"] == "accelerate":
            assert list(ours) == list(yaml.safe_load(path.read_text())), path
