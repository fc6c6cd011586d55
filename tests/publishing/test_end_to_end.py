"""Corrections, the manual's examples and the COLMAP export, on projects that the whole pipeline made."""

import csv
import re
import shutil
from pathlib import Path

import pytest

from lhmst_platform import Project
from lhmst_platform.demo.scenes import write_collection
from lhmst_platform.errors import BusyError
from lhmst_platform.execution.run import no_progress

pytestmark = pytest.mark.slow


def code_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (Path(__file__).parents[2] / "docs" / page).read_text("utf-8"), re.S)


@pytest.fixture
def synced(tmp_path):
    """A project of two objects, and the photos of the first."""
    photos = list(write_collection(tmp_path / "photos", scenes=2, views=4, size=(512, 384)))
    project = Project(tmp_path / "project")
    project.sync(tmp_path / "photos")
    return project, photos[:4]


def test_corrections_outlive_a_rebuild_from_renamed_files(synced, tmp_path):
    project, (named, pinned, _, outsider) = synced
    project.name(named, "Town hall")
    project.pin(pinned)
    for other in synced[1][:3]:
        project.unlink(outsider, other)
    assert "unlinked" in project.why(outsider, named).no_edge_because

    query = "SELECT image_id, name, is_iconic, object_id IS NULL FROM photos ORDER BY image_id"
    with project.connect() as db:
        assert db.execute("SELECT iconic_path, size FROM objects WHERE name = 'Town hall'").fetchall() == [
            (pinned.name, 3)
        ]
        corrected = db.execute(query).fetchall()
    for path in list((tmp_path / "photos").iterdir()):
        path.rename(path.with_name(f"renamed {path.name}"))
    rebuilt = Project(tmp_path / "rebuilt")
    rebuilt.create()
    shutil.copy(project.directory / "corrections.toml", rebuilt.directory)
    rebuilt.sync(tmp_path / "photos")
    with rebuilt.connect() as db:
        assert db.execute(query).fetchall() == corrected


def test_a_correction_made_during_a_sync_is_published_by_that_sync(synced):
    project, (named, detached, *_) = synced

    def progress(description, total):
        if not made:
            made.extend([project.name(named, "Hall", publish=False), project.detach(detached, publish=False)])
            with pytest.raises(BusyError):
                Project(project.directory, wait=False).name(named, "Refused")
        return no_progress(description, total)

    made = []
    write_collection(named.parent, scenes=1, views=1, first_scene=2, size=(512, 384))
    Project(project.directory, progress=progress).sync()
    assert project.sql("SELECT size FROM objects WHERE name = 'Hall'").rows == [(3,)]
    assert [each.published for each in project.corrections()] == [True, True]


def test_the_schema_pages_queries_reach_keypoints_and_ones_own_tables(synced, monkeypatch):
    project, _ = synced
    monkeypatch.chdir(project.directory)
    keypoints, own_tables = code_blocks("schema.md", "sql")
    with project.connect() as db:
        rows = db.execute(keypoints).fetchall()
        assert db.execute("SELECT feature_count FROM features WHERE image_id = ?", [rows[0][0]]).fetchone() == (
            len(rows),
        )
        assert (
            sorted(db.execute(own_tables).fetchall())
            == db.execute("SELECT iconic_path FROM objects ORDER BY 1").fetchall()
        )


def test_colmap_reconstructs_a_landmark_from_the_export(test_data, tmp_path, monkeypatch):
    pytest.importorskip("pycolmap").set_random_seed(0)
    landmarks = test_data / "photos/landmarks"
    with (landmarks / "labels.csv").open(newline="") as file:
        names = [row["file"] for row in csv.DictReader(file) if row["label"] == "marseille_la_major"][:14]
    (tmp_path / "photos").mkdir()
    for number, name in enumerate(names):
        shutil.copy(landmarks / "photos" / name, tmp_path / "photos" / f"#{number} cathédrale de la Major.jpg")
    project = Project(tmp_path / "project")
    project.sync(tmp_path / "photos")
    project.export("colmap", tmp_path / "export", objects=["1"])

    monkeypatch.chdir(tmp_path / "export/0001")
    (script,) = code_blocks("colmap.md", "python")
    exec(script, found := {})
    with found["pycolmap"].Database.open("colmap.db") as db:
        assert db.num_matched_image_pairs() == len(Path("pairs.txt").read_text().splitlines())
    model = max(found["models"].values(), key=lambda model: model.num_reg_images())
    assert model.num_reg_images() >= 5
    assert model.num_points3D() >= 200
    assert model.compute_mean_reprojection_error() < 1.5
