"""Checks of what the stages left, by other means than those that made it. Each gives the faults that it finds."""

import numpy as np
import pyarrow.compute as pc

from lhmst_platform.clusters.lasting_ids import CLUSTER_EVENTS, object_clusterer
from lhmst_platform.collection.batches import read_batches
from lhmst_platform.execution.run import Run
from lhmst_platform.numerics.arrays import among, distinct
from lhmst_platform.publishing.results import connect
from lhmst_platform.storage.arrays import column
from lhmst_platform.storage.tables import EDGES, FILES, FOREST, UNDECODABLE

_MANY_OBJECTS = 4  # a new view often joins two or three parts of one object

# Two counts of one thing, from different tables.
_EQUAL_COUNTS = {
    "The batches add up to {:,} files, and `files` and `skipped_files` hold {:,}.": (
        "SELECT coalesce(sum(added - removed), 0) FROM batches",
        "SELECT (SELECT count(*) FROM files) + (SELECT count(*) FROM skipped_files)",
    ),
    "`files` names {:,} images, and `images` holds {:,}.": (
        "SELECT count(DISTINCT image_id) FROM files",
        "SELECT count(*) FROM images",
    ),
    "The sizes in `clusters` add up to {:,}, and `cluster_members` holds {:,} known images.": (
        "SELECT coalesce(sum(size), 0) FROM clusters",
        "SELECT count(*) FROM cluster_members SEMI JOIN images USING (image_id)",
    ),
}


def forest_faults(run: Run) -> list[str]:
    """A forest on n images with c trees has n - c edges, and it spans if the graph has c components too."""
    edges, forest = run.store.read(EDGES), run.store.read(FOREST)
    graph_ends = np.stack([column(edges, "image_a"), column(edges, "image_b")])
    tree_ends = np.sort([column(forest, "parent_id"), column(forest, "child_id")], axis=0)
    image_ids = distinct(np.append(graph_ends, tree_ends))
    graph_ends, tree_ends = np.searchsorted(image_ids, graph_ends), np.searchsorted(image_ids, tree_ends)
    nodes = len(image_ids)
    trees = _components(tree_ends, nodes)
    counts = {
        "Tree edges that are not in the matching graph": np.count_nonzero(
            ~among(tree_ends[0] * nodes + tree_ends[1], graph_ends[0] * nodes + graph_ends[1])
        ),
        "Cycles": len(forest) - (nodes - trees),
        "Edges that the forest lacks to span the graph": trees - _components(np.hstack([graph_ends, tree_ends]), nodes),
    }
    return [f"{fault}: {count:,}." for fault, count in counts.items() if count]


def count_faults(run: Run) -> list[str]:
    faults = []
    with connect(run.directory) as db:
        for fault, queries in _EQUAL_COUNTS.items():
            first, second = (db.execute(query).fetchall()[0][0] for query in queries)
            if first != second:
                faults.append(fault.format(first, second))
    return faults


def batches_left_out(run: Run) -> list[str]:
    with connect(run.directory) as db:
        published = {batch for (batch,) in db.execute("SELECT batch FROM batches").fetchall()}
        image_ids = db.execute("SELECT ('0x' || image_id)::BIGINT AS id FROM images").fetchnumpy()["id"]
    files = run.store.read(FILES).select(["image_id", "batch"]).drop_null()
    accounted_for = np.concatenate([image_ids, column(run.store.read(UNDECODABLE), "image_id")])
    batches = read_batches(run.store)
    lacking = np.bincount(
        column(files, "batch")[~among(column(files, "image_id"), accounted_for)], minlength=len(batches) + 1
    )
    return [
        f"Files of batch {batch.number} whose image is not in the results: {lacking[batch.number]:,}."
        if batch.number in published
        else f"Batch {batch.number} is recorded and not published."
        for batch in batches
        if batch.number not in published or lacking[batch.number]
    ]


def swallowed_objects(run: Run) -> list[str]:
    """The objects into which the newest batch merged many others."""
    events = run.store.read(CLUSTER_EVENTS, ["clusterer", "event", "batch", "other_cluster_id", "lost"])
    merges = events.filter(
        (pc.field("clusterer") == object_clusterer(run.settings))
        & (pc.field("event") == "merged")
        & (pc.field("batch") == (batch := len(read_batches(run.store))))
    )
    totals = merges.group_by("other_cluster_id").aggregate([("lost", "count"), ("lost", "sum")])
    return [
        f"Batch {batch} merged {row['lost_count']:,} objects with {row['lost_sum']:,} images into object "
        f"{row['other_cluster_id']}. If they are different things, detach the photo that joins them."
        for row in totals.sort_by([("lost_count", "descending"), ("other_cluster_id", "ascending")])[:10].to_pylist()
        if row["lost_count"] >= _MANY_OBJECTS
    ]


def _components(ends: np.ndarray, nodes: int) -> int:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = coo_array((np.ones(ends.shape[1]), (ends[0], ends[1])), shape=(nodes, nodes))
    return connected_components(links, directed=False, return_labels=False)
