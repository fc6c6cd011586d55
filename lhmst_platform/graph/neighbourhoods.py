"""What else the ends of a link are linked to: its rivals, and their shared neighbours (Jarvis and Patrick, 1973)."""

from typing import NamedTuple

import numpy as np

from lhmst_platform.numerics.kernels import kernel

_NEAREST = 12  # of each node's links are read, which bounds the cost of a hub


class Neighbourhoods(NamedTuple):
    rivals: np.ndarray  # [2, m]: the heaviest other link of a and of b, or 0
    others: np.ndarray  # [2, m]: the summed weight of their other links
    shared: np.ndarray  # [m]: that of the neighbours which they have in common, each by its lighter link


def neighbourhoods(nodes: int, a: np.ndarray, b: np.ndarray, weights: np.ndarray) -> Neighbourhoods:
    """Weights are above 0. Where a pair has several links the heaviest counts, and a link to oneself does not."""
    found, order = np.zeros((5, len(a))), np.argsort(-weights, kind="stable")
    ends = np.array([a, b], np.int64)
    _read(ends, weights.astype(np.float64), order, np.full((nodes, _NEAREST), -1), np.zeros((nodes, _NEAREST)), found)
    return Neighbourhoods(found[:2], found[2:4], found[4])


@kernel
def _read(
    ends: np.ndarray, weights: np.ndarray, order: np.ndarray, nearest: np.ndarray, held: np.ndarray, found: np.ndarray
) -> None:
    for link in order:
        for end in range(2):
            node, partner = ends[end, link], ends[1 - end, link]
            for slot in range(_NEAREST * (node != partner)):
                if nearest[node, slot] < 0:
                    nearest[node, slot], held[node, slot] = partner, weights[link]
                if nearest[node, slot] == partner:
                    break
    for link in range(len(weights)):
        a, b = ends[0, link], ends[1, link]
        for slot in range(_NEAREST):
            for end in range(2):
                weight = held[ends[end, link], slot] * (nearest[ends[end, link], slot] != ends[1 - end, link])
                found[end, link] = max(found[end, link], weight)
                found[2 + end, link] += weight
            for other in range(_NEAREST):
                if nearest[a, slot] == nearest[b, other]:
                    found[4, link] += min(held[a, slot], held[b, other])
