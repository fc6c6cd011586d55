"""Run the selected clusterers whose inputs have changed."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from lhmst_platform.clusters.clustering import Clustering
from lhmst_platform.clusters.inputs import ClusterInputs, input_keys
from lhmst_platform.clusters.validation import check_clustering
from lhmst_platform.execution.run import Run
from lhmst_platform.execution.stage import stage
from lhmst_platform.storage.arrays import table_of
from lhmst_platform.storage.store import Table, fingerprint
from lhmst_platform.storage.tables import clustering_table

if TYPE_CHECKING:
    from lhmst_platform.plugins.base import Clusterer

_CACHE_PREFIX = "clusterer_cache."


def _wanted_keys(run: Run) -> dict[str, str]:
    """By the name of each selected clusterer. Only the inputs that it read last time count."""
    keys, wanted = input_keys(run), {}
    for clusterer in map(run.plugins.clusterer, run.settings.clusters.use):
        read = run.store.info(clustering_table(clusterer.name).name).get("read", [])
        wanted[clusterer.name] = fingerprint(clusterer.key, [keys.get(name) for name in read])
    return wanted


def _stored_keys(run: Run) -> dict[str, str | None]:
    prefix = clustering_table("").name
    return {name.removeprefix(prefix): run.store.key(name) for name in run.store.names() if name.startswith(prefix)}


@stage(key=lambda run: fingerprint(_wanted_keys(run)), stored_key=lambda run: fingerprint(_stored_keys(run)))
def update_clusters(run: Run) -> None:
    """Group the images by each selected clusterer whose inputs have changed."""
    wanted, stored = _wanted_keys(run), _stored_keys(run)
    for name, key in wanted.items():
        if stored.get(name) != key:
            _run_clusterer(run, run.plugins.clusterer(name), input_keys(run))
    for name in stored.keys() - wanted.keys():
        run.store.drop([clustering_table(name).name, _CACHE_PREFIX + name])


def _run_clusterer(run: Run, clusterer: "Clusterer", keys: dict[str, Any]) -> None:
    store, table, cache_name = run.store, clustering_table(clusterer.name), _CACHE_PREFIX + clusterer.name
    cache = store.read(Table(cache_name, pa.schema([]))) if store.key(cache_name) == clusterer.key else None
    inputs = ClusterInputs(run, cache)
    with clusterer.blamed():
        clustering = clusterer.cluster(inputs)
        check_clustering(clustering, len(inputs.image_ids))
        rows = _rows(clustering, inputs.image_ids, table.schema)
    read = sorted(inputs.read)
    with store.transaction():
        store.write(table, rows, fingerprint(clusterer.key, [keys[name] for name in read]), {"read": read})
        if inputs.cache is None:
            store.drop([cache_name])
        else:
            store.write(Table(cache_name, inputs.cache.schema), inputs.cache, clusterer.key)
    run.counters["clusterers_run"] += 1


def _rows(clustering: Clustering, image_ids: np.ndarray, schema: pa.Schema) -> pa.Table:
    order = np.lexsort((clustering.member, clustering.iconic))
    iconic, member, parent = (np.asarray(values)[order] for values in clustering[:3])
    joined_by, confidence = np.broadcast_to(clustering.joined_by, order.shape)[order], clustering.confidence
    return table_of(
        schema,
        iconic_image_id=image_ids[iconic],
        image_id=image_ids[member],
        parent_id=pa.array(image_ids[parent], mask=parent < 0),
        joined_by=pa.array(joined_by, pa.string(), mask=parent < 0),
        confidence=pa.nulls(len(order), pa.float32()) if confidence is None else np.asarray(confidence, "f4")[order],
    )
