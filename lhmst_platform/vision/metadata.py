"""What lhmst reads from EXIF. Cameras and editors write it carelessly, so any part may be absent."""

import re
from collections.abc import Callable
from datetime import datetime
from typing import TypeVar

from PIL import ExifTags, Image

_Value = TypeVar("_Value")

_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
SIDEWAYS = {_TURNS[orientation] for orientation in (5, 6, 7, 8)}


def read_exif(image: Image.Image, field: Callable[[Image.Exif], _Value]) -> _Value | None:
    """Broken metadata raises nearly anything from inside Pillow, and must never cost the picture."""
    try:
        return field(image.getexif())
    except Exception:
        return None


def upright_turn(exif: Image.Exif) -> Image.Transpose | None:
    """Pillow fills this tag from XMP and AVIF too, and clears it once it has turned a TIFF or HEIC image itself."""
    return _TURNS.get(exif.get(ExifTags.Base.Orientation, 1))


def taken_at(exif: Image.Exif) -> datetime | None:
    """The camera's own clock, with no time zone."""
    tags = exif.get_ifd(ExifTags.IFD.Exif)
    text = tags.get(ExifTags.Base.DateTimeOriginal) or tags.get(ExifTags.Base.DateTimeDigitized)
    fields = re.search(r"(\d{4})\D(\d\d)\D(\d\d)\D(\d\d)\D(\d\d)(?:\D(\d\d))?", str(text))
    if fields is None:
        return None
    year, month, day, hour, minute, second = map(int, fields.groups("0"))
    return datetime(year, month, day, hour, minute, second)


def position(exif: Image.Exif) -> tuple[float, float] | None:
    """Latitude and longitude in degrees, north and east being positive."""
    tags = exif.get_ifd(ExifTags.IFD.GPSInfo)
    if ExifTags.GPS.GPSLatitude not in tags:
        return None
    latitude = _degrees(tags[ExifTags.GPS.GPSLatitude], tags.get(ExifTags.GPS.GPSLatitudeRef, "N"))
    longitude = _degrees(tags[ExifTags.GPS.GPSLongitude], tags.get(ExifTags.GPS.GPSLongitudeRef, "E"))
    # A receiver without a fix writes zeros, or 0/0, which is NaN.
    is_fix = abs(latitude) <= 90 and abs(longitude) <= 180 and (latitude, longitude) != (0, 0)
    return (latitude, longitude) if is_fix else None


def _degrees(sexagesimal: tuple[float, ...], hemisphere: str) -> float:
    magnitude = sum(float(part) / 60**place for place, part in enumerate(sexagesimal))
    return -magnitude if hemisphere.upper().startswith(("S", "W")) else magnitude
