"""Print docs/cli.md, made from the command line's own parsers."""

import argparse
from collections.abc import Iterator

from trainconf import cli

_HEAD = """\
# Command line

The command is `trainconf`, or `python -m trainconf`. `trainconf COMMAND --help` also shows examples.
This page is generated: `python scripts/generate_cli_page.py > docs/cli.md`.

| Exit status | Meaning |
|---|---|
| 0 | Done, and nothing is wrong |
| 1 | `check` or `audit` found an error, or with `--strict` a warning; \
`diff` found a difference; no `plan` fits; \
no point of a `sweep` is valid |
| 2 | The command could not run; one message on standard error says why |
| 130, 141, 143 | Ctrl-C stopped it; the reader of its output went away; SIGTERM stopped it |

A flag means the same on every command that takes it.
Output has colour only on a terminal, and not if `NO_COLOR` is set."""


def _spelling(action: argparse.Action) -> str:
    value = (
        "\\|".join(map(str, action.choices)) if action.choices else str(action.metavar or action.dest.upper())
    )
    value = value if action.choices else value.replace("|", "\\|")
    value += "..." if action.nargs in ("+", "*") else ""
    words = [", ".join(action.option_strings), value if action.nargs != 0 else ""]
    return " ".join(filter(None, words))


def _sections(name: str, parser: argparse.ArgumentParser) -> Iterator[str]:
    nested = [action for action in parser._actions if isinstance(action, argparse._SubParsersAction)]
    for commands in nested:
        for command, inner in commands.choices.items():
            yield from _sections(f"{name} {command}", inner)
    if not nested:
        actions = [action for action in parser._actions if action.dest != "help"]
        rows = [
            f"| `{_spelling(action)}` | {(action.help or '').replace('|', ' or ')} |" for action in actions
        ]
        yield "\n".join(
            [f"## {name}", "", parser.description or "", "", "| Argument | Meaning |", "|---|---|", *rows]
        )


def page() -> str:
    """The whole page."""
    return "\n\n".join([_HEAD, *_sections("trainconf", cli._parser([]))]) + "\n"


if __name__ == "__main__":
    print(page(), end="")
