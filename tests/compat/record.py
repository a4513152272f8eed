"""Record what the original modules do, for `test_equivalence.py`. It needs them beside the project.

Run it from the project's root: `PYTHONPATH=tests python -m compat.record`.
"""

import json
from pathlib import Path

from compat import arguments
from compat.observe import MODULES, interface, literal, observe, originals
from hypothesis import HealthCheck, Phase, given, settings

FOLDER = Path(__file__).with_name("recorded")
# all_gather_my needs ranks, and is tested with them in torch_layer.
FUNCTIONS = [name for names in MODULES.values() for name in names.split() if name != "all_gather_my"]
CASES = 50


def draw(strategy):
    """Cases from the whole of a long run, since Hypothesis starts with the simplest."""
    drawn = {}

    @settings(
        max_examples=CASES * 8,
        derandomize=True,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(strategy)
    def collect(case):
        drawn[ascii(case)] = None

    collect()
    return list(drawn)[:: max(1, len(drawn) // CASES)][:CASES]


if __name__ == "__main__":
    side = originals()
    FOLDER.mkdir(exist_ok=True)
    (FOLDER / "interface.json").write_text(json.dumps(interface(side), indent=1) + "\n")
    for name in FUNCTIONS:
        rows = [[case, observe(side, name, literal(case))] for case in draw(getattr(arguments, name))]
        (FOLDER / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
