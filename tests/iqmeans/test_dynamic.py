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


@pytest.mark.parametrize(("dims", "separation"), [(2, 50), (64, 2)])
def test_a_few_gaussians_are_found_from_far_too_many(dims, separation):
    vectors, truth = mixture(3, 4000, dims, separation, np.random.default_rng(0))
    assert adjusted_rand_score(truth, IQMeans(200, dynamic=True, random_state=0).fit_predict(vectors)) > 0.99


def test_without_gaps_k_falls_smoothly_with_tau_and_no_cluster_swallows_the_rest(manifold):
    usual, strict = (
        IQMeans(200, dynamic=True, tau=tau, max_iter=2, random_state=0).fit(manifold[:4000]) for tau in (0.6, 0.8)
    )
    assert [usual.n_clusters_at(0.6), usual.n_clusters_at(0.8)] == [usual.n_clusters_, strict.n_clusters_]
    counts = np.array([usual.n_clusters_at(tau) for tau in np.arange(0.3, 0.96, 0.05)])
    assert np.all(np.diff(counts) < 0) and np.all(counts[:-1] < 2 * counts[1:])
    assert counts[0] > 3 * counts[-1]
    assert np.bincount(usual.labels_).max() < 0.05 * 4000


def test_islands_in_a_crowd_without_gaps_stay_whole(manifold):
    islands, truth = mixture(5, 600, 24, 30, np.random.default_rng(0))
    model = IQMeans(300, dynamic=True, random_state=0).fit(np.vstack([islands / 4, manifold[:4000]]))
    assert adjusted_rand_score(truth, model.labels_[:600]) == 1
    assert len(set(model.labels_[600:])) > 30


def test_max_share_lets_a_large_island_of_any_shape_stay_whole(manifold):
    vectors = np.vstack([manifold[:1500], manifold[1500:3000] + 10])
    assert IQMeans(150, dynamic=True, max_share=0.6, random_state=0).fit(vectors).n_clusters_ == 2


def test_the_published_rule_purges_more_at_a_higher_tau(manifold):
    options = {"dynamic": True, "algorithm": "published", "grid_side": 64, "max_iter": 4, "random_state": 0}
    counts = [IQMeans(100, tau=tau, **options).fit(manifold[:3000, :4]).n_clusters_ for tau in (0.5, 0.57, 0.9)]
    assert counts[0] > counts[1] > counts[2]


@pytest.mark.parametrize("algorithm", ["auto", "grid", "published"])
@pytest.mark.parametrize(("vectors", "expected"), [([[1, 2]], 1), ([[1, 2]] * 9, 1), ([[1, 2], [5, 5]] * 9, 2)])
def test_fewer_distinct_vectors_than_the_start(algorithm, vectors, expected):
    assert IQMeans(50, dynamic=True, algorithm=algorithm, random_state=0).fit(vectors).n_clusters_ == expected
