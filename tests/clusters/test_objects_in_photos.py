"""The objects clusterer behind the real matcher."""

import duckdb
import pytest
from PIL import Image

from lhmst_platform import Project
from lhmst_platform.demo.scenes import write_collection


@pytest.mark.parametrize("views", [2, 5])
def test_a_photo_of_two_scenes_matches_both_and_leaves_them_two_objects(tmp_path, views):
    labels = write_collection(tmp_path / "photos", scenes=2, views=views, size=(480, 360))
    both = Image.new("RGB", (960, 360))
    for side, photo in enumerate({label: path for path, label in labels.items()}.values()):
        both.paste(Image.open(photo), (480 * side, 0))
    both.save(tmp_path / "photos/both.jpg")

    Project(tmp_path / "project").sync(tmp_path / "photos")

    with duckdb.connect(tmp_path / "project/results.duckdb", read_only=True) as results:
        object_of = dict(results.sql("SELECT path, object_id FROM photo_objects").fetchall())
        assert results.sql("SELECT count(DISTINCT tree_id) FROM forest").fetchall() == [(1,)]
    found = {(label, object_of[path.name]) for path, label in labels.items()}
    assert len(found) == len(set(object_of.values()) - {None}) == 2
    assert object_of["both.jpg"] is not None
