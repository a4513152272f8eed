"""Each flag is declared once, and means the same on every command."""

import argparse
import collections
import inspect
import subprocess
import sys

import pytest

import trainconf as tc
from support import ROOT
from trainconf import cli
from trainconf.cli._flags import DECLARED, FLAGS

CONFIG = str(ROOT / "examples/ds_config.json")
MODEL = str(ROOT / "examples/models/llama-3.2-3b")


def flags_by_command(parser):
    yield parser.prog, [a for a in parser._actions if a.option_strings and a.dest not in ("help", "version")]
    for inner in (parser.get_default("subcommands") or {}).values():
        yield from flags_by_command(inner)


COMMANDS = dict(flags_by_command(cli._parser([])))


def test_no_name_is_declared_twice():
    names = collections.Counter(name for flag in DECLARED for name in flag.names)
    assert [name for name, count in names.items() if count > 1] == []


def test_every_command_takes_its_flags_as_declared():
    actions = [action for actions in COMMANDS.values() for action in actions]
    assert {action.dest for action in actions} == set(FLAGS)
    for action in actions:
        flag = FLAGS[action.dest]
        alone = argparse.ArgumentParser().add_argument(*flag.names, **flag.reading)
        for aspect in ("option_strings", "type", "nargs", "metavar", "const"):
            assert getattr(action, aspect) == getattr(alone, aspect), action
        assert action.choices == alone.choices or action.dest == "format"
        assert action.help.startswith(flag.meaning)


@pytest.mark.parametrize(
    ("command", "function"), [("check", tc.Budget), ("sweep", tc.Budget), ("plan", tc.plan)]
)
def test_every_memory_keyword_is_a_flag(command, function):
    dests = {action.dest.removeprefix("no_") for action in COMMANDS[f"trainconf {command}"]}
    assert set(inspect.signature(function).parameters) - dests == set()


def test_check_uses_the_memory_flags(capsys):
    line = [
        "check",
        CONFIG,
        "--deepspeed=0.20.3",
        "--world-size=1",
        "--model",
        MODEL,
        "--gpu=A10G",
        "--seq-len=64",
    ]
    cli.main(line)
    assert "will-not-fit" in capsys.readouterr().out
    assert cli.main([*line, "--lora-rank=8", "--attention=eager"]) == 0
    assert "will-not-fit" not in capsys.readouterr().out


@pytest.mark.parametrize(
    ("command", "rest", "message"),
    [
        ("check", [CONFIG, "--nope"], "unrecognized arguments: --nope"),
        ("sweep", [CONFIG, "a=1", "--nope"], "unrecognized arguments: --nope"),
        ("new launcher", ["--stage", "2"], "unrecognized arguments: --stage"),
        ("new deepspeed", ["--zero", "{a"], "argument --zero: "),
    ],
)
def test_a_bad_flag_gets_the_usage_of_its_command(command, rest, message, capsys):
    with pytest.raises(SystemExit, match="2"):
        cli.main([*command.split(), *rest])
    err = capsys.readouterr().err
    assert err.startswith(f"usage: trainconf {command} ") and message in err


def test_only_commands_that_draw_import_rich():
    code = (
        "import sys; from trainconf import cli; cli._parser([]); cli.main(['check', sys.argv[1]]);"
        "sys.exit('rich' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code, CONFIG], timeout=60).returncode == 0
