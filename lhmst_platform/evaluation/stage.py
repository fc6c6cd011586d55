"""Measure each selected clusterer: by itself, against the batch before, and against the labels if there are any."""

import numpy as np
import pyarrow as pa

from lhmst_platform.collection.batches import BATCHES
from lhmst_platform.evaluation.label_sources import FILE_LABELS, LABELS, file_labels
from lhmst_platform.evaluation.measures import Grouping, grouping_of, label_measures, size_measures, stability_measures
from lhmst_platform.execution.run import Run
from lhmst_platform.execution.stage import stage
from lhmst_platform.storage.arrays import column, table_of
from lhmst_platform.storage.store import Table, fingerprint
from lhmst_platform.storage.tables import ID, IMAGES, clustering_table

METRICS = Table("metrics", pa.schema({"clusterer": pa.string(), "name": pa.string(), "value": pa.float64()}))

# Each clusterer's Grouping at the two latest batches that were measured, by image id.
_GROUPINGS = Table(
    "groupings",
    pa.schema({"clusterer": pa.string(), "batch": pa.int32(), "image_id": ID, "group": ID, "is_iconic": pa.bool_()}),
)


def _key(run: Run) -> str:
    clusterers = sorted(set(run.settings.clusters.use))
    inputs = [BATCHES, IMAGES, LABELS, *map(clustering_table, clusterers)]
    return fingerprint(
        clusterers,
        FILE_LABELS.schema.names,
        run.store.info(LABELS.name),
        run.store.version(*(table.name for table in inputs)),
    )


@stage(METRICS, FILE_LABELS, key=_key)
def update_metrics(run: Run) -> None:
    """Measure each clusterer: by itself, against the batch before, and against the labels if there are any."""
    store, clusterers, key = run.store, sorted(set(run.settings.clusters.use)), _key(run)
    batch, image_ids = len(store.read(BATCHES)), column(store.read(IMAGES), "image_id")
    history = store.read(_GROUPINGS)
    batches = column(history, "batch")
    earlier = history.filter(pa.array(batches == batches.max(where=batches < batch, initial=-1)))
    labels = file_labels(store)
    rows, groupings = [], [earlier]
    for clusterer in clusterers:
        members = store.read(clustering_table(clusterer))
        iconic_ids = column(members, "iconic_image_id")
        grouping = grouping_of(image_ids, iconic_ids, column(members, "image_id"))
        measures = size_measures(grouping, iconic_ids) | stability_measures(_grouping(earlier, clusterer), grouping)
        if len(labels):
            measures |= label_measures(grouping, np.array(labels["image_id"].fill_null(-1)), column(labels, "label"))
        rows += [{"clusterer": clusterer, "name": name, "value": float(value)} for name, value in measures.items()]
        constants = {"clusterer": [clusterer] * len(image_ids), "batch": [batch] * len(image_ids)}
        groupings.append(table_of(_GROUPINGS.schema, **constants, **grouping._asdict()))
    with store.transaction():
        store.write(METRICS, pa.Table.from_pylist(rows, METRICS.schema), key)
        store.write(FILE_LABELS, labels)
        store.write(_GROUPINGS, pa.concat_tables(groupings))


def _grouping(groupings: pa.Table, clusterer: str) -> Grouping:
    rows = groupings.filter(pa.array(column(groupings, "clusterer") == clusterer))
    return Grouping(*(column(rows, name) for name in Grouping._fields))
