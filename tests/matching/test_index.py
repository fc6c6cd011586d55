from collections import Counter

import numpy as np
import pytest

from lhmst_platform.features.project_vocabulary import vocabulary_of
from lhmst_platform.matching.retrieval import open_shard
from lhmst_platform.settings.schema import FeatureSettings
from lhmst_platform.vision.features import Features, joined
from lhmst_platform.vision.index import make_queries, make_shard, merge_shards


@pytest.fixture
def vocabulary(tmp_path):
    return vocabulary_of(tmp_path, FeatureSettings())


@pytest.fixture
def images():
    """Drawn from few descriptors and words, so that there are many votes and some bursts."""
    rng = np.random.default_rng(0)
    pool = rng.integers(0, 256, (6, 32), np.uint8)

    def image(count):
        descriptors = pool[rng.integers(0, 6, count)] ^ (rng.random((count, 32)) < 0.2).astype(np.uint8) * 8
        return Features(
            np.array([0, count]), *np.full((4, count), 50.0), np.sort(rng.integers(0, 9, count, "i4")), descriptors
        )

    return [image(count) for count in (30, 0, 45, 1, 20)]


def queries_of(pieces, vocabulary):
    return make_queries([(piece, np.full((len(piece.offsets) - 1, 2), 100)) for piece in pieces], vocabulary)


def reference_similarity(a, b, vocabulary):
    def weighted(image):
        bursts, codes = Counter(image.word), vocabulary.hamming_codes(image.word, image.descriptor)
        return [(word, int(code) >> 4, bursts[word] ** -0.75) for word, code in zip(image.word, codes, strict=True)]

    votes = sum(
        weight * other_weight * max(0, 1 - (code ^ other_code).bit_count() / 27) ** 3
        for word, code, weight in weighted(a)
        for other_word, other_code, other_weight in weighted(b)
        if word == other_word
    )
    return votes / np.prod([(100 + sum(weight**2 for *_, weight in weighted(image))) ** 0.5 for image in (a, b)])


def test_similarities_equal_a_plain_reference_and_are_exactly_symmetric(images, vocabulary):
    queries = queries_of([joined(images[:3]), joined(images[3:])], vocabulary)
    found = make_shard(np.arange(5), queries, vocabulary).similarities(queries)
    expected = np.array([[reference_similarity(a, b, vocabulary) for b in images] for a in images])
    assert expected[0, 2] > 0.005
    assert found == pytest.approx(expected, abs=2e-5)
    assert np.array_equal(found, found.T)


def test_merging_saving_and_removing_change_no_score(images, vocabulary, tmp_path):
    queries = queries_of(images, vocabulary)
    whole = make_shard(np.arange(5), queries, vocabulary).similarities(queries)
    shards = [
        make_shard(np.arange(5)[some], queries_of(images[some], vocabulary), vocabulary)
        for some in (slice(3, 5), slice(3))
    ]
    with (tmp_path / "shard").open("wb") as file:
        merge_shards(shards, live=np.array([1, 2, 4])).write(file)
    merged = open_shard(tmp_path / "shard")
    assert merged.image_ids.tolist() == [4, 1, 2]
    assert np.array_equal(merged.similarities(queries), whole[:, [4, 1, 2]])


@pytest.mark.parametrize(("x", "y"), [(3, 50), (97, 50), (50, 10), (50, 90)])
def test_features_in_a_margin_count_for_nothing(images, vocabulary, x, y):
    plain, in_margin = images[0], images[2]._replace(x=np.full(45, x), y=np.full(45, y))
    stamped = joined([plain, in_margin])._replace(offsets=np.array([0, 75]))
    queries = queries_of([plain, stamped, in_margin], vocabulary)
    found = make_shard(np.arange(3), queries, vocabulary).similarities(queries)
    assert found[0, 0] > 0 and found.tolist() == [[found[0, 0]] * 2 + [0]] * 2 + [[0, 0, 0]]
