"""Seeds by geometric min-hash: images that probably show the same small group of features."""

import numpy as np
import pyarrow as pa

from lhmst_platform.execution.run import Run
from lhmst_platform.features.parts import FeatureReader
from lhmst_platform.features.stage import features_key
from lhmst_platform.graph.seeds import colliding_seeds
from lhmst_platform.matching.graph import MatchingGraph
from lhmst_platform.numerics.arrays import among, chunked
from lhmst_platform.storage.arrays import column, table_of
from lhmst_platform.storage.store import Table
from lhmst_platform.storage.tables import ID
from lhmst_platform.vision.min_hash import SKETCHES, sketch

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


def _sketch_all(reader: FeatureReader) -> np.ndarray:
    return sketch(reader.load(reader.image_ids))
