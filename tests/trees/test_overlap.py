import numpy as np
import pytest

from lhmst_platform.graph.growth import Grower
from lhmst_platform.graph.overlap import edge_distances
from lhmst_platform.trees.strategies import LimitedHorizonMst
from tests.trees.graphs import graph_from, wall_graph
from tests.trees.reference import Reference

WHOLE = [0, 0, 100, 100]


def distance(homography, box_a=WHOLE, box_b=WHOLE):
    return edge_distances(*(np.array([row]) for row in (homography, box_a, box_b, [100, 100], [100, 100])))[0]


def turning(angle):
    cos, sin = np.cos(angle), np.sin(angle)
    return [cos, -sin, 50 - 50 * cos + 50 * sin, sin, cos, 50 - 50 * sin - 50 * cos, 0, 0, 1]


@pytest.mark.parametrize(
    ("homography", "expected"),
    [
        ([1, 0, 0, 0, 1, 0, 0, 0, 1], 0),
        ([1, 0, 30, 0, 1, 0, 0, 0, 1], 0.3),
        ([2, 0, 0, 0, 2, 0, 0, 0, 1], 0.75),
        ([-1, 0, 0, 0, -1, 0, 0, 0, -2], 0.75),
        (turning(np.pi), 0),
        (turning(np.pi / 4), 3 - 2 * 2**0.5),  # a regular octagon is left
    ],
)
def test_solved_by_hand(homography, expected):
    assert distance(homography) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(
    "refused",
    [
        {"homography": [1, 0, 0, 0, 1, 0, -0.02, 0, 1]},
        {"homography": [1, 0, 0, 0, 1, 0, 0.02, 0, 1]},
        {"homography": [1, 0, 100, 0, 1, 0, 0, 0, 1]},
        {"homography": [0] * 9},
        {"homography": [np.nan] * 9},
        {"homography": turning(0), "box_a": [10, 10, 10, 90]},
    ],
    ids=["folds a", "folds b", "apart", "singular", "NaN", "no area"],
)
def test_refused(refused):
    assert np.isnan(distance(**refused))


def test_a_mirror_image_overlaps_whole():
    assert distance(homography=[-1, 0, 100, 0, 1, 0, 0, 0, 1]) == 0


def test_equals_plain_clipping_whatever_the_other_rows():
    graph = wall_graph(0, 30)
    reference = Reference(graph)
    for edge, (a, b) in enumerate(zip(graph.a, graph.b, strict=True)):
        expected = reference.distance(reference.carried(reference.start(a), a, b), a, b)
        assert graph.distance[edge] == pytest.approx(expected, abs=1e-9)
        alone = (values[[edge]] for values in (graph.homography, graph.box_a, graph.box_b))
        assert edge_distances(*alone, graph.sizes[[a]], graph.sizes[[b]])[0] == graph.distance[edge]


def chain(homographies):
    pairs = [(node, node + 1) for node in range(len(homographies))]
    graph = graph_from([(100, 100)] * (len(pairs) + 1), pairs, homographies, *[[WHOLE] * len(pairs)] * 2)
    return Grower(graph, LimitedHorizonMst()).tree(0, 1).root_distances


def test_the_distance_falls_again_after_zooming_out_and_in():
    assert chain([[1, 0, 0, 0, 1, 0, 0, 0, 2], [2, 0, 0, 0, 2, 0, 0, 0, 1]]) == pytest.approx([0, 0.75, 0])


def test_thousands_of_small_turns_leave_the_inscribed_circle():
    distances = chain([np.multiply(turning(0.01), 1000)] * 3000)
    assert len(distances) == 3001
    assert distances[-1] == pytest.approx(1 - np.pi / 4, abs=0.03)
