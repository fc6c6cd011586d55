"""Progress on standard error: a bar on a terminal, and an occasional line in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import timedelta

from lhmst_platform.cli.output import warn

_SECONDS_BETWEEN_LINES = 10


def show_progress(description: str, total: int | None) -> AbstractContextManager[Callable[[int], None]]:
    """A total of None is a wait of unknown length."""
    return _bar(description, total) if sys.stderr.isatty() else _lines(description, total)


@contextmanager
def _bar(description: str, total: int | None) -> Iterator[Callable[[int], None]]:
    from rich import progress
    from rich.console import Console

    columns: list[progress.ProgressColumn | str] = [progress.TextColumn("{task.description}", markup=False)]
    if total is None:
        columns.append(progress.TimeElapsedColumn())
    else:
        columns += [progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeRemainingColumn(), "left"]
    console = Console(stderr=True)
    with progress.Progress(*columns, console=console, transient=True, refresh_per_second=4) as bars:
        task = bars.add_task(description, total=total)
        yield lambda finished: bars.advance(task, finished)


@contextmanager
def _lines(description: str, total: int | None) -> Iterator[Callable[[int], None]]:
    start = last_line = time.monotonic()
    done = 0

    def advance(finished: int) -> None:
        nonlocal done, last_line
        done += finished
        now = time.monotonic()
        if total and 0 < done < total and now - last_line >= _SECONDS_BETWEEN_LINES:
            left = timedelta(seconds=round((now - start) * (total - done) / done))
            warn(f"{description}: {done:,} of {total:,}, {left} left")
            last_line = now

    if total is None:
        warn(description)
    yield advance
