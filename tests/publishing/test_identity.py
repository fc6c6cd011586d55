import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lhmst_platform.clusters.lasting_ids import CLUSTER_EVENTS, CLUSTERS, update_identities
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


def test_the_clusters_of_a_deselected_clusterer_vanish(project, make_run):
    project.prepare([["a.jpg", "b.jpg"]], views=[["a.jpg", "b.jpg"]]).store.drop(["clustering.iconoid_shift"])
    run = make_run(project.directory, clusters={"use": ["objects"]})
    update_identities(run)
    assert run.store.read(CLUSTERS)["clusterer"].to_pylist() == ["objects"]
    last = run.store.read(CLUSTER_EVENTS).to_pylist()[-1]
    assert (last["clusterer"], last["event"]) == ("iconoid_shift", "vanished")
