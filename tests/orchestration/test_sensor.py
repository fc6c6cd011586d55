"""The sensor's decisions, tick by tick. test_servers.py has it under the real daemon."""

import json
import shutil
import threading
import time

import dagster as dg
import pytest

from dagster_project import history, listing, sensors
from dagster_project.catalog import ASSETS, Catalog
from dagster_project.definitions import defs
from dagster_project.resources import roots_version
from tests.orchestration.support import Deployment

UP_TO_DATE = "The results are up to date."


@pytest.fixture(autouse=True)
def listing_on_every_tick(monkeypatch):
    monkeypatch.setattr(listing, "_IDLE_SHARE", float("inf"))
    monkeypatch.setattr(listing, "_ALERT_SHARE", float("inf"))


@pytest.fixture
def synced(deployment):
    deployment.add(0)
    deployment.project.sync(deployment.photos)
    assert deployment.tick().skip_message == UP_TO_DATE
    return deployment


def request_of(deployment):
    """Within two ticks, as a change has to be seen twice."""
    return next((request for _ in range(2) for request in deployment.tick().run_requests), None)


def pass_time(monkeypatch, seconds):
    later = time.time() + seconds
    monkeypatch.setattr(time, "time", lambda: later)


def events(deployment):
    records = [deployment.instance.fetch_materializations(dg.AssetKey(name), limit=100).records for name in ASSETS]
    return sum(map(len, records))


def test_each_change_gets_one_run(deployment):
    deployment.add(0, 1)
    request = request_of(deployment)
    assert request.partition_key == "1"
    assert deployment.sync_as_requested(request).success
    assert (deployment.tick().skip_message, deployment.fault()) == (UP_TO_DATE, None)
    assert events(deployment) == len(ASSETS)

    deployment.remove(1)
    assert "4 changed files to settle" in deployment.tick().skip_message
    assert deployment.fault() == ("WARN", "The photos have changed since the last sync.")
    assert request_of(deployment).partition_key == "2"
    assert deployment.partitions() == ["1", "2"]


def test_files_that_are_still_being_written_wait(deployment):
    deployment.configure("collection.settle_seconds = 3600")
    deployment.add(0)
    assert request_of(deployment) is None


def test_the_work_of_the_cli_is_shown_once(synced):
    synced.add(1)
    synced.project.sync(synced.photos)
    assert synced.tick().skip_message == UP_TO_DATE
    assert synced.instance.get_materialized_partitions(dg.AssetKey("matches")) == {"1", "2"} == set(synced.partitions())
    assert (synced.shown("images")["images"], synced.shown("results")["objects"]) == (4, 2)
    shown = events(synced)
    synced.tick()
    assert events(synced) == shown


@pytest.mark.parametrize(
    ("change", "first_stale"),
    [
        (lambda synced: synced.configure('trees.strategy = "mst"'), "lhmst_forest"),
        (lambda synced: synced.project.name(1, "Gate", publish=False), "image_ids"),
        (lambda synced: synced.project.gallery.unlink(), "results"),
    ],
)
def test_whatever_a_sync_would_do_starts_one(synced, change, first_stale):
    change(synced)
    assert synced.tick().run_requests
    assert synced.fault() == ("WARN", f"The results are out of date, from the asset `{first_stale}` on.")


def test_a_failed_run_is_tried_again_after_a_minute_or_a_change(synced, monkeypatch):
    synced.remove(0)
    assert not synced.sync_as_requested(request_of(synced)).success
    assert request_of(synced) is None
    severity, words = synced.fault()
    assert severity == "ERROR"
    assert words.endswith("open the launchpad of the asset `files`, and set `allow_mass_removal`.")
    with monkeypatch.context() as later:
        pass_time(later, 61)
        assert request_of(synced)
    assert request_of(synced) is None

    synced.photos.rename(synced.photos.with_name("away"))
    with pytest.raises(dg.Failure, match="is missing"):
        synced.tick()
    synced.photos.with_name("away").rename(synced.photos)
    assert request_of(synced)

    synced.configure("collection.settle_seconds = 0\ncollection.max_removed_share = 1")
    assert synced.sync_as_requested(request_of(synced)).success
    assert (synced.tick().skip_message, synced.fault()) == (UP_TO_DATE, None)


@pytest.mark.parametrize(
    ("file", "text", "cause"),
    [
        ("lhmst.toml", 'trees.strategy = "lh-mst"', "lh-mst"),
        ("lhmst.toml", "matching.min_inlier = 3", "min_inlier"),
        ("corrections.toml", "pinned = [", "corrections.toml"),
    ],
)
def test_a_mistake_fails_the_tick_and_the_check_until_it_is_mended(synced, file, text, cause):
    (synced.project.directory / file).write_text(text)
    with pytest.raises(dg.Failure, match=cause):
        synced.tick()
    assert synced.fault()[0] == "ERROR"
    (synced.project.directory / file).write_text("")
    assert (synced.tick().skip_message, synced.fault()) == (UP_TO_DATE, None)


@pytest.mark.slow
def test_a_second_root_can_come_go_away_and_be_dropped(synced, scenes):
    drive = shutil.copytree(scenes / "1", synced.photos.with_name("drive"))
    as_by_ui = {
        "photos": json.dumps([str(synced.photos), str(drive)]),
        "photos_while": roots_version(synced.project.store()),
    }

    def follow():
        for _ in range(4):
            for request in synced.tick(**as_by_ui).run_requests:
                assert synced.sync_as_requested(request, **as_by_ui).success
        return synced.shown("results")["images"], synced.fault()

    assert follow() == (8, None)
    drive.rename(drive.with_name("unplugged"))
    assert follow() == (8, ("WARN", f"These photo roots are away, and their photos stay as they were: {drive}."))
    drive.with_name("unplugged").rename(drive)
    assert follow() == (8, None)
    synced.project.drop_root(drive)
    assert follow() == (4, None)


def test_a_damaged_cache_is_repaired(synced):
    synced.project.name(1, "Gate")
    synced.project.store().parts("images")[0].write_bytes(b"")
    assert synced.sync_as_requested(request_of(synced)).success
    assert (synced.tick().skip_message, synced.fault()) == (UP_TO_DATE, None)


def test_a_new_stamp_alone_leaves_no_partition_behind(synced):
    next(synced.photos.glob("0/*")).touch()
    request = request_of(synced)
    assert request.partition_key == "2"
    synced.sync_as_requested(request)
    assert request_of(synced) is None
    assert synced.partitions() == ["1"]


def test_only_this_projects_live_runs_hold_the_sensor_back(synced, monkeypatch):
    synced.add(1)
    with synced.project.open_run():
        assert "held by process" in synced.tick().skip_message
    synced.instance.add_run(dg.DagsterRun(job_name="sync", status=dg.DagsterRunStatus.STARTED))
    assert request_of(synced)
    by_hand = {"asset_selection": frozenset([dg.AssetKey("results")]), "status": dg.DagsterRunStatus.STARTED}
    synced.instance.add_run(dg.DagsterRun(job_name="__ASSET_JOB", **by_hand))
    assert request_of(synced) is None
    pass_time(monkeypatch, 301)  # and it still does not hold the project
    assert request_of(synced)


def test_a_slow_folder_is_listed_less_often_while_the_stages_are_still_watched(synced, monkeypatch):
    monkeypatch.setattr(listing, "_IDLE_SHARE", 1e-9)
    synced.add(1)
    assert synced.tick().skip_message == UP_TO_DATE
    synced.project.results.unlink()
    assert synced.tick().run_requests


def test_a_listing_that_outlasts_a_tick_is_made_by_a_run(synced, monkeypatch):
    def list_by_run(request):
        assert request.job_name == "list_photos"
        job = defs.resolve_job_def(request.job_name)
        job.execute_in_process(instance=synced.instance, resources={"lhmst": synced.resource()}, raise_on_error=False)

    monkeypatch.setattr(listing, "_TICK_SECONDS", 0)
    synced.add(1)
    with monkeypatch.context() as hanging:
        hanging.setattr(listing, "_list", lambda lhmst: threading.Event().wait(1))
        request = request_of(synced)
    list_by_run(request)
    list_by_run(request_of(synced))  # to see whether the change has settled
    request = request_of(synced)
    assert (request.job_name, request.partition_key) == ("sync", "2")

    shutil.rmtree(synced.photos)
    list_by_run(request_of(synced))
    monkeypatch.setattr(listing, "_ALERT_SHARE", 1e-9)
    with pytest.raises(dg.Failure, match="is missing"):
        synced.tick()


@pytest.mark.slow
def test_old_runs_are_deleted_and_the_assets_stay_as_they_were(tmp_path, scenes, monkeypatch):
    monkeypatch.setattr(sensors, "_UPKEEP_SECONDS", 0)
    home = tmp_path / "project" / history.INSTANCE_FOLDER
    home.mkdir(parents=True)
    (home.parent / "lhmst.toml").touch()
    (home / "dagster.yaml").write_text("telemetry: {enabled: false}")
    with dg.DagsterInstance.from_config(str(home)) as instance:
        deployment = Deployment(tmp_path, scenes, instance)
        deployment.add(0)
        first = deployment.sync_as_requested(request_of(deployment)).run_id
        assert list(home.rglob(f"{first}*"))
        ended = {"job_name": "sync", "status": dg.DagsterRunStatus.SUCCESS}
        kept = [instance.add_run(dg.DagsterRun(tags=tags, **ended)) for tags in [{}, history.tags_of(Catalog())]]
        assert deployment.tick(keep_runs=1).skip_message == UP_TO_DATE
        assert set(instance.get_run_ids()) == {run.run_id for run in kept}
        assert not list(home.rglob(f"{first}*"))
        assert events(deployment) == len(ASSETS)

        for name in ["Gate", "Tower", "Bridge"]:  # each is reported outside any run
            deployment.project.name(1, name)
            deployment.tick(keep_runs=1)
        assert len(instance.fetch_materializations(dg.AssetKey("results"), limit=9).records) <= 2
        assert instance.get_materialized_partitions(dg.AssetKey("matches")) == {"1"}
        assert (deployment.shown("results")["objects"], deployment.fault()) == (1, None)
