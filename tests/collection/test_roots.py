"""Several roots, drives that come and go, and exclude patterns, as far as the log of batches."""

import os
import shutil
import subprocess
import sys
import unicodedata

import pytest

from lhmst_platform import Project
from lhmst_platform.collection.batches import BATCH_CHANGES
from lhmst_platform.collection.files import image_files
from lhmst_platform.collection.known_roots import known_roots, photo_roots
from lhmst_platform.collection.roots import UnreachableError
from lhmst_platform.collection.stage import pending_changes, record_batch
from lhmst_platform.errors import InputError, MassRemovalError
from lhmst_platform.storage.store import Store
from lhmst_platform.storage.tables import FILES


def put(folder, numbers, prefix=""):
    folder.mkdir(parents=True, exist_ok=True)
    for place, number in enumerate(numbers):
        (folder / f"{prefix}{place}.jpg").write_bytes(b"\xff\xd8\xff\xe0 picture %04d" % number)
    return folder


def empty(folder):
    """As a drive does when it is unplugged: another folder takes its place."""
    folder.rename(folder.parents[1] / f"unplugged-{folder.name}")
    folder.mkdir()


class Scanner:
    def __init__(self, make_run):
        self.make_run = make_run

    def __call__(self, *roots, allow=False, **options):
        """The counts of added, changed, moved and removed files."""
        self.run = self.make_run(**options)
        batch = record_batch(self.run, roots, allow)
        self.notices = " ".join(self.run.notices)
        return batch and batch[2:]

    def paths(self):
        return self.run.store.read(FILES)["path"].to_pylist()


@pytest.fixture
def scan(make_run):
    return Scanner(make_run)


@pytest.fixture
def two(scan, tmp_path):
    """Both name their files alike."""
    a, b = put(tmp_path / "drives/a", range(10)), put(tmp_path / "drives/b", range(10, 12))
    assert scan(a, b) == (12, 0, 0, 0)
    return a, b


def test_a_root_that_is_not_named_is_still_read(scan, two):
    a, b = two
    put(b, [20], "new")
    assert scan(a) == (1, 0, 0, 0) and scan() is None and photo_roots(scan.run.store) == [str(a), str(b)]


def test_all_of_a_roots_files_may_move_to_another(scan, two):
    a, b = two
    for path in b.iterdir():
        path.rename(a / f"b{path.name}")
    assert scan() == (0, 0, 2, 0) and not scan.notices
    last = scan.run.store.read(BATCH_CHANGES).to_pylist()[-1]
    assert (last["old_root_id"], last["old_path"], last["root_id"], last["path"]) == (2, "1.jpg", 1, "b1.jpg")


@pytest.mark.parametrize("how", [shutil.rmtree, empty])
@pytest.mark.parametrize("is_backup", [False, True])
def test_a_small_root_that_is_away_keeps_its_files_and_holds_up_no_other(scan, two, how, is_backup):
    a, b = two
    if is_backup:
        put(b, range(2))
        scan()
    backup = shutil.copytree(b, b.with_name("backup"))
    how(b)
    put(a, [20], "new")
    assert scan() == (1, 0, 0, 0) and f"{b} is" in scan.notices and "Its photos stay" in scan.notices
    assert scan() is None and "Its photos stay" in scan.notices
    assert [root.away for root in known_roots(scan.run.store)] == [False, True]
    assert pending_changes(scan.run.directory, scan.run.settings).changes == 0
    shutil.copytree(backup, b, dirs_exist_ok=True)
    assert scan() is None and not scan.notices and not any(root.away for root in known_roots(scan.run.store))


def test_the_flag_for_one_root_does_not_remove_another_that_is_missing(scan, two):
    a, b = two
    shutil.rmtree(b)
    for path in sorted(a.iterdir())[1:]:
        path.unlink()
    assert scan() is None and "9 of the 10" in scan.notices
    assert scan(allow=True) == (0, 0, 0, 9) and "lhmst roots drop" in scan.notices


def test_with_every_root_missing_the_scan_is_refused(scan, two):
    shutil.rmtree(two[0].parent)
    with pytest.raises(MassRemovalError, match="is missing"):
        scan(allow=True)


def test_a_new_folder_is_added_beside_the_known_roots_or_recognised_as_one_of_them(scan, two, tmp_path):
    a, b = two
    c = put(tmp_path / "c", range(30, 40))
    with pytest.raises(InputError, match="lhmst roots add"):
        scan(c)
    with pytest.raises(MassRemovalError, match="lhmst roots add"):
        scan(put(tmp_path / "other", [50, 51], "other"), a)
    moved = b.rename(tmp_path / "moved")
    assert scan(c, moved, a) == (10, 0, 0, 0)
    assert photo_roots(scan.run.store) == [str(a), str(moved), str(c)]
    assert scan(a.rename(tmp_path / "alone")) is None


def test_a_root_inside_another_is_refused_and_one_behind_a_link_counts_once(scan, two):
    a, b = two
    with pytest.raises(InputError, match="count twice"):
        scan(a, b, put(a / "inner", []))
    (a / "link").symlink_to(b)
    assert scan() is None


def test_the_files_of_an_image_are_tried_on_present_roots_first(scan, two):
    a, b = two
    put(b, range(2))
    scan()
    shutil.rmtree(a)
    scan()
    assert {tuple(file.root for file in files) for files in image_files(scan.run.store).values()} == {
        (str(b), str(a)),
        (str(a),),
    }


@pytest.mark.parametrize("behind_a_link", [False, True])
def test_an_empty_folder_in_the_place_of_another_is_a_drive_that_is_away(scan, tmp_path, behind_a_link):
    root = put(tmp_path / "home/photos", range(10))
    drive = tmp_path / "mnt/usb" if behind_a_link else root / "usb"
    put(drive / "2020", [10, 11])
    if behind_a_link:
        (root / "usb").symlink_to(drive)
    scan(root)
    empty(drive)
    for number in (20, 21):
        put(root, [number], str(number))
        assert scan() == (1, 0, 0, 0) and f"{root}/usb is empty" in scan.notices
    assert scan(allow=True) == (0, 0, 0, 2)


def test_a_link_to_a_photo_stays_while_its_folder_is_away_and_goes_with_the_photo(scan, tmp_path):
    root, drive = put(tmp_path / "photos", range(10)), put(tmp_path / "usb", [10, 11])
    (root / "linked.jpg").symlink_to(drive / "0.jpg")
    scan(root)
    drive.rename(tmp_path / "unplugged")
    assert scan() is None and "out of reach" in scan.notices
    ((tmp_path / "unplugged").rename(drive) / "0.jpg").unlink()
    assert scan() == (0, 1, 0, 0) and len(image_files(scan.run.store)) == 10


def test_deleting_a_folders_photos_or_the_folder_is_a_removal(scan, tmp_path):
    root = put(tmp_path / "photos", range(10))
    put(root / "emptied", [10]), put(root / "deleted", [11])
    scan(root)
    (root / "emptied/0.jpg").unlink()
    shutil.rmtree(root / "deleted")
    assert scan() == (0, 0, 0, 2) and not scan.notices


MOUNTS = """
import shutil, subprocess, sys
from pathlib import Path
from lhmst_platform import Project
from lhmst_platform.collection.stage import record_batch

root, drive, project = Path("photos"), Path("drive"), Project("project")
def scan(allow=False):
    with project.open_run(project.prepare(root)) as run:
        print((batch := record_batch(run, root, allow)) and batch[2:], len(run.notices))
subprocess.run("mkdir drive photos/usb; mount -t tmpfs none drive; cp card/* drive", shell=True, check=True)
subprocess.run("mount --bind drive photos/usb", shell=True, check=True)
scan()
subprocess.run("umount photos/usb; cp card/0.jpg photos/imported.jpg", shell=True, check=True)
scan(allow=True)
(root / "usb").rmdir()
scan()
subprocess.run("mkdir photos/usb; mount --bind drive photos/usb; rm drive/1.jpg", shell=True, check=True)
scan()
subprocess.run("umount photos/usb", shell=True, check=True)
(project.directory / "lhmst.toml").write_text('collection.exclude = ["usb"]')
scan()
"""


@pytest.mark.slow
def test_a_real_mount_point_inside_a_root(tmp_path):
    if not shutil.which("unshare") or subprocess.run(["unshare", "-rm", "true"], capture_output=True).returncode:
        pytest.skip("this system gives no private mounts")
    put(tmp_path / "photos", range(20)), put(tmp_path / "card", range(20, 23))
    done = subprocess.run(
        ["unshare", "-rm", sys.executable, "-c", MOUNTS], cwd=tmp_path, capture_output=True, text=True
    )
    expected = ["(23, 0, 0, 0) 0", "(1, 0, 0, 0) 2", "None 2", "(0, 0, 0, 1) 0", "(0, 0, 0, 2) 0"]
    assert done.stdout.splitlines() == expected, done.stderr


def test_a_moved_project_does_not_adopt_other_photos_with_the_same_names(scan, tmp_path):
    scan(put(tmp_path / "2023/photos", range(5)), directory=tmp_path / "2023/project")
    put(tmp_path / "2024/photos", range(5, 10))
    moved = (tmp_path / "2023/project").rename(tmp_path / "2024/project")
    assert photo_roots(Store(moved / "store")) == [str(tmp_path / "2023/photos")]


@pytest.mark.parametrize(
    ("folder", "pattern"),
    [
        ("PRIVÉ", "privé"),
        (unicodedata.normalize("NFD", "Büro"), "Büro"),
        ("STRASSE", "straße"),
        ("x/[Private]", "[Private]"),
        ("Trip [2019]", "trip [2019]*"),
        ("x/y", "x\\y\\"),
        ("x/y", "./x/y"),
        ("x/y", "y/"),
        ("y", "**/y"),
        ("x/y", "photos/x/y"),
        ("x/y", " x/y "),
        ("x/y", "{root}/x/y/"),
        ("x/y", "{link}/X/y"),
        ("x/y", "~/photos/x/y"),
        ("IMG_2", "IMG_[1-3]"),
    ],
)
def test_an_excluded_folder_stays_out_however_it_is_typed(scan, tmp_path, monkeypatch, folder, pattern):
    root = put(tmp_path / "photos", [0])
    put(root / "a", [1]), put(root / folder, [2])
    (tmp_path / "link").symlink_to(root)
    monkeypatch.setenv("HOME", str(tmp_path))
    scan(root, collection={"exclude": [pattern.format(root=root, link=tmp_path / "link")]})
    assert scan.paths() == ["0.jpg", "a/0.jpg"] and not scan.notices


def test_a_pattern_that_matches_under_no_root_is_reported(scan, two):
    a, _ = two
    for _ in range(2):
        scan(collection={"exclude": [f"{a}/0.jpg", "privat"]})
        assert scan.run.notices == ['The exclude pattern "privat" matches no file or folder.']
    assert scan.paths().count("0.jpg") == 1


@pytest.mark.parametrize(
    "url",
    [
        "s3://key:secret@bucket/photos",
        "s3://key:sec/ret+secret@bucket/photos",
        "s3://bucket/photos?password=secret",
        "ftp://me:secret@127.0.0.1/photos",
        "SFTP://me:secret@127.0.0.1/photos",
        "simplecache::https://me:secret@127.0.0.1/photos",
    ],
)
def test_a_url_with_a_password_or_another_scheme_is_refused_and_not_repeated(tmp_path, url):
    with pytest.raises(InputError, match="s3://") as refusal:
        Project(tmp_path / "project").sync(url)
    assert "secret" not in str(refusal.value) and not os.path.lexists(tmp_path / "project")


@pytest.mark.slow
@pytest.mark.parametrize("prefix", ["", "photos/"])
def test_keys_with_doubled_slashes_are_read(scan, bucket, prefix):
    paths = ["/top.jpg", "a//b.jpg", "a///c/d.jpg", "a/b.jpg"]
    bucket.update({prefix + path: b"\xff\xd8\xff" + path.encode() for path in paths})
    scan(f"S3://bucket/{prefix}")
    assert scan.paths() == sorted(paths) and len(image_files(scan.run.store)) == 4


@pytest.mark.slow
def test_a_bucket_that_stops_answering_ends_the_run_or_is_away(scan, bucket, tmp_path):
    bucket["a.jpg"], bucket.answers_left = b"\xff\xd8\xff", 1
    roots = "s3://bucket", put(tmp_path / "photos", [1])
    with pytest.raises(UnreachableError, match="s3://bucket cannot be reached"):
        scan(*roots)
    bucket.answers_left = 100
    assert scan(*roots) == (2, 0, 0, 0)
    bucket.answers_left = 0
    assert scan(allow=True) is None and "s3://bucket cannot be listed" in scan.notices
