import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from llvmlite.binding import get_host_cpu_features
from scipy.spatial.distance import cdist

from lhmst_platform.iqmeans.search import search_all, search_groups
from lhmst_platform.iqmeans.shortlists import nearby_centres
from lhmst_platform.iqmeans.threads import serially


def every_row(vectors):
    return np.arange(len(vectors), dtype=np.int32)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(1, 300), st.integers(1, 40), st.integers(1, 40), st.sampled_from([1e-9, 1, 1e9]), st.integers(0, 99))
def test_each_group_finds_a_listed_centre_within_the_rounding_error(dims, count, listed, scale, seed):
    rng = np.random.default_rng(seed)
    origins = rng.normal(0, 50 * scale, (3, dims)).astype(np.float32)
    offsets = np.array([0, count, count, 2 * count + 1])
    groups = np.repeat(range(3), np.diff(offsets))
    rows = rng.permutation(len(groups)).astype(np.int32)
    points = np.empty((len(rows), dims), np.float32)
    points[rows] = origins[groups] + rng.normal(0, scale, points.shape)
    centres = (origins.repeat(listed, axis=0) + rng.normal(0, scale, (3 * listed, dims))).astype(np.float32)
    shortlists = rng.permuted(every_row(centres).reshape(3, listed), axis=1)
    factors = rng.uniform(0.5, 1, shortlists.shape).astype(np.float32)

    nearest, scores = search_groups(points, rows, offsets, origins, centres, shortlists, factors)

    for row, group, centre, score in zip(rows, groups, nearest, scores, strict=True):
        exact = cdist(points[[row]], centres[shortlists[group]], "sqeuclidean")[0] * factors[group]
        error = 0.05 * cdist(origins[[group]], [points[row], *centres[shortlists[group]]], "sqeuclidean").max()
        assert exact[list(shortlists[group]).index(centre)] <= exact.min() + error
        assert abs(score - exact.min()) <= error


@pytest.mark.parametrize("dims", [1, 8, 9, 128, 1000, 1083, 8192, 16_384])
def test_parallel_vectors_of_equal_coordinates_do_not_overflow(dims):
    vectors = np.array([np.ones(dims), -np.ones(dims)], np.float32)
    nearest, _ = search_all(vectors, every_row(vectors), vectors[::-1].copy())
    assert nearest.tolist() == [1, 0]


def test_rounding_costs_almost_no_distortion(manifold, distortion):
    points, centres = manifold[:2000], manifold[-100:]
    nearest, _ = search_all(points, every_row(points), centres)
    assert np.square(points - centres[nearest]).sum(axis=1).mean() < 1.001 * distortion(points, centres)


def test_short_lists_are_exact_when_the_pool_holds_every_centre(manifold):
    centres = manifold[:150]
    shortlists = nearby_centres(centres, 16, np.random.default_rng(0), serially)
    distances = cdist(centres, centres)
    np.testing.assert_allclose(np.take_along_axis(distances, shortlists, 1), np.sort(distances)[:, :16], rtol=1e-4)


def test_short_lists_from_regions_hold_most_true_neighbours(manifold):
    centres = manifold[:3000]
    shortlists = nearby_centres(centres, 32, np.random.default_rng(0), serially)
    true = cdist(centres, centres).argsort(axis=1)[:, :32]
    assert (true[:, :, None] == shortlists[:, None]).any(axis=2).mean() > 0.9


@pytest.mark.slow
@pytest.mark.parametrize("features", ["", "+avx2"])
def test_a_processor_with_narrower_vectors_finds_the_same_centres(manifold, tmp_path, features):
    if features and not get_host_cpu_features().get("avx512bw"):
        pytest.skip("this processor has nothing wider than AVX2")
    vectors = manifold[:500]
    np.save(tmp_path / "vectors.npy", vectors)
    script = (
        "import numpy as np; from lhmst_platform.iqmeans.search import search_all; v = np.load('vectors.npy');"
        "np.save('nearest.npy', search_all(v, np.arange(500, dtype=np.int32), v[:50] / 2)[0])"
    )
    environment = {
        **os.environ,
        "NUMBA_CPU_NAME": "generic",
        "NUMBA_CPU_FEATURES": features,
        "NUMBA_CACHE_DIR": str(tmp_path),
    }
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, check=True)
    here, _ = search_all(vectors, every_row(vectors), vectors[:50] / 2)
    np.testing.assert_array_equal(np.load(tmp_path / "nearest.npy"), here)
