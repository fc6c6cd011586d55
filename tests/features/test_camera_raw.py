"""RAW files: DNG files that are written here, a real one, and the headers of the formats that are not TIFF."""

import io
import struct
from datetime import datetime

import numpy as np
import pytest
from PIL import ExifTags, Image

from lhmst_platform.vision.camera_raw import metadata_of_raw
from lhmst_platform.vision.decoder_protocol import UndecodableError
from lhmst_platform.vision.formats import image_format
from tests.features.test_decoding import likeness, picture, read

SIZE = 600, 400
SENSED, PREVIEWED = picture(*SIZE, seed=1), picture(*SIZE, seed=2)
BYTE, TEXT, SHORT, LONG = (1, "B"), (2, "B"), (3, "H"), (4, "I")


def dng(preview=None, orientation=1):
    """The preview shows another picture than the sensor, which tells where the pixels came from."""
    file = bytearray(b"II*\0\0\0\0\0")

    def put(content):
        file.extend(content + b"\0" * (len(content) % 2))
        return len(file) - len(content) - len(content) % 2

    def directory(tags):
        entries = b""
        for tag, ((kind, code), values) in sorted(tags.items()):
            packed = struct.pack(f"<{len(values)}{code}", *values)
            value = packed.ljust(4, b"\0") if len(packed) <= 4 else struct.pack("<I", put(packed))
            entries += struct.pack("<HHI", tag, kind, len(values)) + value
        return put(struct.pack("<H", len(tags)) + entries + bytes(4))

    def image(size, content, bits, compression, photometric):
        numbers = {256: size[0], 257: size[1], 273: put(content), 278: size[1], 279: len(content)}
        shorts = {258: bits, 259: [compression], 262: [photometric], 277: [len(bits)]}
        return {tag: (LONG, [n]) for tag, n in numbers.items()} | {tag: (SHORT, n) for tag, n in shorts.items()}

    linear = (np.asarray(SENSED.convert("L")) / 255) ** 2.2 * 65535
    sensor = image(SIZE, linear.astype("<u2").tobytes(), [16], 1, 32803)
    first = sensor = sensor | {254: (LONG, [0]), 33421: (SHORT, [2, 2]), 33422: (BYTE, [0, 1, 1, 2])}
    if preview:
        preview.save(jpeg := io.BytesIO(), "JPEG")
        first = image(preview.size, jpeg.getvalue(), [8, 8, 8], 7, 6) | {254: (LONG, [1])}
        first[330] = LONG, [directory(sensor)]
    first |= {271: (TEXT, b"Maker\0"), 272: (TEXT, b"Model\0"), 274: (SHORT, [orientation])}
    first |= {36867: (TEXT, b"2021:03:04 05:06:07\0"), 50706: (BYTE, [1, 4, 0, 0])}
    file[4:8] = struct.pack("<I", directory(first))
    return bytes(file)


@pytest.mark.parametrize(
    ("preview", "shown"),
    [
        (None, SENSED),
        (PREVIEWED, PREVIEWED),
        (PREVIEWED.reduce(4), SENSED),
        (PREVIEWED.crop((0, 30, 600, 370)), SENSED),
    ],
    ids=["no preview", "large preview", "small preview", "cropped preview"],
)
@pytest.mark.parametrize(("orientation", "quarter_turns"), [(1, 0), (3, 2), (6, -1), (8, 1)])
def test_the_preview_is_taken_where_it_will_do(tmp_path, preview, shown, orientation, quarter_turns):
    (tmp_path / "renamed.tif").write_bytes(dng(preview, orientation))
    decoded, expected = read(tmp_path / "renamed.tif"), np.rot90(shown.convert("L"), quarter_turns)
    assert (decoded.height, decoded.width) == decoded.pixels.shape == expected.shape
    assert likeness(decoded.pixels, expected) > 0.95
    assert (decoded.taken_at, decoded.frames) == (datetime(2021, 3, 4, 5, 6, 7), 1)


def test_a_cut_off_or_unknown_raw_file_says_so(tmp_path):
    (tmp_path / "cut.dng").write_bytes(dng()[:-9000])
    with pytest.raises(UndecodableError, match=r"^(damaged|unsupported)"):
        read(tmp_path / "cut.dng")
    (tmp_path / "new.cr3").write_bytes(b"\0\0\0\x18ftypcrx " + bytes(100_000))
    with pytest.raises(UndecodableError, match=r"^(damaged|unsupported)"):
        read(tmp_path / "new.cr3")


def test_a_camera_s_own_file(test_data):
    decoded = read(test_data / "media" / "colorchart.dng", colour=True)
    assert (decoded.width, decoded.height, decoded.pixels.shape) == (1734, 1156, (578, 867, 3))
    assert np.ptp(decoded.pixels, axis=2).max() > 100  # the chart's colours


def headers():
    camera, gps = {ExifTags.Base.DateTimeOriginal: "2021:03:04 05:06:07"}, {1: "S", 2: (1, 30, 0), 3: "E", 4: (2, 0, 0)}

    def tiff(tags):
        exif = Image.Exif()
        exif.endian = "<"
        exif.update(tags)
        return exif.tobytes()[6:]

    whole = tiff({ExifTags.IFD.Exif: camera, ExifTags.IFD.GPSInfo: gps})
    picture().save(preview := io.BytesIO(), "JPEG", exif=b"Exif\0\0" + whole)
    rationals = {tag: value if tag % 2 else tuple(map(float, value)) for tag, value in gps.items()}
    return {
        "ORF": b"IIRO" + whole[4:],
        "RW2": b"IIU\0" + whole[4:],
        "RAF": b"FUJIFILMCCD-RAW ".ljust(84, b"\0") + struct.pack(">I", 88) + preview.getvalue(),
        "CR3": b"\0\0\0\x18ftypcrx " + bytes(16) + b"CMT2" + tiff(camera) + bytes(4) + b"CMT4" + tiff(rationals),
    }


@pytest.mark.parametrize("kind", ["ORF", "RW2", "RAF", "CR3"])
def test_time_and_place_in_the_other_containers(kind):
    header = headers()[kind]
    assert image_format(header[:32]) == "RAW"
    assert metadata_of_raw(io.BytesIO(header)) == (datetime(2021, 3, 4, 5, 6, 7), -1.5, 2, 1)
