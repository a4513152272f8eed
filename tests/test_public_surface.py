"""What has been released keeps working. public_surface.txt lists it, and only ever gains lines."""

import argparse
import dataclasses
import inspect
import subprocess
import sys
from pathlib import Path

import generate_cli_page
from optuna.samplers import BaseSampler

import trainconf as tc
import trainconf.torch
from support import ROOT
from trainconf import cli
from trainconf._core.check import rule_summaries
from trainconf.optuna import RunSampler

RELEASED = Path(__file__).with_name("public_surface.txt")


def keywords(name, function):
    try:
        parameters = inspect.signature(function).parameters
    except (TypeError, ValueError):
        return []
    return [f"{name}({parameter}=)" for parameter in parameters if parameter != "self"]


def flags(name, parser):
    for action in parser._actions:
        yield from (f"{name} {flag}" for flag in action.option_strings if action.dest != "help")
        if isinstance(action, argparse._SubParsersAction):
            for command, inner in action.choices.items():
                yield from flags(f"{name} {command}", inner)


def surface():
    lines = [f"rule {name}" for name, _ in rule_summaries()] + list(flags("trainconf", cli._parser([])))
    things = {name: getattr(tc, name) for name in tc.__all__} | {"optuna.RunSampler": RunSampler}
    things |= {f"torch.{name}": getattr(tc.torch, name) for name in tc.torch.__all__}
    for name, thing in things.items():
        lines.append(name)
        if inspect.isroutine(thing) or name in ("Budget", "Config", "Sweep", "optuna.RunSampler"):
            lines += keywords(name, thing)
        if dataclasses.is_dataclass(thing):
            lines += [f"{name}.{field.name}" for field in dataclasses.fields(thing) if field.name[0] != "_"]
        if inspect.isclass(thing) and not issubclass(thing, Exception):
            own = [member for member in dir(thing) if not hasattr(BaseSampler, member)]
            for member in (member for member in own if member[0] != "_"):
                lines += [f"{name}.{member}", *keywords(f"{name}.{member}", getattr(thing, member))]
    return sorted(set(lines))


def test_the_surface_is_the_recorded_one():
    assert surface() == RELEASED.read_text().splitlines()


def test_the_references_cover_it():
    page = (ROOT / "docs/api.md").read_text()
    assert [name for name in tc.__all__ if f"`{name}`" not in page and f"`{name}(" not in page] == []
    assert (ROOT / "docs/cli.md").read_text() == generate_cli_page.page()


def test_pickles_name_only_the_public_module():
    assert {thing.__module__ for thing in map(vars(tc).get, tc.__all__) if inspect.isclass(thing)} == {
        "trainconf"
    }


def test_the_command_line_imports_no_heavy_library():
    code = (
        "import sys; from trainconf.cli import main; main(['check', sys.argv[1]]);"
        "sys.exit(bool({'torch', 'deepspeed', 'numpy', 'yaml'} & set(sys.modules)))"
    )
    assert (
        subprocess.run([sys.executable, "-c", code, ROOT / "examples/ds_config.json"], timeout=60).returncode
        == 0
    )
