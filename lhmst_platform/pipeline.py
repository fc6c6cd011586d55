"""The stages in their order, for the command line and Dagster alike. Each returns at once when it is up to date."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from lhmst_platform.clusters.identity import update_identities
from lhmst_platform.clusters.stage import update_clusters
from lhmst_platform.evaluation.stage import update_metrics
from lhmst_platform.execution.environment import current_environment
from lhmst_platform.features.embeddings import update_embeddings
from lhmst_platform.features.stage import update_features
from lhmst_platform.matching.stage import update_matches
from lhmst_platform.publishing.runs import record_run
from lhmst_platform.publishing.stage import is_published, publish
from lhmst_platform.run import Run
from lhmst_platform.summary import update_contents
from lhmst_platform.trees.stage import update_forest

# The cost of the work since the last publication. It is stored, as one update may take several runs.
_UNPUBLISHED_WORK = "unpublished_work"


def _update_results(run: Run) -> None:
    if not is_published(run):
        work = run.store.info(_UNPUBLISHED_WORK)
        started_at = datetime.fromisoformat(work["started_at"]) if work else datetime.now(UTC)
        with run.store.transaction():
            record_run(run, started_at, work.get("seconds", {}), work.get("counters", {}), current_environment())
            run.store.drop([_UNPUBLISHED_WORK])
        publish(run)
    update_contents(run)


STAGES: dict[str, Callable[[Run], None]] = {
    "features": update_features,
    "embeddings": update_embeddings,
    "matches": update_matches,
    "forest": update_forest,
    "clusters": update_clusters,
    "identities": update_identities,
    "metrics": update_metrics,
    "results": _update_results,
}


def run_stages(run: Run, through: str = "results") -> None:
    """Bring every stage up to date with the recorded batches, as far as the stage `through`."""
    names = list(STAGES)
    for name in names[: names.index(through) + 1]:
        if name == "results":  # it writes the account of the work, so it cannot be part of it
            STAGES[name](run)
        else:
            with timed(run, name):
                STAGES[name](run)


@contextmanager
def timed(run: Run, stage: str) -> Iterator[None]:
    """If anything is stored inside, add its time and counters to the next row of `runs`."""
    started_at, start = datetime.now(UTC), time.perf_counter()
    counters, version = run.counters.copy(), run.store.version(*run.store.names())
    try:
        yield
    finally:
        if run.store.version(*run.store.names()) != version:
            work = run.store.info(_UNPUBLISHED_WORK)
            totals = {
                "started_at": work.get("started_at", started_at.isoformat()),
                "seconds": Counter(work.get("seconds")) + Counter({stage: time.perf_counter() - start}),
                "counters": {
                    name: int(count)
                    for name, count in (Counter(work.get("counters")) + (run.counters - counters)).items()
                },
            }
            run.store.set_parts(_UNPUBLISHED_WORK, [], info=totals)
