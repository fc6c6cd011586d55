import numpy as np
import pytest
from scipy.spatial.distance import cdist

from lhmst_platform.errors import InputError
from lhmst_platform.iqmeans.grid import train_grid


def stretched(count, dims):
    return (np.random.default_rng(0).normal(size=(count, dims)) * np.linspace(3, 1, dims) + 10).astype(np.float32)


def test_cells_are_the_nearest_of_all_word_pairs():
    vectors = stretched(600, 12)
    grid = train_grid(vectors, 7, 8, np.random.default_rng(1))
    codewords = [np.concatenate([first, second]) for first in grid.words[0] for second in grid.words[1]]
    projected = grid.project(vectors)
    np.testing.assert_array_equal(grid.cells(projected), cdist(projected, codewords).argmin(axis=1))


def test_projection_keeps_the_largest_variances_and_balances_them():
    vectors = stretched(4000, 32)
    grid = train_grid(vectors, 4, 16, np.random.default_rng(1))
    np.testing.assert_allclose(grid.projection.T @ grid.projection, np.eye(16), atol=1e-5)
    first, second = (half.var(axis=0, ddof=1).sum() for half in np.hsplit(grid.project(vectors), 2))
    assert first + second == pytest.approx(np.linalg.eigvalsh(np.cov(vectors.T))[16:].sum(), rel=1e-4)
    assert first == pytest.approx(second, rel=0.03)


def test_an_odd_dimension_keeps_distances():
    vectors = stretched(50, 5)
    projected = train_grid(vectors, 3, 6, np.random.default_rng(1)).project(vectors)
    np.testing.assert_allclose(cdist(projected, projected), cdist(vectors, vectors), atol=1e-4)


def test_a_seed_decides_the_grid():
    first, again, other = (train_grid(stretched(300, 8), 9, 8, np.random.default_rng(seed)) for seed in (1, 1, 2))
    assert np.array_equal(first.words, again.words)
    assert not np.array_equal(first.words, other.words)


@pytest.mark.parametrize(("side", "dims", "message"), [(11, 4, "needs as many"), (2, 3, "halves"), (2, 8, "halves")])
def test_impossible_grids_are_refused(side, dims, message):
    with pytest.raises(InputError, match=message):
        train_grid(stretched(10, 4), side, dims, np.random.default_rng(0))
