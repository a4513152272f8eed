"""The ways in which a program names a folder near itself and adds it to `sys.path`."""

from __future__ import annotations

import os

from .reading import MAX_TEXT, Reading
from .values import FIRST_WORD, UNKNOWN, Arguments, FilePath, Value, elements

FUNCTIONS = frozenset(
    {"os.path.abspath", "os.path.realpath", "os.path.normpath", "os.path.dirname", "os.path.join"}
    | {"os.getcwd", "os.fspath", "str", "pathlib.Path", "pathlib.Path.cwd"}
)


def _text(value: Value) -> str | None:
    if type(value) is FilePath:
        return value.text
    return value if type(value) is str else None


def call(reading: Reading, name: str, values: list[Value]) -> Value:
    if values == [FIRST_WORD] and name != "os.path.dirname":
        return FIRST_WORD
    parts = [text for text in map(_text, values) if text is not None]
    if len(parts) < len(values) or sum(map(len, parts)) > MAX_TEXT:
        return UNKNOWN
    path = os.path.join("", *parts)
    if name == "os.path.dirname":
        return os.path.dirname(path)
    if name == "os.path.normpath":
        return os.path.normpath(path)
    if name.endswith(("abspath", "realpath", "cwd")):
        path = os.path.normpath(os.path.join(reading.cwd, path))
    return FilePath(path) if name.startswith("pathlib.") else path


def ancestor(path: FilePath, index: Value) -> Value:
    """`path.parents[index]`."""
    if type(index) is not int or not 0 <= index < path.text.count(os.sep):
        return UNKNOWN
    return FilePath(path.text.rstrip(os.sep).rsplit(os.sep, index + 1)[0] or os.sep)


def method(reading: Reading, path: FilePath, name: str, values: list[Value]) -> Value:
    if name in ("resolve", "absolute"):
        return call(reading, "pathlib.Path.cwd", [path])
    if name == "joinpath":
        return call(reading, "pathlib.Path", [path, *values])
    return path.text if name == "as_posix" else UNKNOWN


def change_search_path(reading: Reading, name: str, arguments: Arguments) -> None:
    """Follows `sys.path.NAME(...)`."""
    given = arguments.positional[-1] if arguments.positional else UNKNOWN
    for value in (elements(given) if name == "extend" else None) or [given]:
        text = _text(value)
        if text is None:
            reading.search_path_is_known &= name != "insert"
            continue
        folder = os.path.normpath(os.path.join(reading.cwd, text))
        if name == "insert":
            at = arguments.positional[0]
            reading.search_path.insert(at if at in (0, 1, -1) and type(at) is int else 0, folder)
        elif name in ("append", "extend"):
            reading.search_path.append(folder)
        elif name == "remove" and folder in reading.search_path:
            reading.search_path.remove(folder)
