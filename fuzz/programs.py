"""Fuzzes the reader of Python programs with Atheris. No text may make it raise."""

import random
import re
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["trainconf"]):
    from trainconf._program import ProgramReader

PIECE = re.compile(rb"\"[^\"\n]*\"|\w+|\([^()\n]*\)")


def mutate(text: bytes, most_bytes: int, seed: int) -> bytes:
    """Changing bytes mostly gives a syntax error, so names, calls and lines are moved about as well."""
    chance, lines = random.Random(seed), text.split(b"\n")
    pieces = list(PIECE.finditer(text))
    if pieces and (way := chance.random()) < 0.8:
        if way < 0.55:
            old, new = chance.choice(pieces), chance.choice(pieces)
            return (text[: old.start()] + new.group() + text[old.end() :])[:most_bytes]
        at = chance.randrange(len(lines))
        indent = lines[at][: len(lines[at]) - len(lines[at].lstrip())]
        lines[at : at + chance.randrange(2)] = [indent + chance.choice(lines).lstrip()]
        return b"\n".join(lines)[:most_bytes]
    return bytes(atheris.Mutate(text, most_bytes))


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:

        def read(text: bytes) -> None:
            Path(folder, "train.py").write_bytes(text)
            program = ProgramReader().read_program("train.py", is_module=False, cwd=folder, python_path=[])
            assert program["found"]
            assert program["parser"] or program["open_because"]

        atheris.Setup(sys.argv, read, custom_mutator=mutate)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
