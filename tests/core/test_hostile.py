"""Python values that no config can hold, that change while they are read, or that threads share."""

import collections.abc
import decimal
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from core import child

import trainconf as tc

ENTRANCES = {
    "Config": tc.Config,
    "merge": lambda config: tc.merge(config, {}),
    "merge over": lambda config: tc.merge({"a": {"b": 1}}, config),
    "Config.merge": lambda config: tc.Config().merge(config),
    "fingerprint": tc.fingerprint,
}
each_entrance = pytest.mark.parametrize("read", ENTRANCES.values(), ids=ENTRANCES)


def cycle(container):
    container[0 if isinstance(container, list) else "again"] = container
    return container


@each_entrance
@pytest.mark.parametrize(
    ("value", "error", "message"),
    [
        (float("nan"), tc.ConfigError, "a.b: a config cannot hold NaN"),
        ([1, np.float32("nan")], tc.ConfigError, "a.b.1: a config cannot hold NaN"),
        (2**63, tc.ConfigError, "a.b: the integer does not fit in 64 bits"),
        (np.uint64(2**63), tc.ConfigError, "a.b: the integer does not fit in 64 bits"),
        ("\ud800", tc.ConfigError, "a.b: the text holds a lone surrogate"),
        (cycle({}), tc.ConfigError, "a.b.again: .* a cycle"),
        (cycle([1]), tc.ConfigError, "a.b.0: .* a cycle"),
        ({1: 2}, TypeError, "a.b: a key must be text, not the int 1"),
        ({1, 2}, TypeError, "a.b: .* type set"),
        (b"auto", TypeError, "a.b: .* type bytes"),
        (np.zeros(2), TypeError, "a.b: .* type ndarray"),
        (decimal.Decimal(1), TypeError, "a.b: .* type Decimal"),
        (1j, TypeError, "a.b: .* type complex"),
    ],
    ids=ascii,
)
def test_a_value_that_no_config_holds(read, value, error, message):
    with pytest.raises(error, match=message):
        read({"a": {"b": value}})


@each_entrance
@pytest.mark.parametrize("config", [None, 3, [("a", 1)], b"a.json"])
def test_something_that_is_no_config(read, config):
    if read is tc.Config and config is None:
        assert read(config) == {}
        return
    with pytest.raises(TypeError, match="a config is a mapping or the path of a file"):
        read(config)


class Meddler(collections.abc.Mapping):
    """A mapping of one key, whose value comes from a function."""

    def __init__(self, act):
        self.act = act

    def __iter__(self):
        return iter(["key"])

    def __len__(self):
        return 1

    def __getitem__(self, key):
        return self.act()


@each_entrance
@pytest.mark.parametrize("error", [RuntimeError, KeyError, KeyboardInterrupt])
def test_a_mapping_that_raises(read, error):
    def fail():
        raise error("its own")

    with pytest.raises(error, match="its own"):
        read({"a": Meddler(fail)})


def test_an_interrupt_during_a_comparison_is_not_swallowed():
    def fail():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        tc.Config({"key": 1}) == Meddler(fail)  # noqa: B015


@each_entrance
@pytest.mark.parametrize("change", ["clear", "grow", "reinsert", "clear the list"])
def test_a_container_that_changes_while_it_is_read(read, change):
    def act():
        if change == "clear":
            config.clear()
        elif change == "grow":
            config.update({str(at): at for at in range(1000)})
        elif change == "reinsert":
            config["first"] = config.pop("first")
        else:
            items.clear()

    items = [Meddler(act), "x" * 100, [1]]
    config = {"first": 1, "items": items, "last": "y" * 100}
    result = read(config)
    if not isinstance(result, str):
        assert len(result) == len(set(result))
        assert (result["first"], result["items"][0]) == (1, {"key": None})


def test_threads_share_a_config():
    shared = tc.Config({"section": {f"k{at}": at for at in range(100)}})

    def work(number):
        changed = shared.merge({"section": {"k1": number}}).override(f"thread={number}")
        return shared["section"]["k99"], changed["section"]["k1"], tc.fingerprint(shared)

    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(work, range(400)))
    assert results == [(99, number, tc.fingerprint(shared.to_dict())) for number in range(400)]


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak size in Linux's unit")
def test_a_million_calls_leave_memory_flat():
    code = """
        import resource
        base, other = {"a": {"b": [1.5, "some text that is stored on the heap"]}}, {"a": {"c": 2}}
        config = tc.Config(base)

        def refused():
            try:
                tc.merge(base, {"a": {1: 2}})
            except TypeError:
                pass

        def peak_after(rounds):
            for _ in range(rounds):
                tc.merge(base, other), tc.fingerprint(other), refused(), tc.Config(base), hash(config)
                config.merge(config), config.override("d=1"), config.to_dict(), config["a"], list(config)
            return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss

        references = sys.getrefcount(other["a"]), sys.getrefcount(base["a"]["b"][1])
        before = peak_after(2_000)
        print(peak_after(100_000) - before)
        assert references == (sys.getrefcount(other["a"]), sys.getrefcount(base["a"]["b"][1]))
    """
    # The smallest leak, 16 bytes in one of the ten calls, would add 1,560 KiB.
    assert int(child.succeeds(code, timeout=400)) < 1024
