"""A project that the first release wrote opens whole. That release is taken from the repository's history."""

import itertools
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import duckdb
import pytest

from benchmarks.snapshot import snapshot
from lhmst_platform import Project
from lhmst_platform.errors import RefusedError
from tests.end_to_end.support import CHECKOUT, copy_of, tag

pytestmark = pytest.mark.slow

FIRST_RELEASE = "ad6a99b"
HISTORY = """
import shutil
from pathlib import Path
import lhmst_platform.rehearsal
from lhmst_platform import Project

lhmst_platform.rehearsal.start_rehearsals = lambda run: None
project, photos = Project("project"), sorted(Path("source").iterdir())
for batch in (photos[:14], photos[14:]):
    for path in batch:
        shutil.copy(path, "photos/usb" if path.name > "IMG_0016.jpg" else "photos")
    project.sync("photos")
Path("photos/IMG_0012.jpg").unlink()
project.sync()
project.name("IMG_0001.jpg", "Hall")
project.name("IMG_0017.jpg", "Fountain")
project.pin("IMG_0007.jpg")
project.unlink("IMG_0009.jpg", "IMG_0010.jpg")
"""
# All by path, since the image ids change.
LASTING = {
    "objects": "SELECT path, object_id, name FROM photos",
    "pin": "SELECT is_iconic FROM photos WHERE path = 'IMG_0007.jpg'",
    "corrections": """SELECT kind, name, list_sort([a.path, b.path]) FROM corrections
                      JOIN files a USING (image_id) LEFT JOIN files b ON b.image_id = other_image_id""",
    "unlink": """SELECT count(*) FROM edges JOIN files a ON a.image_id = image_a JOIN files b ON b.image_id = image_b
                 WHERE list_sort([a.path, b.path]) = ['IMG_0009.jpg', 'IMG_0010.jpg']""",
    "batches": "SELECT batch, epoch_us(recorded_at), added, changed, moved, removed FROM batches",
    "changes": "SELECT batch, change, c.path, f.path FROM batch_changes c LEFT JOIN files f USING (image_id)",
    "brought": "SELECT path, batch FROM photos",
    "events": """SELECT batch, epoch_us(happened_at), cluster_id, event, e.size, gained, lost, path
                 FROM cluster_events e LEFT JOIN files ON image_id = iconic_image_id WHERE clusterer = 'objects'""",
}


def lasting(directory):
    with duckdb.connect((directory / "results.duckdb").resolve(), read_only=True) as db:
        return {name: db.execute(f"{query} ORDER BY ALL").fetchall() for name, query in LASTING.items()}


def image_ids(directory):
    with duckdb.connect((directory / "results.duckdb").resolve(), read_only=True) as db:
        return dict(db.execute("SELECT path, image_id FROM files").fetchall())


@pytest.fixture(scope="module")
def made_by_first_release(original, tmp_path_factory, pytestconfig):
    release, folder = pytestconfig.cache.mkdir(FIRST_RELEASE), tmp_path_factory.mktemp("format-1")
    if not (release / "lhmst-0.1.0.dist-info").exists():  # kept between runs, with its compiled kernels
        archive = subprocess.run(
            ["git", "archive", FIRST_RELEASE, "lhmst_platform", "sql"], cwd=CHECKOUT, capture_output=True
        )
        if archive.returncode:
            pytest.skip("this checkout lacks the history")
        subprocess.run(["tar", "x", "-C", release], input=archive.stdout, check=True)
        (info := release / "lhmst-0.1.0.dist-info").mkdir()
        (info / "METADATA").write_text("Name: lhmst\nVersion: 0.1.0\n")
        (info / "entry_points.txt").write_text("[lhmst]\nbuiltin = lhmst_platform.plugins.builtin\n")
    (folder / "photos/usb").mkdir(parents=True)
    copy_of(original / "photos", folder / "source")
    subprocess.run([sys.executable, "-c", HISTORY], cwd=folder, env=os.environ | {"PYTHONPATH": release}, check=True)
    assert json.loads((folder / "project/store/manifest.json").read_text())["format"] == 1
    return folder.rename(folder.with_name("moved-format-1"))  # so that a copy has only its own photos


@pytest.fixture
def old(made_by_first_release, tmp_path, monkeypatch):
    monkeypatch.chdir(copy_of(made_by_first_release, tmp_path / "home"))
    return Project("project")


def test_it_opens_whole_before_and_after_its_first_sync(old):
    before, old_ids = lasting(old.directory), image_ids(old.directory)
    old_corrections = (old.directory / "corrections.toml").read_text()
    assert len(before["corrections"]) == 4 and len(before["batches"]) == 3 and before["unlink"] == [(0,)]
    assert old.sql("SELECT DISTINCT root FROM files").rows == [(str(Path("photos").resolve()),)]
    assert old.store().format == 2 and lasting(old.directory) == before and old.status().contents.objects == 5

    assert old.sync().batch is None and lasting(old.directory) == before
    assert not set(old_ids.values()) & set(image_ids(old.directory).values())
    assert "IMG_0003.jpg" in old.why(old_ids["IMG_0003.jpg"]).text()

    Path("new").mkdir()
    Path("new/corrections.toml").write_text(old_corrections)
    Project("new").sync("photos")
    assert snapshot(Project("new")) == snapshot(old)


def test_photos_that_were_tagged_or_renamed_since_keep_their_objects(old):
    objects = "SELECT object_id, name, size FROM objects ORDER BY ALL"
    before = old.sql(objects)
    for path in Path("photos").glob("*.jpg"):
        tag(path, "harbour")
    Path("photos/usb").rename("photos/renamed")
    old.sync("photos")
    assert old.sql(objects) == before and lasting(old.directory)["pin"] == [(True,)]


@pytest.mark.parametrize("drive", ["photos", "photos/usb"])
def test_a_drive_that_is_away_at_the_upgrade_loses_nothing(old, drive):
    before = lasting(old.directory)
    Path(drive).rename("unplugged")
    Path(drive).mkdir()
    old.name("IMG_0005.jpg", "Gate")
    assert old.sql("SELECT count(*) FROM photos WHERE name = 'Gate'").rows == [(4,)]
    old.undo()
    with pytest.raises(RefusedError):
        old.sync()
    assert lasting(old.directory) == before
    Path("unplugged").replace(drive)
    assert old.sync().batch is None and lasting(old.directory) == before


KILLED = """
import os, sys
from lhmst_platform import Project
from lhmst_platform.pipeline import STAGES

project, renames = Project("project"), []
def die_at_a_rename(event, arguments):
    if event == "os.rename" and "thumbnails" not in str(arguments[1]) and "project" in str(arguments[1]):
        renames.append(event)
        if len(renames) == int(sys.argv[1]):
            os.kill(os.getpid(), 9)
sys.addaudithook(die_at_a_rename)
project.sync()
"""


def test_an_upgrade_that_is_killed_again_and_again_loses_nothing(old):
    """Each attempt resumes the last, and is killed a little later, so the kills walk through every step."""
    before = lasting(old.directory)
    formats = set()
    for rename in itertools.count(1, 2):
        ending = subprocess.run([sys.executable, "-c", KILLED, str(rename)]).returncode
        assert ending in (0, -signal.SIGKILL) and lasting(old.directory) == before, rename
        formats.add(old.store().format)
        if ending == 0:
            break
    assert formats == {1, 2}


def test_a_password_in_its_root_is_forgotten(old):
    manifest = json.loads((path := old.directory / "store/manifest.json").read_text())
    manifest["entries"]["files"]["info"] = {"root": "ftp://me:hunter2@127.0.0.1/photos"}
    path.write_text(json.dumps(manifest))
    assert old.status().photos == "ftp://127.0.0.1/photos" and "hunter2" not in path.read_text()
