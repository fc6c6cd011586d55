"""Several thumbnails in one picture."""

import io
import math
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from lhmst_platform.storage.folders import thumbnail_path

_COLUMNS = 6
_WIDTH, _HEIGHT, _CAPTION, _GAP = 160, 120, 20, 6


def contact_sheet(project_dir: Path, captions: Mapping[int, str]) -> bytes:
    """A JPEG of one or more images, given by id, in rows and each above its caption."""
    from PIL import Image, ImageDraw, ImageOps

    columns, rows = min(len(captions), _COLUMNS), math.ceil(len(captions) / _COLUMNS)
    across, down = _WIDTH + _GAP, _HEIGHT + _CAPTION + _GAP
    sheet = Image.new("RGB", (columns * across + _GAP, rows * down + _GAP), "white")
    draw = ImageDraw.Draw(sheet)
    for place, (image_id, caption) in enumerate(captions.items()):
        row, column = divmod(place, _COLUMNS)
        left, top = _GAP + column * across, _GAP + row * down
        # A thumbnail that somebody deleted leaves a gap, which is no reason to fail a run.
        with suppress(FileNotFoundError), Image.open(thumbnail_path(project_dir, image_id)) as thumbnail:
            sheet.paste(ImageOps.fit(thumbnail, (_WIDTH, _HEIGHT)), (left, top))
        draw.text((left, top + _HEIGHT + 3), caption, fill="black", font_size=13)
    jpeg = io.BytesIO()
    sheet.save(jpeg, "JPEG", quality=80)
    return jpeg.getvalue()
