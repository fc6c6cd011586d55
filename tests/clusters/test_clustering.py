from types import SimpleNamespace

import numpy as np
import pytest

from lhmst_platform.clusters.clustering import Clustering, check_clustering, clustering_from_labels


def test_labels_become_trees_of_the_nearest_edges_and_evidence_where_none_reach():
    a, b, distance = zip((0, 1, 0.1), (0, 2, 0.9), (1, 2, 0.2), (1, 3, 0.5), (3, 6, 0.1), (4, 5, 0.3), strict=True)
    graph = SimpleNamespace(a=np.array(a), b=np.array(b), distance=np.array(distance))
    clustering = clustering_from_labels(np.array([7, 7, 7, 7, 7, 7, 2, -1, -1]), graph, "look")
    check_clustering(clustering, 9)
    assert list(zip(*clustering, strict=True)) == [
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
