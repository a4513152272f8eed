"""Overrides against Hydra."""

import pytest
from core.generated import content, exact, examples, few_keys
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra.core.override_parser.overrides_parser import OverridesParser
from hypothesis import given
from hypothesis import strategies as st
from omegaconf import OmegaConf

import trainconf as tc

BASE = {"zero": {"stage": 2, "offload": {"device": "cpu"}}, "betas": [0.9, 0.95], "name": None}
WORDS = [
    *["1", "-1", "+1", "0", "007", "-007", "00", "0_1", "1_000", "1__0", "_1", "5e8", "1E-4", "1e+3", "1."],
    *[".5", "0.50", "01.5", "0e0", "1e", "e1", "1.2.3", "-", "0x10", "inf", "-INF", "true", "FALSE", "Null"],
    *["none", "None", "no", "auto", "a b", "/mnt/nvme", "a:b", "a-b", "*.bin", "a@b", "$HOME", "[]", "{}"],
    *[r"a\,b", r"a\ ", r"\ a", r"C:\dir", r"a\\b", r"'it\'s'", r"'a\b'", r"'a\\'"],
    *["'1'", '"true"', "''", "'a,b'", "' a '", '"é=[{"'],
]
spelt = st.recursive(
    st.sampled_from(WORDS),
    lambda inner: (
        st.lists(inner, max_size=3).map(lambda items: f"[{', '.join(items)}]")
        | st.dictionaries(few_keys, inner, max_size=3).map(
            lambda entries: "{" + ",".join(f"{key}: {value}" for key, value in entries.items()) + "}"
        )
    ),
    max_leaves=5,
)


def assert_reads_as_hydra(value):
    expected = OverridesParser.create().parse_override(f"key={value}").value()
    assert exact(tc.Config().override(f"key={value}").to_dict()) == exact({"key": expected})


@pytest.mark.parametrize("value", [*WORDS, "", " 1 "])
def test_words(value):
    assert_reads_as_hydra(value)


@examples(150)
@given(spelt)
def test_lists_and_maps(value):
    assert_reads_as_hydra(value)


@pytest.mark.parametrize(
    "overrides",
    [
        ["zero.stage=3", "name=run"],
        ["+a.b.c=1", "++a.b.c=2", "++zero.stage=null"],
        ["zero={stage: 1, offload: {device: nvme}}"],
        ["++zero={extra: 1}"],
        ["zero=1"],
        ["betas=[1]"],
        ["betas.1=0.99"],
        ["~zero.offload", "~betas"],
        ["~zero.stage=2"],
        ["~zero", "+zero.stage=1"],
    ],
    ids=" ".join,
)
def test_the_effect_is_hydras(overrides):
    expected = OmegaConf.create(BASE)
    ConfigLoaderImpl._apply_overrides_to_config(OverridesParser.create().parse_overrides(overrides), expected)
    assert content(tc.Config(BASE).override(*overrides).to_dict()) == content(
        OmegaConf.to_container(expected)
    )


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("zero.stage", "zero.stage: an override is"),
        ("=1", "needs a dotted key"),
        ("a..b=1", "needs a dotted key"),
        ("~zero.nothing", "zero.nothing: there is no such key"),
        ("~zero.stage=3", "zero.stage: not deleted"),
        ("a=1,2", "a: commas give a sweep"),
        ("a=[1", "a: expected `,` or `]`"),
        ("a='x", "a: a quote is never closed"),
        ("a={b}", "a: expected `:`"),
        ("a=nan", "a: .*NaN"),
        ("a=9223372036854775808", "a: .*64 bits"),
        ("betas.2=1", "betas.2: index 2 is past the end"),
        ("a=\ud800", "lone surrogate"),
    ],
    ids=ascii,
)
def test_a_bad_override_is_explained(override, message):
    with pytest.raises(tc.ConfigError, match=message):
        tc.Config(BASE).override(override)


def test_a_list_of_overrides_must_be_unpacked():
    with pytest.raises(TypeError, match="override: must be text, not list"):
        tc.Config().override(["a=1"])
