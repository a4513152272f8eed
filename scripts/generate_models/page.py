"""The lists of types in docs/models.md."""

import re
from typing import Any

from .left_out import REASONS
from .values import walk

HYBRID = ("causal-conv1d", "flash-linear-attention", "mamba-ssm")


def blocks_of(family: dict[str, Any], tables: dict[str, dict[str, Any]]) -> set[str]:
    """The roles, names of parts and texts in the modules of a type and of its usual sections."""
    found: set[str] = set()
    sections = (
        tables["families"].get(section["family"], {}) for section in family.get("sections", {}).values()
    )
    waiting = [family["model"], *(section.get("base") for section in sections)]
    while waiting:
        quoted = (node[1] for node in walk(waiting.pop()) if isinstance(node, tuple) and node[0] == "quote")
        for name in {text.strip('"') for text in quoted} - found:
            module = tables["modules"].get(name, {})
            found |= {name, module.get("role", ""), *module.get("parts", {})}
            waiting += [*module.get("parts", {}).values(), *module.get("checks", [])]
    return found


def kind_of(family: dict[str, Any], tables: dict[str, dict[str, Any]]) -> str:
    blocks = blocks_of(family, tables)
    if "text_config" in family.get("sections", {}) or "vision_config" in family.get("sections", {}):
        return "With a vision tower"
    if blocks & set(HYBRID):
        return "Hybrid"
    if "kv_b_proj" in blocks:
        return "Latent attention"
    return "Experts" if "experts" in blocks else "Dense"


def row(label: str, names: list[str]) -> str:
    return f"| {label} | {', '.join(f'`{name}`' for name in names)} |"


def with_lists(page: str, tables: dict[str, dict[str, Any]]) -> str:
    """The page with the rows of its two tables renewed."""
    kinds = {
        name: kind_of(family, tables) for name, family in tables["families"].items() if "model" in family
    }
    covered = []
    for kind in ("Dense", "Experts", "Latent attention", "Hybrid", "With a vision tower"):
        names = sorted(name for name, own in kinds.items() if own == kind)
        covered.append(row(f"{kind} ({len(names)})", names))
    refused = [row(reason, names.split()) for reason, names in REASONS.items()]
    for heading, rows in {"Layers": covered, "Reason": refused}.items():
        table = rf"(\| {heading} \| `model_type` \|\n\|---\|---\|\n)(\|.*\n)*"
        page = re.sub(table, r"\g<1>" + "\n".join(rows) + "\n", page)
    return page
