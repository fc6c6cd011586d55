import json
import shutil
from pathlib import Path

import pytest

from lhmst_platform import Project
from lhmst_platform.errors import InputError
from tests.end_to_end.support import lhmst


def found(leaks):
    return [leak[:3] for leak in leaks.leaks]


@pytest.mark.slow
def test_two_folders_with_the_same_file_names_need_no_project(curated, tmp_path):
    sides = {"train": ["0-0", "1-0", "1-1"], "test": ["2-0", "0-0.cropped", "1-2"]}
    for side, names in sides.items():
        (tmp_path / side).mkdir()
        for number, name in enumerate(names):
            shutil.copy(next(curated.glob(f"photos/*/{name}.jpg")), tmp_path / side / f"{number}.jpg")
    printed = json.loads(lhmst("leaks", "train", "test", "--json", code=6, cwd=tmp_path).stdout)
    assert [[*leak.values()][:3] for leak in printed["leaks"]] == [
        ["1.jpg", "duplicate", "0.jpg"],
        ["2.jpg", "object", "1.jpg"],
    ]
    project = Project(tmp_path / "lhmst-project")
    suspects = project.audit({"train/1.jpg": "a", "train/2.jpg": "a", "test/2.jpg": "b"}).suspects
    assert [(Path(suspect.root).name, suspect.path) for suspect in suspects] == [("test", "2.jpg")]
    (tmp_path / "test/1.jpg").unlink()
    assert "No leaks" in lhmst("leaks", "train", "test", "--only-duplicates", cwd=tmp_path).stdout


def test_folders_of_a_project_are_checked_as_they_are_now(project):
    assert found(project.leaks("dogs", "photos/cats")) == [("3-3.jpg", "object", "3-0.jpg")]
    Path("photos/cats/held out").mkdir()
    Path("photos/cats/0-0.padded.jpg").rename("photos/cats/held out/a.jpg")
    leaks = project.leaks("photos/cats", "photos/cats/held out")
    assert (found(leaks), leaks.test_photos) == ([("a.jpg", "duplicate", "0-0.captioned.jpg")], 1)


def test_other_folders_leave_the_project_alone(project):
    for side in ("a", "b"):
        Path(side).mkdir()
        shutil.copy("photos/dogs/2-1.jpg", side)
    before = project.table("files")
    assert found(project.leaks("a", "b")) == [("2-1.jpg", "duplicate", "2-1.jpg")]
    assert project.table("files") == before


def test_a_check_that_could_not_fail_is_refused(project):
    Path("photos/empty").mkdir()
    for test, message in [("empty", "nothing was checked"), ("dogs", "same folder"), ("typo", "no folder typo")]:
        with pytest.raises(InputError, match=message):
            project.leaks("dogs", test)
    with pytest.raises(InputError, match="no folder"):
        Project("new").leaks("photos", "typo")
    assert not Path("new").exists()
