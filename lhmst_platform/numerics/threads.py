"""Workers on this machine: one thread a core, with the libraries' own thread pools held to one thread each."""

import math
import os
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

_Result = TypeVar("_Result")
_CPU_QUOTA = Path("/sys/fs/cgroup/cpu.max")


def usable_cores() -> int:
    """The cores that this process may run on, or fewer if its container has a CPU quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quota, period = _CPU_QUOTA.read_text().split() if _CPU_QUOTA.exists() else ("max", "")
    return cores if quota == "max" else min(cores, math.ceil(int(quota) / int(period)))


def limit_library_threads() -> ExitStack:
    """Hold OpenCV and BLAS to one thread each, until the result is closed."""
    import cv2

    limits = ExitStack()
    limits.callback(cv2.setNumThreads, cv2.getNumThreads())
    cv2.setNumThreads(1)
    limits.enter_context(threadpool_limits(1, "blas"))
    return limits


class _Threads(ThreadPoolExecutor):
    """Loads and limits OpenCV at the first task, since a run with nothing to do should not pay for the import."""

    def __init__(self, workers: int, limits: ExitStack) -> None:
        super().__init__(workers, thread_name_prefix="lhmst")
        self._limits: ExitStack | None = limits

    def submit(self, function: Callable[..., _Result], /, *args: Any, **kwargs: Any) -> Future[_Result]:
        if self._limits is not None:
            self._limits.enter_context(limit_library_threads())
            self._limits = None
        return super().submit(function, *args, **kwargs)


@contextmanager
def thread_workers(workers: int | None) -> Iterator[tuple[Executor, int]]:
    """An executor and its number of workers."""
    workers = workers or usable_cores()
    with threadpool_limits(1, "blas"), ExitStack() as limits:
        executor = _Threads(workers, limits)
        try:
            yield executor, workers
        finally:
            executor.shutdown(cancel_futures=True)
