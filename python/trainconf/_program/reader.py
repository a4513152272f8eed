"""Finds a program, follows it from its first line, and says what was learnt as plain data."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

from . import imports
from .files import Files, UnreadableError
from .reading import Reading
from .values import Module, Parse


class ProgramReader:
    """Reads programs, and remembers the files that it has seen. Make a new one when they may have changed."""

    def __init__(self) -> None:
        self._files = Files()
        self._results: dict[object, dict[str, Any]] = {}

    def read_program(
        self, program: str, *, is_module: bool, cwd: str, python_path: Sequence[str]
    ) -> dict[str, Any]:
        """What the program accepts on its command line. The result is shared: do not change it."""
        key = (program, is_module, cwd, tuple(python_path))
        if key not in self._results:
            cwd = os.path.abspath(cwd)
            search_path = [os.path.normpath(os.path.join(cwd, folder)) for folder in python_path]
            reading = Reading(self._files, cwd, search_path)
            try:
                main = _find_module(reading, program) if is_module else _find_file(reading, program)
                if main:
                    imports.read(reading, main)
            except UnreadableError as error:
                _give_up(reading, str(error))
            except RecursionError:
                _give_up(reading, "the program nests too deeply to be read")
            if not reading.program:
                reading.open_because = "the program was not found"
            self._results[key] = _result(reading)
        return self._results[key]


def _give_up(reading: Reading, reason: str) -> None:
    reading.open_because = reading.open_because or reason
    reading.assigns_unknown = reading.may_exit_before_training = True


def _find_file(reading: Reading, program: str) -> Module | None:
    file = os.path.join(reading.cwd, program)
    if isinstance(reading.files.source(file), str):
        if os.path.isdir(file):
            file = os.path.join(file, "__main__.py")
        if not os.path.exists(file):
            return None
    # Python looks for imports beside the file that a link leads to.
    is_indirect = ".." in program or os.path.islink(file)
    folder = os.path.dirname(os.path.realpath(file) if is_indirect else os.path.normpath(file))
    reading.program = os.path.realpath(file) if ".." in program else os.path.normpath(file)
    reading.search_path.insert(0, folder)
    imports.guess_installed(reading, folder)
    return Module("__main__", reading.program, [], None)


def _find_module(reading: Reading, name: str) -> Module | None:
    reading.search_path.insert(0, reading.cwd)
    imports.guess_installed(reading, reading.cwd)
    package_name, _, last = name.rpartition(".")
    package = imports.find(reading, package_name) if package_name else None
    found = imports.locate(reading, last, package) if package or not package_name else None
    if found and found.folders:
        package = imports.find(reading, name)
        found = imports.locate(reading, "__main__", package)
    if not found or not found.file:
        return None
    reading.program = found.file
    return Module("__main__", found.file, [], package)


def _deciding_parse(reading: Reading) -> tuple[Parse | None, str | None]:
    """The reading of the command line that says which flags exist, and why it may not say all."""
    parses = reading.parses
    if not parses:
        built = Parse(reading.last_parser, (), refuses_unknown=True) if reading.last_parser else None
        return built, "the program is not seen to parse flags"
    strict = [parse for parse in parses if parse.refuses_unknown]
    deciding = strict if strict and reading.refuses_unknown else parses
    parse = deciding[0] if deciding is strict else deciding[-1]
    if any(other.parser is not parse.parser for other in deciding):
        return (strict or parses)[-1], "the program has several parsers"
    if not reading.parsed.everywhere or (strict and not reading.refuses_unknown):
        return parse, "the program parses its flags only under a condition"
    return parse, None if strict else reading.second_reader


def _calls_train(reading: Reading) -> str:
    if not reading.train_calls or reading.may_exit_before_training:
        return "unknown"
    if reading.trained.everywhere:
        return "unconditional"
    do_train = reading.do_train_conditions
    only_then = all(do_train.intersection(conditions) for conditions in reading.train_calls)
    always_then = any(do_train.issuperset(conditions) for conditions in reading.trained.places)
    return "do_train" if only_then and always_then else "unknown"


def _result(reading: Reading) -> dict[str, Any]:
    parse, reason = _deciding_parse(reading)
    open_because = reading.open_because or reason
    options = parse.options if parse else []
    for option in options:
        # Code that could not be read may have given it another default.
        if open_because:
            option["required"] = False
        if open_because or (parse and not parse.parser.keeps_defaults):
            option.pop("default", None)
    return {
        "found": bool(reading.program),
        "file": reading.program or None,
        "open_because": open_because,
        "parser": parse.parser.kind if parse else None,
        "allow_abbrev": parse.parser.allow_abbrev if parse else True,
        "ignores_unknown": bool(parse and not parse.refuses_unknown),
        "reads_config_file": sorted(reading.config_file_ways),
        "config_file_suffixes": sorted(reading.config_file_suffixes),
        "ignores_unknown_keys": reading.ignores_unknown_keys,
        "library_classes": list(dict.fromkeys(parse.library_classes)) if parse else [],
        "options": options,
        "assigned": sorted(reading.assigned),
        "assigns_unknown": reading.assigns_unknown,
        "opens_deepspeed_config": reading.opens_deepspeed_config,
        "trains_with": sorted(reading.trains_with),
        "library_calls": sorted(reading.library_calls),
        "calls_train": _calls_train(reading),
    }
