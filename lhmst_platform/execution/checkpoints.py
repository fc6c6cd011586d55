"""Saving long work as it goes, so that a killed run loses a few seconds of it at most."""

import math
import time
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from lhmst_platform.execution.run import Run, no_progress

_Result = TypeVar("_Result")

SAVE_SECONDS = 5.0


def save_as_you_go(
    run: Run,
    description: str | None,
    total: int,
    results: Iterable[_Result],
    save: Callable[[list[_Result]], None],
    size: Callable[[Any], int] = len,
    most_unsaved: float = math.inf,
) -> None:
    """Hand the results to `save` every few seconds, whenever they hold `most_unsaved` items, and at the end.

    Each result holds `size(result)` of the `total` items. Progress is shown if there is a description.
    """
    unsaved, items, saved_at = [], 0, time.monotonic()
    with (run.progress if description else no_progress)(description or "", total) as advance:
        for result in results:
            unsaved.append(result)
            items += size(result)
            if items >= most_unsaved or time.monotonic() - saved_at >= SAVE_SECONDS:
                save(unsaved)
                unsaved, items, saved_at = [], 0, time.monotonic()
            advance(size(result))
        if unsaved:
            save(unsaved)
