from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import adjusted_rand_score

from benchmarks.iq_means_vectors import mixture
from lhmst_platform import Project
from lhmst_platform.clusters.iq_means import DynamicIqMeans, IqMeans
from lhmst_platform.clusters.validation import check_clustering
from lhmst_platform.demo.scenes import write_collection
from lhmst_platform.features.embeddings import cosines, quantise
from lhmst_platform.plugins.conformance import check_plugin


def embedded(vectors):
    no_edges = SimpleNamespace(a=np.empty(0, int), b=np.empty(0, int), distance=np.empty(0))
    return SimpleNamespace(image_ids=np.arange(len(vectors)), embeddings=vectors, graph=no_edges, notices=[])


@pytest.mark.parametrize("clusterer", [IqMeans(IqMeans.Options(clusters=4)), DynamicIqMeans()])
def test_embeddings_are_grouped_around_a_central_iconic_image(clusterer):
    vectors, truth = mixture(4, 400, 64, 2, np.random.default_rng(0))
    inputs = embedded(quantise(vectors))
    clustering = clusterer.cluster(inputs)
    check_clustering(clustering, 400)
    assert len(clustering.member) == 400
    assert adjusted_rand_score(truth[clustering.member], clustering.iconic) == 1
    for iconic in set(clustering.iconic):
        members = clustering.member[clustering.iconic == iconic]
        assert members[cosines(inputs.embeddings[members], inputs.embeddings[members]).sum(axis=1).argmax()] == iconic
    assert "by look, not by verified identity" in inputs.notices[0]


@pytest.mark.parametrize("clusterer", [IqMeans(IqMeans.Options(clusters=50)), DynamicIqMeans()])
@pytest.mark.parametrize(("images", "members"), [(0, 0), (1, 0), (2, 2), (9, 9)])
def test_few_and_equal_images(clusterer, images, members):
    assert len(clusterer.cluster(embedded(np.ones((images, 8), np.int8))).member) == members


@pytest.mark.slow
def test_local_features_group_the_views_of_scenes_and_leave_blank_images_out(tmp_path):
    labels = write_collection(tmp_path / "photos", scenes=4, views=10, size=(480, 360))
    for grey in (100, 200):
        Image.new("L", (64, 64), grey).save(tmp_path / "photos" / f"blank-{grey}.png")
    project = Project(tmp_path / "project")
    project.create()
    settings = 'matching.embedder = "none"\nclusters.use = ["iq_means"]\noptions.iq_means.clusters = 4'
    (project.directory / "lhmst.toml").write_text(settings)
    project.sync(tmp_path / "photos")
    with project.connect() as results:
        found = dict(results.sql("SELECT path, cluster_id FROM cluster_members JOIN files USING (image_id)").fetchall())
    assert {tmp_path / "photos" / path for path in found} == labels.keys()
    assert adjusted_rand_score([labels[tmp_path / "photos" / path] for path in found], list(found.values())) > 0.7


@pytest.mark.slow
@pytest.mark.parametrize("name", ["iq_means", "dynamic_iq_means"])
def test_conformance(name, tmp_path):
    check_plugin(name, tmp_path)
