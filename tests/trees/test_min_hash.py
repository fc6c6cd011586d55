from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from lhmst_platform import Project
from lhmst_platform.demo.scenes import write_collection
from lhmst_platform.graph.seeds import colliding_seeds
from lhmst_platform.vision import min_hash
from lhmst_platform.vision.features import Features, joined
from tests.trees.graphs import weighted


def random_features(rng, count):
    x, y = rng.uniform(0, 300, (2, count))
    words = np.sort(rng.integers(0, 300, count)).astype(np.int32)
    return Features(
        np.array([0, count]), x, y, rng.uniform(3, 12, count), np.zeros(count), words, np.zeros((count, 32))
    )


def plain_sketch(features, as_centre, as_neighbour):
    counts = Counter(features.word.tolist())
    unique = [row for row in zip(features.word.tolist(), *features[1:4], strict=True) if counts[row[0]] == 1]
    for word, x, y, size in sorted(unique, key=lambda row: as_centre[row[0]]):
        neighbours = [
            other
            for other, u, v, other_size in unique
            if other != word
            and np.hypot(u - x, v - y) <= min_hash.REACH * size
            and max(size / other_size, other_size / size) <= min_hash.SCALE_RATIO
        ]
        if len(neighbours) >= 3:
            return word << 32 | min(neighbours, key=as_neighbour.__getitem__)
    return -1


@settings(max_examples=10)
@given(seed=st.integers(0, 1000))
def test_sketches_equal_the_definition(seed):
    rng = np.random.default_rng(seed)
    images = [random_features(rng, count) for count in (200, 0, 3, 60, 200)]
    expected = [[plain_sketch(image, *hashes) for hashes in min_hash.word_hashes(300)] for image in images]
    assert min(expected[0]) >= 0
    assert min_hash.sketch(joined(images)).tolist() == expected


def test_each_group_of_verified_collisions_gives_its_smallest_image():
    sketches = np.array([[1, 2], [3, 4], [3, 5], [6, 5], [2, 1], [7, -1], [8, -1], [9, 0], [9, 0]])
    pairs = dict.fromkeys(combinations(range(8), 2), 0.5)  # nothing verifies the collision of the last two
    assert colliding_seeds(weighted(9, pairs), sketches).tolist() == [1]


@pytest.mark.slow
def test_min_hash_seeds_find_a_photo_saved_twice_and_sketch_each_image_once(tmp_path):
    photos, project = tmp_path / "photos", Project(tmp_path / "project")
    first, second = write_collection(photos, scenes=2, views=1, size=(480, 360))
    project.create()
    (project.directory / "lhmst.toml").write_text('trees.seeds = "min_hash"')
    for views, photo in enumerate((first, second), start=1):
        Image.open(photo).save(photo.with_suffix(".png"))
        assert project.sync(photos).counters["images_sketched"] == 2
        assert project.sql("SELECT size FROM clusters WHERE clusterer = 'iconoid_shift'")[1] == [(2,)] * views
