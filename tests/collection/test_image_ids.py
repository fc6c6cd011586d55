"""An image id follows the picture. The oracle is the decoder: equal ids must mean equal pixels."""

import hashlib
import io
import random
import shutil
import subprocess
from collections import defaultdict

import pytest
from PIL import ExifTags, Image, PngImagePlugin

from lhmst_platform.collection.isolated_decoding import decode
from lhmst_platform.collection.roots import file_id_of, image_id_of
from lhmst_platform.demo.scenes import Scene
from lhmst_platform.vision.formats import image_format
from lhmst_platform.vision.picture_data import source

FORMATS = ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF", "GIF", "JPEG2000", "PPM", "MPO"]
WITH_EXIF = FORMATS[:6]
XMP = b'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:Description %b/></x:xmpmeta>'
TAGS = ["-Keywords=harbour", "-XMP:Rating=5", "-DateTimeOriginal=2020:01:02 03:04:05", "-GPSLatitude=1", "-Comment=a"]
needs_exiftool = pytest.mark.skipif(not shutil.which("exiftool"), reason="ExifTool is not on PATH")


@pytest.fixture(scope="module")
def pictures():
    pytest.importorskip("pillow_heif").register_heif_opener()
    return [Image.fromarray(Scene(0, size=(128, 96)).view(view).pixels) for view in range(2)]


def saved(picture, kind, **options):
    picture.copy().save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def id_of(content):
    return image_id_of(io.BytesIO(content))


def exif(**tags):
    found = Image.Exif()
    found.update({ExifTags.Base[name]: value for name, value in tags.items()})
    return found.tobytes()


def xmp_options(kind, attribute):
    if kind != "PNG":
        return {"tiffinfo": {700: XMP % attribute}} if kind == "TIFF" else {"xmp": XMP % attribute}
    text = PngImagePlugin.PngInfo()
    text.add_itxt("XML:com.adobe.xmp", (XMP % attribute).decode(), zip=True)
    return {"pnginfo": text}


def pixels_of(path):
    pixels = decode(str(path.parent), path.name.encode(), None, 256, 1000, colour=True).pixels
    return pixels.shape, hashlib.sha256(pixels.tobytes()).digest()


@pytest.mark.parametrize("kind", WITH_EXIF)
def test_ids_are_equal_exactly_when_the_upright_pixels_are(pictures, kind, tmp_path):
    variants = [{}, {"exif": exif(Artist="A")}, {"exif": exif(Orientation=1)}, xmp_options(kind, b'xmp:Rating="5"')]
    variants += [{"exif": exif(Orientation=turn, Artist=name)} for turn in (3, 6) for name in "AB"]
    variants += [xmp_options(kind, b'tiff:Orientation="8"')]
    pairs = set()
    for picture, options in [(pictures[1], {}), *((pictures[0], options) for options in variants)]:
        (tmp_path / "a").write_bytes(content := saved(picture, kind, **options))
        pairs.add((id_of(content), pixels_of(tmp_path / "a")))
    assert len(pairs) == len(dict(pairs)) == len({pixels for _, pixels in pairs}) >= 4


def edit_with_exiftool(folder, *arguments):
    subprocess.run(["exiftool", "-q", "-q", "-m", "-overwrite_original", *arguments, folder], check=False)


@needs_exiftool
def test_exiftool_changes_no_id(pictures, tmp_path):
    for kind in FORMATS:
        suffix = {"JPEG2000": "jp2", "HEIF": "heic"}.get(kind, kind.lower())
        frames = {"save_all": True, "append_images": [pictures[1].copy()]}
        (tmp_path / f"still.{suffix}").write_bytes(saved(pictures[0], kind))
        if kind not in ("JPEG", "JPEG2000", "PPM"):
            (tmp_path / f"frames.{suffix}").write_bytes(saved(pictures[0], kind, **frames))
    (tmp_path / "progressive.jpg").write_bytes(saved(pictures[0], "JPEG", progressive=True, restart_marker_rows=1))
    (tmp_path / "cmyk.jpg").write_bytes(saved(pictures[0].convert("CMYK"), "JPEG"))
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    edit_with_exiftool(tmp_path, *TAGS)
    assert [path.name for path, content in before.items() if path.read_bytes() == content] == []
    for _ in ("tagged", "stripped"):
        assert [path.name for path, content in before.items() if id_of(path.read_bytes()) != id_of(content)] == []
        edit_with_exiftool(tmp_path, "-all=")


@pytest.mark.parametrize("kind", ["TIFF", "GIF", "PNG", "WEBP", "AVIF", "HEIF"])
def test_later_frames_count(pictures, kind):
    endings = pictures[1], pictures[1].rotate(180)
    assert len({id_of(saved(pictures[0], kind, save_all=True, append_images=[last.copy()])) for last in endings}) == 2


def test_a_jpeg_keeps_its_id_whatever_surrounds_its_data(pictures, monkeypatch):
    plain = saved(pictures[0], "JPEG")
    first, second, rest = plain.split(b"\xff\xdb\0\x43")
    joined = first + b"\xff\xdb\0\x84" + rest[:65] + second + rest[65:]
    assert Image.open(io.BytesIO(joined)).tobytes() == Image.open(io.BytesIO(plain)).tobytes()
    expected = id_of(plain)
    for block in (1, 2, 7, source.BLOCK_BYTES):
        monkeypatch.setattr("lhmst_platform.vision.picture_data.jpeg.BLOCK_BYTES", block)
        assert {id_of(content) for content in (joined, plain + b"a trailer\xff\xd9", plain[:-2])} == {expected}


@pytest.mark.parametrize("kind", FORMATS)
def test_a_damaged_file_has_an_id_and_a_cut_one_another(pictures, kind):
    content, chance = saved(pictures[0], kind), random.Random(0)
    assert id_of(content) != file_id_of(io.BytesIO(content))
    assert len({id_of(content[: len(content) * tenths // 10]) for tenths in range(5, 11)}) == 6
    for _ in range(150):
        damaged = bytearray(content)
        for place in chance.sample(range(min(400, len(content))), 3):
            damaged[place] = chance.choice([0, 1, 0x7F, 0xFF])
        assert 0 <= id_of(bytes(damaged)) < 2**63


@pytest.mark.slow
@needs_exiftool
def test_real_files_keep_their_ids_and_share_one_only_with_equal_pixels(test_data, tmp_path):
    samples = [path for folder in ("formats", "media") for path in (test_data / folder).rglob("*") if path.is_file()]
    ids = {}
    for number, path in enumerate(path for path in samples if image_format(path.read_bytes()[:32])):
        ids[shutil.copyfile(path, tmp_path / f"{number}-{path.name}")] = id_of(path.read_bytes())
    edit_with_exiftool(tmp_path, *TAGS)
    assert [path.name for path, before in ids.items() if id_of(path.read_bytes()) != before] == []
    twins = defaultdict(list)
    for path, image_id in ids.items():
        twins[image_id].append(path)
    assert all(len(set(map(pixels_of, paths))) == 1 for paths in twins.values() if len(paths) > 1)
