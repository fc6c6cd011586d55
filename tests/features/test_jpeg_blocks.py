"""The shortcut to an eighth of a JPEG, against libjpeg's own reduced decoding."""

import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image

from lhmst_platform.collection import isolated_decoding
from lhmst_platform.vision import jpeg as loading
from lhmst_platform.vision import jpeg_blocks
from lhmst_platform.vision.decoder_protocol import UndecodableError
from lhmst_platform.vision.jpeg_blocks import block_means
from lhmst_platform.vision.jpeg_header import read_baseline


def picture(size, noise):
    rng = np.random.default_rng(0)
    smooth = Image.fromarray(rng.integers(0, 256, (3, 4, 3), np.uint8)).resize(size)
    return Image.fromarray((smooth + noise * rng.normal(size=(*size[::-1], 1))).clip(0, 255).astype(np.uint8))


def as_jpeg(image, **options):
    file = io.BytesIO()
    image.save(file, "JPEG", **options)
    return file.getvalue()


def means_of(content):
    jpeg = read_baseline(content)
    return jpeg and block_means(content, jpeg)


def eighth_by_libjpeg(content):
    with Image.open(io.BytesIO(content)) as image:
        image.draft("YCbCr", (1, 1))
        return np.asarray(image)


@given(
    size=st.tuples(st.integers(8, 150), st.integers(8, 150)),
    noise=st.sampled_from([0, 5, 200]),
    quality=st.sampled_from([5, 50, 90, 100]),
    subsampling=st.sampled_from(["4:4:4", "4:2:2", "4:2:0"]),
    optimize=st.booleans(),
    restart_marker_blocks=st.sampled_from([0, 1, 7]),
)
def test_the_means_equal_libjpegs(size, noise, **options):
    content = as_jpeg(picture(size, noise), **options) + b"a trailer, as in a motion photo \xff\xd8"
    means, expected = means_of(content), eighth_by_libjpeg(content)
    # libjpeg makes up for subsampled chroma with more of its coefficients.
    channels = 3 if options["subsampling"] == "4:4:4" else 1
    assert np.array_equal(means[..., :channels], expected[..., :channels])


@pytest.mark.parametrize("subsampling", ["4:2:2", "4:2:0"])
def test_subsampled_chroma_lies_in_its_place(subsampling):
    content = as_jpeg(picture((803, 605), 5), subsampling=subsampling)
    assert np.abs(means_of(content).astype(int) - eighth_by_libjpeg(content)).mean() < 1


@pytest.mark.parametrize(
    ("mode", "options"), [("RGB", {"progressive": True}), ("RGB", {"keep_rgb": True}), ("L", {}), ("CMYK", {})]
)
def test_other_kinds_of_jpeg_are_left_to_libjpeg(mode, options):
    assert read_baseline(as_jpeg(picture((64, 48), 5).convert(mode), **options)) is None


def test_no_cut_off_file_passes():
    content = as_jpeg(picture((32, 32), 5))
    assert all(means_of(content[:length]) is None for length in range(len(content)))
    assert means_of(content[:-20] + content[-2:]) is None


@pytest.mark.slow
@settings(max_examples=300)
@given(st.lists(st.tuples(st.integers(2, 900), st.integers(0, 255)), min_size=1, max_size=4))
def test_damage_never_leads_outside_an_array(bounds_checked_kernels, damage):
    content = bytearray(as_jpeg(picture((48, 32), 30), restart_marker_blocks=2))
    for place, value in damage:
        content[place] = value
    means = means_of(bytes(content))
    assert means is None or means.shape[2] == 3


@pytest.fixture(scope="module")
def bounds_checked_kernels():
    import numba

    with pytest.MonkeyPatch.context() as patch:
        for name in ("_bits_at", "_unstuff", "_read_means"):
            patch.setattr(jpeg_blocks, name, numba.njit(boundscheck=True)(getattr(jpeg_blocks, name).py_func))
        yield


def test_a_camera_file_decodes_alike_with_the_shortcut_and_without(tmp_path, monkeypatch):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    content = as_jpeg(picture((6001, 250), 60), quality=95, exif=exif)
    (tmp_path / "whole.jpg").write_bytes(content)
    (tmp_path / "cut.jpg").write_bytes(content[:-1000])
    with pytest.raises(UndecodableError, match="truncated"):
        isolated_decoding.decode(str(tmp_path), b"cut.jpg", None, 1024, 1000)

    def loaded():
        file = io.BytesIO(content)
        return loading.load_jpeg(Image.open(file), file, 1024)

    quick = loaded()
    monkeypatch.setattr(loading, "SHORTCUT_BYTES", ())
    plain = loaded()
    assert (quick.mode, plain.mode) == ("YCbCr", "RGB")
    assert np.abs(np.asarray(quick.convert("L"), int) - plain.convert("L")).mean() < 1
    upright = isolated_decoding.decode(str(tmp_path), b"whole.jpg", None, 1024, 1000)
    assert (upright.width, upright.height) == (250, 6001)
    assert np.array_equal(upright.pixels, np.rot90(quick.convert("RGB").convert("L"), -1))


def test_files_from_other_encoders_equal_libjpeg_too(test_data):
    paths = [*test_data.glob("formats/*/*.jpg"), *sorted(test_data.glob("photos/*/photos/*.jpg"))[::30]]
    taken = [content for path in paths if read_baseline(content := path.read_bytes())]
    assert len(taken) > len(paths) / 2
    for content in taken:
        assert np.array_equal(means_of(content)[..., 0], eighth_by_libjpeg(content)[..., 0])
