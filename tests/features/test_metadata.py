"""Time, place and frames, from each of the places where cameras and editors put them."""

import io
import struct
from datetime import datetime

import pytest
from PIL import ExifTags, Image, PngImagePlugin

from lhmst_platform.vision.metadata import metadata_of
from tests.features.test_decoding import picture, read, saved

TAG = ExifTags.Base
RIGHT, WRONG = datetime(2009, 5, 6, 7, 8, 9), "2020:01:01 10:00:00"
PARIS = {1: "N", 2: (48, 51, 0), 3: "E", 4: (2, 21, 0)}


def metadata(format="JPEG", first=(), camera=(), gps=(), **options):
    exif = Image.Exif()
    exif.update(first)
    exif.get_ifd(ExifTags.IFD.Exif).update(camera)
    exif.get_ifd(ExifTags.IFD.GPSInfo).update(gps)
    picture().save(file := io.BytesIO(), format, exif=exif.tobytes(), **options)
    return metadata_of(Image.open(file))


def png_text(key, value):
    info = PngImagePlugin.PngInfo()
    info.add_itxt(key, value, zip=True)
    return {"format": "PNG", "pnginfo": info}


def iptc(date, time):
    record = b"".join(b"\x1c\x02" + struct.pack(">BH", tag, len(text)) + text for tag, text in ((55, date), (60, time)))
    block = b"Photoshop 3.0\x008BIM\x04\x04\0\0" + struct.pack(">I", len(record)) + record + b"\0"
    return b"\xff\xed" + struct.pack(">H", len(block) + 2) + block


@pytest.mark.parametrize(
    "tags",
    [
        {"camera": {TAG.DateTimeOriginal: "2009:05:06 07:08:09", TAG.DateTimeDigitized: WRONG}},
        {"camera": {TAG.DateTimeOriginal: "0000:00:00 00:00:00", TAG.DateTimeDigitized: "2009:05:06 07:08:09"}},
        {"camera": {TAG.DateTimeOriginal: "1970:01:01 00:00:00", TAG.DateTimeDigitized: "2009-05-06T07:08:09+02:00"}},
        {"camera": {TAG.DateTimeOriginal: "2009:02:31 00:00:00"}, "first": {TAG.DateTimeOriginal: str(RIGHT)}},
        {"xmp": b"<rdf:Description exif:DateTimeOriginal='2009-05-06T07:08:09.25Z'/>"},
        {"xmp": b'<a xmp:CreateDate="2020-01-01"><photoshop:DateCreated>2009-05-06T07:08:09</photoshop:DateCreated>'},
        {"xmp": b'<a xmp:ModifyDate="2020-01-01" xmp:CreateDate="2009-05-06T07:08:09"/>', "format": "WEBP"},
        png_text("XML:com.adobe.xmp", "<exif:DateTimeOriginal>2009-05-06T07:08:09</exif:DateTimeOriginal>"),
        png_text("Creation Time", "Wed, 6 May 2009 07:08:09 +0200"),
        {"extra": iptc(b"20090506", b"070809+0200")},
        {"first": {TAG.Make: "Maker", TAG.DateTime: "2009:05:06 07:08:09"}},
        {"first": {TAG.DateTime: WRONG}, "gps": {29: "2009:05:06", 7: (7, 8, 9)}},
    ],
)
def test_the_time_is_the_first_valid_one(tags):
    assert metadata(**tags).taken_at == RIGHT


def test_the_time_of_an_edit_is_none():
    assert metadata(first={TAG.DateTime: WRONG}, xmp=b'<a xmp:ModifyDate="2020-01-01T10:00:00"/>').taken_at is None


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        ({"gps": PARIS | {9: "A"}}, (48.85, 2.35)),
        ({"gps": PARIS | {9: "V"}}, (None, None)),
        ({"gps": {1: "N", 2: (48, 51, 0)}}, (None, None)),
        ({"xmp": b'<a exif:GPSLatitude="48,51.0S" exif:GPSLongitude="2,20,60W"/>'}, (-48.85, -2.35)),
        ({"xmp": b'<a drone-dji:GpsLatitude="+48.85" drone-dji:GpsLongtitude="-2.35"/>'}, (48.85, -2.35)),
        ({"gps": {2: (0, 0, 0), 4: (0, 0, 0)}, "xmp": b'<a exif:GPSLatitude="1,0N" exif:GPSLongitude="2,0E"'}, (1, 2)),
    ],
)
def test_the_place(tags, expected):
    assert metadata(**tags)[1:3] == pytest.approx(expected)


@pytest.mark.parametrize("format", ["GIF", "PNG", "WEBP", "TIFF", "MPO", "AVIF"])
def test_frames_are_counted(tmp_path, format):
    more = {"save_all": True, "append_images": [picture(seed=1), picture(seed=2)]}
    assert read(saved(tmp_path / "a", picture(), format, **more)).frames == 3
    assert read(saved(tmp_path / "a", picture(), format)).frames == 1


def test_a_png_with_megabytes_of_xmp_is_read(tmp_path):
    packet = "<rdf:li>xmp.did:0123456789</rdf:li>" * 100_000 + '<a xmp:CreateDate="2009-05-06T07:08:09"/>'
    assert read(saved(tmp_path / "a.png", picture(), **png_text("XML:com.adobe.xmp", packet))).taken_at == RIGHT
