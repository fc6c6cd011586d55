"""Orientation, time and place, from wherever cameras and editors put them. Any part may be absent or broken."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import datetime
from email.utils import parsedate_to_datetime
from functools import partial
from typing import Any, TypeVar

from PIL import ExifTags, Image, IptcImagePlugin

from lhmst_platform.vision.decoder_protocol import Metadata

_Value = TypeVar("_Value")
_Source = Callable[[], Any]

_TAG, _GPS = ExifTags.Base, ExifTags.GPS
_TIME = re.compile(r"(\d{4})\D?(\d\d)\D?(\d\d)(?:\D+(\d\d)\D?(\d\d)(?:[:.]?(\d\d))?)?")
_FIRST_YEAR = 1826  # of photography
_EPOCHS = datetime(1904, 1, 1), datetime(1970, 1, 1)  # a time of zero


def orientation_of(image: Image.Image) -> int:
    """Pillow fills this tag from XMP and AVIF too, and clears it once it has turned a TIFF or HEIC image itself."""
    return _first([lambda: int(image.getexif()[_TAG.Orientation])]) or 1


def metadata_of(image: Image.Image) -> Metadata:
    """Counting its frames may move the image to another."""
    if image.format == "PNG":
        image.load()  # its text may follow its pixels
    exif = _first([image.getexif]) or Image.Exif()
    captions: list[_Source] = [partial(_iptc_time, image), lambda: _any_time(image.info["Creation Time"])]
    found = metadata_from(exif, image.info.get("xmp") or b"", captions)
    return found._replace(frames=_first([partial(_frames, image)]) or 1)


def metadata_from(exif: Image.Exif, xmp: bytes | str = b"", captions: Iterable[_Source] = ()) -> Metadata:
    """Each comes from the first source that holds a valid one. A time is the camera's own clock, with no time zone."""
    packet = xmp or _first([lambda: exif[_TAG.XMLPacket]]) or b""
    text = packet.decode(errors="replace") if isinstance(packet, bytes) else str(packet)
    camera = _first([partial(exif.get_ifd, ExifTags.IFD.Exif)]) or {}
    gps = _first([partial(exif.get_ifd, ExifTags.IFD.GPSInfo)]) or {}
    times: list[_Source] = [
        lambda: camera[_TAG.DateTimeOriginal],
        lambda: exif[_TAG.DateTimeOriginal],
        partial(_property, text, "exif:DateTimeOriginal"),
        partial(_property, text, "photoshop:DateCreated"),
        lambda: camera[_TAG.DateTimeDigitized],
        partial(_property, text, "xmp:CreateDate|xap:CreateDate|exif:DateTimeDigitized"),
        *captions,
        lambda: exif[_TAG.Make] and exif[_TAG.DateTime],  # without a camera's name, it is the time of an edit
        lambda: gps[_GPS.GPSDateStamp] + " {:02}:{:02}:{:02}".format(*map(int, gps[_GPS.GPSTimeStamp])),
    ]
    taken_at = _first(partial(_time_from, source) for source in times)
    position = _first([partial(_exif_position, gps), partial(_xmp_position, text)])
    return Metadata(taken_at, *(position or (None, None)))


def valid_time(time: datetime) -> datetime | None:
    return None if time.year < _FIRST_YEAR or time in _EPOCHS else time


def valid_position(latitude: float, longitude: float) -> tuple[float, float] | None:
    """In degrees, north and east being positive. A receiver without a fix writes zeros, or 0/0, which is NaN."""
    is_fix = abs(latitude) <= 90 and abs(longitude) <= 180 and (latitude, longitude) != (0, 0)
    return (latitude, longitude) if is_fix else None


def _first(sources: Iterable[Callable[[], _Value | None]]) -> _Value | None:
    """Broken metadata raises nearly anything from inside Pillow, and must never cost the picture or the next source."""
    for source in sources:
        try:
            if (value := source()) is not None:
                return value
        except MemoryError:
            raise
        except Exception:
            continue
    return None


def _time_from(source: _Source) -> datetime | None:
    value = source()
    fields = _TIME.search(value.decode(errors="replace") if isinstance(value, bytes) else str(value))
    if fields is None:
        return None
    year, month, day, hour, minute, second = map(int, fields.groups("0"))
    return valid_time(datetime(year, month, day, hour % 24, minute, second))  # some cameras call midnight 24


def _any_time(text: str) -> object:
    """PNG recommends the form of e-mail, and most writers use EXIF's or ISO's."""
    with suppress(ValueError):
        return parsedate_to_datetime(text)
    return text


def _iptc_time(image: Any) -> bytes:
    fields: Any = IptcImagePlugin.getiptcinfo(image)
    return fields[2, 55] + b" " + fields.get((2, 60), b"")


def _property(xmp: str, names: str) -> str | None:
    """XMP writes a simple value as an attribute or as an element. An XML parser would refuse a careless packet."""
    found = re.search(rf"""[<\s](?:{names})(?:\s*=\s*["']|(?:\s[^<>]*)?>)([^<"']*)""", xmp)
    return found[1].strip() if found else None


def _exif_position(gps: dict[int, Any]) -> tuple[float, float] | None:
    if _letter(gps.get(_GPS.GPSStatus)) == "V":  # void: these are the coordinates of an earlier fix
        return None
    latitude = _degrees(gps[_GPS.GPSLatitude], gps.get(_GPS.GPSLatitudeRef))
    return valid_position(latitude, _degrees(gps[_GPS.GPSLongitude], gps.get(_GPS.GPSLongitudeRef)))


def _xmp_position(xmp: str) -> tuple[float, float] | None:
    """As "48,51.39N", or in signed degrees as drones write it, some of them with a misspelt name."""
    if _letter(_property(xmp, "exif:GPSStatus")) == "V":
        return None
    names = "exif:GPSLatitude|drone-dji:GpsLatitude", "exif:GPSLongitude|drone-dji:GpsLongt?itude"
    texts = [_property(xmp, name) or "" for name in names]
    return valid_position(*(_degrees(tuple(text.rstrip("NSEWnsew").split(",")), text[-1]) for text in texts))


def _degrees(sexagesimal: Any, hemisphere: object) -> float:
    parts = [float(part) for part in (sexagesimal if isinstance(sexagesimal, tuple) else [sexagesimal])]
    magnitude = sum(abs(part) / 60**place for place, part in enumerate(parts))
    return -magnitude if parts[0] < 0 or _letter(hemisphere) in ("S", "W") else magnitude


def _letter(value: object) -> str:
    return (value.decode("latin-1") if isinstance(value, bytes) else str(value)).strip()[:1].upper()


def _frames(image: Any) -> int:
    """Many cameras put a preview into a JPEG as one more picture."""
    entries = image.mpinfo[0xB002] if image.format == "MPO" else []
    return image.n_frames - sum("Thumbnail" in entry["Attribute"]["MPType"] for entry in entries)
