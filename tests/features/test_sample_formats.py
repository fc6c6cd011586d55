"""Public sample files of every format, against the facts that their list states."""

import csv
import io
from collections import defaultdict

import numpy as np
import pytest
from PIL import Image

from lhmst_platform.collection.isolated_decoding import decode
from lhmst_platform.vision.formats import HEAD_BYTES, reason_to_skip


@pytest.fixture(scope="module")
def samples(test_data):
    pytest.importorskip("pillow_heif")
    folder = test_data / "formats"
    with (folder / "SOURCES.tsv").open(newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    return {row["file"]: (row, decode(str(folder), row["file"].encode(), None, 1024, 1000)) for row in rows}


def likeness(first, second):
    small = [np.asarray(Image.fromarray(pixels).resize((48, 48))).ravel() for pixels in (first, second)]
    return np.corrcoef(small)[0, 1]


def test_the_scan_takes_every_sample_for_an_image(samples, test_data):
    heads = {name: (test_data / "formats" / name).read_bytes()[:HEAD_BYTES] for name in samples}
    assert [name for name, head in heads.items() if reason_to_skip(name, head)] == []


def test_every_sample_has_its_upright_size(samples):
    for name, (row, decoded) in samples.items():
        assert f"{decoded.width}x{decoded.height}" == row["upright_wxh"], name
        for width, height in (decoded.pixels.shape[::-1], Image.open(io.BytesIO(decoded.thumbnail)).size):
            assert width / height == pytest.approx(decoded.width / decoded.height, rel=0.02), name


def test_every_sample_has_its_number_of_frames(samples):
    assert {name: d.frames for name, (_, d) in samples.items()} == {
        n: int(r["frames"]) for n, (r, _) in samples.items()
    }


def test_copies_of_one_picture_decode_alike(samples):
    groups = defaultdict(list)
    for name, (row, decoded) in samples.items():
        if row["same_picture_group"]:
            groups[row["same_picture_group"]].append((name, decoded.pixels))
    assert len(groups) >= 10
    for (_, first), *others in groups.values():
        for name, pixels in others:
            assert likeness(first, pixels) > 0.95, name


def test_deep_samples_are_scaled_and_not_clipped(samples):
    deep = {name: decoded for name, (row, decoded) in samples.items() if "scale, do not clip" in row["expected"]}
    assert deep
    for name, decoded in deep.items():
        assert np.ptp(decoded.pixels) > 100 and np.mean(decoded.pixels == 255) < 0.5, name


def test_cmyk_samples_are_no_negatives(samples):
    twin = samples["pillow/pil_sample_rgb.jpg"][1].pixels
    for name in ("pil_sample_cmyk.jpg", "tiff_strip_cmyk_jpeg.tif", "tiff_tiled_cmyk_jpeg.tif"):
        assert likeness(twin, samples[f"pillow/{name}"][1].pixels) > 0.9, name


def test_transparent_samples_have_a_mask(samples):
    for name in ("transparent.png", "transparent.webp", "transparent.gif", "transparency.avif"):
        assert 0 < samples[f"pillow/{name}"][1].visible.mean() < 1, name


def test_an_xmp_orientation_is_followed(samples, test_data):
    name = "pillow/xmp_tags_orientation.png"
    stored = np.asarray(Image.open(test_data / "formats" / name).convert("L"))
    assert likeness(stored[::-1, ::-1], samples[name][1].pixels) > 0.99


def test_the_primary_image_of_a_heic_file_is_read(samples, test_data):
    name = "pillow_heif/zPug_3.heic"
    frames = pytest.importorskip("pillow_heif").open_heif(test_data / "formats" / name)
    assert frames.primary_index != 0
    assert np.array_equal(samples[name][1].pixels, frames[frames.primary_index].to_pillow().convert("L"))
