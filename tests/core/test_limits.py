"""Input past a limit is refused, and input just inside it works, under caps on memory, time and stack."""

import sys

import pytest
from core import child

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")

CAPS = """
import collections.abc, itertools, json, pathlib, pickle, resource
from trainconf._core import syntax
resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (40, 40))

def load(name, text):
    pathlib.Path(name).write_text(text)
    return tc.load(name)

def nested(depth, wrap=lambda inner: {"a": inner}, inner=1):
    for _ in range(depth):
        inner = wrap(inner)
    return inner

def laughs(first):
    return f"k0: &k0 {first}\\n" + "".join(f"k{n + 1}: &k{n + 1} [*k{n}, *k{n}]\\n" for n in range(60))

class Endless(collections.abc.Mapping):
    __iter__ = lambda self: itertools.repeat("key")
    __getitem__ = __len__ = lambda self, *key: 1
"""
DEEP, MANY, LONG = "more than 100 levels deep", "more than 2000000 values", "more than 64 MiB of text"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("load('a.json', '{}' + ' ' * (16 << 20))", "larger than 16 MiB"),
        ("tc.load('/dev/zero')", "larger than 16 MiB"),
        ("load('a.json', json.dumps(nested(101)))", DEEP),
        ("load('a.json', '{a:' + '[' * 1_000_000)", DEEP),
        ("load('a.yaml', json.dumps(nested(101)))", DEEP),
        ("load('a.yaml', 'a: ' + '[' * 1_000_000)", DEEP),
        ("load('a.yaml', 'a:\\n' + '- ' * 1_000_000)", DEEP),
        ("load('a.yaml', 'a: &a ' + json.dumps(nested(99)) + '\\nb: [*a]')", DEEP),
        ("load('a.yaml', laughs(1))", MANY),
        ("load('a.yaml', laughs('x' * 100_000))", LONG),
        ("load('a.json', '{a:[' + '1,' * 2_000_001 + ']}')", MANY),
        ("tc.Config(nested(101))", DEEP),
        ("tc.merge(nested(101))", DEEP),
        ("tc.merge(nested(100), nested(101))", DEEP),
        ("tc.Config({'a': tc.Config(nested(100))})", DEEP),
        ("tc.merge(nested(60, lambda inner: {'a': inner, 'b': inner}))", MANY),
        ("nested(60, lambda inner: tc.Config({'a': inner, 'b': inner}))", MANY),
        ("tc.Config({'a': ['x' * 1_000_000] * 1_000_000})", LONG),
        ("tc.Config({'a': range(10**12)})", MANY),
        ("tc.Config(Endless())", MANY),
        ("tc.Config().override('a=' + 'x' * (1 << 20))", "longer than 1 MiB"),
        ("tc.Config().override('a=' + '[' * 100_000)", DEEP),
        ("tc.Config().override('a.' * 100_000 + 'a=1')", DEEP),
        ("syntax.apply(nested(100), [('move', ['a'], ['b', 'c'])])", DEEP),
        ("tc.save({'a': 'x' * (16 << 20)}, 'out')", "larger than 16 MiB"),
    ],
)
def test_past_a_limit(call, message, tmp_path):
    code = f"{CAPS}\ntry:\n    {call}\nexcept tc.ConfigError as error:\n    print(error)"
    refusal = child.succeeds(code, cwd=tmp_path)
    assert message in refusal
    assert len(refusal) < 500


def test_the_deepest_config_works_in_a_thread_with_a_small_stack(tmp_path):
    code = """
import concurrent.futures, threading

def work():
    for plain in [nested(100), {"a": nested(99, lambda inner: [inner])}]:
        config = tc.Config(plain)
        assert config.merge(config).to_dict() == tc.merge(plain, plain) == plain
        for format, reader in [("json", "meant-json"), ("yaml", "pyyaml")]:
            path = tc.save(config, ".", format=format)
            assert tc.load(path) == config
            steps = ["a"] * 100 if plain["a"].__class__ is dict else ["a"] + ["0"] * 99
            edited = syntax.rewrite(path.read_text(), reader, [("set", steps, 2), ("set", ["b"], plain["a"])])
            assert syntax.parse(edited, reader)["b"] == plain["a"]
    assert tc.Config().override("a=" + "[" * 99 + "1" + "]" * 99) == plain

threading.stack_size(2 << 20 if syntax.DEBUG_BUILD else 256 << 10)
concurrent.futures.ThreadPoolExecutor().submit(work).result()
"""
    child.succeeds(CAPS + code, cwd=tmp_path)


@pytest.mark.parametrize(
    ("name", "reader", "write"),
    [("a.json", "json", "json.dumps(config)"), ("a.yaml", "pyyaml", "tc._core.dumps(config, 'yaml')")],
    ids=["JSON on one line", "YAML"],
)
def test_many_keys_and_many_edits_fit_the_caps(name, reader, write, tmp_path):
    """Work that grew with the square of 30,000 would take hours."""
    code = f"""
keys = [f"k{{n}}" for n in range(30_000)]
config = {{key: {{"a": 1}} for key in keys}}
edits = [("set", [key, "b"], 2) for key in keys[::3]] + [("remove", [key], None) for key in keys[1::3]]
edits += [("move", [key], ["moved", key]) for key in keys[2::3]]
edited = load("{name}", syntax.rewrite({write}, "{reader}", edits))
assert len(edited) == len(edited["moved"]) + 1 == 10_001
assert len(edited.merge(config)) == len(tc.merge(config, edited)) == 30_001
twice = "{{" + ", ".join(f'"{{key}}": 1, "same": 1' for key in keys) + ",}}"
assert len(json.loads(syntax.drop_duplicates(syntax.strict_json(twice), "json"))) == 30_001
"""
    child.succeeds(CAPS + code, cwd=tmp_path)


@pytest.mark.parametrize("format", ["json", "yaml"])
def test_many_findings_fit_the_caps(format, tmp_path):
    code = """
import contextlib, io
from trainconf.cli import main

config = {"train_batch_size": 8, "zero_optimization": {f"unknown_{n}": n for n in range(2_000)}}
config |= {f"stranger_{n}": n for n in range(2_000)}
path = pathlib.Path("a." + sys.argv[1])
path.write_text(json.dumps(config) if sys.argv[1] == "json" else tc._core.dumps(config, "yaml"))
for checked in [config, path]:
    assert sum(finding.rule == "unknown-key" for finding in tc.check(checked).findings) == 4_000
with contextlib.redirect_stdout(io.StringIO()) as printed:
    assert main(["check", str(path), "--fix", "--unsafe-fixes"]) in (0, 1)
assert len(printed.getvalue()) < 1_000 * 4_000
"""
    child.succeeds(CAPS + code, format, cwd=tmp_path)
