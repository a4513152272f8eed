"""Write rust/core/data/models and the lists in docs/models.md, from Transformers and PEFT."""

import argparse
import sys
import warnings
from pathlib import Path

# One of this folder's files is named like a library, and must not hide it.
sys.path.pop(0)
sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import transformers

from generate_models.families import DECODERS, VISION_LANGUAGE, Families
from generate_models.left_out import LEFT_OUT
from generate_models.page import with_lists
from generate_models.rows import render
from generate_models.values import Raises, Unsupported

ROOT = Path(__file__).resolve().parents[2]
# Rows take the name of the first type that has them, so the best known come first.
FIRST = (
    "llama",
    "mistral",
    "qwen2",
    "qwen3",
    "gemma",
    "gemma2",
    "gemma3_text",
    "mixtral",
    "qwen3_moe",
    "deepseek_v3",
)


def main() -> int:
    """Rewrite the files, or with --check say whether they are up to date."""
    parser = argparse.ArgumentParser(prog="python scripts/generate_models", description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing; exit 1 if a file would change")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    transformers.logging.set_verbosity_error()
    families, failed = Families(), False
    for model_type in dict.fromkeys([*FIRST, *sorted({*DECODERS, *VISION_LANGUAGE} - set(LEFT_OUT))]):
        try:
            families.add_model(model_type)
            if model_type not in VISION_LANGUAGE:
                families.add_base(model_type)
        except (Unsupported, Raises) as fault:
            print(f"{model_type}: {fault}", *getattr(fault, "__notes__", []), file=sys.stderr)
            failed = True
    if failed:
        return 2
    tables = families.tables()
    files = {ROOT / f"rust/core/data/models/{name}.json": render(rows) for name, rows in tables.items()}
    page = ROOT / "docs/models.md"
    files[page] = with_lists(page.read_text(), tables)
    if options.check:
        return int(any(path.read_text() != text for path, text in files.items()))
    for path, text in files.items():
        path.write_text(text)
    return 0


if __name__ == "__main__":
    sys.exit(main())
