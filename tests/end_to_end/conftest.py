import shutil

import pytest

from benchmarks.snapshot import snapshot
from lhmst_platform import Project
from lhmst_platform.demo.scenes import write_collection, write_labels
from tests.end_to_end.support import built, copy_of


@pytest.fixture(scope="session")
def original(tmp_path_factory):
    """A folder as the manual's examples assume it, which no test may change.

    photos/IMG_0001.jpg to IMG_0020.jpg show five objects, four times each, and are synced into lhmst-project. new.jpg
    is one more view of the first object.
    """
    folder = tmp_path_factory.mktemp("original")
    views = list(write_collection(folder / "views", scenes=5, views=5, size=(512, 384)).items())
    photos = folder / "photos"
    photos.mkdir()
    labels = {
        path.rename(photos / f"IMG_{number:04}.jpg"): label
        for number, (path, label) in enumerate((view for index, view in enumerate(views) if index % 5 < 4), start=1)
    }
    write_labels(folder / "labels.csv", labels, photos)
    views[4][0].rename(folder / "new.jpg")
    shutil.rmtree(folder / "views")
    Project(folder / "lhmst-project").sync(photos)
    return folder


@pytest.fixture
def home(original, tmp_path, monkeypatch):
    """A copy of `original` to change, which is also the working directory."""
    home = copy_of(original, tmp_path / "home")
    monkeypatch.chdir(home)
    return home


@pytest.fixture
def project(home):
    return Project(home / "lhmst-project")


@pytest.fixture(scope="session")
def changed(original, tmp_path_factory):
    """The photos after one has gone and three have come, and the results that a new project gives for those."""
    folder = tmp_path_factory.mktemp("changed")
    photos = copy_of(original / "photos", folder / "photos")
    (photos / "IMG_0006.jpg").unlink()
    shutil.copy(original / "new.jpg", photos)
    write_collection(photos, scenes=1, views=2, first_scene=5, size=(512, 384))
    return photos, snapshot(built(folder / "project", photos))
