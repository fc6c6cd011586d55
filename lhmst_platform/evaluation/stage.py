"""Measure each selected clusterer: by itself, against the batch before, and against the labels if there are any."""

from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa

from lhmst_platform.collection.batches import BATCHES
from lhmst_platform.errors import InputError
from lhmst_platform.evaluation.labels import lookalikes, match_files, read_labels
from lhmst_platform.evaluation.measures import Grouping, grouping_of, label_measures, size_measures, stability_measures
from lhmst_platform.execution.run import Run
from lhmst_platform.execution.stage import stage
from lhmst_platform.storage.arrays import column, table_of
from lhmst_platform.storage.store import Store, Table, fingerprint
from lhmst_platform.storage.tables import FILES, ID, IMAGES, clustering_table

METRICS = Table("metrics", pa.schema({"clusterer": pa.string(), "name": pa.string(), "value": pa.float64()}))

# The rows of the labels file as they were written. They are matched again each time, so they reach later photos too.
LABELS = Table("labels", pa.schema({"file": pa.string(), "label": pa.string()}))

# Each clusterer's Grouping at the two latest batches that were measured, by image id.
_GROUPINGS = Table(
    "groupings",
    pa.schema({"clusterer": pa.string(), "batch": pa.int32(), "image_id": ID, "group": ID, "is_iconic": pa.bool_()}),
)


def _key(run: Run) -> str:
    clusterers = sorted(set(run.settings.clusters.use))
    inputs = [BATCHES, IMAGES, LABELS, *map(clustering_table, clusterers)]
    return fingerprint(clusterers, run.store.version(*(table.name for table in inputs)))


@stage(METRICS, key=_key)
def update_metrics(run: Run) -> None:
    """Measure each clusterer: by itself, against the batch before, and against the labels if there are any."""
    store, clusterers, key = run.store, sorted(set(run.settings.clusters.use)), _key(run)
    batch, image_ids = len(store.read(BATCHES)), column(store.read(IMAGES), "image_id")
    history = store.read(_GROUPINGS)
    batches = column(history, "batch")
    earlier = history.filter(pa.array(batches == batches.max(where=batches < batch, initial=-1)))
    labelled = _labelled_images(store)
    rows, groupings = [], [earlier]
    for clusterer in clusterers:
        members = store.read(clustering_table(clusterer))
        iconic_ids = column(members, "iconic_image_id")
        grouping = grouping_of(image_ids, iconic_ids, column(members, "image_id"))
        measures = size_measures(grouping, iconic_ids) | stability_measures(_grouping(earlier, clusterer), grouping)
        if labelled:
            measures |= label_measures(grouping, *labelled)
        rows += [{"clusterer": clusterer, "name": name, "value": float(value)} for name, value in measures.items()]
        constants = {"clusterer": [clusterer] * len(image_ids), "batch": [batch] * len(image_ids)}
        groupings.append(table_of(_GROUPINGS.schema, **constants, **grouping._asdict()))
    with store.transaction():
        store.write(METRICS, pa.Table.from_pylist(rows, METRICS.schema), key)
        store.write(_GROUPINGS, pa.concat_tables(groupings))


def remember_labels(run: Run, csv_path: Path) -> dict[str, str]:
    """Score this run and later ones by these labels. The result says what is wrong with each row that fits no file."""
    labels = read_labels(Path(csv_path))
    matched = match_files(labels, run.store.read(FILES)["path"].to_pylist())
    examples = "; ".join(f"{name} {fault}" for name, fault in islice(matched.unmatched.items(), 3))
    if not matched.labels:
        raise InputError(f"No row of {csv_path} names a file of this project: {examples or 'it has no rows'}.")
    if matched.unmatched:
        run.notices.append(f"{len(matched.unmatched):,} of {len(labels):,} label rows are not scored: {examples}.")
    for spellings in lookalikes(labels.values())[:3]:
        run.notices.append(f"These labels look alike, but count as different objects: {' | '.join(spellings)}")
    run.store.write(LABELS, table_of(LABELS.schema, file=list(labels), label=list(labels.values())))
    return matched.unmatched


def _grouping(groupings: pa.Table, clusterer: str) -> Grouping:
    rows = groupings.filter(pa.array(column(groupings, "clusterer") == clusterer))
    return Grouping(*(column(rows, name) for name in Grouping._fields))


def _labelled_images(store: Store) -> tuple[np.ndarray, np.ndarray] | None:
    """The image id (-1 for none) and the label of each labelled file."""
    rows = store.read(LABELS)
    if not len(rows):
        return None
    files = store.read(FILES)
    image_of = dict(zip(files["path"].to_pylist(), files["image_id"].fill_null(-1).to_pylist(), strict=True))
    labels = match_files(dict(zip(*rows.to_pydict().values(), strict=True)), image_of).labels
    return (np.array([image_of[path] for path in labels]), np.array(list(labels.values()), object)) if labels else None
