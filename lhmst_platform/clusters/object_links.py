"""The evidence that two images show one object."""

from typing import NamedTuple

import numpy as np

# From the most trusted to the least. They are also the words in `links.kind` and in `joined_by`.
KINDS = ("edge", "geometry", "embedding")
EDGE, GEOMETRY, EMBEDDING = range(len(KINDS))


class Links(NamedTuple):
    """Pairs of nodes, by (a, b), with a < b. The last four are 0 where they are unknown."""

    a: np.ndarray
    b: np.ndarray
    kind: np.ndarray  # a position in KINDS
    odds: np.ndarray  # the log-odds of one object
    inliers: np.ndarray
    agreement: np.ndarray
    cosine: np.ndarray
    is_near_copy: np.ndarray

    def where(self, chosen: np.ndarray) -> "Links":
        return Links(*(values[chosen] for values in self))
