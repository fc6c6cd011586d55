"""Telling an edit of a photo from another photo, on thumbnails of real ones."""

import io
from collections import Counter
from itertools import pairwise

import pytest
from PIL import Image, ImageEnhance, ImageFilter, ImageOps

from lhmst_platform.vision.likeness import is_same_picture

EDITS = {
    "turned": lambda photo: photo.rotate(90, expand=True),
    "mirrored": ImageOps.mirror,
    "toned": lambda photo: ImageEnhance.Contrast(photo.point(lambda value: 255 * (value / 255) ** 0.7)).enhance(1.2),
    "sharpened": lambda photo: photo.convert("L").filter(ImageFilter.UnsharpMask()),
    "cropped": lambda photo: photo.crop((photo.width // 4, 0, photo.width, photo.height * 3 // 4)),
    "straightened": lambda photo: ImageOps.crop(photo.rotate(4, Image.Resampling.BILINEAR), min(photo.size) // 12),
}


def thumbnail(photo):
    ImageOps.contain(photo, (320, 320)).save(content := io.BytesIO(), "JPEG", quality=60)
    return content.getvalue()


@pytest.mark.slow
def test_edits_are_recognised_and_other_photos_are_not(test_data):
    paths = sorted((test_data / "photos/landmarks/photos").rglob("*.jpg"))
    photos = [ImageOps.contain(Image.open(path).convert("RGB"), (640, 640)) for path in paths[:: len(paths) // 60][:60]]
    plain = list(map(thumbnail, photos))
    missed = Counter(
        name
        for photo, old in zip(photos, plain, strict=True)
        for name, edit in EDITS.items()
        if not is_same_picture(old, thumbnail(edit(photo)))
    )
    assert missed.keys() <= {"cropped", "straightened"} and missed.total() <= 3
    assert not any(is_same_picture(*pair) for pair in pairwise(plain))
