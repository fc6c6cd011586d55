"""The cost of the work since the last publication. It is stored, since one update may take several runs."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import NamedTuple

from lhmst_platform.execution.run import Run
from lhmst_platform.storage.store import Store

UNPUBLISHED_WORK = "unpublished_work"


class Work(NamedTuple):
    started_at: datetime
    seconds: Counter[str]  # by stage
    counters: Counter[str]


def unpublished_work(store: Store) -> Work:
    info = store.info(UNPUBLISHED_WORK)
    started_at = datetime.fromisoformat(info["started_at"]) if info else datetime.now(UTC)
    return Work(started_at, Counter(info.get("seconds")), Counter(info.get("counters")))


@contextmanager
def timed(run: Run, stage: str) -> Iterator[None]:
    """If anything is stored inside, add its time and counters to the next row of `runs`."""
    store, work = run.store, unpublished_work(run.store)
    start, counters, version = time.perf_counter(), run.counters.copy(), store.version(*store.names())
    store.writer = stage
    try:
        yield
    finally:
        store.writer = ""
        if store.version(*store.names()) != version:
            work.seconds.update({stage: time.perf_counter() - start})
            work.counters.update({name: int(count) for name, count in (run.counters - counters).items()})
            store.set_parts(UNPUBLISHED_WORK, [], info=work._asdict() | {"started_at": work.started_at.isoformat()})
