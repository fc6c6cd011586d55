import json
from datetime import datetime

import pytest

from lhmst_platform.vision.side_files import SideFiles, metadata_of_side_file

LONG = "Screenshot_20190615-120000_A_rather_long_name_of_an_app"
TAKEOUT = {
    "a.jpg": "a.jpg.json",
    "b.JPG": "b.jpg.supplemental-metadata.json",
    "b(1).JPG": "b.JPG.supplemental-metadata(1).json",
    "b-edited.JPG": "b.jpg.supplemental-metadata.json",
    "c(2).jpg": "c(2).jpg.json",
    "d.jpg": "d.json",
    "cafe\u0301.jpg": "caf\u00e9.jpg.json",
    "PXL_20230101_101010101.PORTRAIT.jpg": "PXL_20230101_101010101.PORTRAIT.jpg.supplement.json",
    f"{LONG[:41]}.jpg": f"{LONG[:41]}.jpg..json",
    f"{LONG}.jpg": f"{LONG[:46]}.json",
    "2019/a.jpg": None,
    "a(1).jpg": None,
    "a.png": None,
}


def test_each_photo_gets_its_own_takeout_file():
    side_files = SideFiles([*filter(None, TAKEOUT.values()), "metadata.json"])
    assert {photo: side_files.takeout_of(photo) for photo in TAKEOUT} == TAKEOUT


def test_an_xmp_file_for_the_whole_name_comes_first():
    side_files = SideFiles(["x/a.NEF.xmp", "x/a.XMP"])
    assert [*map(side_files.xmp_of, ["x/a.nef", "x/a.jpg", "a.jpg"])] == ["x/a.NEF.xmp", "x/a.XMP", None]


def test_takeout_writes_zeros_for_no_place():
    nowhere, somewhere = {"latitude": 0.0, "longitude": 0.0}, {"latitude": -1.5, "longitude": 2}
    fields = {"photoTakenTime": {"timestamp": "-86400"}, "geoData": nowhere}
    assert metadata_of_side_file("a.json", json.dumps(fields).encode())[:3] == (datetime(1969, 12, 31), None, None)
    content = json.dumps({"geoData": nowhere, "geoDataExif": somewhere}).encode("utf-8-sig")
    assert metadata_of_side_file("a.json", content)[:3] == (None, -1.5, 2)


@pytest.mark.parametrize(
    "content", [b"", b"\xff", b"[1]", b"7", b"[" * 9999, b'{"photoTakenTime": {"timestamp": 1e99}}', b'{"geoData": 1}']
)
def test_other_json_says_nothing(content):
    assert not any(metadata_of_side_file("a.json", content))
