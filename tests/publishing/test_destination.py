import signal
import subprocess
import sys

import pytest

from lhmst_platform.errors import RefusedError
from lhmst_platform.publishing.destination import creating

_KILLED = """
import os, pathlib, signal, sys
from lhmst_platform.publishing.destination import creating
with creating(pathlib.Path(sys.argv[1]), pathlib.Path(sys.argv[2]), folder=True) as draft:
    (draft / "private.jpg").touch()
    os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.fixture
def synced(project):
    project.sync([["a.jpg", "b.jpg"]])
    return project


def write(destination, project):
    with creating(destination, project.directory) as draft:
        draft.write_text("mine")


def test_no_link_lets_an_export_into_the_photos(synced, tmp_path):
    for name in ("albums", "further", "free"):
        (tmp_path / name).mkdir()
    (synced.root / "2024").mkdir()
    links = {"photos/2024/linked": "albums", "albums/more": "further", "photos/later": "new/sorted", "photos/up": ""}
    for link, target in links.items():
        (tmp_path / link).symlink_to(tmp_path / target)
    for destination in ("photos/2024/linked/out", "albums/out", "further/deep/out", "new/sorted", "new"):
        with pytest.raises(RefusedError, match="through a link"):
            write(tmp_path / destination, synced)
    write(tmp_path / "free/out", synced)
    assert (tmp_path / "free/out").read_text() == "mine"


def test_another_name_of_the_photo_folder_is_refused(synced, tmp_path, monkeypatch):
    # Where case does not count, PHOTOS is the same folder and no link. So it is here, if links go unresolved.
    if not (tmp_path / "PHOTOS").exists():
        (tmp_path / "PHOTOS").symlink_to(synced.root)
    monkeypatch.setattr("os.path.realpath", lambda path, **_: str(path))
    with pytest.raises(RefusedError, match="only ever read"):
        write(tmp_path / "PHOTOS/new/out", synced)


def test_a_killed_export_is_in_plain_sight_until_the_next_one(synced, tmp_path):
    out = tmp_path / "out"
    killed = subprocess.run([sys.executable, "-c", _KILLED, out / "first", synced.directory])
    assert killed.returncode == -signal.SIGKILL
    (left,) = out.rglob("private.jpg")
    assert not any(part.startswith(".") for part in left.relative_to(out).parts)
    with creating(out / "second", synced.directory) as running:
        running.write_text("kept")
        write(out / "third", synced)
    assert {path.name: path.read_text() for path in out.iterdir()} == {"second": "kept", "third": "mine"}


def test_a_name_that_is_taken_meanwhile_is_not_overwritten(synced, tmp_path):
    with pytest.raises(RefusedError), creating(tmp_path / "out", synced.directory) as draft:
        draft.write_text("export")
        (tmp_path / "out").write_text("theirs")
    assert (tmp_path / "out").read_text() == "theirs"
