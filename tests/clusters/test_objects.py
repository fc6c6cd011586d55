"""The objects clusterer on links with known answers."""

from collections import Counter
from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lhmst_platform.clusters.inputs import Neighbours
from lhmst_platform.clusters.object_links import EDGE, EMBEDDING, GEOMETRY, KINDS, Links
from lhmst_platform.clusters.objects import Objects
from lhmst_platform.clusters.validation import check_clustering
from lhmst_platform.matching.graph import MatchingGraph
from lhmst_platform.trees.stage import Shifts


def link(a, b, odds=5.0, inliers=200, kind=EDGE, agreement=0.4, cosine=0.0, is_near_copy=False):
    return min(a, b), max(a, b), kind, odds, inliers, agreement, cosine, is_near_copy


def faint(a, b, odds=-1.5):
    return link(a, b, odds, 12, GEOMETRY)


def look(a, b, cosine):
    return link(a, b, -3.0, 0, EMBEDDING, 0.0, cosine)


def clique(images, **how):
    return [link(a, b, **how) for a, b in combinations(images, 2)]


def landmark(images):
    """Each photo matches a few others, and not strongly."""
    return [link(a, images[(i + step) % len(images)], 2.5, 25) for i, a in enumerate(images) for step in (1, 2, 3)]


def make_inputs(images, links=(), unlinked=(), supports=None, cache=None, sides=None):
    """Everything is given by image id, and whatever names an image that is not among `images` is left out."""
    ids, live = np.array(sorted(images), np.int64), set(images)

    def columns(rows, types):
        rows = sorted(row for row in rows if set(row[:2]) <= live)
        a, b, *rest = (np.array([row[i] for row in rows], kind) for i, kind in enumerate(types))
        return np.searchsorted(ids, a), np.searchsorted(ids, b), *rest

    found = Links(*columns(links, [int] * 3 + [float] * 4 + [bool]))
    alike = [(*ends, row[6]) for row in links if row[6] for ends in (row[:2], row[1::-1])]
    edges, sizes = found.where(found.kind == EDGE), np.array([[(sides or {}).get(image, 100.0)] * 2 for image in ids])
    supported = np.array([(iconoid, image) for iconoid in supports or {} for image in supports[iconoid]], np.int64)
    return SimpleNamespace(
        image_ids=ids,
        links=found,
        graph=MatchingGraph(ids, sizes.reshape(-1, 2), edges.a, edges.b, *[None] * 7),
        neighbours=lambda kind: Neighbours(*columns(alike, [int, int, float])),
        unlinked=np.column_stack(columns(unlinked, [int, int])),
        shifts=Shifts(*supported.reshape(-1, 2).T, None),
        cache=cache,
        counters=Counter(),
    )


def rows_of(inputs):
    """{member: (iconic image, parent, joined_by, confidence)}"""
    clustering, ids = Objects().cluster(inputs), inputs.image_ids.tolist()
    check_clustering(clustering, len(ids))
    return {
        ids[member]: (ids[iconic], ids[parent] if parent >= 0 else None, *rest)
        for iconic, member, parent, *rest in zip(*clustering, strict=True)
    }


def objects(count, *links, **more):
    found = {}
    for member, (iconic, *_) in rows_of(make_inputs(range(count), *links, **more)).items():
        found.setdefault(iconic, []).append(member)
    return sorted(found.values())


@pytest.mark.parametrize("count", [0, 1, 5])
def test_images_without_evidence_make_no_object(count):
    assert objects(count) == []


def test_one_likely_link_makes_an_object_of_two_and_an_even_chance_does_not():
    assert objects(4, [link(0, 2, odds=2.0), link(1, 3, odds=0.0)]) == [[0, 2]]


def test_no_min_support_keeps_certain_links_from_making_objects():
    strict = Objects(Objects.Options(min_support=10))
    assert len(strict.cluster(make_inputs(range(4), clique(range(4), odds=8.0))).member) == 4


def test_shared_lettering_does_not_fuse_two_objects():
    lettering = [link(a, b, -1.0, 30) for a in range(4) for b in range(4, 8)]
    assert objects(8, clique(range(4)) + clique(range(4, 8)) + lettering) == [[0, 1, 2, 3], [4, 5, 6, 7]]


def test_several_faint_links_join_two_sides_of_a_landmark_and_one_likely_link_does_not():
    sides = landmark(range(30)) + landmark(range(30, 60))
    assert len(objects(60, sides + [faint(a, a + 30) for a in range(0, 30, 3)])) == 1
    assert len(objects(60, [*sides, link(0, 30, 2.0)])) == 2


def test_one_photo_that_matches_all_of_another_object_counts_once():
    assert len(objects(12, clique(range(6)) + clique(range(6, 12)) + [link(0, b, 3.0) for b in range(6, 12)])) == 2


def test_a_wrong_merge_does_not_ease_the_next():
    things = [range(start, start + 4) for start in range(0, 40, 4)]
    backgrounds = [link(one[i], other[i], -0.5) for one, other in combinations(things[1:], 2) for i in range(4)]
    wrong = [link(i, 4 + i) for i in range(4)]
    found = objects(40, [each for thing in things for each in clique(thing)] + backgrounds + wrong)
    assert found == [list(range(8)), *map(list, things[2:])]


def test_a_burst_counts_as_one_photo():
    burst = clique(range(200), inliers=900, is_near_copy=True)
    assert objects(210, burst + clique(range(200, 210)) + [link(7, 203, 2.0)]) == [list(range(210))]


def test_faint_links_attach_a_photo_to_a_landmark_when_they_concur():
    found = rows_of(make_inputs(range(22), [*landmark(range(20)), faint(0, 20), faint(9, 20), faint(0, 21, -2.5)]))
    assert {image: found[image][2] for image in found if image >= 20} == {20: "geometry"}
    assert found[20][3] < found[0][3]


def test_a_member_is_more_doubtful_when_it_also_matches_another_object():
    found = rows_of(make_inputs(range(12), clique(range(6)) + clique(range(6, 12)) + [link(0, 6, 2.0)]))
    assert found[0][3] < found[1][3]


def test_embeddings_join_views_that_share_no_surface():
    day, night = range(20), range(20, 28)
    looks = [look(image, image - 20 + step, 0.8) for image in night for step in range(3)] + [
        look(0, 28, 0.7),
        look(1, 28, 0.7),
    ]
    found = rows_of(make_inputs(range(29), landmark(day) + landmark(night) + looks))
    assert len(found) == 29 and len({row[0] for row in found.values()}) == 1
    assert Counter(row[2] for row in found.values()) == {"": 1, "edge": 26, "embedding": 2}


@pytest.mark.parametrize("cosine", [0.6, 0.8, 0.98])
def test_no_cosine_joins_things_of_one_kind(cosine):
    assert objects(6, [look(a, b, cosine) for a, b in combinations(range(6), 2)]) == []
    assert objects(2, [look(0, 1, cosine)]) == []


def test_lookalikes_that_would_have_matched_stay_apart():
    looks = [look(a, b, 0.85) for a in range(4) for b in range(4, 8)]
    assert len(objects(8, clique(range(4), cosine=0.9) + clique(range(4, 8), cosine=0.9) + looks)) == 2


def test_weaker_evidence_never_unites_an_unlinked_pair():
    links = landmark(range(20)) + [faint(i, lone, 0.0) for lone in (20, 21, 22) for i in (1, 2, 3)]
    assert objects(23, links) == [list(range(23))]
    assert objects(23, links, unlinked=[(0, 20), (21, 22)]) == [[*range(20), 21]]


def test_other_edges_keep_an_unlinked_pair_together():
    assert objects(3, [link(0, 1), link(1, 2)], unlinked=[(0, 2)]) == [[0, 1, 2]]


def test_the_iconic_image_is_the_iconoid_with_the_largest_support_inside_else_the_best_connected():
    links = [*clique(range(4)), link(4, 5), link(5, 6)]
    found = rows_of(make_inputs(range(7), links, supports={1: [0, 1, 4, 5, 6], 2: [1, 2, 3], 3: [0, 2, 3]}))
    assert (found[0][0], found[4][0]) == (2, 5)


def test_a_small_copy_hands_its_place_as_iconic_image_to_its_original():
    links = [*clique(range(3)), link(0, 3, agreement=0.9)]
    assert rows_of(make_inputs(range(4), links, supports={0: range(4), 1: [1, 2]}, sides={3: 400.0}))[0][0] == 3


@pytest.mark.slow
def test_an_object_of_fifty_thousand_photos_stays_whole():
    rng = np.random.default_rng(0)
    pairs = [(a, a + step) for step in (1, 2, 200) for a in range(50_000 - step)]
    links = [link(a, b, odds) for (a, b), odds in zip(pairs, rng.uniform(1, 6, len(pairs)), strict=True)]
    assert [len(members) for members in objects(50_000, links)] == [50_000]


def test_only_the_touched_component_is_regrouped():
    links = clique(range(4)) + clique(range(4, 9))
    before = make_inputs(range(8), links)
    rows_of(before)
    after = make_inputs(range(9), links, cache=before.cache)
    rows_of(after)
    assert after.counters["images_regrouped"] == 5


def random_links(rng, images):
    """Links between nearby ids, which makes several components. Few distinct values make many ties."""
    near = [(a, b) for a, b in combinations(images, 2) if b - a < 5]
    links = [
        link(a, b, rng.choice([-2, 1, 4]), rng.choice([10, 200]), rng.integers(3), 0.4, rng.choice([0, 0.5, 0.8]))
        for a, b in near
        if rng.random() < 0.35
    ]
    return links, [pair for pair in near if rng.random() < 0.1]


@settings(max_examples=25)
@given(st.integers(0, 10**6))
def test_any_history_equals_a_rebuild(seed):
    rng, cache = np.random.default_rng(seed), None
    links, unlinked = random_links(rng, range(60))
    for _ in range(4):
        live, now = np.flatnonzero(rng.random(60) < 0.9).tolist(), [pair for pair in unlinked if rng.random() < 0.8]
        updated = make_inputs(live, links, now, cache=cache)
        assert rows_of(updated) == rows_of(make_inputs(live, links, now))
        cache = updated.cache


@settings(max_examples=25)
@given(st.integers(0, 10**6))
def test_each_member_names_a_link_that_exists(seed):
    links, _ = random_links(np.random.default_rng(seed), range(40))
    kinds = {row[:2]: KINDS[row[2]] for row in links}
    for member, (_, parent, by, _) in rows_of(make_inputs(range(40), links)).items():
        assert parent is None or kinds[min(member, parent), max(member, parent)] == by
