import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from lhmst_platform.collection.stage import record_batch
from lhmst_platform.errors import PluginError
from lhmst_platform.execution import checkpoints
from lhmst_platform.features.embeddings import cosines, load_embeddings, paired_cosines, quantise, update_embeddings
from lhmst_platform.features.stage import update_features
from lhmst_platform.storage.tables import FILES

COLOUR = """
calls_left = [1000]

class Colour(Embedder):
    name = "colour"
    def embed(self, pictures):
        calls_left[0] -= 1
        if calls_left[0] < 0:
            raise RuntimeError("out of order")
        return np.array([picture.mean(axis=(0, 1)) for picture in pictures])

@hookimpl
def lhmst_embedders():
    return [Colour]
"""


@pytest.fixture
def photos(tmp_path, install):
    install("colours", COLOUR)
    root = tmp_path / "photos"
    root.mkdir()
    for red in range(20):
        add_photo(root, red)
    return root


def add_photo(root, red):
    Image.new("RGB", (40, 30), (red, 127, 0)).save(root / f"{red}.png")


def extracted(make_run, root, **tables):
    run = make_run(workers=1, **tables)
    record_batch(run, str(root))
    update_features(run)
    return run


def embedded(make_run, root, **tables):
    run = extracted(make_run, root, **tables)
    update_embeddings(run)
    return run


def assert_each_vector_is_its_colour(run):
    paths = {row["image_id"]: row["path"] for row in run.store.read(FILES).to_pylist()}
    ids, vectors = load_embeddings(run.store)
    assert ids.tolist() == sorted(paths)
    assert vectors.tolist() == [[int(paths[i].removesuffix(".png")), 127, 0] for i in ids]


def test_only_new_images_are_embedded_and_removed_ones_go(make_run, photos):
    assert embedded(make_run, photos).counters["images_embedded"] == 20
    (photos / "3.png").unlink()
    add_photo(photos, 99)
    run = embedded(make_run, photos)
    assert run.counters["images_embedded"] == 1
    assert_each_vector_is_its_colour(run)


def test_a_new_version_embeds_again_and_none_drops_the_vectors(make_run, photos, install):
    embedded(make_run, photos)
    install("colours", COLOUR, version="2.0")
    assert embedded(make_run, photos).counters["images_embedded"] == 20
    assert load_embeddings(embedded(make_run, photos, matching={"embedder": "none"}).store) is None


def test_a_failed_run_names_the_plugin_and_the_next_resumes(make_run, photos, monkeypatch):
    monkeypatch.setattr(checkpoints, "SAVE_SECONDS", 0)
    run = extracted(make_run, photos)
    run.plugins.embedder()
    sys.modules["colours"].calls_left[0] = 2
    with pytest.raises(PluginError, match=r"'colour' \(colours 1.0\).*out of order"):
        update_embeddings(run)
    sys.modules["colours"].calls_left[0] = 1000
    run = embedded(make_run, photos)
    assert run.counters["images_embedded"] == 4
    assert_each_vector_is_its_colour(run)


def test_a_file_that_is_away_is_embedded_once_it_is_back(make_run, photos, tmp_path):
    run = extracted(make_run, photos)
    (photos / "5.png").rename(tmp_path / "away")
    update_embeddings(run)
    assert np.count_nonzero(~load_embeddings(run.store)[1].any(axis=1)) == 1
    assert "could not be read" in run.notices[-1]
    (tmp_path / "away").rename(photos / "5.png")
    assert_each_vector_is_its_colour(embedded(make_run, photos))


@given(st.integers(0, 1000), st.sampled_from([3, 384, 4096]))
def test_cosines_do_not_depend_on_the_shape_of_the_batch(seed, dimensions):
    real = np.random.default_rng(seed).normal(3, 1, size=(9, dimensions))
    vectors, unit = quantise(real), real / np.linalg.norm(real, axis=1, keepdims=True)
    whole = cosines(vectors, vectors)
    assert np.array_equal(whole, whole.T)
    assert np.array_equal(whole[2:3, 4:], cosines(vectors[2:3], vectors[4:]))
    assert np.array_equal(whole.diagonal(1), paired_cosines(vectors[:-1], vectors[1:]))
    np.testing.assert_allclose(whole, unit @ unit.T, atol=0.01)


@pytest.mark.parametrize("vectors", [[[1.0, np.nan]], [[0.0, 0.0]], [1.0, 2.0]])
def test_vectors_without_a_direction_are_refused(vectors):
    with pytest.raises(ValueError, match="finite, not zero"):
        quantise(np.array(vectors))
