"""Input past a limit is refused, and input just inside it works, under caps on memory, time and stack."""

import os
import sys

import pytest
from core import child

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")

CAPS = """
import collections.abc, contextlib, io, itertools, json, pathlib, pickle, resource
from trainconf.cli import main
resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (40, 40))

def load(name, text):
    pathlib.Path(name).write_text(text)
    return tc.load(name)

def fixed(name, text):
    pathlib.Path(name).write_text(text)
    with contextlib.redirect_stdout(io.StringIO()):
        assert main(["check", name, "--host", "accelerate", "--fix", "--unsafe-fixes"]) in (0, 1)
    return pathlib.Path(name).read_text()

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
        for format in ["json", "yaml"]:
            assert tc.load(tc.save(config, ".", format=format)) == config
            twice = json.dumps({**plain, "train_batch_size": 8}).replace(": 1}", ': 0, "a": 1}')
            assert "zero_optimization" in fixed(f"twice.{format}", twice)
            assert tc.load(f"twice.{format}")["a"] == config["a"]
            assert ": 0," not in pathlib.Path(f"twice.{format}").read_text()
    assert tc.Config().override("a=" + "[" * 99 + "1" + "]" * 99) == plain

threading.stack_size(int(sys.argv[1]) << 10)
concurrent.futures.ThreadPoolExecutor().submit(work).result()
"""
    # A build without optimisation has far larger frames, and needs TRAINCONF_TEST_STACK_KIB=2048.
    child.succeeds(CAPS + code, os.environ.get("TRAINCONF_TEST_STACK_KIB", 256), cwd=tmp_path)


@pytest.mark.parametrize("format", ["json", "yaml"])
def test_many_keys_and_many_edits_fit_the_caps(format, tmp_path):
    """Work that grew with the square of 30,000 would take hours."""
    code = """
keys = [f"_k{n}" for n in range(30_000)]
config = {key: {"a": 1} for key in keys}
loaded = tc.load(tc.save(config, ".", format=sys.argv[1]))
assert len(loaded.merge(config)) == len(tc.merge(config, loaded)) == 30_000
if sys.argv[1] == "json":
    twice = "{" + "".join(f'"{key}": 1, "_same": 1, ' for key in keys) + "}"
else:
    twice = "".join(f"{key}: 1\\n_same: 1\\n" for key in keys)
mended = fixed("a." + sys.argv[1], twice)
assert (mended.count("_k"), mended.count("_same")) == (30_000, 1)
"""
    child.succeeds(CAPS + code, format, cwd=tmp_path)


@pytest.mark.parametrize("format", ["json", "yaml"])
def test_many_findings_fit_the_caps(format, tmp_path):
    code = """
config = {"train_batch_size": 8, "zero_optimization": {f"unknown_{n}": n for n in range(2_000)}}
config |= {f"stranger_{n}": n for n in range(2_000)}
path = pathlib.Path("a." + sys.argv[1])
path.write_text(json.dumps(config) if sys.argv[1] == "json" else tc._core.dumps(config, "yaml"))
for checked in [config, path]:
    findings = tc.check(checked, host="deepspeed").findings
    assert sum(finding.rule == "unknown-key" for finding in findings) == 4_000
with contextlib.redirect_stdout(io.StringIO()) as printed:
    assert main(["check", str(path), "--host=deepspeed", "--fix", "--unsafe-fixes"]) in (0, 1)
assert len(printed.getvalue()) < 1_000 * 4_000
"""
    child.succeeds(CAPS + code, format, cwd=tmp_path)
