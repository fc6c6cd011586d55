from itertools import combinations
from statistics import mean

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lhmst_platform.evaluation.scores import ALONE, bcubed, pairwise

groups = st.sampled_from([ALONE, 0, 1, 2, 2**63 - 1])
groupings = st.lists(st.tuples(groups, groups), min_size=1, max_size=25).map(lambda items: np.array(items).T)


def group_of(item, grouping):
    return {item} if grouping[item] == ALONE else set(np.flatnonzero(grouping == grouping[item]))


def test_a_hand_solved_case():
    truth, found = np.array([0, 0, 0, 1, ALONE]), np.array([7, 7, ALONE, 7, ALONE])
    assert pairwise(truth, found) == pytest.approx((1 / 3, 1 / 3, 1 / 3))
    assert bcubed(truth, found) == pytest.approx((11 / 15, 11 / 15, 11 / 15))


@given(groupings)
def test_pairwise_equals_counting_every_pair(both):
    true, found = ({(a, b) for a, b in combinations(range(len(g)), 2) if g[a] == g[b] != ALONE} for g in both)
    right = len(true & found)
    expected = (right / len(found), right / len(true), 2 * right / (len(true) + len(found))) if right else (0, 0, 0)
    assert pairwise(*both) == pytest.approx(expected)


@given(groupings)
def test_bcubed_equals_its_definition(both):
    own = [(group_of(item, both[0]), group_of(item, both[1])) for item in range(both.shape[1])]
    precision = mean(len(true & found) / len(found) for true, found in own)
    recall = mean(len(true & found) / len(true) for true, found in own)
    assert bcubed(*both) == pytest.approx((precision, recall, 2 / (1 / precision + 1 / recall)))
