"""The places in DeepSpeed's source that stop a run: each `raise` and `assert`, and each check in a kernel."""

import ast
import hashlib
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

KERNEL_SUFFIXES = (".cpp", ".cu", ".cuh", ".h")
# A dispatch macro refuses the dtypes that it has no case for.
_KERNEL_CHECK = re.compile(
    r"(?<![\w.])(TORCH_CHECK\w*|AT_ASSERT\w*|AT_ERROR|assert|CHECK_\w+|\w*DISPATCH_\w+|throw [\w:]+)"
    r"\s*\(([^;{]*)"
)
_KERNEL_TEXT = re.compile(r'"(?:[^"\\]|\\.)*"')


@dataclass(frozen=True)
class Site:
    """One place that can stop a run."""

    # The function's name and a hash of the condition. Moved lines and a reworded message leave it alone.
    id: str
    lines: range
    condition: str


def sites(path: str, text: str) -> list[Site]:
    """The sites of one file, in the order written."""
    found = _in_kernel(text) if path.endswith(KERNEL_SUFFIXES) else _in_python(ast.parse(text).body, (), ())
    seen: Counter[str] = Counter()
    listed = []
    for lines, function, condition in found:
        name = f"{function} {condition}"
        seen[name] += 1
        digest = hashlib.sha256(f"{name} {seen[name]}".encode()).hexdigest()
        listed.append(Site(f"{_short(function)}@{digest[:5]}", lines, condition))
    return listed


def _short(function: str) -> str:
    """A function without its class, or the class for its constructor."""
    return function.removesuffix(".__init__").rpartition(".")[2] or "module"


def _in_kernel(text: str) -> Iterator[tuple[range, str, str]]:
    for check in _KERNEL_CHECK.finditer(text):
        arguments = _KERNEL_TEXT.sub("", check[2]).partition(",")[0]
        line = text.count("\n", 0, check.start()) + 1
        yield range(line, line + 1), check[1].split()[0], " ".join(arguments.split())


def _in_python(
    block: list[ast.stmt], names: tuple[str, ...], guards: tuple[str, ...]
) -> Iterator[tuple[range, str, str]]:
    for node in block:
        lines = range(node.lineno, (node.end_lineno or node.lineno) + 1)
        if isinstance(node, ast.Raise):
            yield lines, ".".join(names), " and ".join(guards) or "always"
        elif isinstance(node, ast.Assert):
            yield lines, ".".join(names), " and ".join((*guards, f"not ({ast.unparse(node.test)})"))
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield from _in_python(node.body, (*names, node.name), ())
        elif isinstance(node, ast.If):
            test = ast.unparse(node.test)
            yield from _in_python(node.body, names, (*guards, f"({test})"))
            yield from _in_python(node.orelse, names, (*guards, f"not ({test})"))
        else:
            for part in ("body", "orelse", "finalbody"):
                yield from _in_python(getattr(node, part, []), names, guards)
            for handler in getattr(node, "handlers", []):
                caught = ast.unparse(handler.type) if handler.type else "anything"
                yield from _in_python(handler.body, names, (*guards, f"(caught {caught})"))
            for case in getattr(node, "cases", []):
                yield from _in_python(case.body, names, (*guards, f"(case {ast.unparse(case.pattern)})"))
