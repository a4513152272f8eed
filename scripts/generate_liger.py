"""Write rust/core/data/models/liger.json: what the installed liger-kernel replaces in each type of model.

It patches a small model of each type as the Trainer does, and looks at what has changed.
"""

import contextlib
import json
import re
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
import transformers
from liger_kernel.transformers import monkey_patch  # type: ignore[import-not-found]

ROOT = Path(__file__).resolve().parents[1]
SMALL_MODELS = ROOT / "tests/memory/model_types.jsonl"


@contextlib.contextmanager
def patched(network: Any) -> Iterator[set[str]]:
    """Apply Liger for a while. Gives the names that it has replaced in the libraries' modules and classes."""
    classes = {type(module) for module in network.modules()}
    files = {sys.modules[each.__module__] for each in classes}
    before = {file: dict(vars(file)) for file in (*files, *classes, torch.nn, torch.nn.functional)}
    monkey_patch._apply_liger_kernel_to_instance(network)
    replaced = [
        (file, name) for file, old in before.items() for name in old if vars(file)[name] is not old[name]
    ]
    try:
        yield {name for _, name in replaced}
    finally:
        for file, name in replaced:
            setattr(file, name, before[file][name])


def row_of(config: dict[str, Any]) -> dict[str, Any]:
    loaded = transformers.AutoConfig.for_model(**config)
    has_tower = type(loaded) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING
    auto = transformers.AutoModelForImageTextToText if has_tower else transformers.AutoModelForCausalLM
    with torch.device("meta"):
        network = auto.from_config(loaded)
    row: dict[str, Any] = {"norms": set(), "copying_norms": set(), "gated": set(), "experts": set()}
    with patched(network) as names:
        forward = network.forward
        for path, module in network.named_modules():
            owner = getattr(vars(module).get("forward"), "__qualname__", "")
            if "RMSNorm" in owner:
                kind = "norms" if module.in_place else "copying_norms"
            elif "GLUMLP" in owner:
                kind = "gated"
            elif "Experts" in owner:
                kind = "experts"
            else:
                continue
            row[kind].add(re.sub(r"\.\d+(?=\.|$)", ".*", path))
    row = {kind: sorted(paths) for kind, paths in row.items()}
    row["rotary"] = sorted(name for name in names if name.startswith("apply_rotary_pos_emb"))
    if forward.__func__ is not type(network).forward:
        constants = forward.__globals__
        row["loss"] = "fused-linear"
        row["chunk_factor"] = next((constants[name] for name in constants if "CHUNK_MEM_CONST" in name), None)
    elif "cross_entropy" in names:
        row["loss"] = "fused"
    row["text_type"] = has_tower and loaded.get_text_config().model_type
    return {key: value for key, value in row.items() if value}


def main() -> None:
    warnings.simplefilter("ignore")
    transformers.logging.set_verbosity_error()
    lines = []
    for small in map(json.loads, SMALL_MODELS.read_text().splitlines()):
        if small["model_type"] in monkey_patch.MODEL_TYPE_TO_APPLY_LIGER_FN:
            row = json.dumps(row_of(small["cases"][0]["config"]), separators=(",", ":"))
            lines.append(f'"{small["model_type"]}":{row}')
    (ROOT / "rust/core/data/models/liger.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
