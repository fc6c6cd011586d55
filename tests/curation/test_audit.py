import json
import shutil
from pathlib import Path

import pyarrow as pa
import pytest

from lhmst_platform.errors import InputError
from lhmst_platform.evaluation.label_sources import class_folders, class_labels
from lhmst_platform.evaluation.labels import labels_of_frame
from tests.end_to_end.support import lhmst


def suspects(audit):
    return [(suspect.path, suspect.label, suspect.likely_label) for suspect in audit.suspects]


def test_class_folders_are_the_labels_and_reach_later_photos(project):
    (found,) = json.loads(lhmst("audit", "--project", project.directory, "--json").stdout)["suspects"]
    assert (found["path"], found["likely_label"], found["votes"]) == ("cats/3-3.jpg", "dogs", 3)
    assert found["suspicion"] == pytest.approx(0.75, abs=0.02)
    shutil.copy("photos/cats/0-1.jpg", "photos/dogs/stray.jpg")
    project.sync()
    assert suspects(project.audit()) == [("dogs/stray.jpg", "dogs", "cats"), ("cats/3-3.jpg", "cats", "dogs")]


def test_a_csv_file_a_frame_and_a_mapping_give_the_same_audit_and_scores(project):
    labels = {path.name: int(path.name[0]) for path in Path("photos").rglob("*.jpg")} | {"1-2.jpg": 2}
    Path("labels.csv").write_text("Image;Class\n" + "".join(f"{name};{label}\n" for name, label in labels.items()))
    frame = pa.table({"path": [*labels, "unlabelled.jpg"], "label": [*map(float, labels.values()), float("nan")]})
    scores = []
    for source in ("labels.csv", frame, labels):
        assert suspects(audit := project.audit(source)) == [("cats/1-2.jpg", "2", "1")]
        assert (audit.labelled, audit.notices) == (27, [])
        scores.append(project.evaluate().metrics["objects"]["pairwise_f1"])
    assert scores[0] == scores[1] == scores[2] != project.evaluate("folders").metrics["objects"]["pairwise_f1"]


def test_labels_that_are_finer_than_the_objects_are_not_suspect(project):
    labels = {path.name: "copy" if path.name.count(".") > 1 else "shot" for path in Path("photos").rglob("0-*.jpg")}
    labels |= {"0-0.padded.jpg": "shot", "0-0.resized.jpg": "shot"}
    assert suspects(project.audit(labels)) == []


@pytest.mark.parametrize(
    ("paths", "labels"),
    [
        (["cat/a.jpg", "dog/2020/b.jpg", "loose.jpg"], ["cat", "dog"]),
        (["pets/Train/cat/a.jpg", "pets/val/dog/b.jpg", "pets/test/c.jpg"], ["cat", "dog"]),
        (["cat/train/a.jpg", "dog/test/b.jpg"], ["cat", "dog"]),
        (["a.jpg", "b.jpg"], []),
    ],
)
def test_the_class_folder_of_each_layout(paths, labels):
    assert class_folders(paths) == dict(zip(paths, labels, strict=False))


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        ({"name": ["a.jpg"], "label": ["x"]}, 'the columns "file" and "label"'),
        ({"file": ["a.jpg", "a.jpg"], "label": ["x", "y"]}, 'row 1 labels a.jpg "y"'),
        ({"file": ["a.jpg"], "label": [-1]}, "may stand for no label"),
        (7, "cannot be used"),
    ],
)
def test_a_faulty_frame_is_refused(frame, message):
    with pytest.raises(InputError, match=message):
        labels_of_frame(frame)


def test_roots_are_the_classes_only_if_they_hold_none():
    assert class_labels([("/a/cats", "1.jpg"), ("/b/dogs", "1.jpg")]) == ["cats", "dogs"]
    assert class_labels([("/a/old", "cats/1.jpg"), ("/a/new", "dogs/1.jpg"), ("/a/new", "2.jpg")]) == [
        "cats",
        "dogs",
        "",
    ]
