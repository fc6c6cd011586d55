import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lhmst_platform.clusters.lasting_ids import CLUSTERS, update_identities
from lhmst_platform.clusters.succession import Memberships, succeed


def grouping(clusters):
    rows = np.array([(place, image) for place, cluster in enumerate(clusters) for image in cluster], int).reshape(-1, 2)
    return Memberships(np.array([min(cluster) for cluster in clusters], int), rows[:, 0], rows[:, 1])


def follow(old, new):
    return succeed(grouping(old), list(range(1, len(old) + 1)), grouping(new), len(old) + 1)


@pytest.mark.parametrize(
    ("old", "new", "ids", "events"),
    [
        ([], [{1, 2}, {3, 4, 5}], [2, 1], [(1, "appeared", None), (2, "appeared", None)]),
        ([{1, 2}], [{0, 1, 2}], [1], [(1, "grew", None)]),
        ([{1, 2, 3}], [{2, 3}], [1], [(1, "shrank", None)]),
        ([{1, 2, 3}], [{2, 3, 4}], [1], [(1, "changed", None)]),
        ([{1, 2}], [{3, 4}], [2], [(1, "vanished", None), (2, "appeared", None)]),
        ([{1, 2}, {3, 4, 5}], [{1, 2, 3, 4, 5}], [2], [(1, "merged", 2), (2, "grew", None)]),
        ([{1, 2}, {3, 4}], [{1, 2, 3, 4}], [1], [(1, "grew", None), (2, "merged", 1)]),
        ([{1, 2, 3, 4, 5}], [{1, 2}, {3, 4, 5}], [2, 1], [(1, "shrank", None), (2, "split", 1)]),
        # Mostly new images make a new cluster, even if it takes one from an old cluster.
        ([{1, 2, 3}], [{1, 2}, {3, 4, 5}], [1, 2], [(1, "shrank", None), (2, "appeared", None)]),
        # Overlapping clusters come and go without splitting or merging anything.
        ([{1, 2, 3}], [{1, 2, 3}, {2, 3}], [1, 2], [(2, "appeared", None)]),
        ([{1, 2, 3}, {2, 3}], [{1, 2, 3}], [1], [(2, "vanished", None)]),
    ],
)
def test_hand_solved_successions(old, new, ids, events):
    found_ids, found = follow(old, new)
    assert found_ids == ids
    assert [(event.cluster_id, event.event, event.other_cluster_id) for event in found] == events


CLUSTERINGS = st.lists(st.frozensets(st.integers(0, 9), min_size=2, max_size=5), max_size=6, unique=True)


@given(CLUSTERINGS, CLUSTERINGS, st.integers(0, 3))
def test_events_account_for_every_change_and_nothing_else(old, others, kept):
    new = list(dict.fromkeys(others + old[:kept]))
    ids, events = follow(old, new)
    before, after = dict(enumerate(old, 1)), dict(zip(ids, new, strict=True))
    assert len(after) == len(new)
    assert all(after[number] == cluster for number, cluster in before.items() if cluster in new)
    expected = []
    for number in sorted(before.keys() | after.keys()):
        was, now = before.get(number, frozenset()), after.get(number, frozenset())
        if was != now:
            expected.append((number, len(now), len(now - was), len(was - now)))
    assert [(event.cluster_id, event.size, event.gained, event.lost) for event in events] == expected


def test_ids_last_through_batches_and_are_never_reused(project):
    project.sync([["a.jpg", "b.jpg", "c.jpg"], ["x.jpg", "y.jpg"]])
    project.remove("x.jpg", "y.jpg")
    project.sync([["d.jpg", "a.jpg", "b.jpg", "c.jpg"]])
    run = project.sync([["d.jpg", "a.jpg", "b.jpg", "c.jpg"], ["x.jpg", "y.jpg"]])
    assert project.sql("SELECT object_id, iconic_path FROM objects ORDER BY 1") == [(1, "d.jpg"), (3, "x.jpg")]
    assert project.sql("SELECT batch, cluster_id, event, size FROM cluster_events") == [
        (1, 1, "appeared", 3),
        (1, 2, "appeared", 2),
        (2, 1, "grew", 4),
        (2, 2, "vanished", 0),
        (3, 3, "appeared", 2),
    ]
    assert run.counters["objects_appeared"] == 1


def test_an_event_without_a_new_batch_is_not_blamed_on_the_last_one(project):
    project.sync([["a.jpg", "b.jpg", "c.jpg", "d.jpg", "e.jpg"]])
    project.sync([["a.jpg", "b.jpg", "c.jpg"], ["d.jpg", "e.jpg"]])
    assert project.sql("SELECT batch, event FROM cluster_events") == [
        (1, "appeared"),
        (None, "shrank"),
        (None, "split"),
    ]


def test_a_clusterer_that_is_turned_off_and_on_keeps_its_ids(project, make_run):
    views = [["a.jpg", "b.jpg"], ["x.jpg", "y.jpg"]]
    project.sync(views, views=views[:1])
    project.prepare(views, views=views).store.drop(["clustering.iconoid_shift"])
    run = make_run(project.directory, clusters={"use": ["objects"]})
    update_identities(run)
    assert run.store.read(CLUSTERS)["clusterer"].to_pylist() == ["objects"] * 2
    project.add("z.jpg")
    project.sync(views, views=[views[0], [*views[1], "z.jpg"]])
    events = "SELECT cluster_id, event, size FROM cluster_events WHERE clusterer = 'iconoid_shift'"
    assert project.sql(events) == [(1, "appeared", 2), (2, "appeared", 2), (2, "grew", 3)]


def test_a_correction_that_is_published_with_a_batch_has_events_of_its_own(project):
    project.sync([["a.jpg", "b.jpg", "c.jpg"], ["x.jpg", "y.jpg"]])
    project.correct("name", 2, "Gone")
    project.sync([["a.jpg", "b.jpg", "c.jpg"], ["x.jpg", "y.jpg"]])
    project.correct("detach", "c.jpg")
    project.remove("x.jpg", "y.jpg")
    project.sync([["d.jpg", "e.jpg", "a.jpg", "b.jpg", "c.jpg"]])
    assert project.sql("SELECT cause, batch, event, size, cluster_name FROM cluster_events OFFSET 2") == [
        ("batch", 2, "grew", 5, None),
        ("batch", 2, "vanished", 0, "Gone"),
        ("correction", None, "shrank", 4, None),
    ]
