"""Dates and places follow the files as they are now, whatever came before."""

import json
import shutil
from datetime import datetime

import pytest
from PIL import ExifTags, Image

from lhmst_platform import Project
from lhmst_platform.vision.formats import SIDE_FILE
from tests.features.test_decoding import picture


@pytest.fixture
def photos(tmp_path):
    (tmp_path / "photos").mkdir()
    return tmp_path / "photos"


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project", workers=1)


def save(path, year=None, seed=0):
    exif = Image.Exif()
    if year:
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = f"{year}:01:02 03:04:05"
    path.parent.mkdir(parents=True, exist_ok=True)
    picture(seed=seed).save(path, exif=exif)


def takeout(path, timestamp):
    place = {"latitude": 48.5, "longitude": 2.5}
    path.write_text(json.dumps({"photoTakenTime": {"timestamp": str(timestamp)}, "geoData": place}))


def said(project, photos):
    project.sync(photos)
    return project.sql("SELECT year(taken_at), latitude, longitude FROM images ORDER BY ALL").rows


def test_side_files_fill_gaps_or_correct_and_may_come_and_go(project, photos):
    save(photos / "a.jpg")
    assert said(project, photos) == [(None, None, None)]
    takeout(photos / "a.jpg.json", 1560600000)
    assert said(project, photos) == [(2019, 48.5, 2.5)]
    assert project.sql("SELECT taken_at FROM images").rows == [(datetime(2019, 6, 15, 12),)]
    assert project.sql("SELECT reason FROM skipped_files").rows == [(SIDE_FILE,)]
    takeout(photos / "a.jpg.json", 1600000000)
    assert said(project, photos) == [(2020, 48.5, 2.5)]
    (photos / "a.xmp").write_text(
        '<a exif:DateTimeOriginal="2022-01-01" exif:GPSLatitude="60,0N" exif:GPSLongitude="1,0W"/>'
    )
    assert said(project, photos) == [(2022, 60, -1)]
    (photos / "a.xmp").unlink()
    (photos / "a.jpg.json").unlink()
    assert said(project, photos) == [(None, None, None)]


def test_the_camera_s_clock_comes_before_takeout_s(project, photos):
    save(photos / "a.jpg", 2021)
    takeout(photos / "a.jpg.supplemental-metadata.json", 1560600000)
    assert said(project, photos) == [(2021, 48.5, 2.5)]


def test_an_edited_date_is_followed_with_no_extraction(project, photos):
    save(photos / "a.jpg", 2010)
    save(photos / "b.jpg", 2005)
    assert said(project, photos) == [(2005, None, None)]
    save(photos / "b.jpg", 2015)
    assert "images_extracted" not in project.sync().counters
    assert said(project, photos) == [(2010, None, None)]
    (photos / "a.jpg").unlink()
    assert said(project, photos) == [(2015, None, None)]


def test_a_new_photo_is_not_opened_again_for_its_date(project, photos, monkeypatch):
    monkeypatch.delattr("lhmst_platform.features.file_metadata.read")
    save(photos / "a.jpg", 2010)
    shutil.copy(photos / "a.jpg", photos / "b.jpg")
    assert said(project, photos) == [(2010, None, None)]


def test_frames_are_published(project, photos):
    save(photos / "a.jpg")
    picture().save(photos / "b.gif", save_all=True, append_images=[picture(seed=1), picture(seed=2)])
    project.sync(photos)
    assert project.sql("SELECT frames FROM images ORDER BY ALL").rows == [(1,), (3,)]


LIBRARY = "Photos Library.photoslibrary"
ORIGINALS = [f"{LIBRARY}/originals/A/a.jpeg", "resources/derivatives.jpg", "Thumbnails/b.jpg", "Previews/c.jpg"]
ORIGINALS += ["Old.photolibrary/Masters/d.jpg", "Shoot/CaptureOne.jpg", "thumbs/holiday/e.jpg"]
PREVIEWS = [f"{LIBRARY}/resources/derivatives/A/a.jpeg", f"{LIBRARY}/private/faces/a.jpeg", "MVI_1.THM"]
PREVIEWS += [f"{LIBRARY}/scopes/syndication/resources/a.jpeg", "Old.photolibrary/Thumbnails/d.jpg"]
PREVIEWS += ["iPhoto Library/Data.noindex/a.jpg", "Catalog Smart Previews.lrdata/A/a.dng", "@__thumb/s100a.jpg"]
PREVIEWS += ["Shoot/CaptureOne/Cache/Proxies/a.cop", "thumbs/0a1b2c3d-0000-4000-8000-0123456789ab/a-preview.jpeg"]


def test_a_photo_manager_s_previews_are_no_photos(project, photos, tmp_path):
    for name in ORIGINALS + PREVIEWS:
        (photos / name).parent.mkdir(parents=True, exist_ok=True)
        picture().save(photos / name, "JPEG")
    project.sync(photos)
    assert {path for (path,) in project.sql("SELECT path FROM files").rows} == set(ORIGINALS)
    assert Project(tmp_path / "other", workers=1).sync(photos / LIBRARY).contents.files == 1
