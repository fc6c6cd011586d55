"""How well two groupings of the same items agree. Each is an array of group numbers, where ALONE is in no group."""

from typing import NamedTuple

import numpy as np

ALONE = -1


class Scores(NamedTuple):
    precision: float
    recall: float
    f1: float


def pairwise(truth: np.ndarray, found: np.ndarray) -> Scores:
    """Over pairs of items that share a group, so large groups count most. A share of no pairs is 0."""
    true_pairs, found_pairs, right_pairs = (int((sizes - 1).sum()) for sizes in _group_sizes(truth, found))
    return _scores(right_pairs / max(found_pairs, 1), right_pairs / max(true_pairs, 1))


def bcubed(truth: np.ndarray, found: np.ndarray) -> Scores:
    """The mean, over one or more items, of the precision and recall of the item's own group."""
    true_sizes, found_sizes, shared_sizes = _group_sizes(truth, found)
    return _scores(float(np.mean(shared_sizes / found_sizes)), float(np.mean(shared_sizes / true_sizes)))


def _group_sizes(truth: np.ndarray, found: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each item, the size of its true group, of its found group, and of their intersection."""
    true_groups, true_sizes = _numbered(truth)
    found_groups, found_sizes = _numbered(found)
    return true_sizes, found_sizes, _numbered(true_groups * len(found) + found_groups)[1]


def _numbered(groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each item's group, numbered from 0 with a number of its own for a lone item, and that group's size."""
    apart = np.where(groups == ALONE, -1 - np.arange(len(groups)), groups)
    _, numbers, sizes = np.unique(apart, return_inverse=True, return_counts=True)
    return numbers, sizes[numbers]


def _scores(precision: float, recall: float) -> Scores:
    return Scores(precision, recall, 2 * precision * recall / (precision + recall) if precision else 0.0)
