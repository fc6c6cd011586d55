"""The probability that a member belongs in its object."""

import numpy as np

from lhmst_platform.clusters.object_links import Links
from lhmst_platform.vision.odds import probability

# A logistic calibration (Platt, 1999). `python -m benchmarks.quality` shows how well it holds.
_BASE = 3.4
_BY_RIVAL = 0.5  # against it, for each unit of the log-odds of its best link outside the object
_RIVALS = -3.0, 6.0  # beyond these they say no more
_BY_DENSITY = 2.1  # for each unit of the logarithm of the share of the other members that it is linked to
_MOST_MATES = 8  # no image is compared with all of a large object


def member_confidence(labels: np.ndarray, links: Links) -> np.ndarray:
    """float32 [nodes]."""
    rival, linked = np.full(len(labels), _RIVALS[0]), np.full(len(labels), 0.1)
    is_inside = labels[links.a] == labels[links.b]
    for end in (links.a, links.b):
        np.maximum.at(rival, end[~is_inside], np.minimum(links.odds[~is_inside], _RIVALS[1]))
        np.add.at(linked, end[is_inside], probability(links.odds[is_inside]))
    density = linked / np.minimum(np.bincount(labels)[labels] - 0.9, _MOST_MATES)
    return probability(_BASE - _BY_RIVAL * rival + _BY_DENSITY * np.log(density)).astype(np.float32)
