"""The real json, hjson and PyYAML still agree with what the tests of `rust/syntax` recorded."""

import json

import record_parsers
from core.generated import content
from record_parsers import FOLDER, PARSERS


def rows(name):
    """The JSON lines of a recording, or of a snapshot after its header."""
    lines = (FOLDER / name).read_text(encoding="utf-8").split("\n")
    return [json.loads(line) for line in lines if line.startswith(("[", '"'))]


def test_the_recordings_are_current():
    stale = [
        name for name, text in record_parsers.recordings().items() if (FOLDER / name).read_text() != text
    ]
    assert not stale, "run scripts/record_parsers.py, then the tests of rust/syntax"


def test_the_real_parsers_read_what_the_editor_wrote():
    for (parser, _, _, expected), text in zip(rows("edits.jsonl"), rows("edited.snap"), strict=True):
        assert content(PARSERS[parser](text)) == content(expected), text


def test_json_reads_hjson_that_was_made_strict():
    converted = rows("made_strict.snap")
    assert len(converted) > 150
    for text, expected in converted:
        assert content(json.loads(text)) == content(expected), text
