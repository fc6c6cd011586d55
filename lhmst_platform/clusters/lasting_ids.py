"""The stage that applies people's corrections to the clusters, gives them their lasting ids, and logs their events."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from lhmst_platform.clusters.applied import APPLIED_CORRECTIONS, read_applied, write_applied
from lhmst_platform.clusters.corrected import CorrectedObjects
from lhmst_platform.clusters.correction import Correction, by_id
from lhmst_platform.clusters.stand_ins import StandIns
from lhmst_platform.collection.batches import BATCHES
from lhmst_platform.execution.run import Run
from lhmst_platform.execution.stage import stage
from lhmst_platform.numerics.arrays import among
from lhmst_platform.settings.schema import Settings
from lhmst_platform.storage.arrays import column, table_of
from lhmst_platform.storage.store import Table, fingerprint
from lhmst_platform.storage.tables import EDGES, ID, IMAGES, clustering_table

NAME_SEPARATOR = " / "

_CLUSTER = {"clusterer": pa.string(), "cluster_id": pa.int32()}

# By (clusterer, cluster_id).
CLUSTERS = Table(
    "clusters", pa.schema(_CLUSTER | {"iconic_image_id": ID, "size": pa.int32(), "name": pa.string()}), lasting=True
)
CLUSTER_MEMBERS = Table(
    "cluster_members",
    pa.schema(_CLUSTER | {"image_id": ID, "parent_id": ID, "joined_by": pa.string(), "confidence": pa.float32()}),
    lasting=True,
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
            "cluster_name": pa.string(),
            "cause": pa.string(),
        }
    ),
    lasting=True,
)
# The last clusters of the clusterers that are turned off, from which their ids go on when they are turned on again.
_DORMANT_CLUSTERS = CLUSTERS._replace(name="dormant_clusters")
_DORMANT_MEMBERS = CLUSTER_MEMBERS._replace(name="dormant_members")


class _Identified(NamedTuple):
    """One clusterer's rows."""

    clusters: pa.Table
    members: pa.Table
    next_id: int


def object_clusterer(settings: Settings) -> str:
    """The clusterer whose clusters are shown as the objects."""
    return "objects" if "objects" in settings.clusters.use else next(iter(settings.clusters.use), "objects")


def _key(run: Run) -> str:
    clusterers = sorted(set(run.settings.clusters.use))
    inputs = run.store.version(BATCHES.name, IMAGES.name, EDGES.name, *(clustering_table(c).name for c in clusterers))
    return fingerprint(clusterers, object_clusterer(run.settings), inputs, run.corrections.entries)


@stage(CLUSTERS, CLUSTER_MEMBERS, CLUSTER_EVENTS, APPLIED_CORRECTIONS, key=_key)
def update_identities(run: Run) -> None:
    """Apply the corrections, give the clusters their lasting ids, and log what happened to each."""
    store, before, objects = run.store, run.store.info(CLUSTERS.name), object_clusterer(run.settings)
    batch, states = len(store.read(BATCHES)), _stored_states(run, before.get("next_ids", {}))
    applied = read_applied(store) if APPLIED_CORRECTIONS.name in store.names() else run.corrections.entries
    if is_new_batch := batch > before.get("batch", 0):
        applied = _renew_stand_ins(run, applied, states.get(objects))
    corrections = run.corrections.entries

    # Corrections that come together with a batch take a turn of their own, so that each event has its true cause.
    turns = [("batch", applied)] if is_new_batch else []
    if corrections != applied or not turns:
        turns.append(("correction" if corrections != applied else "settings", corrections))
    versions = {
        name: fingerprint(store.version(clustering_table(name).name), name == objects)
        for name in run.settings.clusters.use
    }
    log = []
    for cause, entries in turns:
        corrected = _corrected(run, objects, entries)
        names = [
            (int(corrected.partition.image_ids[node]), str(entry.name)) for entry, node in corrected.named_nodes.items()
        ]
        stamp = {"cause": cause, "batch": batch if cause == "batch" else None, "happened_at": datetime.now(UTC)}
        for name in sorted(versions):
            former = states[name]
            events: list[dict] = []
            if name == objects:
                pins = [entry.sides[0][0] for entry in entries if entry.kind == "pin"]
                states[name], events = _succeed(name, former, corrected.rows(), pins)
                run.counters.update(f"objects_{event['event']}" for event in events)
            elif cause == turns[0][0] and versions[name] != before.get("versions", {}).get(name):
                states[name], events = _succeed(name, former, store.read(clustering_table(name)), [])
            states[name] = _named(states[name], names)
            shown = _names_of(former) | _names_of(states[name]) if events else {}
            log += [
                {"clusterer": name, "cluster_name": shown[event["cluster_id"]], **event, **stamp} for event in events
            ]

    info = {"next_ids": {name: state.next_id for name, state in states.items()}, "batch": batch, "versions": versions}
    selected = [state for name, state in sorted(states.items()) if name in versions]
    dormant = [state for name, state in sorted(states.items()) if name not in versions]
    with store.transaction():
        store.write(CLUSTERS, _joined(CLUSTERS, [state.clusters for state in selected]), _key(run), info)
        store.write(CLUSTER_MEMBERS, _joined(CLUSTER_MEMBERS, [state.members for state in selected]))
        store.drop([_DORMANT_CLUSTERS.name, _DORMANT_MEMBERS.name])
        if dormant:
            store.write(_DORMANT_CLUSTERS, _joined(CLUSTERS, [state.clusters for state in dormant]))
            store.write(_DORMANT_MEMBERS, _joined(CLUSTER_MEMBERS, [state.members for state in dormant]))
        write_applied(store, corrections)
        if log:
            store.append(CLUSTER_EVENTS, pa.Table.from_pylist(log, CLUSTER_EVENTS.schema))


def _stored_states(run: Run, next_ids: dict[str, int]) -> dict[str, _Identified]:
    import pyarrow.compute as pc

    clusters = pa.concat_tables(map(run.store.read, (CLUSTERS, _DORMANT_CLUSTERS)))
    members = pa.concat_tables(map(run.store.read, (CLUSTER_MEMBERS, _DORMANT_MEMBERS)))
    return {
        name: _Identified(
            clusters.filter(pc.equal(clusters["clusterer"], name)),
            members.filter(pc.equal(members["clusterer"], name)),
            next_ids.get(name, 1),
        )
        for name in {*next_ids, *run.settings.clusters.use}
    }


def _renew_stand_ins(run: Run, applied: Sequence[Correction], objects: _Identified | None) -> tuple[Correction, ...]:
    """Write the heirs of deleted photos into the corrections' file, so that a rebuild from it agrees."""
    if objects is None or not (applied or run.corrections.entries):
        return tuple(applied)
    live = column(run.store.read(IMAGES, ["image_id"]), "image_id")
    stand_ins = StandIns(objects.members, run.store.read(clustering_table(object_clusterer(run.settings))), live)
    if (renewed := stand_ins.renewed(run.corrections.entries)) != run.corrections.entries:
        run.corrections.rewrite(run.directory, lambda now: stand_ins.renewed(now.entries))
        run.corrections = replace(run.corrections, entries=renewed)
    return stand_ins.renewed(applied)


def _corrected(run: Run, clusterer: str, corrections: Sequence[Correction]) -> CorrectedObjects:
    objects = CorrectedObjects(run.store, clusterer, corrections)
    if objects.broken and corrections is run.corrections.entries:
        ids = ", ".join(key for key, entry in by_id(corrections).items() if entry in objects.broken)
        run.notices.append(
            f"These corrections contradict others, and lose to those that keep photos apart: {ids}. "
            "`lhmst corrections` lists them all, and `lhmst undo` takes one back."
        )
    return objects


def _succeed(clusterer: str, former: _Identified, rows: pa.Table, pins: list[int]) -> tuple[_Identified, list[dict]]:
    from lhmst_platform.clusters.succession import Memberships, succeed

    old_ids = column(former.clusters, "cluster_id")
    old = Memberships(
        column(former.clusters, "iconic_image_id"),
        np.searchsorted(old_ids, column(former.members, "cluster_id")),
        column(former.members, "image_id"),
    )
    iconic_images, positions = np.unique(column(rows, "iconic_image_id"), return_inverse=True)
    images = column(rows, "image_id")
    for position, pinned in _held_by_cluster(pins, positions, images).items():
        iconic_images[position] = pins[pinned[-1]]
    new = Memberships(iconic_images, positions, images)
    new_ids, events = succeed(old, old_ids.tolist(), new, former.next_id)

    ids = np.array(new_ids, np.int32)
    order = np.argsort(ids)
    clusters = table_of(
        CLUSTERS.schema,
        clusterer=pa.repeat(clusterer, len(ids)),
        cluster_id=ids[order],
        iconic_image_id=iconic_images[order],
        size=new.sizes()[order].astype(np.int32),
        name=pa.nulls(len(ids), pa.string()),
    )
    members = table_of(
        CLUSTER_MEMBERS.schema,
        clusterer=pa.repeat(clusterer, len(rows)),
        cluster_id=ids[positions],
        **dict(zip(rows.column_names, rows.columns, strict=True)),
    )
    members = members.take(np.lexsort((images, ids[positions])))
    next_id = int(ids.max(initial=former.next_id - 1)) + 1
    return _Identified(clusters, members, next_id), [event._asdict() for event in events]


def _named(state: _Identified, names: list[tuple[int, str]]) -> _Identified:
    """From the image that each name follows, oldest first."""
    members = column(state.members, "cluster_id"), column(state.members, "image_id")
    held = _held_by_cluster([image for image, _ in names], *members)
    texts = {key: NAME_SEPARATOR.join(dict.fromkeys(names[place][1] for place in held[key])) for key in held}
    shown = pa.array([texts.get(key) for key in state.clusters["cluster_id"].to_pylist()], pa.string())
    return state._replace(clusters=state.clusters.drop_columns("name").append_column("name", shown))


def _held_by_cluster(wanted: list[int], clusters: np.ndarray, images: np.ndarray) -> dict[int, list[int]]:
    """For each cluster, the rising places in `wanted` of the images that it holds."""
    found = among(images, np.array(wanted, np.int64))
    clusters_of, held = defaultdict(list), defaultdict(list)
    for image, cluster in zip(images[found].tolist(), clusters[found].tolist(), strict=True):
        clusters_of[image].append(cluster)
    for place, image in enumerate(wanted):
        for cluster in clusters_of[image]:
            held[cluster].append(place)
    return held


def _names_of(state: _Identified) -> dict[int, str | None]:
    return dict(zip(state.clusters["cluster_id"].to_pylist(), state.clusters["name"].to_pylist(), strict=True))


def _joined(table: Table, pieces: list[pa.Table]) -> pa.Table:
    return pa.concat_tables(pieces) if pieces else pa.Table.from_batches([], table.schema)
