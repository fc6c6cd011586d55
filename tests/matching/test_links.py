"""How a link is judged beside the others of its two images, and the kernels under that against plain versions."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lhmst_platform.graph.neighbourhoods import neighbourhoods
from lhmst_platform.matching.links import AlignedPairs, Cosines, link_odds, two_nearest
from lhmst_platform.vision.odds import Cues, both, probability

GOOD = Cues(60, 9, 2, 5, 1, 0.2, 0, 0.35, 0.3, 0.7, 0.12, 0.9, 0.5, 0.2, 0, False)
FAINT = GOOD._replace(inliers=16, evidence=2, agreement=0.15, attainable=0.45, colour_agreement=0.2)
WHOLE, LEFT, RIGHT = (0, 0, 1, 1), (0, 0, 0.45, 1), (0.55, 0, 1, 1)


def pair(a, b, cues=GOOD, box_a=WHOLE):
    return a, b, cues, (box_a, WHOLE)


def clique(images):
    return [pair(a, b) for a, b in combinations(images, 2)]


def odds_of_last(pairs, cosines=None):
    a, b, cues, boxes = map(np.array, zip(*pairs, strict=True))
    aligned = AlignedPairs(a, b, Cues(*cues.T), np.full(len(a), 0.7), boxes.transpose(1, 0, 2))
    return link_odds(20, aligned, cosines)[-1]


def test_a_bridge_between_two_objects_is_unlikely_and_the_same_link_inside_one_is_not():
    assert odds_of_last([*clique(range(4)), *clique(range(4, 8)), pair(0, 4)]) < 0 < odds_of_last(clique(range(4)))


def test_a_faint_link_counts_for_more_when_its_images_have_no_other():
    crowd = [pair(a, b, FAINT) for a, b in combinations(range(4), 2)]
    assert odds_of_last(crowd[-1:]) > odds_of_last(crowd) + 1


def test_near_copies_are_no_rivals():
    copy = pair(0, 1, GOOD._replace(inliers=900, agreement=0.95, overall=0.95, in_place=1))
    assert odds_of_last([copy, pair(1, 2, FAINT)]) == odds_of_last([pair(1, 2, FAINT)])


def test_a_second_object_beside_the_first_counts_for_less():
    def second(box):
        first = [pair(0, b, GOOD._replace(inliers=90), LEFT) for b in range(1, 4)]
        return odds_of_last([*clique(range(1, 4)), *first, pair(0, 4, box_a=box)])

    assert second(RIGHT) < 0 < second(LEFT)


def test_a_cosine_counts_by_how_it_stands_among_the_images_own():
    def among_others(cosine, others):
        node, neighbour = np.array([0, 0, 1, 1]), np.array([1, 2, 0, 2])
        return odds_of_last(
            [pair(0, 1, FAINT)], Cosines(np.array([cosine]), node, neighbour, np.tile([cosine, others], 2))
        )

    assert among_others(0.6, 0.35) > among_others(0.8, 0.8) > among_others(0.6, 0.85)


def test_both_multiplies_probabilities():
    first, second = np.random.default_rng(0).normal(0, 5, (2, 100))
    assert probability(both(first, second)) == pytest.approx(probability(first) * probability(second))


@settings(max_examples=30)
@given(st.integers(0, 10**6))
def test_neighbourhoods_equal_a_dense_matrix(seed):
    rng = np.random.default_rng(seed)
    (a, b), weights, dense = rng.integers(0, 10, (2, 30)), rng.random(30), np.zeros((10, 10))
    np.maximum.at(dense, (np.append(a, b), np.append(b, a)), np.tile(weights * (a != b), 2))
    rows = np.array([dense[a] * (np.arange(10) != b[:, None]), dense[b] * (np.arange(10) != a[:, None])])
    found = neighbourhoods(10, a, b, weights)
    assert found.rivals == pytest.approx(rows.max(axis=2))
    assert found.others == pytest.approx(rows.sum(axis=2))
    assert found.shared == pytest.approx(rows.min(axis=0).sum(axis=1))


@settings(max_examples=30)
@given(st.integers(0, 10**6))
def test_the_two_nearest_groups_equal_a_sort(seed):
    rng = np.random.default_rng(seed)
    (node, group), cosine, own = rng.integers(0, 6, (2, 25)), rng.choice([0.4, 0.6, 0.8], 25), rng.integers(0, 6, 6)
    for each, found in enumerate(zip(*two_nearest(node, group, cosine, own), strict=True)):
        best = [cosine[(node == each) & (group == other)].max(initial=0.3) for other in range(6) if other != own[each]]
        assert list(found) == sorted(best)[:-3:-1]
