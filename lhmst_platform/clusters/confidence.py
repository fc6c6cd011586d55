"""The probability that a member belongs in its object."""

import numpy as np

from lhmst_platform.clusters.object_links import Links
from lhmst_platform.vision.odds import probability

# A logistic calibration (Platt, 1999). `python -m benchmarks.quality` shows how well it holds.
_BASE = 2.5
_BY_OWN = 0.2  # for each unit of the log-odds of its best link inside the object
_BY_RIVAL = 0.55  # against it, for each unit of those of its best link outside
_RANGE = -3.0, 6.0  # of either: beyond it they say no more
_BY_DENSITY = 2.2  # for each unit of the logarithm of the share of the other members that it is linked to
_MOST_MATES = 8  # no image is compared with all of a large object


def member_confidence(labels: np.ndarray, links: Links) -> np.ndarray:
    """float32 [nodes]."""
    best, linked = np.full((2, len(labels)), _RANGE[0]), np.full(len(labels), 0.1)
    is_outside = (labels[links.a] != labels[links.b]).astype(np.intp)
    for end in (links.a, links.b):
        np.maximum.at(best, (is_outside, end), np.minimum(links.odds, _RANGE[1]))
        np.add.at(linked, end, probability(links.odds) * (1 - is_outside))
    density = linked / np.minimum(np.bincount(labels)[labels] - 0.9, _MOST_MATES)
    odds = _BASE + _BY_OWN * best[0] - _BY_RIVAL * best[1] + _BY_DENSITY * np.log(density)
    return probability(odds).astype(np.float32)
