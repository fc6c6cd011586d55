import shutil

import pytest

from benchmarks.edits import write_copies
from lhmst_platform import Project
from lhmst_platform.demo.scenes import Scene


@pytest.fixture(scope="session")
def curated(tmp_path_factory):
    """photos/ has the classes cats and dogs, of two objects each, seen four times. It is synced into project/.

    cats/0-0.jpg has ten edited copies, dogs/2-0.jpg has an identical one, and cats/3-3.jpg belongs with the dogs.
    """
    folder = tmp_path_factory.mktemp("curated")
    cats, dogs = folder / "photos/cats", folder / "photos/dogs"
    for number, home in enumerate([cats, cats, dogs, dogs]):
        for view, path in enumerate(Scene(number, size=(512, 384)).write(home, range(4))):
            path.rename(home / f"{number}-{view}.jpg")
    (dogs / "3-3.jpg").rename(cats / "3-3.jpg")
    write_copies(cats / "0-0.jpg", cats, seed=0)
    shutil.copy(dogs / "2-0.jpg", dogs / "2-0 again.jpg")
    Project(folder / "project").sync(folder / "photos")
    return folder


@pytest.fixture
def project(curated, tmp_path, monkeypatch):
    """A copy of `curated`, which is also the working directory."""
    monkeypatch.chdir(shutil.copytree(curated, tmp_path / "home", symlinks=True))
    project = Project("project")
    project.sync("photos")
    return project
