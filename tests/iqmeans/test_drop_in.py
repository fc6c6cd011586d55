import pickle
import subprocess
import sys

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.base import clone, is_clusterer
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs
from sklearn.exceptions import NotFittedError
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_clustering, check_estimator

from lhmst_platform import IQMeans
from lhmst_platform.errors import InputError


@pytest.mark.filterwarnings("ignore:Estimator IQMeans does not inherit", "ignore:Skipping check", "ignore:Found ")
def test_scikit_learns_own_checks():
    results = check_estimator(IQMeans(n_init=1))
    assert {"check_sample_weight_equivalence_on_dense_data", "check_transformer_general"} <= {
        result["check_name"] for result in results if result["status"] == "passed"
    }
    check_clustering("IQMeans", IQMeans())  # the suite picks this one by base class


def test_it_works_with_scikit_learns_tools():
    vectors, truth = make_blobs(300, 4, centers=3, random_state=0)
    model = IQMeans(3, random_state=np.random.RandomState(0))
    assert is_clusterer(model)
    assert repr(IQMeans(3, tau=0.7)) == "IQMeans(n_clusters=3, tau=0.7)"
    pipeline = make_pipeline(StandardScaler(), model).fit(vectors)
    assert adjusted_rand_score(truth, pickle.loads(pickle.dumps(pipeline)).predict(vectors)) > 0.95
    assert pipeline.get_feature_names_out().tolist() == ["iqmeans0", "iqmeans1", "iqmeans2"]
    assert not hasattr(clone(model), "cluster_centers_")
    assert GridSearchCV(model, {"n_clusters": [1, 3]}, cv=2).fit(vectors).best_params_ == {"n_clusters": 3}


@pytest.mark.parametrize("error", [InputError, NotFittedError])
def test_an_unfitted_estimator_says_so(error):
    with pytest.raises(error, match="`fit`"):
        IQMeans().predict(np.eye(3))


@pytest.mark.slow
def test_it_needs_no_scikit_learn():
    script = (
        "import sys; sys.modules['sklearn'] = None; from lhmst_platform import IQMeans; model = IQMeans(2);"
        "assert not hasattr(model, 'labels_'); assert model.fit([[0], [2], [9]]).score([[1], [7]]) == -4"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("offset", [0, 1e9])
def test_transform_gives_the_distances_to_the_centres(manifold, offset):
    vectors = manifold[:500].astype(float) + offset
    model = IQMeans(7, random_state=0)
    distances = model.fit_transform(vectors)
    np.testing.assert_allclose(distances, cdist(vectors, model.cluster_centers_), rtol=1e-7)
    np.testing.assert_allclose(model.transform(np.split(vectors, 2)), distances, rtol=1e-7)


def test_weights_reach_the_centres_the_inertia_and_the_score(manifold):
    vectors, weights = manifold[:15_000], np.random.default_rng(0).lognormal(-3, 2, 15_000)
    weights[::3] = 0
    model = IQMeans(40, random_state=0).fit(vectors, sample_weight=weights)
    members = model.labels_ == np.arange(40)[:, None]
    means = (members * weights) @ vectors / (members @ weights)[:, None]
    np.testing.assert_allclose(model.cluster_centers_, means, atol=1e-4)
    assert model.inertia_ == pytest.approx(weights @ np.square(vectors - means[model.labels_]).sum(axis=1), rel=1e-4)
    np.testing.assert_array_equal(model.labels_[::3], model.predict(vectors[::3]))
    theirs = KMeans(40, random_state=0).fit(vectors, sample_weight=weights).inertia_
    assert 0.8 * theirs < -model.score(vectors, sample_weight=weights) < 1.02 * theirs


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, -1, 1], "-1.0 in row 1"),
        ([1, 1, np.nan], "row 2"),
        ([1, 1], "each of 3"),
        ([0] * 3, "zero"),
        ("a", "numbers"),
    ],
)
def test_bad_weights_are_named(weights, message):
    with pytest.raises(InputError, match=message):
        IQMeans(2).fit(np.eye(3), sample_weight=weights)


@pytest.mark.parametrize("algorithm", ["auto", "grid", "published"])
def test_given_centres_keep_their_order_and_end_where_lloyds_do(algorithm):
    vectors, _, centres = make_blobs(600, 6, centers=9, cluster_std=0.5, random_state=0, return_centers=True)
    model = IQMeans(9, init=centres + 0.5, algorithm=algorithm, grid_side=16, random_state=0).fit(vectors)
    np.testing.assert_allclose(
        model.cluster_centers_, KMeans(9, init=centres + 0.5).fit(vectors).cluster_centers_, atol=1e-3
    )


def test_given_centres_that_win_no_vector_are_put_to_use(manifold):
    assert len(set(IQMeans(5, init=np.full((5, 24), 100), random_state=0).fit_predict(manifold[:300]))) == 5


@pytest.mark.parametrize("init", ["split", "k-means++", "random"])
def test_more_starts_lower_the_inertia(manifold, init):
    one, many = (IQMeans(12, init=init, n_init=n, max_iter=1, random_state=1).fit(manifold[:1000]) for n in (1, 20))
    assert many.inertia_ < one.inertia_


def test_a_loose_tolerance_stops_sooner(manifold):
    loose, tight = (IQMeans(12, tol=tol, n_init=1, random_state=0).fit(manifold[:3000]) for tol in (0.05, 0))
    assert loose.n_iter_ < tight.n_iter_
