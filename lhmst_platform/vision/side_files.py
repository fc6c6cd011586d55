"""The files beside a photo that may hold its time and place: an editor's XMP file, and Google Takeout's JSON file."""

import json
import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

from PIL import Image

from lhmst_platform.vision.decoder_protocol import Metadata
from lhmst_platform.vision.metadata import metadata_from, valid_position, valid_time

_TAKEOUT_SUFFIX, _TAKEOUT_LENGTH = "supplemental-metadata", 46  # the name before ".json" is cut at that length
_NUMBER = re.compile(r"(.*?)(\(\d+\))?", re.DOTALL)  # of photos of one name. The side file has it after the extension.
_EDITED = re.compile(r"-(edited|effects|bearbeitet|modifié|modificato|editado|ha editado|bewerkt|edytowane|編集済み)$")


class SideFiles:
    """Finds those of a photo among some paths. Letter case and Unicode form do not count."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._xmp: dict[str, str] = {}
        self._takeout: dict[tuple[str, str], str] = {}
        for path in sorted(paths):
            stem, _, suffix = _folded(path).rpartition(".")
            if suffix == "xmp":
                self._xmp[stem] = path
            elif suffix == "json":
                name, number = _numbered(stem)
                shorter, dot, rest = name.rpartition(".")
                self._takeout[shorter if dot and _TAKEOUT_SUFFIX.startswith(rest) else name, number] = path

    def xmp_of(self, photo: str) -> str | None:
        """darktable and digiKam add to the photo's extension, and Lightroom replaces it."""
        name = _folded(photo)
        return self._xmp.get(name) or self._xmp.get(_split_extension(name)[0])

    def takeout_of(self, photo: str) -> str | None:
        return next(filter(None, map(self._takeout.get, _takeout_names(_folded(photo)))), None)


def metadata_of_side_file(path: str, content: bytes) -> Metadata:
    """Takeout's times are in UTC."""
    if path.lower().endswith(".xmp"):
        return metadata_from(Image.Exif(), content)
    taken_at = position = None
    faults = ValueError, LookupError, TypeError, OverflowError, RecursionError  # it may be any JSON, or none
    with suppress(*faults):
        fields: Any = json.loads(content)
        with suppress(*faults):
            taken_at = valid_time(datetime(1970, 1, 1) + timedelta(seconds=int(fields["photoTakenTime"]["timestamp"])))
        for place in (fields[name] for name in ("geoData", "geoDataExif") if name in fields):
            position = position or valid_position(float(place["latitude"]), float(place["longitude"]))
    return Metadata(taken_at, *(position or (None, None)))


def _takeout_names(photo: str) -> Iterator[tuple[str, str]]:
    folder, slash, name = photo.rpartition("/")
    whole_stem, extension = _split_extension(name)
    stem, number = _numbered(whole_stem)
    for base, its_number in ((whole_stem, ""), (stem, number), (_EDITED.sub("", stem), number)):
        for spelling in (base + extension, (base + extension)[:_TAKEOUT_LENGTH], base):
            yield folder + slash + spelling.removesuffix("."), its_number


def _numbered(stem: str) -> tuple[str, str]:
    found = _NUMBER.fullmatch(stem)
    assert found is not None
    return found[1], found[2] or ""


def _split_extension(path: str) -> tuple[str, str]:
    stem, dot, extension = path.rpartition(".")
    return (stem, dot + extension) if dot and "/" not in extension else (path, "")


def _folded(path: str) -> str:
    return unicodedata.normalize("NFC", path.lower())
