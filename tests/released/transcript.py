"""Reads and replays `commands.txt`. To accept a deliberate change, run this file and read the diff.

A command is followed by its standard output. Lines that start with `#>` then give its standard error, the
files that it made or changed, and its exit status.
"""

import contextlib
import hashlib
import io
import os
import re
import shlex
import shutil
import tempfile
from pathlib import Path

from trainconf.cli import main

HERE = Path(__file__).resolve().parent
TRANSCRIPT = HERE / "commands.txt"
PROMPT = "$ trainconf "
LONGEST_OUTPUT = 300


def recorded():
    """Each command's arguments, with what follows them."""
    blocks = re.split(f"^{re.escape(PROMPT)}", TRANSCRIPT.read_text(encoding="utf-8"), flags=re.MULTILINE)
    return {
        line: rest.removesuffix("\n") for line, _, rest in (block.partition("\n") for block in blocks[1:])
    }


def contents(folder):
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def abridged(text):
    lines = text.splitlines(keepends=True)
    if len(lines) <= LONGEST_OUTPUT:
        return text
    return (
        f"{''.join(lines[:10])}#> {len(lines)} lines, SHA-256 {hashlib.sha256(text.encode()).hexdigest()}\n"
    )


def replay(arguments, scratch):
    """Runs a command in a copy of `files`."""
    folder = Path(shutil.copytree(HERE / "files", Path(scratch).resolve() / "files"))
    before, stdout, stderr, start = contents(folder), io.StringIO(), io.StringIO(), Path.cwd()
    os.chdir(folder)
    try:
        with contextlib.redirect_stdout(stdout), contextlib.redirect_stderr(stderr):
            status = main(shlex.split(arguments))
    except SystemExit as stop:
        status = stop.code
    finally:
        os.chdir(start)
    text = abridged(stdout.getvalue())
    # The usage that comes before an error depends on the terminal's width and on Python's version.
    if errors := re.sub(r"\Ausage: .*\n( .*\n)*", "", stderr.getvalue()):
        text += f"#> standard error\n{errors}"
    for name, content in contents(folder).items():
        if name not in before:
            text += f"#> made {name}\n"
            # A launcher file that names its DeepSpeed file by its whole path has another name in each folder.
            if name.endswith(".yaml") and str(folder).encode() in content:
                text = text.replace(Path(name).stem, "accelerate.$FINGERPRINT")
        elif content != before[name]:
            text += f"#> changed {name}\n{content.decode()}"
    return f"{text}#> exit {status}\n".replace(str(folder), "$PWD")


if __name__ == "__main__":
    blocks = []
    for arguments in recorded():
        with tempfile.TemporaryDirectory() as scratch:
            blocks.append(f"{PROMPT}{arguments}\n{replay(arguments, scratch)}\n")
    TRANSCRIPT.write_text("".join(blocks), encoding="utf-8")
