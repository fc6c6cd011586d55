"""One run at a time. The operating system holds the lock, so a killed run frees it."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from filelock import FileLock, Timeout

from lhmst_platform.errors import BusyError
from lhmst_platform.execution.run import Progress

_LOCK = ".lock"
_HOLDER = ".lock-holder"


@contextmanager
def holding_lock(directory: Path, wait: bool, progress: Progress) -> Iterator[None]:
    """If another run holds the project, say which, and then either wait for it or raise BusyError."""
    lock = FileLock(directory / _LOCK)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        if not wait:
            raise BusyError(f"{directory} is held by {holder_note(directory)}. Try again when it has ended.") from None
        with progress(f"Waiting for {holder_note(directory)}", None):
            lock.acquire()
    try:
        (directory / _HOLDER).write_text(
            f"process {os.getpid()} on {socket.gethostname()}, running since {datetime.now():%Y-%m-%d %H:%M:%S}"
        )
        yield
    finally:
        (directory / _HOLDER).unlink(missing_ok=True)
        lock.release()


def lock_holder(directory: Path) -> str | None:
    """Who is running in the project now, if anyone. The note of a killed run stays behind, so ask the lock too."""
    if not (directory / _HOLDER).exists():
        return None
    try:
        with FileLock(directory / _LOCK, blocking=False):
            return None
    except Timeout:
        return holder_note(directory)


def holder_note(directory: Path) -> str:
    try:
        return (directory / _HOLDER).read_text() or "another run"
    except FileNotFoundError:  # it has only just taken the lock, or is about to free it
        return "another run"
