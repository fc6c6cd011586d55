"""The probability that a member belongs in its object."""

import numpy as np

from lhmst_platform.clusters.object_links import Links
from lhmst_platform.vision.odds import probability

# A logistic calibration (Platt, 1999). `python -m benchmarks.quality` shows how well it holds.
_BASE = 2.0
_BY_OWN = 0.5  # for each unit of the log-odds of its best link inside the object
_BY_RIVAL = 0.3  # against it, for each unit of those of its best link outside
_RANGE = -3.0, 6.0  # of either: beyond it they say no more


def member_confidence(labels: np.ndarray, links: Links) -> np.ndarray:
    """float32 [nodes]."""
    best = np.full((2, len(labels)), _RANGE[0])
    is_outside = (labels[links.a] != labels[links.b]).astype(np.intp)
    for end in (links.a, links.b):
        np.maximum.at(best, (is_outside, end), np.minimum(links.odds, _RANGE[1]))
    return probability(_BASE + _BY_OWN * best[0] - _BY_RIVAL * best[1]).astype(np.float32)
