"""`merge` on dicts and on Configs are separate code, held here to one plain model."""

import collections
import copy
import functools

import pytest
from core.generated import configs, exact, examples
from hypothesis import given
from hypothesis import strategies as st

import trainconf as tc


def model(below, above):
    if not (isinstance(below, dict) and isinstance(above, dict)):
        return above
    return below | {key: model(below.get(key), value) for key, value in above.items()}


def containers(value):
    if isinstance(value, dict | list):
        yield id(value)
        for item in value.values() if isinstance(value, dict) else value:
            yield from containers(item)


@examples(400)
@given(st.lists(configs(), max_size=4))
def test_every_route_equals_the_model_and_shares_nothing(layers):
    before = copy.deepcopy(layers)
    expected = exact(functools.reduce(model, layers, {}))
    for merged in [
        tc.merge(*layers),
        tc.merge(*map(tc.Config, layers)),
        tc.merge(*map(collections.OrderedDict, layers)),
        tc.Config().merge(*layers).to_dict(),
    ]:
        assert type(merged) is dict
        assert exact(merged) == expected
        assert not set(containers(merged)) & set(containers(layers))
    assert exact(layers) == exact(before)


def test_a_part_that_appears_twice_is_copied_twice():
    shared = {"x": [1]}
    merged = tc.merge({"a": shared, "b": shared}, {"a": {"y": 2}})
    assert merged == {"a": {"x": [1], "y": 2}, "b": {"x": [1]}}
    assert merged["a"]["x"] is not merged["b"]["x"]


@pytest.mark.parametrize("size", [31, 32, 33, 500])
def test_sections_on_both_sides_of_the_lookup_table_threshold(size):
    below = {f"k{at}": {"old": at} for at in range(size)}
    above = {f"k{at}": {"new": at} for at in range(size + 5, 0, -3)}
    assert exact(tc.Config(below).merge(above).to_dict()) == exact(model(below, above))


def test_a_path_is_a_layer(tmp_path):
    (tmp_path / "a.yaml").write_text("a: {b: 1}")
    assert tc.merge(tmp_path / "a.yaml", {"a": {"c": 2}}, str(tmp_path / "a.yaml")) == {"a": {"b": 1, "c": 2}}
