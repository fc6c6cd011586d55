from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree

from lhmst_platform.clusters.clustering import Clustering, clustering_from_labels, components, spanned
from lhmst_platform.clusters.validation import check_clustering


def test_labels_become_trees_of_the_nearest_edges_and_evidence_where_none_reach():
    a, b, distance = zip((0, 1, 0.1), (0, 2, 0.9), (1, 2, 0.2), (1, 3, 0.5), (3, 6, 0.1), (4, 5, 0.3), strict=True)
    graph = SimpleNamespace(a=np.array(a), b=np.array(b), distance=np.array(distance))
    clustering = clustering_from_labels(np.array([7, 7, 7, 7, 7, 7, 2, -1, -1]), graph, "look")
    check_clustering(clustering, 9)
    assert list(zip(*clustering[:4], strict=True)) == [
        (1, 0, 1, "edge"),
        (1, 1, -1, ""),
        (1, 2, 1, "edge"),
        (1, 3, 1, "edge"),
        (1, 4, 1, "look"),
        (1, 5, 4, "edge"),
    ]


def test_overlapping_clusters_are_valid():
    check_clustering(Clustering(np.array([0, 0, 2, 2]), np.array([0, 1, 1, 2]), np.array([-1, 0, 2, -1])), 3)


@pytest.mark.parametrize(
    ("iconic", "member", "parent", "fault"),
    [
        ([0, 0], [0, 1], [-1], "one length"),
        ([0, 0], [0, 1.0], [-1, 0], "integer"),
        ([0, 0], [0, 4], [-1, 0], "out of range"),
        ([0, 0, 0], [0, 1, 1], [-1, 0, 0], "twice"),
        ([2, 2], [0, 1], [-1, 0], "iconic image is no member"),
        ([0, 0], [0, 1], [-1, 3], "parent is no member"),
        ([0, 0, 0], [0, 1, 2], [-1, 2, 1], "cycle"),
    ],
)
def test_a_wrong_answer_is_explained(iconic, member, parent, fault):
    with pytest.raises(ValueError, match=fault):
        check_clustering(Clustering(np.array(iconic), np.array(member), np.array(parent)), 4)


@given(st.lists(st.tuples(st.integers(0, 11), st.integers(0, 11)), unique_by=frozenset))
def test_components_and_trees_equal_scipys(links):
    a, b = np.array([link for link in links if link[0] != link[1]], int).reshape(-1, 2).T
    ranked = csr_array((np.arange(1, len(a) + 1), (a, b)), shape=(12, 12))
    expected = connected_components(ranked, directed=False)[1]
    labels = components(12, a, b)
    assert labels.tolist() == [np.argmax(expected == label) for label in expected]

    clustering = spanned(labels, np.append(a, 0), np.append(b, 0), np.zeros(len(a) + 1, int), ["edge"])
    tree = {frozenset(pair) for pair in zip(clustering.member, clustering.parent, strict=True) if pair[1] >= 0}
    assert tree == set(map(frozenset, zip(*minimum_spanning_tree(ranked).nonzero(), strict=True)))
