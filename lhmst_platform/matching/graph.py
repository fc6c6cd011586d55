"""The matching graph as arrays."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from lhmst_platform.storage.arrays import column
from lhmst_platform.storage.store import Store
from lhmst_platform.storage.tables import EDGES, IMAGES


class MatchingGraph(NamedTuple):
    """n images and m edges. A node is a position in `image_ids`, so a smaller node has a smaller id.

    Edges are sorted by (a, b), with a < b.
    """

    image_ids: np.ndarray  # int64 [n], sorted
    sizes: np.ndarray  # float64 [n, 2]: width and height
    a: np.ndarray  # int32 [m]
    b: np.ndarray  # int32 [m]
    inliers: np.ndarray  # int32 [m]
    distance: np.ndarray  # float64 [m]: the overlap distance
    homography: np.ndarray  # float64 [m, 9]: from a to b, row by row
    box_a: np.ndarray  # float64 [m, 4]: left, top, right and bottom of the inliers
    box_b: np.ndarray
    a_found_b: np.ndarray  # bool [m]: retrieval for a returned b
    b_found_a: np.ndarray

    def nodes_of(self, image_ids: np.ndarray) -> np.ndarray:
        """The nodes of images that are in the graph."""
        return np.searchsorted(self.image_ids, image_ids).astype(np.int32)

    def connected_nodes(self) -> np.ndarray:
        """The nodes that have an edge, rising."""
        has_edge = np.zeros(len(self.image_ids), bool)
        has_edge[self.a] = has_edge[self.b] = True
        return np.flatnonzero(has_edge).astype(np.int32)

    def with_edges(self, chosen: np.ndarray) -> "MatchingGraph":
        """The same images, and the edges that a mask or rising indices choose."""
        return MatchingGraph(self.image_ids, self.sizes, *(values[chosen] for values in self[2:]))

    def with_images(self, kept: np.ndarray) -> "MatchingGraph":
        """The images that a mask keeps, and the edges between them."""
        rest = self.with_edges(kept[self.a] & kept[self.b])
        nodes = np.cumsum(kept, dtype=np.int32) - 1
        return rest._replace(image_ids=self.image_ids[kept], sizes=self.sizes[kept], a=nodes[rest.a], b=nodes[rest.b])

    def edge_digests(self, *more: np.ndarray) -> np.ndarray:
        """uint64 [m]: a hash of each edge's two images, and of its entries in further arrays of 8-byte numbers."""
        return row_digests(self.image_ids[self.a], self.image_ids[self.b], *more)


def row_digests(*arrays: np.ndarray) -> np.ndarray:
    """uint64 [m]: a hash of each row of some arrays of 8-byte numbers, each [m] or [m, columns]."""
    digests = np.zeros(len(arrays[0]), np.uint64)
    for values in arrays:
        for words in np.atleast_2d(values.view(np.uint64).T):
            digests = scrambled(digests ^ words)
    return digests


def scrambled(words: np.ndarray) -> np.ndarray:
    """A fixed one-to-one hash of uint64 values: the output function of SplitMix64."""
    words = (words ^ (words >> 30)) * 0xBF58476D1CE4E5B9
    words = (words ^ (words >> 27)) * 0x94D049BB133111EB
    return words ^ (words >> 31)


def graph_of(images: pa.Table, edges: pa.Table) -> MatchingGraph:
    """From rows of IMAGES and EDGES, each in its table's order."""
    image_ids = column(images, "image_id")
    sizes = np.column_stack([column(images, "width"), column(images, "height")]).astype(np.float64)
    a, b = (np.searchsorted(image_ids, column(edges, end)).astype(np.int32) for end in ("image_a", "image_b"))
    return MatchingGraph(image_ids, sizes, a, b, *(column(edges, name) for name in MatchingGraph._fields[4:]))


def load_graph(store: Store) -> MatchingGraph:
    return graph_of(store.read(IMAGES), store.read(EDGES))
