import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from benchmarks.iq_means_vectors import mixture
from lhmst_platform import IQMeans


@pytest.mark.parametrize(
    ("dims", "separation", "algorithm"), [(128, 1, "auto"), (128, 5, "auto"), (128, 1, "grid"), (3, 60, "auto")]
)
def test_from_five_times_too_many_it_finds_the_true_number(dims, separation, algorithm):
    vectors, truth = mixture(20, 3000, dims, separation, np.random.default_rng(0))
    model = IQMeans(100, dynamic=True, algorithm=algorithm, grid_side=128, random_state=0).fit(vectors)
    assert 19 <= model.n_clusters_ <= 21
    assert adjusted_rand_score(truth, model.predict(vectors)) > 0.98


@pytest.mark.parametrize("dims", [1, 2, 128])
def test_one_gaussian_is_one_cluster(dims):
    vectors = np.random.default_rng(0).normal(size=(2000, dims))
    assert IQMeans(20, dynamic=True, random_state=0).fit(vectors).n_clusters_ == 1


@pytest.mark.parametrize("algorithm", ["auto", "published"])
def test_a_higher_tau_leaves_fewer_clusters(manifold, algorithm):
    counts = [
        IQMeans(100, dynamic=True, tau=tau, algorithm=algorithm, grid_side=64, max_iter=4, random_state=0)
        .fit(manifold[:3000, :4])
        .n_clusters_
        for tau in (0.5, 0.57, 0.9)
    ]
    assert counts[0] > counts[1] > counts[2]


@pytest.mark.parametrize("algorithm", ["auto", "grid", "published"])
@pytest.mark.parametrize(("vectors", "expected"), [([[1, 2]], 1), ([[1, 2]] * 9, 1), ([[1, 2], [5, 5]] * 9, 2)])
def test_fewer_distinct_vectors_than_the_start(algorithm, vectors, expected):
    assert IQMeans(50, dynamic=True, algorithm=algorithm, random_state=0).fit(vectors).n_clusters_ == expected
