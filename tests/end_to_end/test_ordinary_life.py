"""Photos are tagged, rotated and unplugged, and disks are imperfect. Nothing that a person did is lost."""

import errno
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image, ImageEnhance, ImageOps

from benchmarks.snapshot import snapshot
from lhmst_platform import Project
from lhmst_platform.errors import DamagedError, InputError, MassRemovalError, PhotosAwayError
from lhmst_platform.matching.tables import INDEX_SHARDS
from tests.end_to_end.support import CHECKOUT, lhmst, tag

OBJECTS = "SELECT object_id, name, size FROM objects ORDER BY ALL"
PINNED = "SELECT is_iconic FROM photos WHERE path LIKE '%0007.jpg'"
UNLINKED = """
SELECT count(*) FROM edges JOIN files a ON a.image_id = image_a JOIN files b ON b.image_id = image_b
WHERE list_sort([a.path[-8:], b.path[-8:]]) = ['0009.jpg', '0010.jpg']
"""
OTHER_FEATURES = "features.max_features = 900"


@pytest.fixture
def project(project):
    """Synced once, so that the copy no longer remembers the photos of the original."""
    project.sync()
    return project


@pytest.fixture
def corrected(project):
    assert project.sql(UNLINKED).rows == [(1,)]
    project.name("IMG_0001.jpg", "Hall", publish=False)
    project.pin("IMG_0007.jpg", publish=False)
    project.unlink("IMG_0009.jpg", "IMG_0010.jpg")
    return project


def decisions(project):
    return [project.sql(query).rows for query in (OBJECTS, PINNED, UNLINKED)]


def edit(path, change, **options):
    with Image.open(path) as image:
        changed = change(image.copy())
    changed.save(path, **options)


def test_tagging_and_renaming_extract_nothing_and_keep_every_correction(corrected, home):
    before = decisions(corrected)
    assert before[1:] == [[(True,)], [(0,)]]
    for path in sorted(Path("photos").iterdir()):
        tag(path.rename(path.with_name(f"tagged-{path.name}")) if path.name < "IMG_0010" else path, "harbour")
    synced = corrected.sync()
    assert synced.batch[2:] == (0, 11, 9, 0) and not {"images_extracted", "pairs_verified"} & synced.counters.keys()
    assert decisions(corrected) == before
    (home / "new").mkdir()
    shutil.copy(corrected.directory / "corrections.toml", home / "new")
    Project("new").sync("photos")
    assert snapshot(Project("new")) == snapshot(corrected)


def test_photos_edited_in_place_take_their_corrections_and_their_object_along(corrected):
    before, (old_id,) = decisions(corrected), corrected.sql("SELECT image_id FROM files ORDER BY path").rows[0]
    edit("photos/IMG_0001.jpg", lambda image: image.rotate(90, expand=True))
    for number in (2, 3, 4):
        edit(f"photos/IMG_000{number}.jpg", lambda image: image, quality=60)
    edit("photos/IMG_0007.jpg", lambda image: ImageOps.crop(image.rotate(3), 40))
    edit("photos/IMG_0009.jpg", lambda image: ImageEnhance.Brightness(image.convert("L")).enhance(1.2))
    (notice,) = corrected.sync().notices
    assert notice.startswith("Corrections follow") and "IMG_0001.jpg" in notice
    assert decisions(corrected) == before
    assert "IMG_0001.jpg" in corrected.pin(old_id, publish=False).summary


@pytest.mark.slow
def test_corrections_follow_an_edit_whose_original_lives_on_in_a_backup(corrected):
    corrected.detach("IMG_0013.jpg", publish=False)
    corrected.add_root(shutil.copytree("photos", "backup"))
    for number in ("07", "09", "13"):
        edit(f"photos/IMG_00{number}.jpg", lambda image: image, quality=60)
    assert corrected.sync().notices[0].startswith("Corrections follow 3 photos")
    assert corrected.sql(f"{PINNED} ORDER BY root").rows == [(False,), (True,)]
    assert corrected.sql(UNLINKED).rows == [(0,)]
    together = "SELECT DISTINCT path FROM photos WHERE object_id IN (SELECT object_id FROM photos WHERE path = ?)"
    assert corrected.sql(together, ["IMG_0013.jpg"]).rows == [("IMG_0013.jpg",)]


@pytest.mark.slow
def test_a_pin_follows_a_file_that_was_seen_half_saved_and_not_another_photo(corrected):
    whole = Path("photos/IMG_0007.jpg").read_bytes()
    Path("photos/IMG_0007.jpg").write_bytes(b"")
    Path("photos/IMG_0009.jpg").write_bytes(Path("new.jpg").read_bytes())
    assert not any("follow" in notice for notice in corrected.sync().notices)
    Path("photos/IMG_0007.jpg").write_bytes(whole)
    edit("photos/IMG_0007.jpg", lambda image: image, quality=60)
    assert corrected.sync().notices == ["Corrections follow 1 photo rotated or saved anew: IMG_0007.jpg."]
    assert corrected.sql(PINNED).rows == [(True,)]


@pytest.mark.parametrize("fate", ["truncated", "replaced"])
def test_destroying_every_photo_in_place_is_a_mass_removal(project, fate):
    before = snapshot(project)
    for number, path in enumerate(Path("photos").iterdir()):
        if fate == "truncated":
            os.truncate(path, path.stat().st_size // 2)
        else:
            Image.effect_noise((64, 48), 50 + number).save(path)
    with pytest.raises(MassRemovalError, match="20 of the 20"):
        project.sync()
    assert snapshot(project) == before


def test_a_correction_while_the_drive_is_away_is_published_and_loses_nothing(project, home):
    photos = "SELECT path, object_id FROM photo_objects ORDER BY ALL"
    before = project.sql(photos)
    (project.directory / "lhmst.toml").write_text(OTHER_FEATURES)
    Path("photos").rename("away")
    assert "20 known images must be read again" in project.name("IMG_0001.jpg", "Hall").notices[0]
    assert project.sql(photos) == before and project.sql("SELECT count(name) FROM photos").rows == [(4,)]
    Path("away").rename("photos")
    assert project.sync().counters["images_extracted"] == 20 and project.sql(photos) == before


@pytest.mark.slow
def test_roots_are_added_unplugged_moved_and_dropped(project, home):
    def roots(*arguments):
        return json.loads(lhmst("roots", *arguments, "--json").stdout)

    Path("usb").mkdir()
    shutil.copy("photos/IMG_0005.jpg", "usb/copy.jpg")
    shutil.copy("new.jpg", "usb/IMG_0006.jpg")
    assert roots("add", "usb")["batch"]["added"] == 2
    same_name = "SELECT root FROM photos WHERE path = 'IMG_0006.jpg' ORDER BY root"
    assert project.sql(same_name).rows == [(str(home / "photos"),), (str(home / "usb"),)]
    with pytest.raises(InputError, match=r"fits 2 photos, such as \S+/photos/IMG_0006.jpg, \S+/usb/IMG_0006.jpg"):
        project.pin("IMG_0006.jpg")
    project.name("usb/IMG_0006.jpg", "Hall")
    assert project.sql("SELECT name FROM photos WHERE path = 'IMG_0001.jpg'").rows == [("Hall",)]

    before = snapshot(project)
    Path("usb").rename("elsewhere")
    (project.directory / "lhmst.toml").write_text(OTHER_FEATURES)
    with pytest.raises(PhotosAwayError, match=r"1 known image .*usb/IMG_0006.jpg"):
        project.sync()
    assert snapshot(project) == before
    (project.directory / "lhmst.toml").write_text("")
    assert "images_extracted" not in project.move_root("usb", "elsewhere").counters and snapshot(project) == before
    assert [root["location"] for root in roots()] == [str(home / "photos"), str(home / "elsewhere")]
    assert project.drop_root("2").batch.removed == 2
    assert project.sql("SELECT DISTINCT root FROM batch_changes WHERE batch = 3").rows == [(str(home / "elsewhere"),)]


@pytest.mark.slow
def test_an_image_is_read_from_the_copy_that_is_there(project, home):
    shutil.copytree("photos", "drive")
    Path("photos/0-usb").symlink_to(home / "drive")
    project.sync()
    shutil.rmtree("drive")
    (project.directory / "lhmst.toml").write_text(OTHER_FEATURES)
    assert project.sync().counters["images_extracted"] == 20


def test_a_photo_that_its_metadata_made_unreadable_is_tried_again_once_that_is_mended(project):
    with Image.open("new.jpg") as image:
        image.save("photos/new.png", dpi=(72, 72))
    whole = Path("photos/new.png").read_bytes()
    Path("photos/new.png").write_bytes(whole.replace(b"pHYs\0", b"pHYs\1"))
    assert project.sync().contents.images == 20
    Path("photos/new.png").write_bytes(whole)
    assert project.sync().contents.images == 21


@pytest.mark.slow
def test_what_the_command_line_excludes_stays_out(project):
    settings = project.directory / "lhmst.toml"
    comments = settings.read_text().count("#")
    lhmst("sync", "--exclude", "photos/IMG_0001.jpg", "--exclude", "*0002.JPG")
    assert project.sync().contents.files == 18 and settings.read_text().count("#") == comments


@pytest.mark.slow
def test_a_project_works_where_links_cannot_be_made(home, changed, monkeypatch):
    def refuse(*arguments, **options):
        raise PermissionError(errno.EPERM, os.strerror(errno.EPERM))

    project = Project(shutil.copytree("lhmst-project", "on-exfat"))
    for name in ("symlink", "link"):
        monkeypatch.setattr(os, name, refuse)
    project.name("IMG_0001.jpg", "Hall")
    with project.connect() as reader:
        project.name("Hall", "")
        assert project.sync(changed[0]).notices == [] and snapshot(project) == changed[1]
        assert reader.execute("SELECT count(name) FROM objects").fetchall() == [(1,)]
    assert len(list(project.directory.glob("results/*.duckdb"))) == 1

    write = "import duckdb; duckdb.connect('on-exfat/results.duckdb').execute('CREATE TABLE mine AS SELECT 1').close()"
    subprocess.run([sys.executable, "-c", write], check=True)
    assert "Somebody wrote to earlier results" in project.name("IMG_0001.jpg", "Hall").notices[0]


def test_the_folders_that_a_nas_adds_everywhere_are_left_alone(project, changed):
    folders = [project.directory, *(path for path in project.directory.rglob("*") if path.is_dir())]
    for folder in folders:
        (folder / "@eaDir").mkdir()
        (folder / "@eaDir/index").touch()
    project.sync(changed[0])
    assert snapshot(project) == changed[1] and all((folder / "@eaDir/index").exists() for folder in folders)


def zero_some(path):
    with path.open("r+b") as file:
        file.seek(path.stat().st_size // 3)
        file.write(bytes(min(65536, path.stat().st_size // 3)))


@pytest.mark.slow
def test_damage_to_a_cache_of_any_stage_is_named_and_made_good(project):
    before, objects, store = snapshot(project), project.sql(OBJECTS), project.store()
    caches = [name for name in store.names() if store.parts(name) and not store.is_lasting(name)]
    caches = ["features", "extracted", INDEX_SHARDS, *{store.writer_of(name): name for name in caches}.values()]
    assert len(caches) > 8
    for number, name in enumerate(caches):
        part = project.store().parts(name)[-1]
        (Path.unlink if number % 4 == 3 else zero_some)(part)
        project.results.unlink()
        synced = project.sync()
        assert str(part) in synced.notices[0], name
        assert ("images_extracted" in synced.counters) == (name in ("features", "extracted")), name
        assert (snapshot(project), project.sql(OBJECTS)) == (before, objects), name


def test_damage_that_leaves_no_trace_in_the_files_times_is_found_too(project, monkeypatch):
    monkeypatch.setattr("lhmst_platform.storage.store.stamp_of", lambda part: "1:1")
    monkeypatch.setattr("lhmst_platform.repair.stamp_of", lambda part: "1:1")
    project.sync()
    zero_some(part := project.store().parts("features")[0])
    assert project.sync().notices == [f"{part} was damaged. It is a cache, and is made anew."]


def test_damage_to_the_record_of_the_past_is_refused(project):
    before = snapshot(project)
    zero_some(part := project.store().parts("cluster_members")[0])
    with pytest.raises(DamagedError, match=f"{part.name} is damaged. Restore"):
        project.sync()
    assert snapshot(project) == before


def test_folders_reach_the_disk_before_old_parts_go(project, monkeypatch):
    steps, fsync, replace, unlink = [], os.fsync, os.replace, os.unlink
    monkeypatch.setattr(os, "fsync", lambda file: [steps.append(("flush", os.fstat(file).st_ino)), fsync(file)])
    monkeypatch.setattr(os, "replace", lambda old, new: [steps.append(("rename", Path(new))), replace(old, new)])
    monkeypatch.setattr(os, "unlink", lambda path, **at: [unlink(path, **at), steps.append(("delete", Path(path)))])
    project.name("IMG_0001.jpg", "Hall")
    unflushed, deleted = set(), 0
    for step, subject in steps:
        if step == "flush":
            unflushed.discard(subject)
        elif subject.suffix in (".parquet", ".duckdb") or subject.name == "manifest.json":
            if step == "rename":
                unflushed.add(subject.parent.stat().st_ino)
            elif subject.is_absolute():
                deleted += 1
                assert subject.suffix == ".duckdb" or not unflushed, subject
                assert project.directory.stat().st_ino not in unflushed
    assert deleted > 2


KERNEL = """
from lhmst_platform.numerics.kernels import is_cached, kernel
@kernel
def double(x): return 2 * x
print(is_cached(double), double(21))
"""


@pytest.mark.slow
@pytest.mark.parametrize("is_private", [True, False])
def test_kernels_run_where_neither_the_install_nor_a_home_can_be_written(tmp_path, is_private):
    """Files stand where the cache folders would be made, which stops even the superuser."""
    (tmp_path / "program.py").write_text(KERNEL)
    (tmp_path / "__pycache__").touch()
    if not is_private:
        (tmp_path / f"lhmst-kernels-{os.getuid()}").mkdir()
        (tmp_path / f"lhmst-kernels-{os.getuid()}").chmod(0o777)
    environment = {"HOME": str(tmp_path / "__pycache__"), "TMPDIR": str(tmp_path), "PYTHONPATH": str(CHECKOUT)}
    runs = [subprocess.check_output([sys.executable, tmp_path / "program.py"], env=environment) for _ in range(2)]
    assert runs == [b"False 42\n", b"True 42\n" if is_private else b"False 42\n"]
