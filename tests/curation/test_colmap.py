import csv
import sqlite3
import subprocess
import sys
from contextlib import closing

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image

from lhmst_platform import ImageGraph, Project
from lhmst_platform.demo.scenes import Scene
from lhmst_platform.exports.colmap import _candidates

SIZE = 512, 384
# How each view is saved: its name, its EXIF orientation and the turn that this undoes.
FILES = [
    ("a.jpg", 1, None),
    ("b.jpg", 6, Image.Transpose.ROTATE_90),
    ("c.png", 7, Image.Transpose.TRANSVERSE),
    ("d é.webp", 8, Image.Transpose.ROTATE_270),
    ("g.png", 8, Image.Transpose.ROTATE_270),
    ("e.jp2", 1, None),
    ("f.jpg", 3, Image.Transpose.ROTATE_180),
]


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """The folder of one object, whose photos but the JPEG 2000 one name a camera with a 35 mm lens."""
    folder, scene = tmp_path_factory.mktemp("colmap"), Scene(1, size=SIZE)
    (folder / "photos").mkdir()
    for view, (name, orientation, turn) in enumerate(FILES):
        photo, exif = Image.fromarray(scene.view(view).pixels), Image.Exif()
        exif.update({ExifTags.Base.Orientation: orientation, ExifTags.Base.Model: "Box"})
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.FocalLengthIn35mmFilm] = 35
        (photo if turn is None else photo.transpose(turn)).save(folder / "photos" / name, exif=exif, quality=90)
    Image.open(folder / "photos/a.jpg").reduce(2).save(folder / "photos/copy.jpg")
    project = Project(folder / "project")
    project.sync(folder / "photos")
    project.export("colmap", folder / "out")
    (only,) = (folder / "out").iterdir()
    return only


def test_images_are_readable_and_cameras_are_grouped(exported):
    with closing(sqlite3.connect(exported / "database.db")) as db:
        rows = db.execute("SELECT name, camera_id, width, height, params FROM images JOIN cameras USING (camera_id)")
        cameras = {
            name: (number, (width, height), np.frombuffer(params)[0]) for name, number, width, height, params in rows
        }
    assert sorted(cameras) == ["a.jpg", "b.jpg", "c.png.jpg", "d_.webp.jpg", "e.jp2.jpg", "f.jpg", "g.png"]
    for name, (_, size, _) in cameras.items():
        with Image.open(exported / "images" / name) as image:
            assert (image.format in ("JPEG", "PNG"), image.size) == (True, size)
    assert cameras["a.jpg"] == cameras["f.jpg"] == cameras["d_.webp.jpg"] != cameras["e.jp2.jpg"]
    assert cameras["b.jpg"] == cameras["g.png"]
    assert cameras["a.jpg"][2] == pytest.approx(35 / 43.27 * 640, rel=1e-3)


def test_the_matches_align_the_files_as_they_are_stored(exported):
    graph = ImageGraph.from_colmap(exported / "database.db")
    assert set(graph.single_link(1)) == {0}
    flags = cv2.IMREAD_GRAYSCALE | cv2.IMREAD_IGNORE_ORIENTATION
    pictures = [cv2.imread(str(exported / "images" / name), flags).astype(np.float32) for name in graph.names]
    for a, b, homography, box in zip(
        graph.graph.a, graph.graph.b, graph.graph.homography, graph.graph.box_b, strict=True
    ):
        warped = cv2.warpPerspective(pictures[a], homography.reshape(3, 3), pictures[b].shape[::-1], borderValue=np.nan)
        left, top, right, bottom = box.astype(int)
        one, other = (picture[top:bottom, left:right] for picture in (warped, pictures[b]))
        assert np.corrcoef(one[~np.isnan(one)], other[~np.isnan(one)])[0, 1] > 0.6


def test_pairs_and_names_agree_with_the_images(exported):
    with (exported / "names.csv").open(encoding="utf-8-sig") as file:
        sources = {row["name"]: row["path"] for row in csv.DictReader(file)}
    assert sorted(sources.values()) == sorted(name for name, *_ in FILES)
    assert {name for line in (exported / "pairs.txt").read_text().splitlines() for name in line.split(" ")} == {
        *sources
    }


def test_a_large_object_pairs_each_image_with_its_nearest():
    pairs = _candidates(300, [(node, node + 1) for node in range(299)])
    assert {b - a for a, b in pairs if a > 50 and b < 250} == set(range(1, 26))


@pytest.mark.slow
def test_the_script_reconstructs_real_photos(test_data, tmp_path):
    pycolmap = pytest.importorskip("pycolmap")
    site = test_data / "photos/surveys"
    (tmp_path / "photos").mkdir()
    for row in (site / "labels.csv").read_text().splitlines():
        if row.endswith(",brighton"):
            (tmp_path / "photos" / row.split(",")[0]).symlink_to(site / "photos" / row.split(",")[0])
    project = Project(tmp_path / "project")
    project.sync(tmp_path / "photos")
    project.export("colmap", tmp_path / "out")
    script = min(tmp_path.glob("out/*/reconstruct.py"))
    subprocess.run([sys.executable, script], check=True, capture_output=True)
    model = pycolmap.Reconstruction(script.parent / "sparse/0")
    assert model.num_reg_images() >= 17
    assert model.compute_mean_reprojection_error() < 1
