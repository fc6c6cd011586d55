"""The collection's photos, as a browser can show them. They are asked for by image id, never by a path."""

import io
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, TypeVar

from lhmst_platform.collection.roots import cause_of, local_copy
from lhmst_platform.errors import InputError
from lhmst_platform.project import Project
from lhmst_platform.publishing.results import files_of
from lhmst_platform.vision.formats import HEAD_BYTES, image_format

SCREEN_SIDE = 2048
_LARGEST_JPEG_SIDE = 65_500
_BROWSER_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "AVIF", "BMP")

_Result = TypeVar("_Result")


class NoFileError(InputError):
    """No file of the collection holds the image now."""


class Picture(NamedTuple):
    content: bytes
    media_type: str
    full_size: tuple[int, int] | None = None  # upright


def using_file(project: Project, image_id: str, use: Callable[[Path], _Result]) -> _Result:
    """What `use` makes of the first of the image's files that can be read."""
    with project.connect() as db:
        files = files_of(db, project.directory, image_id)
    problem = "No photo of this project has that id."
    for root, raw_path in files:
        try:
            with local_copy(root, raw_path) as path:
                if path.is_file():
                    return use(path)
                problem = f"The photo is no longer at its place in {root}. Is its drive connected?"
        except OSError as error:
            problem = f"The photo cannot be read from {root}: {cause_of(error)}."
    raise NoFileError(problem)


def original(project: Project, path: Path) -> Picture:
    """The file itself, or a JPEG at full size if browsers do not read its format. What is no image is refused."""
    with path.open("rb") as file:
        if (found := image_format(head := file.read(HEAD_BYTES))) in _BROWSER_FORMATS:
            return Picture(head + file.read(), f"image/{found.lower()}")
    return upright(project, path, _LARGEST_JPEG_SIDE)


def upright(project: Project, path: Path, side: int = SCREEN_SIDE) -> Picture:
    """A JPEG that is turned as the results' coordinates are, which a browser's own reading need not be."""
    from PIL import Image

    from lhmst_platform.collection.isolated_decoding import decode

    limit = project.settings().features.max_megapixels
    image = decode(str(path.parent), os.fsencode(path.name), None, side, limit, colour=True)
    Image.fromarray(image.pixels).save(content := io.BytesIO(), "JPEG", quality=90)
    return Picture(content.getvalue(), "image/jpeg", (image.width, image.height))


def upright_upload(project: Project, content: bytes) -> Picture:
    with tempfile.NamedTemporaryFile(prefix="lhmst-") as file:
        file.write(content)
        file.flush()
        return upright(project, Path(file.name))
