from typing import NamedTuple

import numpy as np
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from lhmst_platform.matching.neighbour_lists import NeighbourLists
from lhmst_platform.settings.schema import MOST_CANDIDATES

IMAGES = 220


class Tabled(NamedTuple):
    table: np.ndarray
    bands: tuple = (0.1, 0.7)

    def compare(self, queries, members):
        for block in np.array_split(np.arange(IMAGES)[::-1], 3):  # as shards do, with other images and in any order
            yield block, self.table[np.ix_(queries, block)]


def random_similarity(seed, levels):
    table = np.triu(np.random.default_rng(seed).integers(0, levels, (IMAGES, IMAGES)) / levels)
    return Tabled(np.maximum(table, table.T).astype(np.float32))


def updated(run, similarity, live):
    lists = NeighbourLists(run.store, "test", "key", similarity, live)
    lists.refill(run)
    for step in filter(len, np.array_split(lists.newcomers()[::-1], 2)):
        lists.admit(run, step, lambda finished: None)
    ranking = lists.ranking()
    return list(zip(live[ranking.image], live[ranking.neighbour], strict=True))


def brute_force(similarity, live):
    expected = []
    for image in live:
        scores = similarity.table[image]
        ranked = live[np.argsort(-scores[live], kind="stable")]
        ranked, (lowest, high) = ranked[ranked != image], np.float32(similarity.bands)
        for in_band in (scores[ranked] >= high, (scores[ranked] >= lowest) & (scores[ranked] < high)):
            expected += [(image, other) for other in ranked[in_band][:MOST_CANDIDATES]]
    return expected


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, 999), st.sampled_from([2, 7, 1000]), st.lists(st.floats(0, 1), min_size=2, max_size=4))
def test_any_history_gives_the_exact_lists_even_with_ties(make_run, tmp_path_factory, seed, levels, shares):
    directory, similarity = tmp_path_factory.mktemp("lists"), random_similarity(seed, levels)
    rng = np.random.default_rng(seed)
    for share in [0.8, *shares]:
        live = np.flatnonzero(rng.random(IMAGES) < share)
        assert updated(make_run(directory), similarity, live) == brute_force(similarity, live)


def test_a_small_change_queries_only_the_new_images(make_run):
    similarity = random_similarity(0, 1000)
    updated(make_run(), similarity, np.arange(200))
    run = make_run()
    updated(run, similarity, np.arange(10, 205))
    assert run.counters["images_queried"] == 5
