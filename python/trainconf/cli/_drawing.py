"""Tables and progress bars. rich is imported only when one is drawn, to keep the command's start short."""

from __future__ import annotations

import contextlib
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Literal

from trainconf._core import printable

if TYPE_CHECKING:
    from rich.console import RenderableType
    from rich.progress import Progress
    from rich.text import Text

_SILENT_SECONDS = 0.4
# Lines are never wrapped or cut: a pipe gets them whole, and a terminal folds them itself.
_UNLIMITED = 1_000_000


def render(thing: RenderableType, *, colour: bool = False) -> list[str]:
    """The lines that show something of rich's."""
    from rich.console import Console

    console = Console(
        width=_UNLIMITED, height=_UNLIMITED, color_system="standard" if colour else None, force_jupyter=False
    )
    with console.capture() as captured:
        console.print(thing)
    return [line.rstrip(" ") for line in captured.get().removesuffix("\n").split("\n")]


def table(
    rows: Iterable[Sequence[str | Text]],
    alignment: Sequence[Literal["left", "right"]],
    *,
    colour: bool = False,
) -> list[str]:
    """The lines of a table. Text in a cell is shown as it is, never read as markup."""
    from rich.table import Column, Table
    from rich.text import Text

    grid = Table.grid(*(Column(justify=side, no_wrap=True) for side in alignment), padding=(0, 2))
    for row in rows:
        grid.add_row(*(Text(printable(cell)) if isinstance(cell, str) else cell for cell in row))
    return render(grid, colour=colour)


@contextlib.contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None] | None]:
    """A callback that draws on stderr once the work turns out to be long, or None if that is no terminal."""
    start = time.monotonic()
    bar: Progress | None = None

    def draw(done: int, total: int) -> None:
        nonlocal bar
        if time.monotonic() - start < _SILENT_SECONDS:
            return
        if bar is None:
            bar = _new_bar()
            bar.add_task(label, completed=done, total=total)
            bar.start()
        bar.update(bar.task_ids[0], completed=done, total=total, refresh=True)

    try:
        yield draw if sys.stderr.isatty() else None
    finally:
        if bar is not None:
            bar.stop()


def _new_bar() -> Progress:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TextColumn("{task.completed:,} of {task.total:,},"),
        TimeRemainingColumn(),
        TextColumn("left"),
        console=Console(file=sys.stderr),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
    )
