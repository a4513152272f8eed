import textwrap

import pytest

from trainconf._program import ProgramReader


@pytest.fixture
def read(tmp_path):
    """Writes a small repository, or just its train.py, and reads a program of it."""

    def write_and_read(files, program="train.py", *, python_path=()):
        (tmp_path / ".git").mkdir(exist_ok=True)
        for name, text in (files if isinstance(files, dict) else {program: files}).items():
            path = tmp_path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).encode())
        is_module = not program.endswith(".py")
        return ProgramReader().read_program(
            program, is_module=is_module, cwd=str(tmp_path), python_path=python_path
        )

    return write_and_read
