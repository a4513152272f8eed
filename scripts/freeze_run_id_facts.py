"""Add the DeepSpeed releases that run id scheme 1 lacks to its frozen facts. The others stay as they are."""

import json
from pathlib import Path
from typing import Any

import hjson
from generate import spans
from generate.fetch import number

DATA = Path(__file__).resolve().parents[1] / "rust/core/data"
FROZEN = DATA / "run_id_1/facts.json"

_NAMES = ("alias", "removed", "sets")
_TYPES = ("type", "list", "one_or_many", "nullable", "default", "pydantic", "by_hand", "through_int")
_VALUES = (
    "choices",
    "any_case",
    "ge",
    "gt",
    "le",
    "lt",
    "nonzero",
    "finite",
    "exact",
    "no_bool",
    "takes_bool",
)
_SECTIONS = ("strict", "open", "keeps_auto", "auto_dropped", "counts_when_empty", "switch")
_HOSTS = ("filled_by", "hosts_test_presence", "overwritten_by_hosts")
_EFFECT = ("stages", "at_stage_0_with", "needs", "needs_nvme", "unused")
_READ_BY_IDS = (*_NAMES, *_TYPES, *_VALUES, *_SECTIONS, *_HOSTS, *_EFFECT)


def _overlaid(entries: spans.Facts | list[spans.Facts], release: str) -> spans.Facts:
    """What the overlay's entries for one key say of a release."""
    facts: spans.Facts = {}
    for entry in entries if isinstance(entries, list) else [entries]:
        has_begun = "since" not in entry or number(entry["since"]) <= number(release)
        if has_begun and ("before" not in entry or number(release) < number(entry["before"])):
            facts |= entry
    return facts


def _read_by_ids(facts: spans.Facts) -> spans.Facts:
    kept = {fact: facts[fact] for fact in _READ_BY_IDS if fact in facts}
    # A flag that is refused when bad is converted more strictly. Elsewhere the fact changes no value.
    if facts.get("type") == "bool" and facts.get("refused") is True:
        kept["refused"] = True
    return kept


def _parameters(live: dict[str, spans.Tables], release: str) -> spans.Table:
    """The keys under `params`, each with its defaults in DeepSpeed's own classes of this release."""
    keys: spans.Table = {}
    for other, tables in live.items():
        for dotted, signature in tables["classes"].items():
            family, name = dotted.split(".")
            defaults = signature.get("optional", {})
            for parameter in [*signature.get("required", []), *defaults]:
                path = f"{family.removeprefix('torch_')}.params.{parameter}"
                facts = keys.setdefault(path, {"nullable": False})
                if other == release and not family.startswith("torch_") and parameter in defaults:
                    facts.setdefault("class_defaults", {})[name] = defaults[parameter]
    return keys


def frozen_tables(live: dict[str, spans.Tables], overlay: dict[str, Any], release: str) -> spans.Tables:
    """What ids read of one release, with the overlay applied."""
    generated, parameters = live[release]["keys"], _parameters(live, release)
    keys = {}
    for path in {*generated, *overlay, *parameters}:
        added = _overlaid(overlay.get(path, []), release)
        if path in generated or path in parameters or added.get("add"):
            keys[path] = parameters.get(path, {}) | _read_by_ids(generated.get(path, {}) | added)
    return {
        "keys": keys,
        "classes": {name: {} for name in live[release]["classes"] if name.startswith("builtin.")},
    }


def main() -> None:
    """Rewrite the frozen file."""
    live = spans.expand(json.loads((DATA / "deepspeed/keys.json").read_text()))
    overlay = hjson.loads((DATA / "deepspeed/overlay.hjson").read_text())["keys"]
    frozen = spans.expand(json.loads(FROZEN.read_text()))
    for release in [release for release in live if release not in frozen]:
        frozen[release] = frozen_tables(live, overlay, release)
        print("added", release)
    FROZEN.write_text(spans.render(frozen, alphabetical=True))


if __name__ == "__main__":
    main()
