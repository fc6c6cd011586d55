"""The objects clusterer on graphs with known answers."""

from collections import Counter
from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lhmst_platform.clusters.inputs import Neighbours
from lhmst_platform.clusters.objects import Objects
from lhmst_platform.clusters.validation import check_clustering
from lhmst_platform.matching.graph import MatchingGraph
from lhmst_platform.trees.stage import Shifts

WHOLE, SHIFTED, LEFT, RIGHT = (0, 0, 90, 100), (10, 0, 100, 100), (0, 0, 45, 100), (55, 0, 100, 100)


def edge(a, b, inliers=200, distance=0.5, box_a=WHOLE, box_b=SHIFTED):
    return (a, b, inliers, distance, box_a, box_b) if a < b else (b, a, inliers, distance, box_b, box_a)


def clique(images, **how):
    return [edge(a, b, **how) for a, b in combinations(images, 2)]


def ring(images, inliers=20):
    return [edge(a, b, inliers) for a, b in zip(images, [*images[1:], images[0]], strict=True)]


def make_inputs(images, edges=(), geometry=(), embedding=(), unlinked=(), supports=None, cache=None):
    """Everything is given by image id, and whatever names an image that is not among `images` is left out."""
    ids, live = np.array(sorted(images), np.int64), set(images)

    def columns(rows, width):
        rows = sorted(row for row in rows if set(row[:2]) <= live)
        a, b, *rest = (np.array([row[i] for row in rows]) for i in range(width))
        return np.searchsorted(ids, a), np.searchsorted(ids, b), *rest

    a, b, inliers, distance, box_a, box_b = columns(edges, 6)
    boxes = box_a.reshape(-1, 4), box_b.reshape(-1, 4)
    sizes, ends = np.full((len(ids), 2), 100.0), (a.astype(np.int32), b.astype(np.int32))
    supported = np.array([(iconoid, image) for iconoid in supports or {} for image in supports[iconoid]], np.int64)
    return SimpleNamespace(
        image_ids=ids,
        graph=MatchingGraph(ids, sizes, *ends, inliers, distance, None, *boxes, None, None),
        neighbours=lambda kind: Neighbours(*columns({"geometry": geometry, "embedding": embedding}[kind], 3)),
        unlinked=np.column_stack(columns(unlinked, 2)),
        shifts=Shifts(*supported.reshape(-1, 2).T, None),
        cache=cache,
        counters=Counter(),
    )


def rows_of(inputs):
    """{member: (iconic image, parent, joined_by)}"""
    clustering, ids = Objects().cluster(inputs), inputs.image_ids.tolist()
    check_clustering(clustering, len(ids))
    rows = zip(*clustering, strict=True)
    return {ids[member]: (ids[iconic], ids[parent] if parent >= 0 else None, by) for iconic, member, parent, by in rows}


def objects(count, *edges, **evidence):
    found = {}
    for member, (iconic, _, _) in rows_of(make_inputs(range(count), *edges, **evidence)).items():
        found.setdefault(iconic, []).append(member)
    return sorted(found.values())


@pytest.mark.parametrize("count", [0, 1, 5])
def test_images_without_evidence_make_no_object(count):
    assert objects(count) == []


def test_one_modest_edge_makes_an_object_of_two():
    assert objects(3, [edge(0, 2, inliers=12, distance=0.8)]) == [[0, 2]]


def test_shared_lettering_does_not_fuse_two_objects():
    lettering = [edge(a, b, inliers=30, distance=0.95) for a in (2, 3) for b in (4, 5, 6)]
    assert objects(8, clique(range(4)) + clique(range(4, 8)) + lettering) == [[0, 1, 2, 3], [4, 5, 6, 7]]


def test_a_few_edges_join_two_sides_of_a_loosely_matched_landmark_and_one_does_not():
    sides = ring(range(30), inliers=40) + ring(range(30, 60), inliers=40)
    links = [edge(a, a + 30, inliers=15) for a in (0, 10, 20)]
    assert len(objects(60, sides + links)) == 1
    assert len(objects(60, sides + links[:1])) == 2


@pytest.mark.parametrize(("views", "bridges"), [(2, 1), (3, 2), (6, 1), (6, 3)])
def test_photos_that_show_two_objects_join_one_of_them(views, bridges):
    first, second, both = range(views), range(views, 2 * views), range(2 * views, 2 * views + bridges)
    edges = clique(first, inliers=600) + clique(second, inliers=600) + clique(both, inliers=400)
    edges += [edge(bridge, image, 300, box_a=LEFT) for bridge in both for image in first]
    edges += [edge(bridge, image, 280, box_a=RIGHT) for bridge in both for image in second]
    found = objects(2 * views + bridges, edges)
    assert not any({first[0], second[0]} <= set(members) for members in found)
    assert sorted(image for members in found for image in members) == list(range(2 * views + bridges))


def test_a_lone_detail_beside_the_main_region_still_joins():
    edges = [*clique(range(3), box_a=LEFT, box_b=(5, 0, 50, 100)), edge(0, 3, inliers=60, box_a=RIGHT)]
    assert objects(4, edges) == [[0, 1, 2, 3]]


def test_a_burst_joins_the_other_photos_by_one_edge():
    burst = clique(range(200), inliers=900, distance=0.1, box_b=WHOLE)
    assert objects(210, burst + clique(range(200, 210), inliers=80) + [edge(7, 203, 30)]) == [list(range(210))]


def test_near_misses_attach_a_photo_when_they_agree():
    geometry = [(0, 9, 1.7), (1, 9, 1.7), (0, 10, 1.7), (0, 11, 2.7), (12, 13, 2.7)]
    found = rows_of(make_inputs(range(14), ring(range(9)), geometry))
    assert {image: found[image][2] for image in found if image >= 9} == {9: "geometry", 11: "geometry"}


def test_embeddings_join_views_that_share_no_surface():
    day, night = range(8), range(8, 14)
    embedding = [(image, image - 8, 0.8) for image in night] + [(0, 14, 0.6), (0, 15, 0.45)]
    found = rows_of(make_inputs(range(16), ring(day) + ring(night), embedding=embedding))
    assert len({iconic for iconic, _, _ in found.values()}) == 1
    assert Counter(by for _, _, by in found.values()) == {"": 1, "edge": 12, "embedding": 2}


def test_lookalikes_that_would_have_matched_stay_apart():
    embedding = [(a, b, 0.92) for a in range(4) for b in range(4, 8)]
    assert len(objects(8, clique(range(4)) + clique(range(4, 8)), embedding=embedding)) == 2


def test_a_look_alone_founds_an_object_only_when_it_is_very_close():
    assert objects(4, embedding=[(0, 1, 0.8), (2, 3, 0.9)]) == [[2, 3]]


def test_weaker_evidence_never_unites_an_unlinked_pair():
    evidence = {"geometry": [(1, 6, 4.0)], "embedding": [(2, 6, 0.9), (3, 7, 0.9), (4, 8, 0.8)]}
    assert objects(9, ring(range(6)), **evidence) == [list(range(9))]
    assert objects(9, ring(range(6)), unlinked=[(0, 6), (7, 8)], **evidence) == [[0, 1, 2, 3, 4, 5, 7]]


def test_other_edges_keep_an_unlinked_pair_together():
    assert objects(3, [edge(0, 1), edge(1, 2)], unlinked=[(0, 2)]) == [[0, 1, 2]]


def test_the_iconic_image_is_the_iconoid_with_the_largest_support_inside_else_the_best_connected():
    edges = [*clique(range(4)), edge(4, 5), edge(5, 6)]
    found = rows_of(make_inputs(range(7), edges, supports={1: [0, 1, 4, 5, 6], 2: [1, 2, 3], 3: [0, 2, 3]}))
    assert (found[0][0], found[4][0]) == (2, 5)


@pytest.mark.slow
def test_an_object_of_fifty_thousand_photos_stays_whole():
    rng = np.random.default_rng(0)
    pairs = [(a, a + step) for step in (1, 2, 200) for a in range(50_000 - step)]
    edges = [edge(a, b, inliers) for (a, b), inliers in zip(pairs, rng.integers(15, 200, len(pairs)), strict=True)]
    assert [len(members) for members in objects(50_000, edges)] == [50_000]


def test_only_the_touched_component_is_regrouped():
    edges = clique(range(4)) + clique(range(4, 9))
    before = make_inputs(range(8), edges)
    rows_of(before)
    after = make_inputs(range(9), edges, cache=before.cache)
    rows_of(after)
    assert after.counters["images_regrouped"] == 5


def random_evidence(rng, images):
    """Links between nearby ids, which makes several components. Few distinct values make many ties."""

    def pairs(share):
        return [(a, b) for a, b in combinations(images, 2) if b - a < 5 and rng.random() < share]

    boxes = [WHOLE, SHIFTED, LEFT, RIGHT]
    return {
        "edges": [edge(*pair, rng.choice([10, 30, 200]), 0.75, *rng.choice(boxes, 2).tolist()) for pair in pairs(0.2)],
        "geometry": [(*pair, rng.choice([2.0, 4.0])) for pair in pairs(0.08)],
        "embedding": [(*pair, rng.choice([0.4, 0.7, 0.9])) for pair in pairs(0.15)],
    }, pairs(0.1)


@settings(max_examples=25)
@given(st.integers(0, 10**6))
def test_any_history_equals_a_rebuild(seed):
    rng, cache = np.random.default_rng(seed), None
    evidence, unlinked = random_evidence(rng, range(60))
    for _ in range(4):
        live = np.flatnonzero(rng.random(60) < 0.9).tolist()
        now = evidence | {"unlinked": [pair for pair in unlinked if rng.random() < 0.8]}
        updated = make_inputs(live, cache=cache, **now)
        assert rows_of(updated) == rows_of(make_inputs(live, **now))
        cache = updated.cache


@settings(max_examples=25)
@given(st.integers(0, 10**6))
def test_each_member_names_a_link_that_exists(seed):
    evidence, _ = random_evidence(np.random.default_rng(seed), range(40))
    for member, (_, parent, by) in rows_of(make_inputs(range(40), **evidence)).items():
        if parent is not None:
            assert tuple(sorted((member, parent))) in [row[:2] for row in evidence["edges" if by == "edge" else by]]
