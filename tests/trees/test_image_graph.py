import doctest

import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree

from lhmst_platform import ImageGraph
from lhmst_platform.errors import InputError
from lhmst_platform.trees.strategies import STRATEGIES
from tests.end_to_end.support import CHECKOUT
from tests.end_to_end.test_manual import blocks

SIZES = np.full((40, 2), 100)


@pytest.fixture(scope="module")
def windows():
    """Windows on one plane: their corners, the pairs that overlap in either order, and 1 minus each overlap."""
    random = np.random.default_rng(0)
    corners = random.uniform(0, 600, (40, 2))
    pairs = random.permuted(np.transpose(np.triu_indices(40, 1)), axis=1)
    shared = np.maximum(0, 1 - np.abs(corners[pairs[:, 0]] - corners[pairs[:, 1]]) / 100).prod(axis=1)
    return corners, pairs[shared > 0.02], 1 - shared[shared > 0.02]


def graph_of(corners, pairs):
    homographies = np.tile(np.eye(3), (len(pairs), 1, 1))
    homographies[:, :2, 2] = corners[pairs[:, 0]] - corners[pairs[:, 1]]
    return ImageGraph(SIZES, pairs, homographies)


def test_forests_and_single_link_agree_with_scipy(windows):
    corners, pairs, distances = windows
    graph = graph_of(corners, pairs)
    least = minimum_spanning_tree(coo_array((distances, tuple(pairs.T)), shape=(40, 40)))
    assert np.nansum(graph.forest().distances) == pytest.approx(least.sum())
    assert {np.count_nonzero(graph.forest(strategy.name).parents >= 0) for strategy in STRATEGIES} == {least.nnz}
    labels = graph.single_link(0.7)
    expected = connected_components(least.toarray() * (least.toarray() <= 0.7), directed=False)[1]
    together = (labels[:, None] == labels) & (labels >= 0) | np.eye(40, dtype=bool)
    assert (together == (expected[:, None] == expected)).all()


@pytest.mark.parametrize("strategy", [strategy.name for strategy in STRATEGIES])
def test_a_tree_holds_only_images_that_overlap_its_root(windows, strategy):
    corners, pairs, _ = windows
    root = np.bincount(pairs.ravel()).argmax()
    images = graph_of(corners, pairs).tree(root, strategy, radius=0.9).images
    assert len(images) > 2
    assert ((1 - np.abs(corners[images] - corners[root]) / 100).clip(0).prod(axis=1) > 0.1).all()


def test_matches_with_outliers_give_their_homography():
    random = np.random.default_rng(1)
    points = random.uniform(40, 100, (60, 2))
    moved = np.vstack([points[:45] - (30, 10), random.uniform(0, 100, (15, 2))])
    graph = ImageGraph.from_matches(SIZES, [(5, 2, points, moved), (0, 1, points[:3], moved[:3])]).graph
    assert (graph.a.tolist(), graph.b.tolist(), graph.inliers.tolist()) == ([2], [5], [45])
    assert graph.homography[0] / graph.homography[0, 8] == pytest.approx([1, 0, 30, 0, 1, 10, 0, 0, 1], abs=1e-3)


def test_a_graph_without_edges_has_empty_answers():
    graph = ImageGraph(SIZES[:3], [(0, 1), (2, 1)], [[[1, 0, 500], [0, 1, 0], [0, 0, 1]], np.zeros((3, 3))])
    assert graph.dropped.tolist() == [[0, 1], [2, 1]]
    assert (graph.iconoid_shift(), graph.single_link().tolist(), len(graph.forest().images)) == ([], [-1] * 3, 0)
    assert ImageGraph.from_matches(SIZES, []).tree(1).images.tolist() == [1]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ImageGraph(SIZES, [(0, 40)], [np.eye(3)]), "from 0 to 39"),
        (lambda: ImageGraph(SIZES, [(0, 1), (1, 0)], [np.eye(3)] * 2), "given once"),
        (lambda: ImageGraph(SIZES, [(0, 1)], [np.eye(2)]), r"shape \[1, 3, 3\]"),
        (lambda: ImageGraph(SIZES, [(0, 1)], [np.eye(3) * np.nan]), "NaN"),
        (lambda: ImageGraph(SIZES, [], []).tree(-1), "from 0 to 39"),
        (lambda: ImageGraph(SIZES, [], []).tree(0, "prim"), "Choose from lh_mst"),
        (lambda: ImageGraph.from_colmap(__file__), "not a database"),
    ],
)
def test_wrong_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_the_manual_shows_what_happens():
    examples = "\n".join(blocks(CHECKOUT / "docs" / "graph-api.md", "pycon"))
    results = doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(examples, {}, "graph-api.md", None, 0))
    assert (results.failed, results.attempted > 0) == (0, True)
