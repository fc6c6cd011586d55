import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from lhmst_platform.iqmeans import nearest
from lhmst_platform.iqmeans.nearest import nearest_centres, squared_distances
from lhmst_platform.iqmeans.threads import serially


def assert_exact(vectors, centres):
    labels, distances = nearest_centres(vectors, centres, serially)
    exact = cdist(vectors, centres, "sqeuclidean")
    np.testing.assert_allclose(exact[np.arange(len(vectors)), labels], exact.min(axis=1), rtol=1e-12)
    np.testing.assert_allclose(distances, exact.min(axis=1), rtol=1e-12)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    st.integers(1, 40),
    st.integers(1, 400),
    st.sampled_from([1e-100, 1e-20, 1, 1e30]),
    st.sampled_from([0, 1e3, 1e9, 1e60]),
    st.sampled_from([0.001, 0.1, 0.5, 1]),
    st.integers(0, 99),
)
def test_any_scale_offset_or_outlier_gives_the_result_of_brute_force(dims, count, scale, offset, far_share, seed):
    rng = np.random.default_rng(seed)
    vectors, centres = (
        scale * (rng.normal(size=(rows, dims)) + offset * (rng.random((rows, 1)) < far_share)) for rows in (60, count)
    )
    assert_exact(vectors, centres)
    np.testing.assert_allclose(squared_distances(vectors, centres), cdist(vectors, centres, "sqeuclidean"), rtol=1e-6)


@pytest.mark.parametrize("outlier", [0, 1e7, 1e100])
def test_short_sketches_and_several_tiles_lose_no_nearest_centre(manifold, outlier):
    vectors, centres = manifold[:2500].astype(float), manifold[-2100:].astype(float)
    vectors[0, 0] = centres[0, 0] = outlier
    assert nearest._Bounds(centres, vectors)._sketch.axes.shape[1] <= 12
    assert_exact(vectors, centres)


def test_centres_that_float32_cannot_tell_apart():
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(20, 16)).repeat(10, axis=0) + rng.normal(0, 1e-9, (200, 16))
    assert_exact(rng.normal(size=(3000, 16)), centres)


def test_a_tie_goes_to_the_first_centre():
    vectors, centres = np.random.default_rng(0).integers(2, size=(2, 200, 10))
    np.testing.assert_array_equal(
        nearest_centres(vectors, centres, serially)[0], cdist(vectors, centres).argmin(axis=1)
    )
