import pickle
import tracemalloc

import numpy as np
import pytest

from lhmst_platform import IQMeans
from lhmst_platform.errors import InputError
from lhmst_platform.iqmeans.cells import CellTable, Encoder
from lhmst_platform.iqmeans.grid import train_grid
from lhmst_platform.iqmeans.masses import Masses
from lhmst_platform.iqmeans.threads import serially


@pytest.fixture(scope="module")
def grid(manifold):
    return train_grid(manifold[:3000], 40, 24, np.random.default_rng(0))


def table_of(grid, *chunks):
    table = CellTable(grid)
    for chunk in chunks:
        table.add_masses(Masses.of_vectors(chunk), serially)
    return table


def test_merged_cells_hold_the_count_mean_and_scatter_of_their_vectors(manifold, grid):
    table = table_of(grid, manifold[:700], manifold[700:1500])
    table.merge(pickle.loads(pickle.dumps(table_of(grid, manifold[1500:4000]))))
    cells = Encoder(grid).cells(manifold[:4000])
    assert sorted(table.cells) == sorted(set(cells))
    for cell, mean, weight, scatter in zip(table.cells, *table.masses, strict=True):
        vectors = manifold[:4000][cells == cell]
        assert weight == len(vectors)
        np.testing.assert_allclose(mean, vectors.mean(axis=0), atol=1e-5)
        assert scatter == pytest.approx(np.square(vectors - mean).sum(), rel=1e-4, abs=1e-6)


@pytest.mark.parametrize("side", [40, 700])
def test_the_encoder_mostly_finds_the_exact_cell(manifold, side):
    grid = train_grid(manifold[:3000], side, 24, np.random.default_rng(0))
    assert np.mean(Encoder(grid).cells(manifold) == grid.cells(grid.project(manifold))) > 0.9


def test_partial_fit_equals_fit_however_chunks_are_cut_or_results_are_read(manifold, grid):
    options = {"n_clusters": 30, "algorithm": "grid", "grid": grid, "max_iter": 3, "random_state": 0}
    model = IQMeans(**options).partial_fit(manifold[:5000])
    early = model.cluster_centers_
    model = pickle.loads(pickle.dumps(model)).partial_fit(manifold[:0]).partial_fit(np.array_split(manifold[5000:], 3))
    np.testing.assert_array_equal(model.cluster_centers_, IQMeans(**options).fit(manifold).cluster_centers_)
    assert not np.array_equal(model.cluster_centers_, early)


def test_workers_that_saw_different_regions_merge_into_the_whole(manifold, grid, distortion):
    left = manifold[:, 0] < 0
    whole, merged, *workers = (IQMeans(30, algorithm="grid", grid=grid, random_state=0) for _ in range(4))
    for worker, part in zip(workers, (manifold[left], manifold[~left]), strict=True):
        merged.merge(pickle.loads(pickle.dumps(worker.partial_fit(part))))
    expected = distortion(manifold, whole.fit(manifold).cluster_centers_)
    assert distortion(manifold, merged.cluster_centers_) == pytest.approx(expected, rel=0.02)
    assert distortion(manifold, workers[0].cluster_centers_) > 1.1 * expected


def test_merging_needs_one_grid(manifold, grid):
    ours = IQMeans(grid=grid).partial_fit(manifold[:100])
    other_grid = grid._replace(words=grid.words + 1)
    for other in (IQMeans(), IQMeans().partial_fit(manifold), IQMeans(grid=other_grid).partial_fit(manifold[:100])):
        with pytest.raises(InputError, match="same `grid`"):
            ours.merge(other)


def test_a_grid_must_suit_the_vectors_and_the_budget(manifold, grid):
    with pytest.raises(InputError, match="24 dimensions, and these have 3"):
        IQMeans(grid=grid).fit(manifold[:, :3])
    with pytest.raises(InputError, match="and not 100000"):
        IQMeans(algorithm="grid", grid_side=100_000).fit(manifold)


def test_a_bad_chunk_leaves_the_stream_as_it_was():
    model = IQMeans(1).partial_fit([[1.0], [3.0]])
    with pytest.raises(InputError, match="NaN"):
        model.partial_fit([[50.0], [np.nan]])
    assert model.partial_fit([[5.0]]).cluster_centers_.tolist() == [[3]]


def test_a_chunks_array_may_be_reused():
    chunk, model = np.zeros((4, 1), np.float32), IQMeans(1)
    for value in (1, 5):
        chunk[:] = value
        model.partial_fit(chunk)
    assert model.cluster_centers_[0, 0] == pytest.approx(3)


def test_partial_fit_goes_on_from_fit():
    model = IQMeans(2, random_state=0).fit([[0], [2], [4], [100]]).partial_fit([[6], [102]])
    assert sorted(model.cluster_centers_[:, 0]) == pytest.approx([3, 101])
    assert model.inertia_ == pytest.approx(22)
    assert model.labels_.tolist() == model.predict([[6], [102]]).tolist()


@pytest.mark.parametrize("order", ["shuffled", "sorted"])
def test_beyond_the_budget_a_second_reading_recovers_what_cells_lose(manifold, distortion, order):
    vectors = manifold if order == "shuffled" else manifold[manifold[:, 0].argsort()]
    in_memory, once, twice = (
        IQMeans(100, algorithm=algorithm, memory_mb=memory, max_iter=6, random_state=0).fit(vectors)
        for algorithm, memory in [("auto", 100), ("grid", 1.5), ("auto", 1.5)]
    )
    assert in_memory.grid_ is None
    assert not hasattr(twice, "labels_")
    best, blurred, refined = (distortion(vectors, model.cluster_centers_) for model in (in_memory, once, twice))
    assert refined < min(blurred, 1.04 * best)


@pytest.mark.parametrize("algorithm", ["auto", "grid"])
@pytest.mark.parametrize("spoil", ["offset", "far groups", "early outlier", "late outlier"])
def test_cells_keep_the_digits_that_the_vectors_need(manifold, distortion, algorithm, spoil):
    vectors = manifold[:6000, :6].astype(float)
    if spoil.endswith("outlier"):
        vectors[0 if spoil == "early outlier" else -1, 0] = 1e37
    else:
        vectors[:: 1 if spoil == "offset" else 2] += 1.7e9
    in_memory = IQMeans(20, n_init=1, random_state=0).fit(vectors)
    streamed = IQMeans(20, algorithm=algorithm, memory_mb=0.7, n_init=1, random_state=0).fit(np.split(vectors, 12))
    assert streamed.grid_ is not None
    usual = vectors[1:-1]  # a late outlier shares its cell, and so blurs its own centre
    assert distortion(usual, streamed.cluster_centers_) < 1.1 * distortion(usual, in_memory.cluster_centers_)


@pytest.mark.parametrize("options", [{}, {"algorithm": "grid"}, {"memory_mb": 0.1}])
def test_streams_weigh_their_vectors(options):
    vectors, weights = np.random.default_rng(0).normal(size=(2000, 2)), np.zeros(2000)
    weights[vectors[:, 0] > 0] = 0.25
    weights[vectors[:, 1] > 1] = 3
    model = IQMeans(1, random_state=0, **options)
    for half in (slice(1000), slice(1000, None)):
        model.partial_fit(vectors[half], sample_weight=weights[half])
    expected = np.average(vectors, axis=0, weights=weights)
    np.testing.assert_allclose(model.cluster_centers_[0], expected, atol=1e-4)
    np.testing.assert_allclose(model.refine(vectors, weights).cluster_centers_[0], expected, atol=0.1)


@pytest.mark.slow
@pytest.mark.parametrize(("chunks", "form"), [(4, np.concatenate), (40, np.concatenate), (20, list), (200, iter)])
def test_a_fit_allocates_no_more_than_its_budget(chunks, form):
    rng = np.random.default_rng(0)
    distinct = [rng.integers(256, size=(10_000, 128), dtype=np.uint8) for _ in range(20)]
    IQMeans(200, memory_mb=8, max_iter=3).fit(distinct[:2])  # the compiler's memory is no part of a budget
    source = form([distinct[chunk % 20] for chunk in range(chunks)])
    tracemalloc.start()
    model = IQMeans(500, memory_mb=64, n_jobs=2, random_state=0).fit(source)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert model.n_clusters_ == 500
    assert peak < 64 * 2**20
