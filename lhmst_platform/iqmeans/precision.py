"""Whether float32 is enough for some vectors."""

import numpy as np

from lhmst_platform.iqmeans import tuning

SINGLE, DOUBLE = np.dtype(np.float32), np.dtype(np.float64)
LARGEST_SINGLE = 1e14  # sums of squares stay inside float32
LARGEST_DOUBLE = 1e140  # and inside float64


def working_type(vectors: np.ndarray, largest: float | None = None) -> np.dtype:
    """float32, unless its range or its digits are too few, as with offsets and outliers.

    `largest` is the greatest magnitude among these vectors and any others that they stand for.
    """
    largest = max(-float(vectors.min()), float(vectors.max())) if largest is None else largest
    drawn = np.random.default_rng(0).choice(len(vectors), min(len(vectors), tuning.SPACING_SAMPLE), replace=False)
    sample = np.ascontiguousarray(vectors[np.sort(drawn)], DOUBLE)
    sample = sample[distinct_rows(sample)[0]]
    if largest > LARGEST_SINGLE or len(sample) == 1:  # one value tells nothing of the few that may differ from it
        return DOUBLE
    products = sample @ sample.T
    distances = products.diagonal() + products.diagonal()[:, None] - 2 * products
    np.fill_diagonal(distances, np.inf)
    finest = max(tuning.FINEST_SPACING * largest * vectors.shape[1] ** 0.5, 1 / LARGEST_SINGLE)
    return SINGLE if np.quantile(distances.min(axis=1), tuning.CLOSE_SHARE) >= finest**2 else DOUBLE


def distinct_rows(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One row of each value, in an order that depends on the values alone, and each vector's place among those."""
    values = np.add(vectors, 0, order="C")  # minus zero becomes zero
    keys = values.view(np.dtype((np.void, values.itemsize * values.shape[1])))[:, 0]
    return np.unique(keys, return_index=True, return_inverse=True)[1:]
