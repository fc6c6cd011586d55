import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from benchmarks.iq_means_varied import judge, varied_problems
from lhmst_platform import IQMeans
from lhmst_platform.errors import InputError

ALGORITHMS = ["auto", "grid", "published"]


def test_a_hand_solved_case():
    model = IQMeans(2, random_state=0).fit([[0, 0], [0, 2], [10, 0], [10, 4]])
    np.testing.assert_allclose(sorted(model.cluster_centers_.tolist()), [[0, 1], [10, 2]], atol=1e-6)
    assert model.inertia_ == pytest.approx(10)
    assert model.score([[0, 0], [13, 6]]) == pytest.approx(-26)


@pytest.mark.parametrize(("algorithm", "allowed"), [("auto", 1.0), ("grid", 1.02)])
def test_distortion_against_lloyds_algorithm(manifold, distortion, algorithm, allowed):
    lloyd = KMeans(300, init="random", n_init=1, max_iter=20, random_state=0).fit(manifold)
    model = IQMeans(300, algorithm=algorithm, max_iter=20, shortlist=64, grid_side=200, random_state=0).fit(manifold)
    assert model.cluster_centers_.shape == (300, 24)
    assert distortion(manifold, model.cluster_centers_) < allowed * distortion(manifold, lloyd.cluster_centers_)


@pytest.mark.parametrize("seed", range(3))
def test_separate_blobs_are_found_one_each(seed):
    vectors, truth = make_blobs(8000, 16, centers=200, random_state=seed)
    assert adjusted_rand_score(truth, IQMeans(200, random_state=seed).fit_predict(vectors)) == 1


def test_a_far_outlier_does_not_blur_the_rest():
    vectors, truth = make_blobs(2000, 8, centers=20, cluster_std=0.3, random_state=0)
    labels = IQMeans(21, random_state=0).fit_predict(np.vstack([vectors, np.full(8, 1e6)]))
    assert adjusted_rand_score([*truth, 20], labels) == 1


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.integers(1, 400), st.integers(1, 7), st.floats(0, 1), st.integers(1, 30), st.integers(0, 3), st.integers(0, 99)
)
def test_centres_are_the_means_of_as_many_clusters_as_asked(count, dims, share, values, passes, seed):
    vectors = np.random.default_rng(seed).integers(values, size=(count, dims))
    clusters = max(1, round(share * len(np.unique(vectors, axis=0))))
    model = IQMeans(clusters, max_iter=passes, shortlist=8, random_state=seed).fit(vectors)
    means = np.array([vectors[model.labels_ == label].mean(axis=0) for label in range(clusters)])
    np.testing.assert_allclose(model.cluster_centers_, means, atol=1e-3)
    assert model.inertia_ == pytest.approx(np.square(vectors - means[model.labels_]).sum(), rel=1e-3, abs=1e-2)


def test_every_pass_lowers_the_inertia(manifold):
    inertias = [IQMeans(200, max_iter=passes, random_state=0).fit(manifold[:5000]).inertia_ for passes in range(5)]
    assert np.all(np.diff(inertias) < 0)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("problem", list(varied_problems(1000, seed=0)), ids=lambda problem: problem.name)
def test_on_varied_data_predict_is_exact_and_fit_is_as_good_as_kmeans(problem):
    outcome = judge(problem, seed=0)
    assert outcome.wrong == 0
    assert outcome.score_error < 1e-9
    assert outcome.distortion < 1.02


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_the_seed_decides_the_result_and_the_threads_do_not(manifold, algorithm):
    one, three, other = (
        IQMeans(200, algorithm=algorithm, max_iter=3, grid_side=64, n_jobs=jobs, random_state=seed).fit(manifold)
        for jobs, seed in [(1, 0), (3, 0), (1, 1)]
    )
    assert np.array_equal(one.cluster_centers_, three.cluster_centers_)
    assert not np.array_equal(one.cluster_centers_, other.cluster_centers_)


def test_types_and_layouts_give_one_result_and_stay_unchanged(tmp_path):
    vectors = np.random.default_rng(0).integers(256, size=(500, 5), dtype=np.uint8)
    np.save(tmp_path / "vectors.npy", vectors)
    single = vectors.astype(np.float32)
    expected = IQMeans(9, random_state=0).fit(single).cluster_centers_
    mapped, chunks = np.load(tmp_path / "vectors.npy", mmap_mode="r"), np.array_split(vectors, 7)
    for form in (vectors, mapped, np.asfortranarray(vectors, float), vectors.tolist(), chunks, iter(chunks)):
        np.testing.assert_array_equal(IQMeans(9, random_state=0).fit(form).cluster_centers_, expected)
    np.testing.assert_array_equal(single, vectors)


@pytest.mark.parametrize("algorithm", ["auto", "grid"])
@pytest.mark.parametrize("dims", [1, 5, 301])
def test_odd_dimensions(algorithm, dims):
    truth = np.arange(300) % 3
    vectors = 20 * truth[:, None] + np.random.default_rng(0).normal(size=(300, dims))
    labels = IQMeans(3, algorithm=algorithm, grid_side=16, random_state=0).fit_predict(vectors)
    assert adjusted_rand_score(truth, labels) == 1


@pytest.mark.parametrize("algorithm", ["auto", "grid"])
@pytest.mark.parametrize("distinct", [1, 3])
def test_too_few_distinct_vectors_give_a_cluster_each_and_a_warning(algorithm, distinct):
    vectors = np.eye(4)[np.arange(600) % distinct] * 0.1
    with pytest.warns(UserWarning, match=f"Found {distinct} clusters, not 200"):
        model = IQMeans(200, algorithm=algorithm, random_state=0).fit(vectors)
    assert model.n_clusters_ == distinct
    assert model.score(vectors) == pytest.approx(0)


def test_mostly_duplicates_still_fill_every_cluster(manifold):
    vectors = np.vstack([np.zeros((20_000, 24)), manifold[:400]])
    assert len(np.unique(IQMeans(300, max_iter=1, random_state=0).fit(vectors).labels_)) == 300


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize(
    ("vectors", "message"),
    [
        ([[0, 1], [2, 3], [4, np.nan]], "Row 2 holds NaN"),
        ([[0, 1], [-np.inf, 3], [4, 5]], "Row 1 holds NaN, infinity"),
        ([[1e300, 1], [2, 3], [4, 5]], "Row 0 .* beyond"),
        ([[0, 1], [2, 3]], "n_clusters=3 needs at least as many vectors, and n_samples=2"),
        (np.empty((0, 4)), "no vectors"),
        (iter([]), "no vectors"),
        ([], r"shape \(0,\)"),
        (np.empty((5, 0)), r"shape=\(5, 0\)"),
        ([1, 2, 3], r"shape \(3,\)"),
        ([[1, 2], [3]], "all of one length"),
        (np.zeros((3, 20_000)), "16,384 dimensions"),
        ("vectors.npy", "real numbers"),
        (csr_array(np.eye(4)), "sparse"),
        ([np.ones((4, 2)), np.ones((4, 3))], "has 3 features, but IQMeans is expecting 2"),
    ],
)
def test_bad_vectors_are_named(algorithm, vectors, message):
    with pytest.raises(InputError, match=message):
        IQMeans(3, algorithm=algorithm).fit(vectors)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("n_clusters", 0),
        ("n_clusters", 2.5),
        ("algorithm", "lloyd"),
        ("tau", 1),
        ("gap", 0),
        ("max_share", 1.5),
        ("tol", -1),
        ("n_init", 0),
        ("init", "forgy"),
        ("init", np.eye(8)),
        ("init", np.full((8, 20), np.nan)),
        ("max_iter", -1),
        ("shortlist", 1),
        ("memory_mb", "4GB"),
        ("memory_mb", 0.001),
        ("grid", 512),
        ("n_jobs", 0),
        ("random_state", "seven"),
    ],
)
def test_bad_parameters_are_named(name, value):
    with pytest.raises(InputError, match=name):
        IQMeans(**{name: value}).fit(np.eye(20))
