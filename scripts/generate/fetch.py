"""The source of a library's releases, which pip downloads once and nothing imports."""

import ast
import email
import functools
import re
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

from releases import CACHE, pip_settings
from releases import number as number

_PIP_OPTIONS = {
    # Any wheel holds the same Python files, and torch's are by far the smallest on macOS.
    "torch": ["--only-binary=:all:", "--platform=macosx_14_0_arm64"],
    "torchvision": ["--only-binary=:all:", "--platform=macosx_14_0_arm64"],
    # pip asks a source archive's setup for its name and version, and some of DeepSpeed's import torch.
    "deepspeed": ["--no-build-isolation"],
}


def _pip(*arguments: str) -> str:
    command = [sys.executable, "-m", "pip", *arguments]
    done = subprocess.run(command, env=pip_settings(), check=True, stdout=subprocess.PIPE, timeout=600)
    return done.stdout.decode()


def published(package: str, oldest: str) -> list[str]:
    """The final releases on the package index from `oldest` on, oldest first. pip omits yanked ones."""
    listing = _pip("index", "versions", "--ignore-requires-python", package)
    names = listing.partition("Available versions: ")[2].splitlines()[0].split(", ")
    final = [name for name in names if re.fullmatch(r"\d+\.\d+\.\d+", name)]
    return sorted((name for name in final if number(name) >= number(oldest)), key=number)


def archive(package: str, release: str) -> Path:
    """The release's wheel, or its source archive if it has no wheel."""
    folder = CACHE / "releases" / "archives" / f"{package}-{release}"
    if not folder.is_dir():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            staged = Path(scratch, "release")
            options = ["--no-deps", "--ignore-requires-python", f"--dest={staged}"]
            if package == "numpy":
                # No one Python has wheels of all its releases, and pip would compile a source archive.
                python = "3.13" if number(release) >= (2, 1) else "3.11"
                options += ["--only-binary=:all:", f"--python-version={python}"]
            _pip("download", *options, *_PIP_OPTIONS.get(package, []), f"{package}=={release}")
            # Another process may have fetched it meanwhile.
            if not folder.is_dir():
                staged.rename(folder)
    return next(folder.iterdir())


def requirement_lines(package: str, release: str) -> list[str]:
    """The requirements in the metadata of a release's archive."""
    path = archive(package, release)
    if path.suffix == ".whl":
        with zipfile.ZipFile(path) as wheel:
            text = wheel.read(next(name for name in wheel.namelist() if name.endswith(".dist-info/METADATA")))
    else:
        with tarfile.open(path) as tar:
            file = tar.extractfile(next(member for member in tar if member.name.endswith("/PKG-INFO")))
            text = file.read() if file else b""
    return email.message_from_bytes(text).get_all("Requires-Dist", [])


class Source:
    """The Python files of one release, by paths such as `accelerate/commands/launch.py`."""

    def __init__(self, package: str, release: str) -> None:
        self.release = release
        self._archive = archive(package, release)

    @functools.cached_property
    def _files(self) -> zipfile.ZipFile | dict[str, bytes]:
        if self._archive.suffix == ".whl":
            return zipfile.ZipFile(self._archive)
        # A tar file can only be read in order. Its paths start with the release's name.
        with tarfile.open(self._archive) as tar:
            return {
                member.name.partition("/")[2]: file.read()
                for member in tar
                if member.name.endswith(".py") and member.isfile() and (file := tar.extractfile(member))
            }

    @functools.cached_property
    def paths(self) -> frozenset[str]:
        """Every Python file."""
        names = self._files if isinstance(self._files, dict) else self._files.namelist()
        return frozenset(name for name in names if name.endswith(".py"))

    def text(self, path: str) -> str:
        """One file's text."""
        return (self._files[path] if isinstance(self._files, dict) else self._files.read(path)).decode()

    def tree(self, path: str) -> ast.Module:
        """One file's syntax. Releases with an equal file share the tree, so leave it unchanged."""
        return _parse(self.text(path))


@functools.lru_cache(maxsize=256)
def _parse(text: str) -> ast.Module:
    return ast.parse(text)
