import shutil
import time

import pytest

from dagster_project import sensors


@pytest.fixture(autouse=True)
def listing_on_every_tick(monkeypatch):
    monkeypatch.setattr(sensors, "_LISTING_SHARE", float("inf"))


def requested(deployment):
    """The partitions that two ticks ask for, as a change has to be seen twice."""
    for _ in range(2):
        if requests := deployment.tick().run_requests:
            return [request.partition_key for request in requests]
    return []


def test_each_change_gets_one_run(deployment):
    deployment.add(0, 1)
    assert requested(deployment) == ["1"]
    deployment.materialize(partition="1")
    tick = deployment.tick()
    assert (tick.skip_message, tick.asset_events) == ("The results are up to date.", [])

    deployment.remove(1)
    assert "4 changed files to settle" in deployment.tick().skip_message
    assert requested(deployment) == ["2"]
    assert deployment.partitions() == ["1", "2"]


def test_files_that_are_still_being_written_wait(deployment):
    deployment.configure("collection.settle_seconds = 3600")
    deployment.add(0)
    assert requested(deployment) == []


def test_batches_of_the_cli_are_shown_once(deployment):
    for scene in range(2):
        deployment.add(scene)
        deployment.project.sync(deployment.photos)
    tick = deployment.tick()
    shown = {(event.asset_key.to_user_string(), event.partition): event.metadata for event in tick.asset_events}
    assert deployment.partitions() == ["1", "2"]
    assert [shown[name, batch]["images"].value for name in ["images", "matches"] for batch in "12"] == [4] * 4
    assert shown["results", None]["objects"].value == 2
    assert not tick.run_requests
    assert not deployment.tick().asset_events


def test_a_batch_that_was_left_unpublished_is_retried_less_and_less_often(deployment, monkeypatch):
    deployment.add(0)
    deployment.materialize("files")
    assert [requested(deployment) for _ in range(3)] == [["1"], ["1"], []]
    later = time.time() + 61
    monkeypatch.setattr(time, "time", lambda: later)
    assert [requested(deployment) for _ in range(2)] == [["1"], []]
    deployment.configure("collection.settle_seconds = 0\nmatching.min_inliers = 12")
    assert requested(deployment) == ["1"]
    deployment.add(1)
    assert requested(deployment) == ["2"]


def test_a_new_stamp_alone_leaves_no_partition_behind(deployment):
    deployment.add(0)
    deployment.project.sync(deployment.photos)
    next(deployment.photos.glob("0/*")).touch()
    assert requested(deployment) == ["2"]
    deployment.materialize(partition="2")
    assert requested(deployment) == []
    assert deployment.partitions() == ["1"]


def test_a_held_project_or_a_missing_folder_starts_nothing(deployment):
    deployment.add(0)
    deployment.project.sync(deployment.photos)
    deployment.add(1)
    with deployment.project.open_run():
        assert "held by process" in deployment.tick().skip_message
    shutil.rmtree(deployment.photos)
    assert "is missing" in deployment.tick().skip_message


def test_a_slow_folder_is_listed_less_often(deployment, monkeypatch):
    monkeypatch.setattr(sensors, "_LISTING_SHARE", 1e-9)
    deployment.add(0)
    deployment.tick()
    assert "slow to list" in deployment.tick().skip_message
