import json
from pathlib import Path

from PIL import Image

from benchmarks.edits import EDITS
from lhmst_platform import Project
from tests.end_to_end.support import built, lhmst

COPIES = {f"cats/0-0.{edit.__name__}.jpg" for edit in EDITS}


def groups_of(project):
    return [(best.path, {copy.path for copy in rest}) for best, *rest in project.duplicates().groups()]


def test_edited_and_identical_copies_are_found_and_other_shots_are_not(curated):
    assert groups_of(Project(curated / "project")) == [
        ("cats/0-0.jpg", COPIES),
        ("dogs/2-0.jpg", {"dogs/2-0 again.jpg"}),
    ]
    printed = json.loads(lhmst("duplicates", "--project", curated / "project", "--json").stdout)
    assert printed["spare_files"] == 11
    spare = [*COPIES, "dogs/2-0 again.jpg"]
    assert printed["spare_bytes"] == sum((curated / "photos" / path).stat().st_size for path in spare)


def test_an_update_does_only_the_new_work_and_equals_a_rebuild(project):
    Path("photos/cats/0-0.jpg").unlink()
    Image.open("photos/dogs/2-1.jpg").reduce(2).save("photos/dogs/small.png")
    assert project.sync().counters["images_hashed"] == 1
    assert ("dogs/2-1.jpg", {"dogs/small.png"}) in groups_of(project)
    assert project.table("duplicates") == built(Path("fresh"), "photos").table("duplicates")
    Path("photos/dogs/small.png").rename("photos/small.png")
    assert not {"images_hashed", "pairs_compared"} & project.sync().counters.keys()


def test_unlinking_parts_two_copies(project):
    project.unlink("0-0.jpg", "0-0.mirrored.jpg")
    assert not any({"cats/0-0.jpg", "cats/0-0.mirrored.jpg"} <= {best, *rest} for best, rest in groups_of(project))
