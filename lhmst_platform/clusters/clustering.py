"""What a clusterer answers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lhmst_platform.matching.graph import MatchingGraph
from lhmst_platform.numerics.arrays import distinct


class Clustering(NamedTuple):
    """A row for each member of each cluster, in any order. Images are nodes, and clusters may overlap.

    A cluster is named by its iconic image, which is one of its members. Its members form a tree.
    """

    iconic: np.ndarray
    member: np.ndarray
    parent: np.ndarray  # -1 for the root of the cluster's tree
    joined_by: np.ndarray | str = "edge"  # what links each member to its parent: one word for all, or one each
    confidence: np.ndarray | None = None  # the probability that each member belongs


def clustering_from_labels(
    labels: np.ndarray, graph: MatchingGraph, evidence: str, merit: np.ndarray | None = None
) -> Clustering:
    """Clusters from a label for each node, which is negative for none. A cluster of one image is left out.

    The iconic image is the member of most `merit`, by default the best connected. Members hang from it by the
    minimum spanning tree of the cluster's edges, and where those do not reach, directly by `evidence`.
    """
    inside = (labels[graph.a] == labels[graph.b]) & (labels[graph.a] >= 0)
    a, b = graph.a[inside], graph.b[inside]
    if merit is None:
        merit = inner_degrees(labels, graph)
    iconic = iconic_images(labels, merit)
    members = np.flatnonzero(iconic >= 0)
    order = np.argsort(graph.distance[inside], kind="stable")
    members = members[np.argsort(-merit[members].astype(float), kind="stable")]
    kind = np.repeat([0, 1], [len(a), len(members)])
    return spanned(iconic, np.append(a[order], iconic[members]), np.append(b[order], members), kind, ["edge", evidence])


def components(nodes: int, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """For each node, the smallest node that the links (a, b) connect it to."""
    from lhmst_platform.graph.components import component_leaders  # numba would slow every start

    return component_leaders(nodes, a, b).astype(np.int64)


def inner_degrees(labels: np.ndarray, graph: MatchingGraph) -> np.ndarray:
    """For each node, how many of its edges lead to a node with the same label."""
    inside = labels[graph.a] == labels[graph.b]
    return np.bincount(np.append(graph.a[inside], graph.b[inside]), minlength=len(labels))


def iconic_images(labels: np.ndarray, *merits: np.ndarray) -> np.ndarray:
    """For each node, its label's node of most merit; -1 if it has no label or is alone. Ties go to the next merit."""
    order = np.lexsort([*(-merit.astype(float) for merit in reversed(merits)), labels])
    _, first, sizes = np.unique(labels[order], return_index=True, return_counts=True)
    iconic = np.empty(len(labels), np.int64)
    iconic[order] = np.repeat(np.where(sizes > 1, order[first], -1), sizes)
    return np.where(labels >= 0, iconic, -1)


def spanned(iconic: np.ndarray, a: np.ndarray, b: np.ndarray, kind: np.ndarray, words: Sequence[str]) -> Clustering:
    """Give each cluster the tree, rooted at its iconic image, that prefers the earlier of the links (a, b).

    The links must connect each cluster. `words[kind[i]]` names the evidence of link i.
    """
    members = np.flatnonzero(iconic >= 0)
    tree = _earliest_forest(len(iconic), a, b, np.flatnonzero((iconic[a] == iconic[b]) & (iconic[a] >= 0)))
    # Peel leaves towards the roots. A node keeps the xor of its remaining links, which for a leaf is the one link.
    ends, link = np.append(a[tree], b[tree]), np.zeros(len(iconic), np.int64)
    np.bitwise_xor.at(link, ends, np.tile(tree, 2))
    degree, parent = np.bincount(ends, minlength=len(iconic)), np.full(len(iconic), -1)
    leaves = members
    while len(leaves := leaves[(degree[leaves] == 1) & (iconic[leaves] != leaves)]):
        parent[leaves] = a[link[leaves]] ^ b[link[leaves]] ^ leaves
        np.bitwise_xor.at(link, parent[leaves], link[leaves])
        np.subtract.at(degree, parent[leaves], 1)
        leaves = distinct(parent[leaves])
    joined_by = np.where(parent[members] < 0, "", np.array(words)[kind[link[members]]])
    return Clustering(iconic[members], members, parent[members], joined_by)


def _earliest_forest(nodes: int, a: np.ndarray, b: np.ndarray, links: np.ndarray) -> np.ndarray:
    """Those of the links that Kruskal's algorithm would take in their order, found by Borůvka's."""
    labels, taken = np.arange(nodes), np.zeros(len(a), bool)
    while len(links := links[labels[a[links]] != labels[b[links]]]):
        earliest = np.full(nodes, len(a))
        np.minimum.at(earliest, labels[np.append(a[links], b[links])], np.tile(links, 2))
        earliest = earliest[earliest < len(a)]
        taken[earliest] = True
        labels = components(nodes, labels[a[earliest]], labels[b[earliest]])[labels]
    return np.flatnonzero(taken)
