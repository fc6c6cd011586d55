"""The matching graph that a store holds."""

import numpy as np
import pyarrow as pa

from lhmst_platform.matching.graph import MatchingGraph
from lhmst_platform.storage.arrays import column
from lhmst_platform.storage.store import Store
from lhmst_platform.storage.tables import EDGES, IMAGES


def graph_of(images: pa.Table, edges: pa.Table) -> MatchingGraph:
    """From rows of IMAGES and EDGES, each in its table's order."""
    image_ids = column(images, "image_id")
    sizes = np.column_stack([column(images, "width"), column(images, "height")]).astype(np.float64)
    a, b = (np.searchsorted(image_ids, column(edges, end)).astype(np.int32) for end in ("image_a", "image_b"))
    return MatchingGraph(image_ids, sizes, a, b, *(column(edges, name) for name in MatchingGraph._fields[4:]))


def load_graph(store: Store) -> MatchingGraph:
    return graph_of(store.read(IMAGES), store.read(EDGES))
