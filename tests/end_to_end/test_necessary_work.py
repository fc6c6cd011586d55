"""A sync does only what its change makes necessary."""

import shutil

import pytest

from benchmarks.harness import stage_seconds_of
from benchmarks.snapshot import snapshot
from lhmst_platform import Project
from lhmst_platform.pipeline import stale_stages
from tests.end_to_end.support import built


def files_of(project):
    return {path: path.lstat().st_mtime_ns for path in project.directory.rglob("[!.]*") if not path.is_dir()}


def test_a_sync_with_no_change_writes_nothing(project):
    project.sync()  # the copy has moved the photos
    before = files_of(project)
    synced = project.sync()
    assert (synced.batch, synced.counters) == (None, {})
    assert files_of(project) == before


def test_stale_stages_are_those_that_a_sync_would_run(project):
    def stale():
        with project.open_run() as run:
            return stale_stages(run)

    project.sync()
    assert stale() == []
    project.results.unlink()
    assert stale() == ["results"]
    (project.directory / "lhmst.toml").write_text("trees.radius = 0.5")
    assert stale() == ["iconoid_shift", "results"]
    project.sync()
    assert stale() == []


def test_moved_photos_keep_their_objects_and_are_not_read_again(project, home):
    project.name("IMG_0001.jpg", "The first")
    objects = project.sql("SELECT * EXCLUDE (iconic_path) FROM objects ORDER BY ALL")
    (home / "archive").mkdir()
    (home / "photos").rename(home / "archive" / "2024")
    synced = project.sync(home / "archive")
    assert synced.batch.moved == 20
    assert not synced.counters.keys() & {"images_extracted", "pairs_verified", "trees_grown"}
    assert project.sql("SELECT * EXCLUDE (iconic_path) FROM objects ORDER BY ALL") == objects


def test_a_new_photo_is_the_only_one_extracted(project, home):
    shutil.copy(home / "new.jpg", home / "photos")
    assert project.sync().counters["images_extracted"] == 1
    assert project.sql("SELECT images_extracted FROM runs ORDER BY run_id").rows == [(20,), (1,)]


@pytest.mark.parametrize(
    ("setting", "redone", "untouched"),
    [
        ("options.single_link.threshold = 0.3", "clusters", {"features", "matches", "forest"}),
        ('trees.strategy = "bft"', "forest", {"features", "matches"}),
        ("matching.min_inliers = 60", "matches", {"features"}),
    ],
)
def test_a_changed_setting_redoes_only_what_depends_on_it(project, home, setting, redone, untouched):
    before = snapshot(project)
    (project.directory / "lhmst.toml").write_text(setting)
    project.sync()
    assert redone in stage_seconds_of(project)
    assert not untouched & stage_seconds_of(project).keys()
    assert before != snapshot(project) == snapshot(built(home / "fresh", home / "photos", setting))


def test_deleted_results_are_published_again_from_the_store(project):
    before = snapshot(project)
    project.results.unlink()
    shutil.rmtree(project.directory / "results")
    assert "images_extracted" not in project.sync().counters
    assert snapshot(project) == before


def test_growing_matches_less_than_everything_and_a_sync_carries_on_from_it(original, tmp_path):
    project = Project(tmp_path / "project")
    growth = project.grow("IMG_0001.jpg", photos=original / "photos")
    assert len(growth.members) == 4
    assert growth.retrievals < growth.images == 20
    assert project.status().unfinished
    assert "images_extracted" not in project.sync().counters
    assert snapshot(project) == snapshot(Project(original / "lhmst-project"))
    assert not project.status().unfinished
