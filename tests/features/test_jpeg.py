"""JPEG files that are unusual but whole, and those that are cut off."""

import io
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from lhmst_platform.vision.jpeg import load_jpeg
from tests.features.test_jpeg_blocks import as_jpeg, picture

KINDS = [{}, {"progressive": True}, {"restart_marker_blocks": 2}, {"subsampling": "4:4:4", "optimize": True}]
TRAILER = b"\0\0\x01\n\x0e\0\0\0Image_UTC_Data1500000000000SEFHj\0\0\0\x01\0\0\0SEFT"


def loaded(content, max_side=1024):
    file = io.BytesIO(content)
    return np.asarray(load_jpeg(Image.open(file), file, max_side))


@pytest.mark.parametrize("options", KINDS)
@pytest.mark.parametrize("max_side", [1024, 10])
def test_the_end_marker_is_not_needed(options, max_side):
    for width in range(60, 70):
        content = as_jpeg(picture((width, 48), 30), **options)
        for damaged in (content[:-2], content[:-1], content[:-2] + TRAILER):
            assert np.array_equal(loaded(damaged, max_side), loaded(content, max_side))


@pytest.mark.parametrize("options", KINDS)
def test_a_file_that_lacks_rows_is_refused_wherever_it_is_cut(options):
    content = as_jpeg(picture((64, 48), 30), **options)
    start = content.rindex(b"\xff\xda") + 14
    for length in range(start, len(content) - 8):
        with pytest.raises(OSError, match="truncated"):
            loaded(content[:length])


def test_arithmetic_coding_is_read_across_pillows_blocks():
    content = Path(__file__).with_name("arithmetic.jpg").read_bytes()  # from `jpegtran -arithmetic`
    expected = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR)[..., ::-1]
    comment = b"\xff\xfe" + (65_100).to_bytes(2) + bytes(65_098)  # puts the 65,536th byte among the coded data
    assert np.abs(loaded(content[:2] + comment + content[2:]).astype(int) - expected).mean() < 1
