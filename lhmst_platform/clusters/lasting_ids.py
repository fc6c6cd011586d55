"""The stage that gives clusters their lasting ids, their names and pinned iconic images, and logs their events."""

from collections import defaultdict
from datetime import UTC, datetime
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from lhmst_platform.collection.batches import BATCHES
from lhmst_platform.execution.run import Run
from lhmst_platform.execution.stage import stage
from lhmst_platform.numerics.arrays import among
from lhmst_platform.settings.schema import Settings
from lhmst_platform.storage.arrays import column, table_of
from lhmst_platform.storage.store import Table, fingerprint
from lhmst_platform.storage.tables import ID, clustering_table

if TYPE_CHECKING:
    from lhmst_platform.clusters.succession import Event

NAME_SEPARATOR = " / "

_CLUSTER = {"clusterer": pa.string(), "cluster_id": pa.int32()}

# By (clusterer, cluster_id).
CLUSTERS = Table("clusters", pa.schema(_CLUSTER | {"iconic_image_id": ID, "size": pa.int32(), "name": pa.string()}))
CLUSTER_MEMBERS = Table(
    "cluster_members", pa.schema(_CLUSTER | {"image_id": ID, "parent_id": ID, "joined_by": pa.string()})
)
CLUSTER_EVENTS = Table(
    "cluster_events",
    pa.schema(
        _CLUSTER
        | {
            "event": pa.string(),
            "size": pa.int32(),
            "gained": pa.int32(),
            "lost": pa.int32(),
            "other_cluster_id": pa.int32(),
            "iconic_image_id": ID,
            "batch": pa.int32(),
            "happened_at": pa.timestamp("us", "UTC"),
        }
    ),
)


def object_clusterer(settings: Settings) -> str:
    """The clusterer whose clusters are shown as the objects."""
    return "objects" if "objects" in settings.clusters.use else next(iter(settings.clusters.use), "objects")


def _key(run: Run) -> str:
    clusterers, corrections = sorted(set(run.settings.clusters.use)), run.corrections
    inputs = run.store.version(BATCHES.name, *(clustering_table(name).name for name in clusterers))
    return fingerprint(
        clusterers, object_clusterer(run.settings), inputs, [*corrections.names.items()], corrections.pinned
    )


@stage(CLUSTERS, CLUSTER_MEMBERS, CLUSTER_EVENTS, key=_key)
def update_identities(run: Run) -> None:
    """Give the clusters their lasting ids, names and pinned iconic images, and log what happened to each."""
    store, clusterers, key = run.store, sorted(set(run.settings.clusters.use)), _key(run)
    before = store.info(CLUSTERS.name)
    next_ids = dict(before.get("next_ids", {}))
    latest_batch = len(store.read(BATCHES))
    cause = {"batch": latest_batch if latest_batch > before.get("batch", 0) else None, "happened_at": datetime.now(UTC)}
    old_clusters, old_members = store.read(CLUSTERS), store.read(CLUSTER_MEMBERS)
    clusters, members, log = [old_clusters[:0]], [old_members[:0]], []
    # A clusterer that is no longer selected has no clustering, so its clusters vanish. Their ids stay spent.
    for name in sorted({*clusterers, *next_ids}):
        next_id = next_ids.get(name, 1)
        its_clusters, its_members, events = _identify(
            run, name, _rows_of(old_clusters, name), _rows_of(old_members, name), next_id
        )
        next_ids[name] = int(column(its_clusters, "cluster_id").max(initial=next_id - 1)) + 1
        clusters.append(its_clusters)
        members.append(its_members)
        log += [{"clusterer": name, **event._asdict(), **cause} for event in events]
        if name == object_clusterer(run.settings):
            run.counters.update(f"objects_{event.event}" for event in events)

    with store.transaction():
        store.write(CLUSTERS, pa.concat_tables(clusters), key, {"next_ids": next_ids, "batch": latest_batch})
        store.write(CLUSTER_MEMBERS, pa.concat_tables(members))
        if log:
            store.append(CLUSTER_EVENTS, pa.Table.from_pylist(log, CLUSTER_EVENTS.schema))


def _identify(
    run: Run, clusterer: str, old_clusters: pa.Table, old_members: pa.Table, next_id: int
) -> tuple[pa.Table, pa.Table, list["Event"]]:
    from lhmst_platform.clusters.succession import Memberships, succeed

    old_ids = column(old_clusters, "cluster_id")
    old = Memberships(
        column(old_clusters, "iconic_image_id"),
        np.searchsorted(old_ids, column(old_members, "cluster_id")),
        column(old_members, "image_id"),
    )
    rows = run.store.read(clustering_table(clusterer))
    iconic_images, positions = np.unique(column(rows, "iconic_image_id"), return_inverse=True)
    images = column(rows, "image_id")
    if clusterer == object_clusterer(run.settings):
        for position, pinned in _held_by_cluster(list(run.corrections.pinned), positions, images).items():
            iconic_images[position] = pinned[-1]
    new = Memberships(iconic_images, positions, images)
    new_ids, events = succeed(old, old_ids.tolist(), new, next_id)

    names = {
        position: NAME_SEPARATOR.join(dict.fromkeys(run.corrections.names[image] for image in named))
        for position, named in _held_by_cluster(list(run.corrections.names), positions, images).items()
    }
    ids = np.array(new_ids, np.int32)
    by_id = np.argsort(ids)
    clusters = table_of(
        CLUSTERS.schema,
        clusterer=pa.repeat(clusterer, len(ids)),
        cluster_id=ids[by_id],
        iconic_image_id=iconic_images[by_id],
        size=new.sizes()[by_id].astype(np.int32),
        name=[names.get(position) for position in by_id.tolist()],
    )
    members = table_of(
        CLUSTER_MEMBERS.schema,
        clusterer=pa.repeat(clusterer, len(rows)),
        cluster_id=ids[positions],
        image_id=images,
        parent_id=rows["parent_id"],
        joined_by=rows["joined_by"],
    )
    return clusters, members.take(np.lexsort((images, ids[positions]))), events


def _held_by_cluster(wanted: list[int], clusters: np.ndarray, images: np.ndarray) -> dict[int, list[int]]:
    """The wanted images that each cluster holds, in the order of `wanted`."""
    rank = {image: place for place, image in enumerate(wanted)}
    found = among(images, np.array(wanted, np.int64))
    held = defaultdict(list)
    for image, cluster in sorted(
        zip(images[found].tolist(), clusters[found].tolist(), strict=True), key=lambda row: rank[row[0]]
    ):
        held[cluster].append(image)
    return held


def _rows_of(rows: pa.Table, clusterer: str) -> pa.Table:
    return rows.filter(column(rows, "clusterer") == clusterer)
