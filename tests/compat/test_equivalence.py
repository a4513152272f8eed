"""The drop-ins do what the originals do: as recorded, and side by side where the originals are at hand."""

import json

import pytest
from compat import arguments
from compat.observe import HAS_ORIGINALS, drop_ins, interface, literal, observe, originals
from compat.record import FOLDER, FUNCTIONS
from hypothesis import HealthCheck, given, settings


def test_names_signatures_and_defaults_are_the_recorded_ones():
    assert interface(drop_ins()) == json.loads((FOLDER / "interface.json").read_text())


@pytest.mark.parametrize("name", FUNCTIONS)
def test_as_recorded(name):
    rows = [json.loads(line) for line in (FOLDER / f"{name}.jsonl").read_text().splitlines()]
    assert any(outcome.startswith("{'returns'") for _, outcome in rows)
    side = drop_ins()
    for case, outcome in rows:
        assert observe(side, name, literal(case)) == outcome, case


@pytest.mark.skipif(not HAS_ORIGINALS, reason="the original modules are not beside the project")
@pytest.mark.parametrize("name", FUNCTIONS)
def test_side_by_side(name):
    ours, theirs = drop_ins(), originals()

    @settings(
        max_examples=150,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    @given(getattr(arguments, name))
    def same(case):
        assert observe(ours, name, case) == observe(theirs, name, case)

    same()
