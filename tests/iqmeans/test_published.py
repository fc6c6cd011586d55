import heapq

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_normal

from lhmst_platform import IQMeans
from lhmst_platform.iqmeans.cells import CellTable
from lhmst_platform.iqmeans.grid import train_grid
from lhmst_platform.iqmeans.masses import Masses
from lhmst_platform.iqmeans.published import assign_cells
from lhmst_platform.iqmeans.purging import kept_as_published
from lhmst_platform.iqmeans.threads import serially


def plain_assignment(table, centres):
    grid, population = table.grid, dict(zip(table.cells, table.masses.weights, strict=True))
    best = {}
    for centre, halves in enumerate(grid.project(centres).reshape(len(centres), 2, 1, -1)):
        first, second = (cdist(half, words, "sqeuclidean")[0] for half, words in zip(halves, grid.words, strict=True))
        heap = [(first[a] + second[b], a * grid.side + b) for a in first.argsort()[:16] for b in second.argsort()[:16]]
        heapq.heapify(heap)
        seen = 0
        while heap and seen < 5 * table.masses.weights.sum() / len(centres):
            distance, cell = heapq.heappop(heap)
            best[cell] = min(best.get(cell, (np.inf, -1)), (distance, centre))
            seen += population.get(cell, 0)
    return [best.get(cell, (0, -1))[1] for cell in table.cells]


@pytest.mark.parametrize(("side", "count"), [(5, 12), (40, 8), (40, 150)])
def test_the_inverted_search_equals_a_plain_version(manifold, side, count):
    table = CellTable(train_grid(manifold[:2000], side, 24, np.random.default_rng(0)))
    table.add_masses(Masses.of_vectors(manifold[:5000]), serially)
    centres = manifold[-count:]
    assert assign_cells(table, centres, serially).tolist() == plain_assignment(table, centres)


def test_iterations_lower_the_distortion(manifold, distortion):
    first, last = (
        IQMeans(200, algorithm="published", grid_side=64, max_iter=iterations, random_state=0).fit(manifold)
        for iterations in (1, None)
    )
    assert last.n_iter_ == 20
    assert distortion(manifold, last.cluster_centers_) < 0.97 * distortion(manifold, first.cluster_centers_)


@pytest.mark.parametrize("seed", range(5))
def test_purging_equals_the_formula_evaluated_directly(seed):
    rng = np.random.default_rng(seed)
    means, weights, variances = rng.normal(0, 2, (9, 3)), rng.uniform(10, 50, 9), rng.uniform(0.5, 2, 9)

    def product(i, j):
        return weights[i] * weights[j] * multivariate_normal.pdf(means[i], means[j], variances[i] + variances[j])

    kept = []
    for i in np.argsort(-weights):
        if product(i, i) / (product(i, i) + sum(product(i, j) for j in kept)) >= 0.7:
            kept.append(i)
    clusters = Masses(means.astype(np.float32), weights, 3 * variances * weights)
    assert np.flatnonzero(kept_as_published(clusters, 0.7, rng, serially)).tolist() == sorted(kept)
