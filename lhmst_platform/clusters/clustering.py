"""What a clusterer answers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lhmst_platform.matching.graph import MatchingGraph


class Clustering(NamedTuple):
    """A row for each member of each cluster, in any order. Images are nodes, and clusters may overlap.

    A cluster is named by its iconic image, which is one of its members. Its members form a tree.
    """

    iconic: np.ndarray
    member: np.ndarray
    parent: np.ndarray  # -1 for the root of the cluster's tree
    joined_by: np.ndarray | str = "edge"  # what links each member to its parent: one word for all, or one each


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
        merit = np.bincount(np.concatenate([a, b]), minlength=len(labels))
    iconic = iconic_images(labels, merit)
    members = np.flatnonzero(iconic >= 0)
    order = np.argsort(graph.distance[inside], kind="stable")
    members = members[np.argsort(-merit[members].astype(float), kind="stable")]
    kind = np.repeat([0, 1], [len(a), len(members)])
    return spanned(iconic, np.append(a[order], iconic[members]), np.append(b[order], members), kind, ["edge", evidence])


def components(nodes: int, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """For each node, the smallest node that the links (a, b) connect it to."""
    labels = np.arange(nodes)
    a, b = labels[a], labels[b]
    while len(a):
        np.minimum.at(labels, np.maximum(a, b), np.minimum(a, b))
        while not np.array_equal(labels, higher := labels[labels]):
            labels = higher
        a, b = labels[a], labels[b]
        a, b = a[a != b], b[a != b]
    return labels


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
        leaves = np.unique(parent[leaves])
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


def check_clustering(clustering: Clustering, nodes: int) -> None:
    """Raise a ValueError that says what is wrong with a clusterer's answer."""
    if not isinstance(clustering, Clustering):
        raise ValueError(f"it returned {type(clustering).__name__} instead of a Clustering")
    iconic, member, parent = columns = [np.asarray(values) for values in clustering[:3]]
    if any(values.shape != (len(member),) or values.dtype.kind not in "iu" for values in columns):
        raise ValueError("iconic, member and parent must be integer arrays of one length")
    if not np.all(
        (iconic >= 0) & (iconic < nodes) & (member >= 0) & (member < nodes) & (parent >= -1) & (parent < nodes)
    ):
        raise ValueError("a node is out of range: use positions in inputs.image_ids, and not image ids")
    cluster = iconic.astype(np.int64) * nodes
    order = np.argsort(cluster + member)
    rows = (cluster + member)[order]
    if np.any(rows[1:] == rows[:-1]):
        raise ValueError("an image is twice in one cluster, or two clusters share an iconic image")
    if np.count_nonzero(iconic == member) != np.count_nonzero(np.diff(cluster[order], prepend=-1)):
        raise ValueError("an iconic image is no member of its cluster")
    wanted = (cluster + np.where(parent < 0, member, parent))[order]
    above = np.searchsorted(rows, wanted).clip(max=len(rows) - 1)
    if np.any(rows[above] != wanted):
        raise ValueError("a parent is no member of its child's cluster")
    for _ in range(len(rows).bit_length()):
        above = above[above]
    if np.any(parent[order][above] >= 0):
        raise ValueError("the parents form a cycle")
