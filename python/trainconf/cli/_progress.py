"""A progress bar for work that turns out to be long."""

import contextlib
import shutil
import sys
import time
from collections.abc import Callable, Iterator

_SILENT_SECONDS = 0.4
_BAR_COLUMNS = 24


@contextlib.contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None] | None]:
    """A callback that draws on stderr, or None if that is no terminal. The bar is wiped at the end."""
    start, drawn = time.monotonic(), 0

    def draw(done: int, total: int) -> None:
        nonlocal drawn
        elapsed = time.monotonic() - start
        if elapsed < _SILENT_SECONDS:
            return
        bar = ("#" * (_BAR_COLUMNS * done // total)).ljust(_BAR_COLUMNS, "-")
        left = f", {_duration(elapsed * (total - done) / done)} left" if done else ""
        line = f"{label} [{bar}] {done:,} of {total:,}{left}"[: shutil.get_terminal_size().columns - 1]
        drawn = max(drawn, len(line))
        print("\r" + line.ljust(drawn), end="", file=sys.stderr, flush=True)

    try:
        yield draw if sys.stderr.isatty() else None
    finally:
        if drawn:
            print("\r" + " " * drawn + "\r", end="", file=sys.stderr, flush=True)


def _duration(seconds: float) -> str:
    for unit, size in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.0f} {unit}"
    return f"{seconds:.0f} s"
