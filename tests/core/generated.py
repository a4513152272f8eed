"""Hypothesis strategies and an exact comparison, shared by the tests of the core."""

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

LOOKALIKES = [
    *["", " ", "auto", "no", "on", "y", "null", "None", "True", "true", "~", "<<", "=", "-", "- a", "? a"],
    *["1e-4", "1.0", "010", "0x1f", "1_000", "1:30", "2024-01-02", ".inf", "NaN", "Infinity", "-0"],
    *["a: b", "a #b", "a,b", "// c", "/* c */", "'''", "'", '"', "\\", "{", "]", "&a", "*a", "!a", "%a", "|"],
    *[
        "a\nb",
        "\r",
        "\t",
        "\x00",
        "\x1b[31m",
        "\x7f",
        "\x85",
        "\xa0",
        "\u2028",
        "\ufeff",
        "\uffff",
        "é",
        "😀",
    ],
]

integers = st.integers(-3, 3) | st.integers(-(2**63), 2**63 - 1)
floats = st.floats(allow_nan=False, allow_infinity=False) | st.sampled_from([1e-4, 5e8, 1.0, 1e22, 2.0**63])
texts = st.sampled_from(LOOKALIKES) | st.text(max_size=8)
scalars = st.none() | st.booleans() | integers | floats | texts
few_keys = st.sampled_from(["a", "b", "c", "d"])


def values(keys=few_keys | texts, leaves=scalars):
    return st.recursive(
        leaves,
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=4),
        max_leaves=8,
    )


def configs(keys=few_keys | texts, leaves=scalars):
    return st.dictionaries(keys, values(keys, leaves), max_size=5)


def examples(count):
    return settings(
        max_examples=count,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )


def exact(value):
    """A form whose equality tells 1 from 1.0 and True, and one key order from another."""
    if isinstance(value, dict):
        return [("key", key, exact(item)) for key, item in value.items()]
    if isinstance(value, list):
        return ("list", [exact(item) for item in value])
    return (type(value).__name__, value)


def content(value):
    """A form whose equality ignores key order and number spelling, and nothing else."""
    if isinstance(value, dict):
        return {key: content(item) for key, item in value.items()}
    if isinstance(value, list):
        return [content(item) for item in value]
    return (isinstance(value, bool), value)
