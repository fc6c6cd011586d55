"""A photo as COLMAP sees it: a file that it can read, its camera, and its pixels as they are stored."""

import math
import re
from pathlib import Path, PurePosixPath

import numpy as np
from PIL import ExifTags, Image

from lhmst_platform.collection.isolated_decoding import decode
from lhmst_platform.exports.colmap_database import Camera, View
from lhmst_platform.exports.originals import File, Names, Originals
from lhmst_platform.vision.decoder_protocol import UnavailableError, UndecodableError
from lhmst_platform.vision.formats import HEAD_BYTES, image_format

# COLMAP parts a pair at a space and takes a line that starts with # for a comment.
_UNSAFE_FOR_COLMAP = re.compile(r"[^A-Za-z0-9_.-]+")
_AS_THEY_ARE = {"JPEG": (".jpg", ".jpeg"), "PNG": (".png",)}
_FILM_DIAGONAL = math.hypot(36, 24)
_MILLIMETRES_A_UNIT = {2: 25.4, 3: 10.0, 4: 1.0}

# For each EXIF orientation, from upright coordinates to stored ones, both about the picture's centre. No camera pose
# explains a mirrored picture, so those orientations are converted.
_UNTURNS = {3: [[-1, 0], [0, -1]], 6: [[0, 1], [-1, 0]], 8: [[0, -1], [1, 0]]}
_MIRRORED = (2, 4, 5, 7)


def place_image(
    file: File, size: tuple[int, int], folder: Path, names: Names, originals: Originals, max_megapixels: int
) -> View | None:
    """Link to a JPEG or PNG file, and convert any other. COLMAP ignores orientation, so a turned camera stays one."""
    name = PurePosixPath(_UNSAFE_FOR_COLMAP.sub("_", PurePosixPath(file.path).name))
    with originals.reading(file) as source:
        if source is None:
            return None
        with source.open("rb") as opened:
            suffixes = _AS_THEY_ARE.get(image_format(opened.read(HEAD_BYTES)) or "")
        tags, stored_size = _tags(source)
        orientation = tags.get(ExifTags.Base.Orientation, 1)
        if suffixes and stored_size and orientation not in _MIRRORED:
            target = names.claim(name if name.suffix.lower() in suffixes else f"{name}{suffixes[0]}")
            originals.put(file, source, folder / target)
            unturn = np.array(_UNTURNS.get(orientation, np.eye(2)), float)
        else:
            try:
                place = originals.locations[file.root], file.raw_path
                pixels = decode(*place, None, max(size), max_megapixels, colour=True).pixels
            except (UnavailableError, UndecodableError) as error:
                originals.miss(file, str(error))
                return None
            target, stored_size = names.claim(f"{name}.jpg"), (pixels.shape[1], pixels.shape[0])
            Image.fromarray(pixels).save(folder / target, quality=97, subsampling=0)
            unturn = np.diag(np.divide(stored_size, size))
    from_upright = np.eye(3)
    from_upright[:2] = np.column_stack([unturn, np.divide(stored_size, 2) - unturn @ (np.subtract(size, 1) / 2)])
    return View(target, _camera(tags, stored_size, file.image_id), from_upright)


def _tags(path: Path) -> tuple[dict, tuple[int, int] | None]:
    """The EXIF tags and the stored size, from the header alone."""
    size = None
    try:
        with Image.open(path) as image:
            size, exif = image.size, image.getexif()
            return {**exif, **exif.get_ifd(ExifTags.IFD.Exif)}, size
    except Exception:  # broken metadata raises nearly anything, and must never cost the picture
        return {}, size


def _camera(tags: dict, size: tuple[int, int], image_id: str) -> Camera:
    """One body, lens and focal length make one camera. A photo that does not name those has its own."""
    base = ExifTags.Base
    names = [
        str(tags.get(tag, "")).strip("\0 ") for tag in (base.Make, base.Model, base.BodySerialNumber, base.LensModel)
    ]
    millimetres, on_film = _positive(tags, base.FocalLength), _positive(tags, base.FocalLengthIn35mmFilm)
    pixels_a_unit = _positive(tags, base.FocalPlaneXResolution)
    unit = _MILLIMETRES_A_UNIT.get(tags.get(base.FocalPlaneResolutionUnit, 2))
    focal_length = None
    if on_film:
        focal_length = on_film / _FILM_DIAGONAL * math.hypot(*size)
    elif millimetres and pixels_a_unit and unit:
        as_shot = max(_positive(tags, base.ExifImageWidth), _positive(tags, base.ExifImageHeight)) or max(size)
        focal_length = millimetres * pixels_a_unit / unit * max(size) / as_shot
    is_known = names[1] and (millimetres or on_film)
    return Camera((*names, millimetres, on_film) if is_known else (image_id,), *size, focal_length)


def _positive(tags: dict, tag: int) -> float:
    """0 for a tag that is absent, or no number above 0."""
    try:
        value = float(tags.get(tag, 0))
    except (TypeError, ValueError):
        return 0.0
    return value if 0 < value < math.inf else 0.0
