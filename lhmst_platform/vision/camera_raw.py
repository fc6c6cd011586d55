"""Camera RAW files, through LibRaw: from the embedded preview where that will do, and else from the sensor's data."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO

from PIL import ExifTags, Image

from lhmst_platform.vision.decoder_protocol import LEAST_SHARE_OF_SIDE, NEEDS_RAW, Metadata, UndecodableError
from lhmst_platform.vision.formats import UNSUPPORTED
from lhmst_platform.vision.jpeg import load_jpeg
from lhmst_platform.vision.metadata import metadata_from

_SHAPE_TOLERANCE = 0.02  # a preview of another shape than the sensor is cropped, or has bars
_ORIENTATIONS = 1, 2, 4, 3, 5, 8, 6, 7  # EXIF's, for each of LibRaw's flips
_SENSOR_DATA = 32803, 34892  # the photometric interpretations "colour filter array" and "linear raw"
_HEADER_BYTES = 1 << 20


class Raw:
    """`size` and the picture are as the sensor has them, before `orientation` is applied."""

    def __init__(self, raw: Any) -> None:
        self._raw = raw
        self.size = raw.sizes.width, raw.sizes.height
        self.orientation = _ORIENTATIONS[raw.sizes.flip & 7]

    def picture(self, max_side: int) -> Image.Image:
        least_side = LEAST_SHARE_OF_SIDE * min(max_side, max(self.size))
        if preview := self._preview(least_side, max_side):
            return preview
        # At half size each 2 × 2 cell is one pixel, which spares the demosaicing.
        half_size = max(self.size) / 2 >= least_side
        return Image.fromarray(self._raw.postprocess(half_size=half_size, use_camera_wb=True, user_flip=0))

    def _preview(self, least_side: float, max_side: int) -> Image.Image | None:
        import rawpy

        with suppress(rawpy.LibRawNonFatalError, OSError):  # it has none, or a damaged one
            data = self._raw.extract_thumb().data
            file = io.BytesIO(data) if isinstance(data, bytes) else None
            preview = Image.open(file, formats=["JPEG"]) if file else Image.fromarray(data.squeeze())
            stretch = preview.width * self.size[1] / (preview.height * self.size[0])
            if max(preview.size) >= least_side and abs(stretch - 1) <= _SHAPE_TOLERANCE:
                return load_jpeg(preview, file, max_side) if file else preview
        return None


@contextmanager
def opened(file: BinaryIO) -> Iterator[Raw]:
    try:
        import rawpy
    except ImportError:
        raise UndecodableError(NEEDS_RAW) from None
    file.seek(0)
    try:
        with rawpy.imread(file) as raw:
            yield Raw(raw)
    except rawpy.LibRawUnsufficientMemoryError:
        raise MemoryError from None
    except rawpy.LibRawFileUnsupportedError:
        raise UndecodableError(f"{UNSUPPORTED}: a camera RAW file that LibRaw does not know") from None
    except rawpy.LibRawError:
        raise ValueError("its sensor data cannot be read") from None


def holds_sensor_data(tiff: BinaryIO) -> bool:
    """Whether a TIFF file is a RAW file, whatever its name."""
    with suppress(Exception):  # then Pillow says what is wrong with it
        first = _directory(tiff)
        offsets = first.get(ExifTags.Base.SubIFDs, ())
        others = [_directory(tiff, offset) for offset in (offsets if isinstance(offsets, tuple) else [offsets])[:8]]
        kinds = [tags.get(ExifTags.Base.PhotometricInterpretation) for tags in (first, *others)]
        return any(kind in _SENSOR_DATA for kind in kinds)
    return False


def metadata_of_raw(file: BinaryIO) -> Metadata:
    """LibRaw gives no position, and its time depends on the reader's time zone."""
    with suppress(Exception):  # broken metadata must never cost the picture
        return metadata_from(_exif_of(file))._replace(frames=1)
    return Metadata(frames=1)


def _exif_of(file: BinaryIO) -> Image.Exif:
    file.seek(0)
    head = file.read(_HEADER_BYTES)
    if head.startswith(b"FUJIFILM"):  # in its preview
        return Image.open(io.BytesIO(head[int.from_bytes(head[84:88]) :]), formats=["JPEG"]).getexif()
    if head[4:12] == b"ftypcrx ":  # Canon's CR3 has each directory as a TIFF file in a box
        exif = Image.Exif()
        for box, directory in ((b"CMT2", ExifTags.IFD.Exif), (b"CMT4", ExifTags.IFD.GPSInfo)):
            if box in head:
                exif.get_ifd(directory).update(_directory(io.BytesIO(head.partition(box)[2])))
        return exif
    if head.startswith((b"IIR", b"IIU", b"MMOR")):  # TIFF under another number
        return _directory(io.BytesIO((b"II*\0" if head.startswith(b"II") else b"MM\0*") + head[4:]))
    return _directory(file)


def _directory(tiff: BinaryIO, offset: int | None = None) -> Image.Exif:
    tiff.seek(0)
    tags = Image.Exif()
    tags.load_from_fp(tiff)
    if offset is not None:
        tags.load_from_fp(tiff, offset)
    return tags
