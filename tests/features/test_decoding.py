import io
import os
import signal
import struct
import subprocess
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image
from PIL.TiffImagePlugin import IFDRational

from lhmst_platform.collection import isolated_decoding
from lhmst_platform.collection.isolated_decoding import decode
from lhmst_platform.collection.roots import image_id_of
from lhmst_platform.errors import LhmstError
from lhmst_platform.execution.helpers import close_helpers
from lhmst_platform.vision.decoder_protocol import UnavailableError, UndecodableError


def picture(width=120, height=80, seed=0):
    coarse = np.random.default_rng(seed).integers(0, 256, (6, 9, 3), np.uint8)
    return Image.fromarray(coarse).resize((width, height), Image.Resampling.BICUBIC)


def read(path, image_id=None, max_side=1024, max_megapixels=1000, colour=False):
    return decode(str(path.parent), os.fsencode(path.name), image_id, max_side, max_megapixels, colour)


def saved(path, image, *format, **options):
    image.save(path, *format, **options)
    return path


def difference(pixels, image):
    return np.abs(pixels.astype(int) - np.asarray(image)).mean()


def likeness(pixels, image):
    return np.corrcoef(pixels.ravel(), np.asarray(image).ravel())[0, 1]


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "GIF", "BMP", "JPEG2000", "MPO", "PPM"])
def test_a_format_is_read_by_content_whatever_the_name(tmp_path, format):
    path = saved(tmp_path / "a.jpg", picture(), format)
    assert difference(read(path).pixels, picture().convert("L")) < 6
    assert difference(read(path, colour=True).pixels, picture()) < 9


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF"])
def test_every_orientation_is_turned_upright_once(tmp_path, format):
    if format == "HEIF":
        pytest.importorskip("pillow_heif").register_heif_opener()
    upright = np.asarray(picture().convert("L"))
    # Where the stored first row and column lie in the upright picture, as the EXIF standard defines each value.
    stored = [upright, upright[:, ::-1], upright[::-1, ::-1], upright[::-1]]
    for orientation, pixels in enumerate(stored + [layout.T for layout in stored], start=1):
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = orientation
        decoded = read(saved(tmp_path / "a", Image.fromarray(pixels), format, exif=exif.tobytes()))
        assert (decoded.width, decoded.height) == (120, 80), orientation
        assert difference(decoded.pixels, upright) < 4, orientation
        assert difference(upright, Image.open(io.BytesIO(decoded.thumbnail)).convert("L")) < 5, orientation


def test_an_xmp_orientation_is_followed(tmp_path):
    xmp = b'<x:xmpmeta><rdf:Description tiff:Orientation="6"/></x:xmpmeta>'
    decoded = read(saved(tmp_path / "a.jpg", picture().rotate(90, expand=True), xmp=xmp))
    assert difference(decoded.pixels, picture().convert("L")) < 4


@pytest.mark.parametrize("max_side", [1024, 25])
@pytest.mark.parametrize("mode", ["CMYK", "LAB", "P", "RGBA", "LA", "YCbCr"])
def test_a_colour_mode_gives_the_grey_of_its_rgb_twin(tmp_path, mode, max_side):
    twin = read(saved(tmp_path / "twin.png", picture()), max_side=max_side)
    options = {"compression": "tiff_lzw"}
    decoded = read(saved(tmp_path / "a.tif", picture().convert(mode), **options), max_side=max_side)
    assert difference(decoded.pixels, twin.pixels) < 12 and likeness(decoded.pixels, twin.pixels) > 0.95
    assert decoded.visible is None


@pytest.mark.parametrize(
    ("dtype", "gain", "offset"), [("<u2", 257, 0), (">u2", 16, 0), ("<u2", 2, 30000), ("i4", 9, -900), ("f4", 1e-3, 0)]
)
def test_deep_grey_is_stretched_whatever_its_range(tmp_path, dtype, gain, offset):
    grey = np.asarray(picture().convert("L"))
    deep = (grey.astype(float) * gain + offset).astype(dtype)
    deep[3, 3] = np.nan if dtype == "f4" else 65535
    decoded = read(saved(tmp_path / "a.tif", Image.fromarray(deep)))
    assert likeness(decoded.pixels, grey) > 0.99 and decoded.pixels.std() >= grey.std()


@pytest.mark.parametrize("max_side", [1024, 25])
def test_hidden_pixels_leave_no_trace(tmp_path, max_side):
    def cut_out(hidden):
        hidden.putalpha(0)
        hidden.paste(picture(60, 80).convert("RGBA"))
        return read(saved(tmp_path / "a.png", hidden), max_side=max_side)

    first, second = cut_out(picture(seed=1)), cut_out(picture(seed=2))
    assert np.array_equal(first.pixels, second.pixels) and first.thumbnail == second.thumbnail
    assert first.visible[:, 0].all() and not first.visible[:, -1].any()
    assert first.visible.mean() == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize("format", ["GIF", "PNG", "WEBP", "TIFF", "MPO"])
def test_the_first_frame_stands_for_the_file(tmp_path, format):
    path = saved(tmp_path / "a", picture(), format, save_all=True, append_images=[picture(seed=1)])
    assert difference(read(path).pixels, picture().convert("L")) < 6


@pytest.mark.parametrize(
    ("name", "size", "shape"),
    [
        ("a.png", (1, 1), (1, 1)),
        ("a.jpg", (1024, 700), (700, 1024)),
        ("a.jpg", (1280, 640), (512, 1024)),
        ("a.jpg", (6000, 400), (50, 750)),
        ("a.jpg", (790, 36000), (1024, 23)),
        ("a.bmp", (1, 36000), (1024, 1)),
        ("a.bmp", (4500, 1800), (410, 1024)),
    ],
)
def test_the_working_size(tmp_path, name, size, shape):
    grey = picture().convert("L")
    decoded = read(saved(tmp_path / name, grey.resize(size, Image.Resampling.NEAREST)))
    assert (decoded.width, decoded.height) == size and decoded.pixels.shape == shape
    assert difference(decoded.pixels, grey.resize(shape[::-1], Image.Resampling.NEAREST)) < 4
    assert max(Image.open(io.BytesIO(decoded.thumbnail)).size) == min(320, max(size))


def png_of_zeros(width, height, rows):
    """A 1-bit PNG that claims the size, and holds as many rows as asked."""

    def chunk(kind, content):
        return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 1, 0, 0, 0, 0))
    data = chunk(b"IDAT", zlib.compress(bytes((width // 8 + 1) * rows), 1))
    return b"\x89PNG\r\n\x1a\n" + header + data + chunk(b"IEND", b"")


@pytest.mark.slow
def test_a_360_megapixel_scan_is_decoded_reduced(tmp_path):
    (tmp_path / "a.png").write_bytes(png_of_zeros(24000, 15000, 15000))
    saved(tmp_path / "a.jpg", Image.new("L", (24000, 15000)))
    for decoded in map(read, (tmp_path / "a.png", tmp_path / "a.jpg")):
        assert (decoded.width, decoded.height, decoded.pixels.shape) == (24000, 15000, (640, 1024))


def test_past_the_pixel_limit_the_header_is_enough_to_refuse(tmp_path):
    (tmp_path / "a.png").write_bytes(png_of_zeros(80000, 80000, rows=1))
    with pytest.raises(UndecodableError, match=r"1,000 megapixels.*features\.max_megapixels"):
        read(tmp_path / "a.png")


def with_exif(path, date, gps):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = date
    exif.get_ifd(ExifTags.IFD.GPSInfo).update(enumerate(gps, start=1))
    return saved(path, picture(), exif=exif.tobytes())


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.webp", "a.tif", "a.avif"])
def test_time_and_place_are_read(tmp_path, name):
    decoded = read(with_exif(tmp_path / name, "2019:07:04 18:30:05", ["S", (33, 51, 36), "W", (70, 30, 0)]))
    assert decoded.taken_at == datetime(2019, 7, 4, 18, 30, 5)
    assert (decoded.latitude, decoded.longitude) == pytest.approx((-33.86, -70.5))


@pytest.mark.parametrize(
    ("date", "degrees"),
    [("0000:00:00 00:00:00", 0), ("    :  :     :  :  ", IFDRational(0, 0)), (b"\xff\xfe<b>", 200), ("", 0)],
)
def test_nonsense_for_time_and_place_is_left_out(tmp_path, date, degrees):
    decoded = read(with_exif(tmp_path / "a.jpg", date, ["N", (degrees, 0, 0), "E", (degrees, 0, 0)]))
    assert (decoded.taken_at, decoded.latitude, decoded.longitude) == (None, None, None)


@settings(max_examples=60)
@given(damage=st.lists(st.tuples(st.integers(6, 150), st.integers(0, 255)), min_size=1, max_size=6))
def test_broken_exif_never_costs_the_picture(tmp_path_factory, damage):
    path = tmp_path_factory.getbasetemp() / "broken.jpg"
    with Image.open(with_exif(path, "2019:07:04 18:30:05", ["N", (1, 2, 3), "E", (4, 5, 6)])) as image:
        exif = bytearray(image.info["exif"])
    for place, value in damage:
        exif[place] = value
    assert read(saved(path, picture(), exif=bytes(exif))).pixels.size == 120 * 80


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "GIF", "BMP", "JPEG2000"])
@pytest.mark.parametrize("share", [0.02, 0.6])
def test_a_cut_off_file_is_undecodable(tmp_path, format, share):
    content = saved(tmp_path / "a", picture(), format).read_bytes()
    (tmp_path / "a").write_bytes(content[: max(20, int(share * len(content)))])
    with pytest.raises(UndecodableError, match=r"^damaged: \w"):
        read(tmp_path / "a")


@pytest.mark.parametrize(("content", "reason"), [(b"", "an empty file"), (b"Dear diary", "content is not one")])
def test_a_file_without_an_image_is_undecodable(tmp_path, content, reason):
    (tmp_path / "a.jpg").write_bytes(content)
    with pytest.raises(UndecodableError, match=reason):
        read(tmp_path / "a.jpg")


def test_a_file_that_is_gone_or_changed_is_unavailable_and_not_blamed(tmp_path):
    path = saved(tmp_path / os.fsdecode(b"caf\xe9.jpg"), picture())
    image_id = image_id_of(io.BytesIO(path.read_bytes()))
    assert read(path, image_id).width == 120
    for change in (lambda: picture(seed=1).save(path), lambda: path.write_text("?"), path.unlink, path.mkdir):
        change()
        with pytest.raises(UnavailableError):
            read(path, image_id)


def test_threads_get_their_own_pictures(tmp_path):
    paths = [saved(tmp_path / f"{seed}.png", picture(seed=seed)) for seed in range(24)]
    with ThreadPoolExecutor(3) as threads:
        for seed, decoded in enumerate(threads.map(read, paths)):
            assert np.array_equal(decoded.pixels, picture(seed=seed).convert("L"))


@pytest.fixture
def start_decoders_with(tmp_path, monkeypatch):
    """Runs the given source in each new decoder's process."""

    def install(source):
        (tmp_path / "sitecustomize.py").write_text(source)
        monkeypatch.syspath_prepend(tmp_path)
        close_helpers()

    yield install
    close_helpers()


FAULTY_GIF_READER = """
import os, signal
from PIL import GifImagePlugin
def load(self):
    {fault}
GifImagePlugin.GifImageFile.load = load
"""


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("os.kill(os.getpid(), signal.SIGSEGV)", "crashed the decoder: Segmentation fault"),
        ("os._exit(7)", "crashed the decoder: exit status 7"),
        ("while True: pass", "did not end in time"),
    ],
)
def test_a_crash_or_a_hang_is_blamed_on_its_file_alone(tmp_path, start_decoders_with, monkeypatch, fault, reason):
    start_decoders_with(FAULTY_GIF_READER.format(fault=fault))
    monkeypatch.setattr(isolated_decoding, "PATIENCE_SECONDS", 0.3)
    with pytest.raises(UndecodableError, match=reason):
        read(saved(tmp_path / "a.gif", picture()))
    assert read(saved(tmp_path / "a.png", picture())).width == 120


LITTLE_MEMORY = """
import resource
from PIL import Image
def limited(*arguments, opened=Image.open, **options):
    image = opened(*arguments, **options)
    used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    if resource.getrlimit(resource.RLIMIT_AS)[0] < 0:
        resource.setrlimit(resource.RLIMIT_AS, (used + {room}, -1))
    return image
Image.open = limited
"""


@pytest.mark.skipif(sys.platform != "linux", reason="other systems ignore the limit")
@pytest.mark.parametrize(("name", "options"), [("a.jpg", {"progressive": True}), ("a.png", {}), ("a.webp", {})])
def test_a_decoder_that_is_short_of_memory_blames_no_file(tmp_path, start_decoders_with, name, options):
    path = saved(tmp_path / name, Image.new("RGB", (3000, 2000)), **options)
    start_decoders_with(LITTLE_MEMORY.format(room=10_000_000))
    with pytest.raises(UnavailableError, match="not enough memory"):
        read(path)


def test_a_decoder_that_is_killed_from_outside_blames_no_file(tmp_path, start_decoders_with):
    start_decoders_with(FAULTY_GIF_READER.format(fault="os.kill(os.getpid(), signal.SIGKILL)"))
    with pytest.raises(UnavailableError, match="ended from outside"):
        read(saved(tmp_path / "a.gif", picture()))


def test_a_decoder_that_was_ended_while_idle_blames_no_file(tmp_path, start_decoders_with):
    start_decoders_with(f"import os, pathlib; pathlib.Path({str(tmp_path / 'pid')!r}).write_text(str(os.getpid()))")
    path = saved(tmp_path / "a.png", picture())
    read(path)
    os.kill(int((tmp_path / "pid").read_text()), signal.SIGKILL)
    assert read(path).width == 120


def test_a_decoder_that_cannot_start_blames_no_file(tmp_path, start_decoders_with):
    start_decoders_with("import sys; sys.modules['socket'] = None")
    with pytest.raises(LhmstError, match="helper process does not start"):
        read(saved(tmp_path / "a.png", picture()))


def test_heic_without_its_extra_says_how_to_install_it(tmp_path, start_decoders_with):
    start_decoders_with("import sys; sys.modules['pillow_heif'] = None")
    (tmp_path / "a.heic").write_bytes(b"\0\0\0\x18ftypheic\0\0\0\0mif1heic")
    with pytest.raises(UndecodableError, match=r'pip install "lhmst\[heic\]"'):
        read(tmp_path / "a.heic")


def test_the_decoder_loads_no_array_library():
    modules = "lhmst_platform.execution.helper_main, lhmst_platform.vision.decoder"
    check = "import sys, " + modules + "; print({'numpy', 'pyarrow'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "set()\n"
