"""Connected components, by union-find with path halving (Tarjan and van Leeuwen, 1984)."""

import numpy as np

from lhmst_platform.numerics.kernels import kernel


def component_leaders(nodes: int, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """int32 [nodes]: for each node, the smallest node that the links (a, b) connect it to."""
    leaders = np.arange(nodes, dtype=np.int32)
    join(leaders, leaders[a], leaders[b])  # the look-up checks the bounds, which the kernel does not
    return leaders


def join(leaders: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Add the links (a, b) in order to the components that `leaders` name. Marks those that join two. All are int32."""
    joins = np.empty(len(a), bool)
    _join(a, b, leaders, joins)
    return joins


@kernel
def _join(a: np.ndarray, b: np.ndarray, leaders: np.ndarray, joins: np.ndarray) -> None:
    """It leaves each node pointing at the smallest node of its component."""
    for edge in range(len(a)):
        low, high = a[edge], b[edge]
        while leaders[low] != low:
            leaders[low] = leaders[leaders[low]]
            low = leaders[low]
        while leaders[high] != high:
            leaders[high] = leaders[leaders[high]]
            high = leaders[high]
        joins[edge] = low != high
        if low > high:
            low, high = high, low
        leaders[high] = low
    for node in range(len(leaders)):
        leaders[node] = leaders[leaders[node]]
