"""The evidence that two images show one object."""

from typing import NamedTuple

import numpy as np

from lhmst_platform.clusters.clustering import components
from lhmst_platform.clusters.inputs import Neighbours
from lhmst_platform.matching.graph import MatchingGraph

# From the most trusted to the least. They are also the words in `joined_by`.
KINDS = ("edge", "geometry", "embedding")
EDGE, GEOMETRY, EMBEDDING = range(len(KINDS))

# Near-copies match strongly, and in the same place to within this share of the image's sides.
_COPY_STRENGTH = 50
_COPY_SHIFT = 0.03


class Links(NamedTuple):
    """Pairs of nodes, by kind and then by falling weight: a cosine for an embedding link, else a strength."""

    a: np.ndarray
    b: np.ndarray
    kind: np.ndarray
    weight: np.ndarray
    box_a: np.ndarray  # float32 [m, 4], in shares of the image's sides. Links other than edges span the image.
    box_b: np.ndarray

    def where(self, chosen: np.ndarray) -> "Links":
        return Links(*(values[chosen] for values in self))


def gather_links(graph: MatchingGraph, aligned: Neighbours, alike: Neighbours, least_cosine: float) -> Links:
    sides = np.tile(graph.sizes, 2)
    # Lettering and ornament match between different objects, but with few inliers and in a small part of the image.
    strength = graph.inliers * np.sqrt(1 - graph.distance)
    boxes = (graph.box_a / sides[graph.a]).astype(np.float32), (graph.box_b / sides[graph.b]).astype(np.float32)
    edges = Links(graph.a, graph.b, np.full(len(strength), EDGE), strength, *boxes)
    near = Neighbours(*(values[alike.similarity >= least_cosine] for values in alike))
    pieces = edges, _undirected(aligned, GEOMETRY), _undirected(near, EMBEDDING)
    links = Links(*map(np.concatenate, zip(*pieces, strict=True)))
    return links.where(np.lexsort((-links.weight, links.kind)))


def without_copies(nodes: int, links: Links) -> tuple[np.ndarray, Links]:
    """For each node, the one that stands for its near-copies; and the best link of each kind between those.

    Else a burst would pass for an object that is far more tightly knit than its other photos are.
    """
    edges = links.where((links.kind == EDGE) & (links.weight >= _COPY_STRENGTH))
    is_copy = np.abs(edges.box_a - edges.box_b).max(axis=1) < _COPY_SHIFT
    original = components(nodes, edges.a[is_copy], edges.b[is_copy])
    a, b = original[links.a], original[links.b]
    best = np.sort(firsts((links.kind * nodes + np.minimum(a, b)) * nodes + np.maximum(a, b)))
    return original, links._replace(a=a, b=b).where(best[a[best] != b[best]])


def firsts(keys: np.ndarray) -> np.ndarray:
    """Where each key first occurs, by rising key. Among links, which come strongest first, that is its best."""
    return np.unique(keys, return_index=True)[1]


def _undirected(neighbours: Neighbours, kind: int) -> Links:
    a, b = np.minimum(*neighbours[:2]), np.maximum(*neighbours[:2])
    once = firsts(a << 32 | b)
    whole = np.tile(np.array([0, 0, 1, 1], np.float32), (len(once), 1))
    return Links(a[once], b[once], np.full(len(once), kind), neighbours.similarity[once], whole, whole)
