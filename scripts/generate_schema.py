"""Generate rust/core/data/deepspeed/keys.json from DeepSpeed's releases.

With no argument, every release in the file is read again. Name releases to add or refresh only those.
"""

import argparse
import importlib
import json
import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import releases
import schema_probe

Tables = dict[str, dict[str, schema_probe.Facts]]


def _probe(release: str) -> Tables:
    releases.activate(release)
    return schema_probe.probe()


def read_release(release: str) -> Tables:
    """Probe one release in a child process, which inherits torch instead of importing it again."""
    importlib.import_module("torch._dynamo")
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("fork")) as pool:
        return pool.submit(_probe, release).result(timeout=300)


def expand(stored: dict[str, Any]) -> dict[str, Tables]:
    """The stored file as tables for each release."""
    names: list[str] = stored["releases"]
    by_release: dict[str, Tables] = {release: {"keys": {}, "classes": {}} for release in names}
    for table in ("keys", "classes"):
        for name, spans in stored[table].items():
            for span in spans:
                facts = {fact: value for fact, value in span.items() if fact not in ("since", "before")}
                first = names.index(span["since"]) if "since" in span else 0
                for release in names[first : names.index(span["before"]) if "before" in span else None]:
                    by_release[release][table][name] = facts
    return by_release


def _spans(history: list[tuple[str, schema_probe.Facts | None]]) -> list[schema_probe.Facts]:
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


def render(by_release: dict[str, Tables]) -> str:
    """The file's text, with one line for each key."""
    order = sorted(by_release, key=lambda release: tuple(map(int, release.split("."))))
    parts = [f'"releases": {json.dumps(order)}']
    for table in ("keys", "classes"):
        names = sorted({name for tables in by_release.values() for name in tables[table]})
        histories = {name: [(r, by_release[r][table].get(name)) for r in order] for name in names}
        lines = [
            f"  {json.dumps(name)}: {json.dumps(_spans(history))}" for name, history in histories.items()
        ]
        parts.append(f'"{table}": {{\n' + ",\n".join(lines) + "\n}")
    return "{\n" + ",\n".join(parts) + "\n}\n"


def main() -> int:
    """Rewrite the file, or with --check say whether it is up to date."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("release", nargs="*", help="a full version number, such as 0.20.3")
    parser.add_argument(
        "--check", action="store_true", help="write nothing, and exit 1 if the file would change"
    )
    options = parser.parse_args()
    old = releases.SCHEMA_FILE.read_text()
    by_release = expand(json.loads(old))
    for release in options.release or list(by_release):
        by_release[release] = read_release(release)
        print(release, len(by_release[release]["keys"]), "keys", file=sys.stderr)
    new = render(by_release)
    if options.check:
        return int(new != old)
    releases.SCHEMA_FILE.write_text(new)
    return 0


if __name__ == "__main__":
    sys.exit(main())
