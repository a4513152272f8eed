"""Every example in the README and under docs/ runs, and prints what the page shows.

A page runs from top to bottom in one process, in a scratch folder that holds a copy of examples/.

- Its `python` blocks share a namespace.
- In its `console` blocks the commands `trainconf`, `cat` and `cp` are run by bash, and their stdout and
  stderr together must equal the lines that follow. A line `...` matches any lines.
- Other blocks, and other commands, are not run.
"""

import difflib
import functools
import re
import shlex
import shutil
import subprocess
import sys
import textwrap
import types
from pathlib import Path

import pytest

from support import ROOT, ranks
from support.command import trainconf

FENCE = re.compile(r"^( *)(`{3,})(\w*)[^\n]*\n(.*?)^\1\2 *$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n", re.MULTILINE)
RUN_COMMANDS = {"trainconf", "cat", "cp"}
PRELUDE = f'trainconf() {{ {shlex.quote(sys.executable)} -u -m trainconf "$@"; }}\nexec 2>&1\n'
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page):
    """The language, first line number and text of each fenced block."""
    text = page.read_text(encoding="utf-8")
    for found in FENCE.finditer(text):
        yield found[3], text.count("\n", 0, found.start(4)) + 1, textwrap.dedent(found[4])


def lines_of(output):
    return [line.rstrip() for line in output.rstrip().splitlines()]


def matches(shown, printed):
    pattern = "".join(r"(?:.*\n)*?" if line.strip() == "..." else re.escape(line) + r"\n" for line in shown)
    return re.fullmatch(pattern, "".join(line + "\n" for line in printed)) is not None


def console_faults(block):
    _, *parts = COMMAND.split(block)
    for command, shown in zip(parts[::2], map(lines_of, parts[1::2]), strict=True):
        if command.split()[0] not in RUN_COMMANDS:
            continue
        script = PRELUDE + command
        done = subprocess.run(["bash", "-c", script], capture_output=True, encoding="utf-8", timeout=120)
        printed = lines_of(done.stdout)
        if not matches(shown, printed):
            difference = difflib.unified_diff(shown, printed, "the page", "the command", lineterm="", n=50)
            yield "\n".join([f"$ {command}", *difference])


def run_page(page):
    module = sys.modules["page"] = types.ModuleType("page")
    faults = []
    for language, line, block in blocks(page):
        if language == "python":
            # The padding makes a traceback name the page's own line.
            exec(compile("\n" * (line - 1) + block, str(page), "exec"), vars(module))
        elif language == "console":
            faults += [f"{page.name}:{line}: {fault}" for fault in console_faults(block)]
    sys.exit("\n\n".join(faults) or 0)


def try_page(page, folder):
    if (ROOT / "examples").is_dir():
        shutil.copytree(ROOT / "examples", folder / "examples", dirs_exist_ok=True)
    environment = ranks.environment(COLUMNS="100", PYTHONUTF8="1", HF_HUB_OFFLINE="1")
    return ranks.run([sys.executable, __file__, page], cwd=folder, env=environment, timeout=400)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_examples_run_as_shown(page, tmp_path):
    done = try_page(page, tmp_path)
    assert done.returncode == 0, done.stdout[-8000:]


def prose(page):
    return FENCE.sub("", page.read_text(encoding="utf-8"))


def links(page):
    """The file and the anchor of each link inside the project."""
    found = re.findall(r"\]\(([^)#:\s]*)(?:#([^)]*))?\)", re.sub(r"`[^`\n]*`", "", prose(page)))
    return [((page.parent / (name or page.name)).resolve(), anchor) for name, anchor in found]


@functools.cache
def anchors(page):
    titles = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {"", *(re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles)}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_to_files_and_headings(page):
    assert [file for file, _ in links(page) if not file.exists()] == []
    assert [(file, anchor) for file, anchor in links(page) if anchor and anchor not in anchors(file)] == []


def test_the_readmes_first_command_passes_a_launch():
    (launch,) = re.findall(r"\.venv/bin/trainconf check (\S+)", PAGES[0].read_text(encoding="utf-8"))
    done = trainconf("check", launch, "--format=json", cwd=ROOT)
    assert done.returncode == 0 and '"script"' in done.stdout, done.stdout


def test_the_readme_leads_to_every_page():
    assert set(PAGES[1:]) - {file for file, _ in links(PAGES[0])} == set()


@pytest.mark.parametrize(
    ("language", "example", "complaint"),
    [
        ("console", "$ cat a.txt\none\n...\n$ trainconf --version\n...", None),
        ("console", "$ cat a.txt\none", "+two"),
        ("console", "$ trainconf merge \\\n    missing.json", "+error: missing.json"),
        ("python", "assert text == 'other'", "line 6"),
    ],
)
def test_a_wrong_example_is_caught(language, example, complaint, tmp_path):
    page = tmp_path / "page.md"
    setup = "text = 'one\\ntwo'\nprint(text, file=open('a.txt', 'w'), flush=True)"
    page.write_text(f"```python\n{setup}\n```\n```{language}\n{example}\n```\n")
    done = try_page(page, tmp_path)
    assert (done.returncode == 0) == (complaint is None), done.stdout
    assert (complaint or "") in done.stdout


if __name__ == "__main__":
    # As at a reader's prompt, imports look in the current folder and not among the tests.
    sys.path = [str(Path.cwd()), *(entry for entry in sys.path if Path(entry) != ROOT / "tests")]
    run_page(Path(sys.argv[1]))
