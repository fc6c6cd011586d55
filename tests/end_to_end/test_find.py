"""Searching with many photos, with a box, and with a small detail."""

import csv
import io
import json

import numpy as np
import pytest
from PIL import Image, ImageOps
from typer.testing import CliRunner

from lhmst_platform import Project
from lhmst_platform.cli import app
from lhmst_platform.demo.scenes import Scene
from lhmst_platform.errors import InputError

TILE = 1024, 683


@pytest.fixture(scope="module")
def wall(tmp_path_factory):
    """A project of one 3,072-px photo of nine murals, and a small one of another, named."""
    folder = tmp_path_factory.mktemp("find")
    large = Image.new("RGB", (3072, 2048))
    for number in range(9):
        (view,) = Scene(number, size=(512, 342)).write(folder / "views", [0])
        large.paste(Image.open(view).resize(TILE), (number % 3 * TILE[0], number // 3 * TILE[1]))
    (small,) = Scene(9, size=(512, 384)).write(folder / "photos", [0])
    large.save(folder / "photos/large.jpg")
    project = Project(folder / "project")
    project.sync(folder / "photos")
    project.name(small, "=Lamp")
    return project, large, folder


def shift(match):
    return np.subtract(match.region, match.query_region)


@pytest.mark.parametrize("corner", [(1230, 820), (200, 60), (2300, 1500)])
def test_a_small_crop_finds_its_source_and_its_place_there(wall, corner):
    project, large, _ = wall
    large.crop((*corner, corner[0] + 614, corner[1] + 410)).save(content := io.BytesIO(), "JPEG")
    (match,) = project.find(content.getvalue()).matches
    assert match.path == "large.jpg"
    assert np.abs(shift(match) - corner).max() < 15


def test_a_box_is_in_upright_pixels_and_chooses_what_is_sought(wall, tmp_path):
    project, large, folder = wall
    both = Image.new("RGB", (1536, 683))
    both.paste(Image.open(min((folder / "photos").glob("[!l]*"))))
    both.paste(large.crop((1024, 683, 2048, 1366)), (512, 0))
    exif = Image.Exif()
    exif[0x0112] = 6
    both.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "both.jpg", exif=exif)
    assert ImageOps.exif_transpose(Image.open(tmp_path / "both.jpg")).size == both.size

    left = project.find(tmp_path / "both.jpg", box=(-20, -20, 512, 384))
    assert (left.object_name, len(left.matches)) == ("=Lamp", 1)
    (right,) = project.find(tmp_path / "both.jpg", box=(700, 100, 1400, 600)).matches
    assert np.abs(shift(right) - (512, 683)).max() < 15
    for box, message in [((5, 5, 1, 9), "LEFT,TOP"), ((2000, 0, 2100, 50), "of its 1536 × 683 pixels")]:
        with pytest.raises(InputError, match=message):
            project.find(tmp_path / "both.jpg", box=box)


def test_a_folder_gets_a_row_for_each_file(wall, tmp_path):
    project, *_ = wall
    (known,) = Scene(9, size=(512, 384)).write(tmp_path / "inner", [1])
    (unknown,) = Scene(10, size=(512, 384)).write(tmp_path, [0])
    for name in ("empty.jpg", ".DS_Store"):
        (tmp_path / name).touch()

    def printed(*options):
        return CliRunner().invoke(app, ["find", str(tmp_path), "-p", str(project.directory), *options]).stdout

    rows = {row["query"]: row for row in csv.DictReader(io.StringIO(printed("--csv")))}
    assert {query: (row["object_name"], bool(row["error"])) for query, row in rows.items()} == {
        str(known): ("'=Lamp", False),
        str(unknown): ("", False),
        str(tmp_path / "empty.jpg"): ("", True),
    }
    assert {each["query"]: each["object_name"] for each in json.loads(printed("--json"))}[str(known)] == "=Lamp"
    assert "1 of 2 photos show an object of the collection. Skipped: 1." in printed()
