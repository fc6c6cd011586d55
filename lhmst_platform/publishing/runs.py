"""The run log: what each run did, what it cost, and the metrics that it ended with."""

from collections.abc import Mapping
from datetime import UTC, datetime

import pyarrow as pa

from lhmst_platform.collection.batches import BATCHES
from lhmst_platform.evaluation.stage import METRICS
from lhmst_platform.execution.run import Run
from lhmst_platform.storage.store import Table
from lhmst_platform.storage.tables import EDGES, STRATEGY_METRICS

RUNS = Table(
    "runs",
    pa.schema(
        {
            "run_id": pa.int32(),
            "batch": pa.int32(),
            "started_at": pa.timestamp("us", "UTC"),
            "finished_at": pa.timestamp("us", "UTC"),
            "workers": pa.int32(),
            "stage_seconds": pa.map_(pa.string(), pa.float64()),
            "counters": pa.map_(pa.string(), pa.int64()),
            "environment": pa.map_(pa.string(), pa.string()),
        }
    ),
    lasting=True,
)
RUN_METRICS = Table("run_metrics", METRICS.schema.append(pa.field("run_id", pa.int32())), lasting=True)


def record_run(
    run: Run,
    started_at: datetime,
    seconds: Mapping[str, float],
    counters: Mapping[str, int],
    environment: Mapping[str, str],
) -> None:
    """Log a run, with the `seconds` of each stage. The next publication shows it."""
    store = run.store
    run_id = len(store.read(RUNS)) + 1
    row = {
        "run_id": run_id,
        "batch": len(store.read(BATCHES)) or None,
        "started_at": started_at,
        "finished_at": datetime.now(UTC),
        "workers": run.workers,
        "stage_seconds": {stage: round(spent, 3) for stage, spent in seconds.items()},
        "counters": dict(counters),
        "environment": dict(environment),
    }
    metrics = store.read(METRICS)
    if store.info(STRATEGY_METRICS.name).get("edges") == store.version(EDGES.name):
        metrics = pa.concat_tables([metrics, store.read(STRATEGY_METRICS)])
    with store.transaction():
        store.append(RUNS, pa.Table.from_pylist([row], RUNS.schema))
        store.append(RUN_METRICS, metrics.append_column("run_id", pa.repeat(run_id, len(metrics))))
