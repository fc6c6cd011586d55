"""The threads of one fit. How work is cut never depends on their number, so neither does a result."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from lhmst_platform.numerics.threads import usable_cores

# Like `map`, but it returns when every call has.
Parallel = Callable[[Callable[[Any], Any], Iterable[Any]], list[Any]]

ROWS_A_TASK = 8192


def serially(function: Callable[[Any], Any], tasks: Iterable[Any]) -> list[Any]:
    return [function(task) for task in tasks]


@contextmanager
def threads(count: int | None) -> Iterator[Parallel]:
    """`count` threads or, for None and -1, one for each core that this process may use."""
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(usable_cores() if count in (None, -1) else count) as pool:
        yield lambda function, tasks: list(pool.map(function, tasks))


def spans(count: int, step: int = ROWS_A_TASK) -> list[slice]:
    return [slice(start, min(start + step, count)) for start in range(0, count, step)]


def joined(results: Iterable[tuple[np.ndarray, ...]]) -> list[np.ndarray]:
    """Concatenate the tasks' first arrays, their second arrays, and so on."""
    return [np.concatenate(column) for column in zip(*results, strict=True)]
