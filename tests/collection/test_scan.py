import errno
import hashlib
import os
import shutil
import time
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from lhmst_platform import Project
from lhmst_platform.collection import identification
from lhmst_platform.collection.batches import BATCH_CHANGES, live_images_of, read_batches
from lhmst_platform.collection.known_roots import photo_roots
from lhmst_platform.collection.stage import pending_changes, record_batch
from lhmst_platform.errors import InputError, RefusedError
from lhmst_platform.settings.schema import Settings
from lhmst_platform.storage.store import Store
from lhmst_platform.storage.tables import FILES


def jpeg(number):
    """The scan reads only a file's signature, and hashes the rest."""
    return b"\xff\xd8\xff\xe0 picture %04d" % number


def id_of(number):
    return int(hashlib.sha256(jpeg(number)).hexdigest()[:16], 16) >> 1


def put(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(jpeg(content) if isinstance(content, int) else content)


def counts(batch):
    return {kind: count for kind in ("added", "changed", "moved", "removed") if (count := getattr(batch, kind))}


class Scanner:
    def __init__(self, make_run, root):
        self.make_run, self.root = make_run, root

    def __call__(self, root=None, allow_mass_removal=False, **options):
        self.run = self.make_run(**options)
        return record_batch(self.run, str(root or self.root), allow_mass_removal)

    def column(self, name):
        rows = Store(self.run.store.directory).read(FILES).to_pylist()
        return {row["path"]: row[name] for row in rows if row[name] is not None}


@pytest.fixture
def root(tmp_path):
    (tmp_path / "photos").mkdir()
    return tmp_path / "photos"


@pytest.fixture
def scan(make_run, root):
    return Scanner(make_run, root)


def fail_for(monkeypatch, owner, function, name):
    """Permissions do not bind the superuser, so the call is made to fail instead."""
    original = getattr(owner, function)

    def failing(path, *arguments, **options):
        if not isinstance(path, int) and Path(os.fsdecode(path)).name == name:
            raise PermissionError(errno.EACCES, "Permission denied")
        return original(path, *arguments, **options)

    monkeypatch.setattr(owner, function, failing)


def test_an_empty_root_makes_no_batch(scan, root):
    assert scan() is None
    assert scan.column("path") == {} and photo_roots(scan.run.store) == [str(root)]


def test_each_kind_of_change_is_logged(scan, root):
    put(root, {"a.jpg": 1, "b.jpg": 2, "c/c.jpg": 3, "d.jpg": 4})
    assert counts(scan()) == {"added": 4}
    put(root, {"b.jpg": 5, "e.jpg": 6, "twin.jpg": 1})
    (root / "c").rename(root / "moved")
    (root / "d.jpg").unlink()
    assert counts(scan()) == {"added": 2, "changed": 1, "moved": 1, "removed": 1}

    store = scan.run.store
    assert [tuple(row.values())[:6] for row in store.read(BATCH_CHANGES).to_pylist()[4:]] == [
        (2, "changed", "b.jpg", id_of(5), None, id_of(2)),
        (2, "added", "e.jpg", id_of(6), None, None),
        (2, "moved", "moved/c.jpg", id_of(3), "c/c.jpg", None),
        (2, "added", "twin.jpg", id_of(1), None, None),
        (2, "removed", "d.jpg", id_of(4), None, None),
    ]
    assert [(batch.number, batch.added) for batch in read_batches(store)] == [(1, 4), (2, 2)]
    assert live_images_of(store, 1).tolist() == sorted([id_of(1), id_of(3)])
    assert live_images_of(store, 2).tolist() == sorted([id_of(5), id_of(6)])


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.dictionaries(st.sampled_from(["a", "b", "c", "d/a", "d/b"]), st.integers(0, 3)), max_size=4))
def test_replaying_the_log_gives_the_files(scan, root, history):
    shutil.rmtree(root.parent / "project", ignore_errors=True)
    for files in history:
        shutil.rmtree(root)
        root.mkdir()
        put(root, files)
        scan(allow_mass_removal=True)
        replayed = {}
        for row in scan.run.store.read(BATCH_CHANGES).to_pylist():
            if row["change"] in ("moved", "removed"):
                assert replayed.pop(row["old_path"] or row["path"]) == row["image_id"]
            if row["change"] != "removed":
                assert replayed.get(row["path"]) == row["old_image_id"]
                replayed[row["path"]] = row["image_id"]
        assert replayed == scan.column("image_id") == {path: id_of(number) for path, number in files.items()}


def test_only_files_with_a_new_stamp_are_read(scan, root):
    put(root, {"a.jpg": 1, "b.jpg": 2, "text.jpg": b"text"})
    scan()
    version = scan.run.store.version(FILES.name)
    assert scan() is None and not scan.run.counters and scan.run.store.version(FILES.name) == version
    (root / "a.jpg").touch()
    assert scan() is None and scan.run.counters == {"files_read": 1}


def test_a_rewrite_that_keeps_the_size_and_modification_time_is_seen(scan, root):
    for number in range(10):
        put(root, {"a.jpg": number})
        os.utime(root / "a.jpg", ns=(0, 0))
        scan()
        assert scan.column("image_id") == {"a.jpg": id_of(number)}


def test_on_a_coarse_clock_a_file_is_read_only_after_its_tick(scan, root, monkeypatch):
    put(root, {"a.jpg": 1})
    second = float(int(time.time()))
    monkeypatch.setattr("lhmst_platform.collection.listing.Entry.changed_at", second)
    monkeypatch.setattr(time, "time", lambda: second + 0.5)
    monkeypatch.setattr(time, "sleep", lambda seconds: put(root, {"a.jpg": 2}) if seconds == 1.5 else None)
    scan()
    assert scan.column("image_id") == {"a.jpg": id_of(2)}


def test_an_interrupted_scan_resumes(scan, root, monkeypatch):
    put(root, {f"{number:02}.jpg": number for number in range(20)})
    monkeypatch.setattr("lhmst_platform.execution.checkpoints.SAVE_SECONDS", 0)
    read = identification._read
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(identification, "_read", lambda root, path: 1 / 0 if path == b"15.jpg" else read(root, path))
        scan(workers=1)
    assert scan.column("path") == {}
    assert counts(scan()) == {"added": 20} and scan.run.counters["files_read"] == 5


def test_each_file_without_an_image_has_its_reason(scan, root):
    tiff = b"II*\0" + bytes(40)
    put(root, {"empty.jpg": b"", "text.JPG": b"hello", "raw.NEF": tiff, "raw.cr3": b"\0\0\0\x18ftypcrx "})
    put(root, {"clip.MOV": b"\0\0\0\x14ftypqt  ", "notes.txt": b"BMW P1 1", "scan.tif": tiff, "photo": 1, "a.mov": 2})
    (root / "dangling.jpg").symlink_to("nowhere")
    (root / "loop.jpg").symlink_to("loop.jpg")
    os.mkfifo(root / "pipe.jpg")
    scan()
    assert scan.column("image_id").keys() == {"scan.tif", "photo", "a.mov", "raw.NEF", "raw.cr3"}
    assert scan.column("reason") == {
        "empty.jpg": "an empty file",
        "text.JPG": "named as an image, but its content is not one",
        "dangling.jpg": "a link that leads nowhere",
        "loop.jpg": f"cannot be read: {os.strerror(errno.ELOOP)}",
        "clip.MOV": "unsupported: a video",
        "notes.txt": "unsupported: not in an image format that lhmst reads",
        "pipe.jpg": "unsupported: not a regular file",
    }
    assert scan() is None and not scan.run.counters
    put(root, {"empty.jpg": 3})
    assert counts(scan()) == {"changed": 1}


def test_any_name_becomes_valid_text(scan, root):
    names = ["a b.jpg", "'\"%20#<b>.jpg", "caf\u00e9.jpg", "cafe\u0301.jpg", "東京/🗼.jpg", "two\nlines.jpg", "[*]"]
    put(root, {name: number for number, name in enumerate([*names, os.fsdecode(b"caf\xe9.jpg")])})
    scan()
    assert scan.column("image_id") == {name: id_of(number) for number, name in enumerate([*names, r"caf\xe9.jpg"])}
    assert scan.column("raw_path")[r"caf\xe9.jpg"] == b"caf\xe9.jpg"


def test_litter_projects_and_excluded_paths_are_ignored(scan, root):
    litter = ["._a.jpg", ".DS_Store", "@eaDir/a.jpg", ".hidden/a.jpg", "x/thumbs.db", "ours/gallery/a.jpg"]
    litter += ["other/lhmst.toml", "other/store/a.jpg", "x/a.XMP", "x/rejects/a.jpg"]
    put(root, dict.fromkeys([*litter, "a.jpg", "rejects/a.jpg"], 1))
    scan(directory=root / "ours", collection={"exclude": ["*.xmp", "x/rejects/"]})
    assert list(scan.column("path")) == ["a.jpg", "rejects/a.jpg"]


def test_the_root_cannot_be_the_project(scan, root):
    with pytest.raises(InputError, match="--project"):
        scan(directory=root)


def test_links_are_followed_and_each_real_folder_is_listed_once(scan, root, tmp_path):
    put(tmp_path, {"photos/z/a.jpg": 1, "outside/b.jpg": 2, "sibling.jpg": 3})
    links = {"z/up": "..", "above": "..", "alias": "z", "away": "../outside", "away/back": root, "z/top": "/"}
    for name, target in (links | {"b.jpg": "../outside/b.jpg"}).items():
        (root / name).symlink_to(target)
    scan()
    assert scan.column("image_id") == {"z/a.jpg": id_of(1), "away/b.jpg": id_of(2), "b.jpg": id_of(2)}


@pytest.mark.parametrize(("left", "words"), [(None, "is missing"), (0, "is empty"), (1, "9 of the 10")])
def test_a_mass_removal_needs_the_flag(scan, root, left, words):
    put(root, {f"{number}.jpg": number for number in range(10)})
    scan()
    manifest = (scan.run.store.directory / "manifest.json").read_bytes()
    shutil.rmtree(root)
    if left is not None:
        root.mkdir()
        put(root, {f"{number}.jpg": number for number in range(left)})
    with pytest.raises(RefusedError, match=f"{words}.*--allow-mass-removal"):
        scan()
    assert (scan.run.store.directory / "manifest.json").read_bytes() == manifest
    assert counts(scan(allow_mass_removal=True)) == {"removed": 10 - (left or 0)}


def test_editing_or_moving_every_file_is_no_mass_removal(scan, root):
    put(root, {f"old/{number}.jpg": number for number in range(10)})
    scan()
    put(root, {f"old/{number}.jpg": number + 10 for number in range(10)})
    assert counts(scan()) == {"changed": 10}
    (root / "old").rename(root / "new")
    assert counts(scan()) == {"moved": 10}


def test_a_mistyped_root_is_never_a_removal(scan, root):
    put(root, {"a.jpg": 1})
    scan()
    for wrong in (root / "typo", root / "a.jpg"):
        with pytest.raises(InputError, match="no folder"):
            scan(wrong, allow_mass_removal=True)
        with pytest.raises(InputError, match="no folder"):
            Project(root.parent / "new").prepare(wrong)
    with pytest.raises(InputError, match="empty"):
        Project(root.parent / "new").prepare("")


def test_a_root_that_cannot_be_listed_is_refused_even_with_the_flag(scan, monkeypatch):
    fail_for(monkeypatch, os, "scandir", "photos")
    with pytest.raises(RefusedError, match="cannot be listed: Permission denied"):
        scan(allow_mass_removal=True)


def test_a_folder_that_cannot_be_listed_keeps_its_files(scan, root, monkeypatch):
    put(root, {"locked/deep/a.jpg": 1, "locked.jpg": 2, "b.jpg": 3})
    scan()
    (root / "locked.jpg").unlink()
    put(root, {"c.jpg": 4, "locked/d.jpg": 5})
    with monkeypatch.context() as patch:
        fail_for(patch, os, "scandir", "locked")
        assert counts(scan()) == {"added": 1, "removed": 1}
        assert (
            scan() is None and scan.run.notices[0] == f"The folder {root}/locked cannot be listed: Permission denied."
        )
        assert pending_changes(scan.run.directory, Settings(), str(root)).changes == 0
    assert scan.column("image_id")["locked/deep/a.jpg"] == id_of(1)
    assert counts(scan()) == {"added": 1} and not scan.run.notices


def test_a_link_to_an_unmounted_drive_keeps_its_files_until_it_is_deleted(scan, root, tmp_path):
    put(tmp_path, {"photos/a.jpg": 1, "drive/b.jpg": 2})
    (root / "drive").symlink_to(tmp_path / "drive")
    scan()
    shutil.rmtree(tmp_path / "drive")
    scan()
    assert scan.column("image_id").keys() == {"a.jpg", "drive/b.jpg"} and "out of reach" in scan.run.notices[0]
    (root / "drive").unlink()
    scan()
    assert scan.column("path").keys() == {"a.jpg"}


def test_a_file_that_cannot_be_read_keeps_its_image_and_is_tried_again(scan, root, monkeypatch):
    put(root, {"old/a.jpg": 1})
    scan()
    put(root, {"old/a.jpg": 2, "new/a.jpg": 3})
    with monkeypatch.context() as patch:
        fail_for(patch, Path, "open", "a.jpg")
        scan()
    assert scan.column("image_id") == {"old/a.jpg": id_of(1)}
    assert scan.column("reason") == {"new/a.jpg": "cannot be read: Permission denied"}
    scan()
    assert scan.column("image_id") == {"old/a.jpg": id_of(2), "new/a.jpg": id_of(3)}


def test_a_moved_root_makes_no_batch_and_is_remembered(scan, root, monkeypatch):
    put(root, {"a.jpg": 1})
    scan()
    moved = root.rename(root.with_name(os.fsdecode(b"moved \xff")))
    monkeypatch.chdir(root.parent)
    assert scan(f"./{moved.name}/") is None
    assert photo_roots(Store(scan.run.store.directory)) == [str(moved)]


def test_a_moved_project_finds_its_photos(scan, tmp_path):
    put(tmp_path, {"home/photos/a.jpg": 1, "apart/photos/unrelated.jpg": 2})
    scan(tmp_path / "home/photos", directory=tmp_path / "home/project")
    shutil.copytree(tmp_path / "home", tmp_path / "together")
    shutil.copytree(tmp_path / "home/project", tmp_path / "apart/project")
    assert photo_roots(Store(tmp_path / "together/project/store")) == [str(tmp_path / "together/photos")]
    assert photo_roots(Store(tmp_path / "apart/project/store")) == [str(tmp_path / "home/photos")]
    assert scan(tmp_path / "together/photos", directory=tmp_path / "together/project") is None


def test_pending_changes(scan, root, tmp_path):
    def look(settle_seconds):
        chosen = Settings(collection={"settle_seconds": settle_seconds})
        return pending_changes(tmp_path / "project", chosen, str(root))

    put(root, {"a.jpg": 1, "b.jpg": 2})
    first = look(0)
    assert (first.changes, first.settled, look(3600).settled) == (2, True, False)
    scan()
    assert look(3600) == (0, first.digest, True)
    (root / "a.jpg").unlink()
    assert look(0).changes == 1 and look(0).digest != first.digest
