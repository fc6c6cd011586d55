"""From a loaded image of any mode to upright 8-bit pixels at working size. This runs in a helper process."""

import io
import math
from array import array

from PIL import Image

from lhmst_platform.vision.decoder_protocol import THUMBNAIL_SIDE, Answer, Metadata, Request

# Shows where the image is transparent. Black and white artwork both stand out against it.
_BACKGROUND = (128, 128, 128)

_BAND_PIXELS = 4_000_000
_THUMBNAIL_QUALITIES = 60, 40, 28
_THUMBNAIL_BYTES = 16_000  # a busy picture hides a lower quality, and would otherwise take twice its share of the disk

# For each EXIF orientation. From 5 on, the picture lies on its side.
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def working_picture(picture: Image.Image, size: tuple[int, int], orientation: int, request: Request) -> Answer:
    """`picture` is loaded, and may be smaller than the image's full `size`. The answer has no metadata."""
    max_side, colour, turn = request.max_side, request.colour, _TURNS.get(orientation)
    picture = _plain_and_reduced(picture, max(1, max(picture.size) // (2 * max_side)))
    if picture.mode == "F":
        picture = _stretched(picture)
    alpha = None
    if picture.mode == "RGBA":
        picture, alpha = _flattened(picture)

    def finish(layer: Image.Image, side: int, reducing_gap: float | None = None) -> Image.Image:
        layer = _fitted(layer, side, reducing_gap)
        return layer if turn is None else layer.transpose(turn)

    pixels = finish(picture.convert("RGB" if colour else "L"), max_side)
    # Averaging whole blocks first is twice as fast, and a thumbnail can bear the aliasing that it leaves.
    thumbnail = finish(picture, THUMBNAIL_SIDE, reducing_gap=1.0)
    return Answer(
        shape=(pixels.height, pixels.width, 3) if colour else (pixels.height, pixels.width),
        pixels=bytearray(pixels.tobytes()),
        alpha=None if alpha is None else finish(alpha, max_side).tobytes(),
        thumbnail=_as_jpeg(thumbnail),
        size=(size[1], size[0]) if 5 <= orientation <= 8 else size,
        metadata=Metadata(),
    )


def _plain_and_reduced(image: Image.Image, factor: int) -> Image.Image:
    """As L, RGB, RGBA or, for deep grey, F. Converting band by band keeps a second full-size copy out of memory."""
    if image.mode.startswith(("I", "F")):
        mode = "F"
    elif image.has_transparency_data:
        mode = "RGBA"
    else:
        mode = "L" if image.mode in ("1", "L") else "RGB"
    if factor == 1:
        return image if image.mode == mode else image.convert(mode)
    width, height = image.size
    reduced = Image.new(mode, (math.ceil(width / factor), math.ceil(height / factor)))
    rows = factor * max(1, _BAND_PIXELS // (width * factor))
    for top in range(0, height, rows):
        band = image.crop((0, top, width, min(top + rows, height)))
        reduced.paste(band.convert(mode).reduce(factor), (0, top // factor))
    return reduced


def _stretched(deep: Image.Image) -> Image.Image:
    """Spread the range in use over 8 bits, as many 16-bit files use 12 or fewer. A few hot pixels do not count."""
    sample = deep.resize((128, 128), Image.Resampling.NEAREST)
    values = sorted(filter(math.isfinite, array("f", sample.tobytes()))) or [0.0]
    outliers = len(values) // 1000
    low, high = values[outliers], values[-1 - outliers]
    gain = 255 / (high - low) if high > low else 1.0
    return deep.point(lambda value: (value - low) * gain + 0.5).convert("L")


def _flattened(picture: Image.Image) -> tuple[Image.Image, Image.Image | None]:
    """The picture on the background, and its alpha unless it is all opaque."""
    alpha = picture.getchannel("A")
    flat = Image.new("RGB", picture.size, _BACKGROUND)
    flat.paste(picture, mask=alpha)
    return flat, None if alpha.getextrema() == (255, 255) else alpha


def _fitted(picture: Image.Image, side: int, reducing_gap: float | None) -> Image.Image:
    scale = side / max(picture.size)
    if scale >= 1:
        return picture
    size = max(1, round(picture.width * scale)), max(1, round(picture.height * scale))
    return picture.resize(size, Image.Resampling.HAMMING, reducing_gap=reducing_gap)


def _as_jpeg(thumbnail: Image.Image) -> bytes:
    for quality in _THUMBNAIL_QUALITIES:
        file = io.BytesIO()
        # Pillow would copy the photo's JPEG comment, which may be larger than the thumbnail.
        thumbnail.convert("RGB").save(file, "JPEG", quality=quality, comment=b"")
        if file.tell() <= _THUMBNAIL_BYTES:
            break
    return file.getvalue()
