import csv
import shutil
from collections import Counter, defaultdict
from pathlib import Path

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from lhmst_platform.errors import InputError
from lhmst_platform.exports.originals import File, own_layout
from lhmst_platform.exports.split import Placed, Record, Splitter


def photos_in(folder):
    return {path.relative_to(folder).as_posix() for path in Path(folder).rglob("*.jpg")}


def test_a_dataset_keeps_the_layout_and_the_best_copies(project):
    shutil.copy("photos/cats/1-0.jpg", "photos/dogs/stray.jpg")
    project.sync()
    exported = project.export("dataset", "clean")
    spare = {path for path in photos_in("photos") if path.count(".") > 1} | {"dogs/2-0 again.jpg", "dogs/stray.jpg"}
    assert photos_in("clean") == photos_in("photos") - spare
    assert all(Path("clean", path).read_bytes() == Path("photos", path).read_bytes() for path in photos_in("clean"))
    assert "different labels for 1 photo, such as cats/1-0.jpg" in exported.notices[0]
    with Path("clean/dataset.csv").open(encoding="utf-8-sig") as file:
        kept_as = {row["source_path"]: row["file"] for row in csv.DictReader(file)}
    assert (len(kept_as), kept_as["cats/0-0.tilted.jpg"]) == (28, "cats/0-0.jpg")


@pytest.mark.slow
def test_a_split_dataset_has_no_leaks_and_outlasts_a_batch(project):
    project.export("dataset", "first", test_share=0.5, link=True)
    assert {path.rpartition("/")[0] for path in photos_in("first")} == {
        f"{side}/{label}" for side in ("train", "test") for label in ("cats", "dogs")
    }
    assert project.leaks("first/train", "first/test").leaks == []
    for name in ("0-0", "1-1", "1-2"):
        Path(f"photos/cats/{name}.jpg").unlink()
    project.sync()
    project.export("dataset", "second", test_share=0.5, link=True)
    (new_best,) = photos_in("second") - photos_in("first")
    assert f"{new_best.partition('.')[0]}.jpg" in photos_in("first")


def test_a_photo_that_is_turned_in_place_keeps_its_side(tmp_path):
    placed = {"old": Placed("test", False), "other": Placed("train", True)}
    Record(tmp_path / "splits/a.csv", {}).write(placed)
    assert Record(tmp_path / "splits/a.csv", {"old": "new"}).read() == placed | {"new": placed["old"]}


def labelled(objects, first=0):
    """From (label, size) for each object. One of size 1 is a lone photo."""
    return {
        File(
            "/", f"{number}-{view}", b"", f"{number}-{view}", number if size > 1 else None, None, f"{number}-{view}"
        ): label
        for number, (label, size) in enumerate(objects, first)
        for view in range(size)
    }


def split_of(labels, earlier=None, whole_objects=False, seed=0):
    return Splitter(0.2, seed, whole_objects).split(list(labels), labels, earlier or {})


def in_test(split, labels):
    return Counter(label for file, label in labels.items() if split.side(file) == "test")


def test_every_label_gets_its_share_whatever_the_seed():
    labels = labelled([("a", 12), *[("a", 1)] * 23, *[("b", 3)] * 10, ("c", 30), *[("c", 1)] * 4, ("d", 50)])
    for seed in range(10):
        split = split_of(labels, seed=seed)
        assert in_test(split, labels) == {"a": 7, "b": 6, "c": 7, "d": 10}
        assert split.notices == [
            "An object is on both sides where it is nearly all of its label, as for 2 labels: c, d."
        ]
    whole = split_of(labels, whole_objects=True)
    assert in_test(whole, labels) == {"a": 7, "b": 6, "c": 4}
    assert "c has 4 of 34, d has 0 of 50" in whole.notices[0]


def test_labels_of_one_whole_object_each_share_a_quota():
    labels = labelled([(str(number), 4) for number in range(20)])
    assert in_test(split_of(labels, whole_objects=True), labels).total() == 16


def test_a_merge_moves_the_test_photos_to_train_and_says_so():
    labels = labelled([("a", 2)] * 10)
    first = split_of(labels)
    tested, trained = (next(f.object_id for f in labels if first.side(f) == side) for side in ("test", "train"))
    merged = {f._replace(object_id=trained) if f.object_id == tested else f: label for f, label in labels.items()}
    second = split_of(merged, first.placed)
    assert {file.path for file in labels if first.side(file) != second.side(file)} == {f"{tested}-0", f"{tested}-1"}
    assert f"moves 2 photos from test to train: {tested}-0, {tested}-1." in second.notices[0]


_OBJECTS = st.lists(st.tuples(st.sampled_from(["a", "b", "c", ""]), st.integers(1, 9)), min_size=3, max_size=15)


@given(_OBJECTS, _OBJECTS, st.booleans())
def test_a_later_batch_moves_no_photo(old, new, whole_objects):
    before = labelled(old)
    after = labelled([(label, size + 2 * (size > 1)) for label, size in old]) | labelled(new, len(old))
    try:
        first = split_of(before, None, whole_objects)
    except InputError:
        assume(False)
    second = split_of(after, first.placed, whole_objects)
    assert all(first.side(file) == second.side(file) for file in before)
    sides = defaultdict(set)
    for file in after:
        if not second.placed[file.image_id].is_divided:
            sides[file.image_id if file.object_id is None else file.object_id].add(second.side(file))
    assert all(len(side) == 1 for side in sides.values())


def test_no_key_leads_out_of_the_export_and_roots_stay_apart():
    places = [("s3://b/photos", b"/a//../../x.jpg"), ("/disk/Photos", b"a/x.jpg")]
    layout = own_layout([File(root, "", raw_path, "", None, None, "") for root, raw_path in places])
    assert [*map(str, layout.values())] == ["photos-2/a/x.jpg", "Photos/a/x.jpg"]
