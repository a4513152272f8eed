"""Record whether the training frameworks themselves start with generated recipes.

    python scripts/record_recipes.py axolotl 0.21.0 > tests/recipes/axolotl.jsonl

The release must be importable. Each line holds the changes to a working recipe and the framework's verdict;
tests/recipes/test_verdicts.py replays them. Nothing is downloaded or trained.
"""

import argparse
import contextlib
import importlib
import importlib.metadata
import json
import logging
import os
import random
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from generate import spans
from generate.libraries import LIBRARIES

Recipe = dict[str, Any]
WORKING = Path(__file__).resolve().parents[1] / "tests/recipes/working.json"


def _axolotl(recipe: Recipe) -> None:
    schema = importlib.import_module("axolotl.utils.schemas.config")
    machine = {"bf16": True, "fp8": True, "tf32": True, "n_gpu": 1, "compute_capability": "sm_90"}
    schema.AxolotlConfigWCapabilities(
        **recipe, capabilities=machine, env_capabilities={"torch_version": "2.13.0"}
    )


def _llamafactory(recipe: Recipe) -> None:
    parser = importlib.import_module("llamafactory.hparams.parser")
    # Which optional packages are installed says nothing of a recipe.
    vars(parser)["check_version"] = lambda *_, **__: None
    parser.get_train_args(recipe)


def _swift(recipe: Recipe) -> None:
    arguments, utilities = map(importlib.import_module, ("swift.arguments", "swift.utils"))
    Path("model").mkdir(exist_ok=True)
    Path("model/config.json").write_text('{"model_type": "qwen2", "architectures": ["Qwen2ForCausalLM"]}')
    Path("recipe.json").write_text(json.dumps(recipe))
    words = ["recipe.json"]
    importlib.import_module("swift.cli.main").parse_yaml_args(words)
    declared = arguments.RLHFArguments if "rlhf_type" in recipe else arguments.SftArguments
    if left_over := utilities.parse_args(declared, words)[1]:
        raise ValueError(left_over)


STARTS: dict[str, Callable[[Recipe], None]] = {
    "axolotl": _axolotl,
    "llamafactory": _llamafactory,
    "swift": _swift,
}


def _flat(tree: Any) -> Iterator[Any]:
    yield tree
    for part in tree if isinstance(tree, list) else ():
        yield from _flat(part)


def _conditions(steps: list[Any], path: list[Any]) -> Iterator[list[Any]]:
    """For each refusal, the tests that lead to it."""
    for step in steps:
        if step[0] == "refuse":
            yield path
        elif step[0] == "if":
            for branch in step[2:]:
                yield from _conditions(branch, [*path, step[1]])
            if ["return"] in step[2]:
                path = [*path, step[1]]


def _values(facts: dict[str, Any], texts: list[str]) -> list[Any]:
    kind = facts.get("either", [facts.get("type")])[-1]
    by_kind: dict[str, list[Any]] = {
        "bool": [True, True, False],
        "int": [1, 2, 4],
        "float": [0.1, 2.0],
        "map": [{"a": 1}],
    }
    choices = [choice for choice in facts.get("choices", []) if choice is not None]
    values = by_kind.get(kind) or [text for text in texts if text in choices] * 4 + choices or [*texts, "x"]
    return [[value] for value in values] if facts.get("list") else values


def _reaches_out(name: str, facts: dict[str, Any]) -> bool:
    """Whether a key names something to download, to install, to load or to connect to."""
    words = "model adapters server report_to deepspeed swanlab checkpoint fsdp plugin hub"
    return (
        "ray" in name
        or "liger" in name
        or (facts.get("type") != "bool" and any(word in name for word in words.split()))
    )


def _changes(framework: str, release: str, count: int) -> Iterator[Recipe]:
    """Random values for the keys that one check looks at, so that both verdicts are common."""
    tables = spans.expand(json.loads(LIBRARIES[framework].file.read_text()))[release]
    trainer = spans.expand(json.loads(LIBRARIES["transformers"].file.read_text()))
    keys = {} if framework == "axolotl" else dict(trainer[importlib.metadata.version("transformers")]["keys"])
    keys |= {name.rpartition(".")[2]: facts for name, facts in tables["keys"].items()}
    checks = [each for routine in tables["startup"].values() for each in _conditions(routine["steps"], [])]
    draw = random.Random(0)
    for _ in range(count):
        parts = list(_flat(draw.choice(checks)))
        names = [part[1] for part in parts if isinstance(part, list) and part[:1] in (["key"], ["written"])]
        texts = [
            text
            for part in parts
            if isinstance(part, list) and part[:1] in (["=="], ["list"])
            for text in part[1:]
            if isinstance(text, str)
        ]
        chosen = [name for name in dict.fromkeys(names) if name in keys and draw.random() < 0.8]
        chosen = [name for name in chosen if not _reaches_out(name, keys[name])]
        changes = {name: draw.choice(_values(keys[name], texts)) for name in chosen}
        if framework == "swift" and any(f"swift rlhf.{name}" in tables["keys"] for name in changes):
            changes.setdefault("rlhf_type", "grpo")
        yield changes


def main() -> None:
    """Print one line for each distinct recipe, after one with the releases."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("framework", choices=STARTS)
    parser.add_argument("release")
    parser.add_argument("--count", type=int, default=500)
    options = parser.parse_args()
    os.environ |= {
        "HF_HUB_OFFLINE": "1",
        "DISABLE_VERSION_CHECK": "1",
        "AXOLOTL_DO_NOT_TRACK": "1",
        "USE_HF": "1",
    }
    logging.disable()
    working = json.loads(WORKING.read_text())[options.framework]
    transformers = importlib.metadata.version("transformers")
    print(json.dumps({LIBRARIES[options.framework].package: options.release, "transformers": transformers}))
    texts = dict.fromkeys(map(json.dumps, [{}, *_changes(options.framework, options.release, options.count)]))
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for changes in map(json.loads, texts):
            refusal = None
            try:
                with contextlib.redirect_stdout(sys.stderr):
                    STARTS[options.framework](json.loads(json.dumps(working | changes)))
            except (Exception, SystemExit) as error:
                refusal = type(error).__name__
                print(changes, repr(error)[:300], file=sys.stderr)
            print(json.dumps({"changes": changes, "refusal": refusal}))


if __name__ == "__main__":
    main()
