"""What a stage gets to work with."""

from abc import ABC, abstractmethod
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from lhmst_platform.settings.schema import Settings
from lhmst_platform.storage.store import Store

if TYPE_CHECKING:
    from lhmst_platform.corrections.file import Corrections
    from lhmst_platform.plugins.registry import Plugins

_Task = TypeVar("_Task")
_Result = TypeVar("_Result")

# Called with a description and a total (None if unknown). The context gives a function to report amounts done.
Progress = Callable[[str, int | None], AbstractContextManager[Callable[[int], None]]]


def no_progress(description: str, total: int | None) -> AbstractContextManager[Callable[[int], None]]:
    return nullcontext(lambda finished: None)


class ElasticExecutor(Executor, ABC):
    """One whose workers come and go during a run."""

    @abstractmethod
    def count_workers(self) -> int: ...


@dataclass
class Run:
    """One holder of a project's lock. `counters` counts the work done, and `notices` are lines for the user."""

    directory: Path
    settings: Settings
    store: Store
    plugins: "Plugins"
    corrections: "Corrections"
    executor: Executor
    workers: int
    progress: Progress = no_progress
    counters: Counter[str] = field(default_factory=Counter)
    notices: list[str] = field(default_factory=list)

    def map(self, function: Callable[[_Task], _Result], tasks: Iterable[_Task]) -> Iterator[_Result]:
        """Results in the order of the tasks. Few tasks are in flight, which bounds memory and lets Ctrl-C be quick.

        The executor may be threads or Dask. So the function and its tasks must pickle, should name big inputs by
        their paths in the store, and must give the same result when they are run twice.
        """
        pending: deque[Future[_Result]] = deque()
        try:
            for task in tasks:
                pending.append(self.executor.submit(function, task))
                if isinstance(self.executor, ElasticExecutor):
                    self.workers = self.executor.count_workers()
                while len(pending) >= 3 * self.workers:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            for future in pending:
                future.cancel()
