"""Each program here is read, and then run: what was read must be the parser that Python builds."""

import argparse
import dataclasses
import enum
import json
import runpy
import sys

import pytest
import transformers
from transformers.hf_argparser import string_to_bool

HF = """
import enum, sys, typing, transformers
from dataclasses import InitVar, dataclass, field
from typing import ClassVar, List, Literal, Optional, Union
from transformers import HfArgumentParser, Seq2SeqTrainingArguments, TrainingArguments
"""
ADD_RATE = "def add(parser):\n    parser.add_argument('--rate', type=float, default=0.1)\n"
USE_ADD = "import argparse\np = argparse.ArgumentParser()\nadd(p)\np.parse_args()\n"

# Name: files, program, PYTHONPATH as given, and folders that `pip install -e` would add.
PROGRAMS = {}


def case(name, files, program="train.py", python_path=(), installed=()):
    PROGRAMS[name] = (files, program, python_path, installed)


case(
    "every kind of option",
    """
    import argparse as ap
    SIZES = ["s", "m"] + ["l"]
    p = ap.ArgumentParser(description=__doc__, allow_abbrev=False)
    p.add_argument("data")
    p.add_argument("more", nargs="?", default="x")
    p.add_argument("-b", "--batch-size", "--bs", type=int, default=-8)
    p.add_argument("-q", action="store_true")
    p.add_argument("--no-cache", dest="cache", action="store_false")
    p.add_argument("--rate", type=float, required=True)
    p.add_argument("--size", choices=SIZES, default=SIZES[0])
    p.add_argument("--stage", type=int, choices=(0, 1, 2, 3))
    p.add_argument("--betas", type=float, nargs=2, default=[0.9, 0.95])
    p.add_argument("--tags", nargs="*")
    p.add_argument("--files", nargs="+", action="extend")
    p.add_argument("--resume", nargs="?", const="latest")
    p.add_argument("--fast", action="store_const", const=3)
    p.add_argument("-v", action="count", default=0)
    p.add_argument("--rest", nargs=ap.REMAINDER)
    p.add_argument("--ds.zero_stage", **{"type": int, "default": 2})
    p.set_defaults(stage=3)
    p.parse_args()
    """,
)
case(
    "helpers, groups and parents",
    """
    import sys
    from argparse import ArgumentParser

    def switch(group, name, **more):
        group.add_argument(f"--{name}", action="store_true", **more)
        group.add_argument("--no_" + name, dest=name, action="store_false")

    def build(with_eval=False):
        base = ArgumentParser(add_help=False)
        base.add_argument("--seed", type=int)
        base.add_argument("--out", "-o")
        parser = ArgumentParser(parents=[base], conflict_handler="resolve")
        parser.add_argument("--out", default="here")
        switch(parser.add_argument_group("speed").add_mutually_exclusive_group(), "tf32", help="")
        if with_eval:
            parser.add_argument("--eval")
        return parser

    def main(words=None):
        if words is not None:
            return build().parse_args(words)
        return build().parse_args(sys.argv[1:])

    if __name__ == "__main__":
        sys.exit(main())
    """,
)
case(
    "an object that holds the parser",
    """
    import argparse
    class Base:
        def __init__(self):
            self.parser = argparse.ArgumentParser()
            self.declare()
        def declare(self):
            self.parser.add_argument("--name")
    class Options(Base):
        def declare(self):
            super().declare()
            self.add_steps(self.parser)
        @staticmethod
        def add_steps(parser):
            parser.add_argument("--steps", type=int)
    Options().parser.parse_args()
    """,
)
case(
    "a decorator that adds flags",
    """
    import argparse
    parser = argparse.ArgumentParser()
    def register(thing):
        parser.add_argument("--registered")
        return thing
    @register
    class Model: pass
    parser.parse_args()
    """,
)
case(
    "every kind of field",
    HF
    + """
class Mode(str, enum.Enum):
    FAST = "fast"
    SLOW = "slow"
Count = Optional[int]

@dataclass
class Args:
    path: str
    layers: List[int]
    kind: Literal["a", "b"]
    plain: bool
    steps: Count = 3
    rate: "float | None" = field(default=1e-4, metadata={"aliases": ["--lr", "-l"], "help": f"{sys.path}"})
    cache: bool = True
    maybe: Optional[bool] = None
    surely: bool | None = field(default=False)
    names: Optional[list[str]] = field(default_factory=lambda: ["q"])
    mode: Mode = Mode.FAST
    bits: int = field(default=4, metadata=dict(choices=[4, 8]))
    pair: float = field(default=None, metadata={"nargs": 2})
    either: Union[int, str] = 1
    mapping: Union[dict, str, None] = None
    short: str = transformers.hf_argparser.HfArg(default="x", aliases="-s")
    shared: ClassVar[int] = 1
    passing: InitVar[int] = 1
    later: int = field(default=0, init=False)
    not_a_field = 5

parser = HfArgumentParser(Args)
parser.add_argument("--extra", type=int)
parser.parse_args_into_dataclasses()
""",
)
case(
    "inheritance",
    HF
    + """
@dataclass
class Root:
    size: int = 1
    depth: int = 2
@dataclass
class Left(Root):
    left: str = "l"
@dataclass
class Right(Root):
    size: float = 0.5
@dataclass(kw_only=True)
class Both(Left, Right):
    depth: int
    needed: str
class Undecorated(Both):
    lost: int = 0

@dataclass
class Seq2SeqTrainingArguments(Seq2SeqTrainingArguments):
    optim: str = "sgd"
    cache_dir: Optional[str] = None

HfArgumentParser([Undecorated, Seq2SeqTrainingArguments]).parse_args_into_dataclasses()
""",
)
case(
    "a factory, and a subclass that only adds a method",
    {
        "train.py": """
            from kit import Auto, Parser
            name = "tune"
            Parser((Auto.choose(name),)).parse()
            """,
        "kit/__init__.py": "from .arguments import *\nfrom .parsing import Parser\nfrom . import unused",
        "kit/unused.py": "",
        "kit/arguments.py": HF
        + """
__all__ = ["Auto"]
@dataclass
class Tune(transformers.training_args.TrainingArguments):
    rank: int = 8
@dataclass
class Judge:
    metric: str = "f1"
KINDS = {"tune": Tune, "judge": Judge}
class Auto:
    def choose(name):
        return KINDS[name]
""",
        "kit/parsing.py": HF
        + """
class Parser(HfArgumentParser):
    def parse(self):
        if len(sys.argv) == 2 and sys.argv[1].endswith(".yaml"):
            return self.parse_yaml_file(sys.argv[1])
        return self.parse_args_into_dataclasses()
""",
    },
)
case(
    "a star import that replaces a library's class",
    {
        "train.py": HF + "from mine import *\nHfArgumentParser(TrainingArguments).parse_args()",
        "mine.py": "import dataclasses\n@dataclasses.dataclass\nclass TrainingArguments:\n    own: int = 1",
    },
)
case(
    "main in another module of the repository's package",
    {
        "vision/__init__.py": "",
        "vision/fit/fast.py": "from vision.fit.fit import fit\nif __name__ == '__main__': fit(fast=True)",
        "vision/fit/fit.py": """
            import argparse
            from ..flags import add
            def fit(fast=False):
                parser = argparse.ArgumentParser()
                add(parser)
                parser.parse_args()
            if __name__ == "__main__":
                argparse.ArgumentParser().parse_args()
            """,
        "vision/flags.py": ADD_RATE,
    },
    "vision/fit/fast.py",
    installed=["."],
)
case(
    "a src layout",
    {
        "lib/pyproject.toml": "",
        "lib/src/kit/__init__.py": "",
        "lib/src/kit/flags.py": ADD_RATE,
        "lib/examples/train.py": "import kit.flags\nadd = kit.flags.add\n" + USE_ADD,
    },
    "lib/examples/train.py",
    installed=["lib/src"],
)
case("-m", {"kit/flags.py": ADD_RATE, "kit/cli/fit.py": "from ..flags import add\n" + USE_ADD}, "kit.cli.fit")
case(
    "-m of a package",
    {"kit/__init__.py": ADD_RATE, "kit/__main__.py": "from . import add\n" + USE_ADD},
    "kit",
)
case(
    "PYTHONPATH", {"a/flags.py": ADD_RATE, "train.py": "from flags import add\n" + USE_ADD}, python_path=["a"]
)
for folder in (
    "os.path.join(os.path.dirname(os.path.abspath(__file__)), '..', 'a')",
    "str(Path(__file__).resolve().parents[1] / 'a')",
    "Path(__file__).parent.parent.joinpath('a').as_posix()",
    "'./a'",
):
    start = f"import os, sys\nfrom pathlib import Path\nsys.path.insert(0, {folder})\nfrom flags import add\n"
    files = {"a/flags.py": ADD_RATE, "b/flags.py": "def add(parser): pass", "b/train.py": start + USE_ADD}
    case(f"sys.path gets {folder}", files, "b/train.py")
case(
    "a shared parser that a distant import extends",
    {
        "train.py": "from shared import parser\nimport models\nparser.parse_args()",
        "shared.py": "import argparse\nparser = argparse.ArgumentParser()",
        "models/__init__.py": "from . import big",
        "models/big.py": "from shared import parser\nparser.add_argument('--width', type=int)",
    },
)


class ParsingStarted(BaseException):
    pass


def real_parser(monkeypatch, root, program, search_path):
    def stop(parser, *_, **__):
        raise ParsingStarted(parser)

    is_file = program.endswith(".py")
    first = (root / program).parent if is_file else root
    modules = set(sys.modules)
    with monkeypatch.context() as patch, pytest.raises(ParsingStarted) as started:
        patch.chdir(root)
        patch.setattr(argparse.ArgumentParser, "parse_known_args", stop)
        patch.setattr(sys, "argv", [program])
        patch.setattr(sys, "path", [str(first), *(str(root / each) for each in search_path), *sys.path])
        patch.setattr(sys, "path_importer_cache", {})
        if is_file:
            runpy.run_path(str(root / program), run_name="__main__")
        else:
            runpy.run_module(program, run_name="__main__", alter_sys=True)
    for name in set(sys.modules) - modules:
        if name.partition(".")[0] in {path.stem for path in root.rglob("*")}:
            del sys.modules[name]
    return started.value.args[0]


def described(action):
    switch = isinstance(action, (argparse._StoreTrueAction, argparse._StoreFalseAction))
    words = {None: "one", 0: "nothing", "?": "optional", "+": "some", 2: "some", "*": "any", "...": "rest"}
    types = {int: "int", float: "float", string_to_bool: "bool", bool: "non_empty"}
    return {
        "name": action.dest,
        "flags": action.option_strings,
        "takes": words[action.nargs],
        "count": 2 if action.nargs == 2 else None,
        "const": action.const,
        "flag_type": "bool" if switch else types.get(action.type, "text"),
        "flag_choices": action.choices and list(action.choices),
        "required": action.required,
        "default": action.default.value if isinstance(action.default, enum.Enum) else action.default,
    }


@pytest.mark.parametrize("name", PROGRAMS)
def test_what_is_read_is_what_python_builds(name, read, tmp_path, monkeypatch):
    files, program, python_path, installed = PROGRAMS[name]
    found = read(files, program, python_path=python_path)
    parser = real_parser(monkeypatch, tmp_path, program, [*python_path, *installed])

    assert found["open_because"] is None
    assert json.loads(json.dumps(found)) == found
    is_hf = isinstance(parser, transformers.HfArgumentParser)
    assert found["parser"] == ("HfArgumentParser" if is_hf else "argparse")
    assert found["allow_abbrev"] == parser.allow_abbrev
    libraries = [
        getattr(transformers, each.removeprefix("transformers.")) for each in found["library_classes"]
    ]
    inherited = {field.name for each in libraries for field in dataclasses.fields(each) if field.init}
    own = {option["name"] for option in found["options"]}
    assert own | inherited == {action.dest for action in parser._actions} - {"help"}

    fields = {option["name"] for option in found["options"] if option["from_dataclass"]}
    actions = [
        action
        for action in parser._actions
        if action.dest in own and not (action.dest in fields and action.option_strings[0].startswith("--no_"))
    ]
    ours = sorted(found["options"], key=lambda option: (option["name"], option["flags"]))
    actions.sort(key=lambda action: (action.dest, action.option_strings))
    for option, action in zip(ours, actions, strict=True):
        real = described(action)
        if option["from_dataclass"] and "_" in action.dest:
            real["flags"] = [flag for flag in real["flags"] if flag != f"--{action.dest.replace('_', '-')}"]
        if action.dest == "names":  # its default comes from a factory
            del real["default"]
            assert "default" not in option
        assert {key: option.get(key, "absent") for key in real} == real


def test_a_switch_with_its_negation(read):
    found = read(
        """
        import argparse
        p = argparse.ArgumentParser()
        p.add_argument("-c", "--cache", action=argparse.BooleanOptionalAction, default=True)
        p.parse_args()
        """
    )
    parser = argparse.ArgumentParser()
    action = parser.add_argument("-c", "--cache", action=argparse.BooleanOptionalAction, default=True)
    stored = {flag: option["const"] for option in found["options"] for flag in option["flags"]}
    assert stored == {flag: parser.parse_args([flag]).cache for flag in action.option_strings}
    assert [option["line"] for option in found["options"]] == [4, 4]
