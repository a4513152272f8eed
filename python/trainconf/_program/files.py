"""The disk: each folder is listed once, and each file is read once."""

from __future__ import annotations

import ast
import os
import stat
import warnings

MAX_FILE_BYTES = 1 << 20
_PROJECT_MARKS = frozenset({".git", "pyproject.toml", "setup.py", "setup.cfg"})


class UnreadableError(Exception):
    """Reading cannot go on. The message says why."""


class Files:
    def __init__(self) -> None:
        self._listings: dict[str, frozenset[str]] = {}
        self._sources: dict[str, bytes | str] = {}
        self._trees: dict[str, ast.Module | str] = {}
        self._project_roots: dict[str, tuple[str, ...]] = {}

    def names_in(self, folder: str) -> frozenset[str]:
        if folder not in self._listings:
            try:
                self._listings[folder] = frozenset(os.listdir(folder))
            except (OSError, ValueError):
                self._listings[folder] = frozenset()
        return self._listings[folder]

    def project_roots(self, folder: str) -> tuple[str, ...]:
        """The folders from here up to the repository's root that could have been installed with pip."""
        climbed = []
        while folder not in self._project_roots:
            climbed.append(folder)
            above = os.path.dirname(folder)
            if above == folder or ".git" in self.names_in(folder):
                break
            folder = above
        roots = self._project_roots.get(folder, ())
        for folder in reversed(climbed):
            if not _PROJECT_MARKS.isdisjoint(self.names_in(folder)):
                roots = (folder, *roots)
            self._project_roots[folder] = roots
        return roots

    def source(self, file: str) -> bytes | str:
        """The file's bytes, or the reason why there are none."""
        if file not in self._sources:
            self._sources[file] = _read(file)
        return self._sources[file]

    def tree(self, file: str, *, keep: bool) -> ast.Module | str:
        """The file's syntax tree, or the reason why there is none."""
        if file in self._trees:
            return self._trees[file]
        source = self.source(file)
        tree = source if isinstance(source, str) else _parse(source, file)
        if keep:
            self._trees[file] = tree
        return tree


def _read(file: str) -> bytes | str:
    name = os.path.basename(file)
    try:
        status = os.stat(file)
        # Opening a pipe would wait for a writer.
        if not stat.S_ISREG(status.st_mode):
            return f"{name} is not a regular file"
        if status.st_size > MAX_FILE_BYTES:
            return f"{name} is larger than {MAX_FILE_BYTES >> 20} MiB"
        with open(file, "rb", buffering=0) as stream:
            return stream.read(status.st_size)
    except (OSError, ValueError):
        return f"{name} cannot be opened"


def _parse(source: bytes, file: str) -> ast.Module | str:
    try:
        # Python's remarks on the program's style, such as a stray backslash, are not ours to print.
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return f"{os.path.basename(file)} is not Python that this interpreter can read"
