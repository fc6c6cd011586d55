"""The matching graph as arrays."""

from typing import NamedTuple

import numpy as np

from lhmst_platform.numerics.arrays import row_digests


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
