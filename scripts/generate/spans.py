"""The form of a data file: for each name, the runs of releases over which its facts stay the same."""

import json
from typing import Any

from .fetch import number

Facts = dict[str, Any]
Table = dict[str, Facts]
# What one release accepts, by table. Most files have the one table `keys`.
Tables = dict[str, Table]


def expand(stored: dict[str, Any]) -> dict[str, Tables]:
    """A stored file as tables for each release."""
    names: list[str] = stored["releases"]
    tables = [table for table in stored if table != "releases"]
    by_release: dict[str, Tables] = {release: {table: {} for table in tables} for release in names}
    for table in tables:
        for name, spans in stored[table].items():
            for span in spans:
                facts = {fact: value for fact, value in span.items() if fact not in ("since", "before")}
                first = names.index(span["since"]) if "since" in span else 0
                for release in names[first : names.index(span["before"]) if "before" in span else None]:
                    by_release[release][table][name] = facts
    return by_release


def merge(history: list[tuple[str, Facts | None]]) -> list[Facts]:
    """Runs of releases with equal facts. An open end stays open, so a new release is a small diff."""
    texts = [json.dumps(facts, sort_keys=True) for _, facts in history]
    starts = [at for at in range(len(history)) if at == 0 or texts[at] != texts[at - 1]]
    spans = []
    for start, end in zip(starts, [*starts[1:], None], strict=True):
        release, facts = history[start]
        if facts is not None:
            bounds = {"since": release if start else None, "before": history[end][0] if end else None}
            spans.append({**{bound: value for bound, value in bounds.items() if value}, **facts})
    return spans


def render(by_release: dict[str, Tables], *, alphabetical: bool = False) -> str:
    """A file's text, with one line for each name, by default in order of first declaration."""
    order = sorted(by_release, key=number)
    parts = [f'"releases": {json.dumps(order)}']
    for table in by_release[order[0]]:
        names = dict.fromkeys(name for release in order for name in by_release[release][table])
        lines = []
        for name in sorted(names) if alphabetical else names:
            history = [(release, by_release[release][table].get(name)) for release in order]
            lines.append(f"  {json.dumps(name)}: {json.dumps(merge(history))}")
        parts.append(f'"{table}": {{\n' + ",\n".join(lines) + "\n}")
    return "{\n" + ",\n".join(parts) + "\n}\n"
