import numpy as np
import pytest
from scipy.spatial.distance import cdist


@pytest.fixture(scope="session")
def manifold():
    """20,000 points near a curved 6-dimensional sheet in 24 dimensions: like descriptors, they have no gaps."""
    rng = np.random.default_rng(0)
    sheet = np.tanh(rng.normal(size=(20_000, 6)) @ rng.normal(size=(6, 24)) / 2)
    return (sheet + rng.normal(0, 0.03, sheet.shape)).astype(np.float32)


@pytest.fixture(scope="session")
def distortion():
    return lambda vectors, centres: cdist(vectors, centres, "sqeuclidean").min(axis=1).mean()
