"""Seeds by geometric min-hash: images that probably show the same small group of features."""

import numpy as np
import pyarrow as pa

from lhmst_platform.execution.run import Run
from lhmst_platform.features.parts import FeatureReader
from lhmst_platform.features.stage import features_key
from lhmst_platform.graph.kruskal import component_leaders
from lhmst_platform.matching.graph import MatchingGraph
from lhmst_platform.numerics.arrays import among, chunked, distinct, scrambled
from lhmst_platform.numerics.kernels import kernel
from lhmst_platform.storage.arrays import column, table_of
from lhmst_platform.storage.store import Table
from lhmst_platform.storage.tables import ID
from lhmst_platform.vision.features import Features

SKETCHES = 5
REACH = 10.0  # how far a neighbour may lie from the central feature, in that feature's diameters
SCALE_RATIO = 2**0.5
LEAST_NEIGHBOURS = 3

_SKETCH_TABLE = Table(
    "shifts.sketches", pa.schema({"image_id": ID, "sketches": pa.list_(pa.field("element", ID), SKETCHES)})
)
_IMAGES_A_TASK = 256


def min_hash_seeds(run: Run, graph: MatchingGraph) -> np.ndarray:
    """Only the images that have an edge are sketched, each of them once."""
    nodes = graph.connected_nodes()
    image_ids, key = graph.image_ids[nodes], features_key(run.settings.features)
    sketches = np.full((len(graph.image_ids), SKETCHES), -1)
    if run.store.key(_SKETCH_TABLE.name) == key:
        stored = run.store.read(_SKETCH_TABLE)
        known, rows, _ = np.intersect1d(column(stored, "image_id"), image_ids, assume_unique=True, return_indices=True)
        sketches[graph.nodes_of(known)] = column(stored, "sketches")[rows]
        missing = image_ids[~among(image_ids, known)]
    else:
        missing = image_ids
    reader = FeatureReader.open(run.store)
    chunks = chunked(missing, _IMAGES_A_TASK)
    for chunk, made in zip(chunks, run.map(_sketch_all, map(reader.only, chunks)), strict=True):
        sketches[graph.nodes_of(chunk)] = made
    run.counters["images_sketched"] += len(missing)
    run.store.write(_SKETCH_TABLE, table_of(_SKETCH_TABLE.schema, image_id=image_ids, sketches=sketches[nodes]), key)
    return colliding_seeds(graph, sketches)


def colliding_seeds(graph: MatchingGraph, sketches: np.ndarray) -> np.ndarray:
    """The smallest node of each group that is linked by collisions. A collision counts where an edge verifies it."""
    of_a = sketches[graph.a]
    collisions = np.flatnonzero(((of_a == sketches[graph.b]) & (of_a >= 0)).any(axis=1))
    return distinct(component_leaders(graph, collisions)[graph.a[collisions]])


def word_hashes(words: int) -> np.ndarray:
    """int64 [SKETCHES, 2, words]: the order of the words as central features, and as their neighbours."""
    salts = np.arange(1, 2 * SKETCHES + 1, dtype=np.uint64).reshape(SKETCHES, 2, 1) << 32
    return (scrambled(salts | np.arange(words, dtype=np.uint64)) >> 2).astype(np.int64)


def sketch(features: Features) -> np.ndarray:
    """int64 [images, SKETCHES]: the words of a central feature and of one neighbour, or -1 where there are none."""
    sketches = np.full((len(features.offsets) - 1, SKETCHES), -1)
    owners = np.repeat(np.arange(len(sketches)), np.diff(features.offsets))
    differs = np.diff(owners << 32 | features.word, prepend=-1, append=-1) != 0
    unique = np.flatnonzero(differs[:-1] & differs[1:])
    points = np.column_stack([features.x, features.y, features.size])[unique].astype(np.float64)
    hashes = word_hashes(int(features.word.max(initial=0)) + 1)
    _sketch(np.searchsorted(unique, features.offsets), points, features.word[unique], hashes, sketches)
    return sketches


def _sketch_all(reader: FeatureReader) -> np.ndarray:
    return sketch(reader.load(reader.image_ids))


@kernel
def _sketch(offsets: np.ndarray, points: np.ndarray, words: np.ndarray, hashes: np.ndarray, out: np.ndarray) -> None:
    for image in range(len(out)):
        for number in range(SKETCHES):
            least = 1 << 62
            for centre in range(offsets[image], offsets[image + 1]):
                if hashes[number, 0, words[centre]] >= least:
                    continue
                x, y, size = points[centre, 0], points[centre, 1], points[centre, 2]
                neighbours, chosen = 0, -1
                for other in range(offsets[image], offsets[image + 1]):
                    near = (points[other, 0] - x) ** 2 + (points[other, 1] - y) ** 2 <= (REACH * size) ** 2
                    if near and other != centre and size / SCALE_RATIO <= points[other, 2] <= size * SCALE_RATIO:
                        neighbours += 1
                        if chosen < 0 or hashes[number, 1, words[other]] < hashes[number, 1, chosen]:
                            chosen = words[other]
                if neighbours >= LEAST_NEIGHBOURS:
                    least = hashes[number, 0, words[centre]]
                    out[image, number] = words[centre] << 32 | chosen
