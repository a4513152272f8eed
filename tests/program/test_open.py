"""Programs whose flags cannot be fully known, and files that cannot be read."""

import os
import subprocess
import sys

import pytest

from trainconf._program import ProgramReader

START = """
import argparse, os, sys, elsewhere
p = argparse.ArgumentParser()
p.add_argument("--a", required=True)
"""
HF = "import elsewhere, transformers as t\nfrom dataclasses import *\n"
PARSE_A = "\nt.HfArgumentParser(A).parse_args_into_dataclasses()"


def test_the_programs_that_the_others_vary_are_fully_known(read):
    assert read(START + "print(p, sys.argv, ' '.join(sys.argv))\np.parse_args()")["open_because"] is None
    assert read(HF + "@dataclass\nclass A:\n  x: int = 1" + PARSE_A)["open_because"] is None


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("elsewhere.add(p)", "handed to"),
        ("elsewhere.add(group=p.add_argument_group('g'))", "handed to"),
        ("elsewhere.add(*elsewhere.x, {'k': [p]})", "handed to"),
        ("elsewhere.add(p.add_argument)", "handed to"),
        ("elsewhere.parser = p", "handed to"),
        ("elsewhere.table['x'] = p", "handed to"),
        ("for q in [p]: q.add_argument('--b')", "handed to"),
        ("q = p if elsewhere.x else None\nq.add_argument('--b')", "handed to"),
        ("class H: pass\nh = H()\nh.p = p\nelsewhere.add(h)", "handed to"),
        ("def f(*a, **k): elsewhere.add(*a, **k)\nf(parser=p)", "handed to"),
        ("elsewhere.later(lambda: p.add_argument('--b'))", "condition"),
        ("if os.environ.get('X'): p.add_argument('--b')", "condition"),
        ("elsewhere.x and p.add_argument('--b')", "condition"),
        ("def f():\n  if elsewhere.x: return\n  p.add_argument('--b')\nf()", "condition"),
        ("for n in elsewhere.names: p.add_argument(n)", "loop"),
        ("[p.add_argument(n) for n in 'ab']", "loop"),
        ("first = True\nfor n in 'ab':\n  if not first: p.add_argument('--b')\n  first = False", "loop"),
        ("try: import x\nexcept ImportError: p.add_argument('--b')", "condition"),
        ("match elsewhere.x:\n  case 1: p.add_argument('--b')", "condition"),
        ("p.add_argument('--' + elsewhere.name)", "computed name"),
        ("n = '--b'\nif elsewhere.x: n = '--c'\np.add_argument(n)", "computed name"),
        ("n = ['--b']\nn.append('--c')\np.add_argument(*n)", "computed arguments"),
        ("p.add_argument('--b', **elsewhere.more)", "computed arguments"),
        ("p.add_argument('--b', nargs=elsewhere.n)", "computed number"),
        ("p.add_argument('--b', action=elsewhere.Action)", "action of its own"),
        ("p.add_argument('--b').nargs = 0", "reaches into"),
        ("p._actions.pop()", "reaches into"),
        ("getattr(p, elsewhere.name)('--b')", "handed to"),
        ("p.add_subparsers()", "subcommands"),
        ("p = argparse.ArgumentParser(fromfile_prefix_chars='@')", "fromfile_prefix_chars"),
        ("p = argparse.ArgumentParser(parents=[elsewhere.parser])", "inherits"),
        ("class P(argparse.ArgumentParser):\n  def parse_args(self): pass\np = P()", "way of its own"),
        ("argparse.ArgumentParser.parse_args = elsewhere.parse", "replaces"),
        ("sys.argv = sys.argv[:1]", "edits sys.argv"),
        ("sys.argv += ['--a', '1']", "edits sys.argv"),
        ("del sys.argv[1]", "edits sys.argv"),
        ("sys.argv[1:] = []", "edits sys.argv"),
        ("from sys import argv as words\nwords.remove('--b')", "edits sys.argv"),
        ("elsewhere.clean(sys.argv)", "sys.argv"),
        ("import cleaner", "edits sys.argv"),
        ("if sys.argv[1] == 'serve': sys.exit(elsewhere.serve())", "by itself"),
        ("exec(elsewhere.code)", "exec"),
        ("import broken\nbroken.add(p)", "broken.py"),
        ("sys.path.insert(0, os.environ['X'])\nimport empty", "computed folder"),
        ("argparse.ArgumentParser().parse_args()", "several parsers"),
    ],
)
def test_before_parsing(read, code, reason):
    others = {"cleaner.py": "import sys\nsys.argv.pop()", "broken.py": "def (", "empty.py": ""}
    found = read({"train.py": f"{START}{code}\np.parse_args()", **others})
    assert reason in found["open_because"]
    assert not any(option["required"] for option in found["options"])


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        (START, "not seen to parse"),
        (START + "p.parse_args(sys.argv[2:])", "other words"),
        (START + "if elsewhere.x: p.parse_args()", "only under a condition"),
        (START + "if elsewhere.x: p.parse_args()\nelse: p.parse_known_args()", "only under a condition"),
        (START + "try: p.parse_args()\nexcept SystemExit: pass", "catches"),
        (START + "a, rest = p.parse_known_args()\nelsewhere.merge(rest)", "passes unknown flags on"),
        (START + "a, rest = p.parse_known_args()\nfor word in rest: pass", "passes unknown flags on"),
        (START + "p.parse_known_args()\nelsewhere.sft_main()", "sft_main"),
        (START + "p.parse_known_args()\nargparse.ArgumentParser().parse_known_args()", "several parsers"),
        ("import fire\ndef main(a): pass\nfire.Fire(main)", "fire"),
        ("import hydra\n@hydra.main(config_path='c')\ndef main(c): pass\nmain()", "hydra"),
        (HF + "from elsewhere import A" + PARSE_A, "A is imported from a package that is not"),
        (HF + "@dataclass\nclass A(elsewhere.Base): pass" + PARSE_A, "Base is imported from"),
        (HF + "A = make_dataclass('A', [])" + PARSE_A, "as the program runs"),
        (HF + "A = [t.TrainingArguments]\nA.append(elsewhere.B)" + PARSE_A, "as the program runs"),
        (HF + "A = t.TrainingArguments\nif elsewhere.x: A = elsewhere.A" + PARSE_A, "as the program runs"),
        (
            HF + "from transformers import TrainingArguments as A\nfrom elsewhere import *" + PARSE_A,
            "replaced",
        ),
        (HF + "@elsewhere.extend\n@dataclass\nclass A: pass" + PARSE_A, "@extend"),
        (HF + "@dataclass\nclass A:\n  if elsewhere.x:\n    x: int = 1" + PARSE_A, "more than declare"),
        (HF + "@dataclass\nclass A:\n  x: int = elsewhere.field(1)" + PARSE_A, "field x"),
        (HF + "@dataclass\nclass A:\n  x: int = field(metadata=elsewhere.m)" + PARSE_A, "field x"),
        (HF + "import unsloth\nfrom trl import SFTConfig as A" + PARSE_A, "unsloth"),
    ],
)
def test_whole_programs(read, code, reason):
    assert reason in read(code)["open_because"]


def test_a_file_of_flags_beside_the_program(read):
    assert "train.args" in read({"train.py": HF + "A = ()" + PARSE_A, "train.args": ""})["open_because"]


DOUBLING = "".join(f"def f{n}(p):\n  f{n + 1}((p,)); f{n + 1}((p,))\n" for n in range(25)) + "f0(1)"
CHAIN = {f"m{n}.py": "def f(): pass" for n in range(201)}
UNREADABLE = {
    "syntax": ("def (", "not Python"),
    "encoding": (b"x = '\xff'", "not Python"),
    "null byte": (b"x = 1\0", "not Python"),
    "brackets": ("x = " + "(" * 5000 + ")" * 5000, "not Python"),
    "size": ("#" * (2**20 + 1), "1 MiB"),
    "long sum": ("x = " + "+".join(["y"] * 900), "too deeply"),
    "depth": ("".join(f"def f{n}(): f{n + 1}()\n" for n in range(40)) + "f0()", "30 deep"),
    "steps": (DOUBLING, "500,000 steps"),
    "files": ({**CHAIN, "train.py": "".join(f"import m{n}\nm{n}.f()\n" for n in range(201))}, "200 files"),
    "recursion": (START + "def f(p): f(p)\nf(p)\np.parse_args()", "recursive"),
    "import cycle": (
        {"train.py": HF + "from a import A" + PARSE_A, "a.py": "from b import A", "b.py": "from a import A"},
        "dataclasses",
    ),
}


@pytest.mark.parametrize("name", UNREADABLE)
def test_what_cannot_be_read_is_open(read, name):
    files, reason = UNREADABLE[name]
    found = read(files)
    assert found["found"]
    assert reason in found["open_because"]


def test_a_pipe_is_not_opened(read, tmp_path):
    os.mkfifo(tmp_path / "pipe.py")
    assert "not a regular file" in read({}, "pipe.py")["open_because"]
    assert "not a regular file" in read(START + "import pipe\npipe.add(p)\np.parse_args()")["open_because"]


@pytest.mark.parametrize("program", ["gone.py", "gone", "gone.too", "", "a\0.py"])
def test_a_missing_program(read, program):
    found = read({}, program)
    assert (found["found"], found["file"], found["options"]) == (False, None, [])
    assert found["open_because"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("start", [b"\xef\xbb\xbf", b"# coding: latin-1\r\n# \xe9\r\n", b"x = '\\d'\n"])
def test_files_as_people_save_them(read, start):
    assert read(start + f"{START}p.parse_args()".encode())["open_because"] is None


def test_nothing_is_run_and_unneeded_imports_are_not_parsed(read, tmp_path):
    code = f"from broken import x\nopen({str(tmp_path / 'ran')!r}, 'w')\n{START}p.parse_args()\nx()"
    assert read({"train.py": code, "broken.py": "def ("})["open_because"] is None
    assert not (tmp_path / "ran").exists()


def test_a_reader_keeps_the_files_that_it_has_seen(read, tmp_path):
    shared = {"flags.py": START + "p.parse_args()", "one.py": "import flags", "two.py": "import flags"}
    read(shared, "one.py")
    reader, where = ProgramReader(), {"is_module": False, "cwd": str(tmp_path), "python_path": []}
    first = reader.read_program("one.py", **where)
    (tmp_path / "flags.py").write_text("")
    assert reader.read_program("two.py", **where)["options"] == first["options"] != []
    assert ProgramReader().read_program("two.py", **where)["options"] == []


def test_importing_trainconf_leaves_the_reader_out():
    code = "import sys, trainconf; sys.exit('trainconf._program' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], timeout=60).returncode == 0
