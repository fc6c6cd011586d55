"""Finding the duplicates of a project. Each image is hashed once, and each aligned pair is compared once."""

from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path

import cv2
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lhmst_platform.duplicates.groups import Candidates, Groups, Merits, best_copy
from lhmst_platform.errors import LhmstError
from lhmst_platform.execution.checkpoints import save_as_you_go
from lhmst_platform.execution.run import Run
from lhmst_platform.features.stage import features_key
from lhmst_platform.matching.graph import MatchingGraph
from lhmst_platform.matching.stored_graph import load_graph
from lhmst_platform.numerics.arrays import among, chunked, positions, row_digests
from lhmst_platform.storage.arrays import column, table_of
from lhmst_platform.storage.folders import thumbnail_path
from lhmst_platform.storage.revisions import source_revision
from lhmst_platform.storage.store import Table, fingerprint
from lhmst_platform.storage.tables import DUPLICATES, FILES, ID, IMAGES
from lhmst_platform.vision import copies, perceptual_hash
from lhmst_platform.vision.formats import RAW_SUFFIXES
from lhmst_platform.vision.perceptual_hash import POSES

_HASHES = Table(
    "duplicates.hashes",
    pa.schema(
        {
            "image_id": ID,
            "hashes": pa.list_(pa.field("element", pa.uint64()), POSES),
            "poses": pa.list_(pa.field("element", pa.int8()), POSES),
            "unfilled": pa.float64(),
        }
    ),
)
# `digest` is that of the two images and their alignment.
_COMPARISONS = Table(
    "duplicates.comparisons",
    pa.schema({"image_a": ID, "image_b": ID, "digest": pa.uint64(), "is_copy": pa.bool_(), "marked": pa.int8()}),
)
_IMAGES_A_TASK, _PAIRS_A_TASK = 128, 32


def find_duplicates(run: Run) -> pa.Table:
    """Rows of DUPLICATES. Edges are tried first, since they also align crops and padded copies."""
    graph, images = load_graph(run.store), run.store.read(IMAGES)
    _keep_current(run, _HASHES, perceptual_hash.__name__, graph.image_ids)
    _keep_current(run, _COMPARISONS, copies.__name__, graph.image_ids)
    hashes = _hashes(run, graph.image_ids)
    unlinked = positions(graph.image_ids, np.array(sorted(run.corrections.unlinked), np.int64).reshape(-1, 2))
    groups = Groups(images["taken_at"].to_pylist(), unlinked[(unlinked >= 0).all(axis=1)].tolist())
    is_marked = np.zeros(len(graph.image_ids), bool)
    for candidates in (_by_edges(graph), _by_hashes(graph, hashes)):
        groups.grow(candidates, partial(_are_copies, run, graph, is_marked))

    merits = _merits(run, graph, images, hashes, is_marked)
    best = np.full(len(graph.image_ids), -1)
    for group in groups.members.values():
        best[group] = best_copy(group, merits)
    nodes = np.flatnonzero(best >= 0)
    return table_of(DUPLICATES.schema, group_id=graph.image_ids[best[nodes]], image_id=graph.image_ids[nodes])


def _keep_current(run: Run, cache: Table, module: str, image_ids: np.ndarray) -> None:
    """Forget the rows of images that are gone, and all that other code or other thumbnails gave."""
    key = fingerprint(source_revision(module), features_key(run.settings.features))
    if run.store.key(cache.name) != key:
        run.store.set_parts(cache.name, [], key)
    rows = run.store.read(cache)
    is_live = np.all([among(column(rows, name), image_ids) for name in rows.column_names if "image" in name], axis=0)
    if not is_live.all():
        run.store.write(cache, rows.filter(is_live), key)


def _fill(run: Run, cache: Table, description: str, work: Callable[[pa.Table], pa.Table], tasks: list[pa.Table]) -> int:
    def save(pieces: list[pa.Table]) -> None:
        run.store.append(cache, pa.concat_tables(pieces))

    if total := sum(map(len, tasks)):
        save_as_you_go(run, description, total, run.map(work, tasks), save)
    return total


def _hashes(run: Run, image_ids: np.ndarray) -> pa.Table:
    missing = image_ids[~among(image_ids, column(run.store.read(_HASHES), "image_id"))]
    tasks = [pa.table({"image_id": chunk}) for chunk in chunked(missing, _IMAGES_A_TASK)]
    run.counters["images_hashed"] += _fill(run, _HASHES, "Hashing", partial(_hash, run.directory), tasks)
    return run.store.read(_HASHES).sort_by("image_id")


def _hash(project_dir: Path, task: pa.Table) -> pa.Table:
    pictures = [_grey(project_dir, image_id, cv2.IMREAD_REDUCED_GRAYSCALE_4) for image_id in column(task, "image_id")]
    hashes, poses = map(np.array, zip(*map(perceptual_hash.posed_hashes, pictures), strict=True))
    unfilled = list(map(perceptual_hash.unfilled_share, pictures))
    return table_of(_HASHES.schema, image_id=task["image_id"], hashes=hashes, poses=poses, unfilled=unfilled)


def _by_edges(graph: MatchingGraph) -> Candidates:
    edges = np.flatnonzero(copies.may_be_copies(graph.homography, graph.sizes[graph.a], graph.sizes[graph.b]))
    edges = edges[np.argsort(-graph.inliers[edges], kind="stable")]
    return Candidates(graph.a, graph.b, graph.homography).take(edges)


def _by_hashes(graph: MatchingGraph, rows: pa.Table) -> Candidates:
    hashes, poses = column(rows, "hashes").ravel(), column(rows, "poses").ravel()
    first, second = np.sort(perceptual_hash.near_hashes(hashes), axis=1).T
    order = np.lexsort((second, first, np.bitwise_count(hashes[first] ^ hashes[second])))
    pairs = first[order] // POSES * len(hashes) + second[order] // POSES
    order = order[np.sort(np.unique(pairs, return_index=True)[1])]
    first, second = first[order], second[order]
    a, b = first // POSES, second // POSES
    homographies = perceptual_hash.homographies_between(poses[first], poses[second], graph.sizes[a], graph.sizes[b])
    return Candidates(a, b, homographies).take(copies.may_be_copies(homographies, graph.sizes[a], graph.sizes[b]))


def _are_copies(run: Run, graph: MatchingGraph, is_marked: np.ndarray, pairs: Candidates) -> np.ndarray:
    """It also sets `is_marked` for each image that turns out to be a marked copy."""
    image_a, image_b = graph.image_ids[pairs.a], graph.image_ids[pairs.b]
    digests = row_digests(image_a, image_b, pairs.homography)
    geometry = np.hstack([pairs.homography, graph.sizes[pairs.a], graph.sizes[pairs.b]])
    missing = np.flatnonzero(~among(digests, column(run.store.read(_COMPARISONS), "digest")))
    columns = {"image_a": image_a, "image_b": image_b, "digest": digests, "geometry": geometry}
    tasks = [
        pa.table({name: list(values[chunk]) for name, values in columns.items()})
        for chunk in chunked(missing, _PAIRS_A_TASK)
    ]
    work = partial(_compare, run.directory)
    run.counters["pairs_compared"] += _fill(run, _COMPARISONS, "Comparing copies", work, tasks)
    known = run.store.read(_COMPARISONS).sort_by("digest")
    known = known.take(np.searchsorted(column(known, "digest"), digests))
    is_copy, marked = column(known, "is_copy"), column(known, "marked")
    is_marked[pairs.a[is_copy & (marked > 0)]] = is_marked[pairs.b[is_copy & (marked < 0)]] = True
    return is_copy


def _compare(project_dir: Path, task: pa.Table) -> pa.Table:
    grey = lru_cache(partial(_grey, project_dir, flags=cv2.IMREAD_GRAYSCALE))
    pairs = zip(column(task, "image_a"), column(task, "image_b"), column(task, "geometry"), strict=True)
    is_copy, marked = zip(
        *(copies.compare(grey(a), grey(b), *np.split(at, [9, 11])) for a, b, at in pairs), strict=True
    )
    return table_of(_COMPARISONS.schema, **task.to_pydict(), is_copy=is_copy, marked=marked)


def _grey(project_dir: Path, image_id: int, flags: int) -> np.ndarray:
    thumbnail = np.fromfile(thumbnail_path(project_dir, image_id), np.uint8)
    if not len(thumbnail) or (picture := cv2.imdecode(thumbnail, flags)) is None:
        raise LhmstError("A thumbnail is damaged. Delete the project's gallery folder, and the next sync remakes it.")
    return picture


def _merits(run: Run, graph: MatchingGraph, images: pa.Table, hashes: pa.Table, is_marked: np.ndarray) -> Merits:
    files = run.store.read(FILES).select(["image_id", "size", "path"]).drop_null()
    nodes = positions(graph.image_ids, column(files, "image_id"))  # -1, the spare last place, for an undecodable one
    size, is_raw = np.zeros((2, len(graph.image_ids) + 1), np.int64)
    np.maximum.at(size, nodes, column(files, "size"))
    is_raw[nodes[np.array(pc.match_substring_regex(files["path"], rf"(?i)\.({RAW_SUFFIXES})$"), bool)]] = 1
    is_dated = np.array(images["taken_at"].is_valid(), bool)
    return Merits(
        graph.sizes.prod(axis=1), column(hashes, "unfilled"), column(hashes, "poses"), is_raw, is_marked, is_dated, size
    )
