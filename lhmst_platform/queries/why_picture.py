"""An explanation as a picture: a row for each link, with the matched region outlined on both photos."""

from pathlib import Path
from textwrap import shorten
from typing import TYPE_CHECKING, NamedTuple

from PIL import Image, ImageDraw, ImageFont

from lhmst_platform.errors import InputError
from lhmst_platform.publishing.destination import creating
from lhmst_platform.publishing.results import connect
from lhmst_platform.queries.lookup import Photo
from lhmst_platform.queries.placement import Placement
from lhmst_platform.queries.why import Explanation
from lhmst_platform.storage.folders import thumbnail_path
from lhmst_platform.storage.ids import parse_id
from lhmst_platform.vision.decoder_protocol import THUMBNAIL_SIDE

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

MOST_ROWS = 30  # of a longer chain, those around the weakest link
REGION_COLOUR = (255, 212, 0)
WEAKEST_COLOUR = (200, 30, 30)
_TEXT_COLOUR = (29, 31, 35)
_MARGIN, _LINE = 16, 24
_CAPTION_LETTERS = 92
_WIDTH = 2 * THUMBNAIL_SIDE + 3 * _MARGIN


class _Row(NamedTuple):
    left: Photo
    right: Photo
    caption: str
    is_weakest: bool = False


def draw_answer(project_dir: Path, answer: Placement | Explanation, destination: Path) -> None:
    if destination.suffix.lower() not in (".jpg", ".jpeg", ".png"):
        raise InputError(f"The picture's name {destination} must end in .jpg or .png.")
    rows = _candidate_rows(answer) if isinstance(answer, Placement) else _chain_rows(answer)
    with connect(project_dir) as db, creating(destination, project_dir) as draft:
        strips = [_draw_row(db, project_dir, row) for row in rows]
        picture = Image.new("RGB", (_WIDTH, sum(strip.height for strip in strips)))
        top = 0
        for strip in strips:
            picture.paste(strip, (0, top))
            top += strip.height
        picture.save(draft, quality=90)


def _candidate_rows(placement: Placement) -> list[_Row]:
    photo = Photo(placement.image_id, placement.path)
    others = [*filter(None, [placement.parent]), *placement.candidates]
    rows = [_Row(photo, Photo(other.image_id, other.path), f"{other.where()}: {other.evidence}") for other in others]
    return rows or [_Row(photo, photo, placement.reason)]


def _chain_rows(explanation: Explanation) -> list[_Row]:
    chain, weakest = explanation.chain, explanation.weakest
    if weakest is None:
        a, b = (Photo(end.image_id, end.path) for end in (explanation.a, explanation.b))
        return [_Row(a, b, f"No match: {explanation.no_edge_because}" if explanation.no_edge_because else "One image")]
    first = max(0, min(weakest - MOST_ROWS // 2, len(chain) - MOST_ROWS))
    rows = []
    for place, step in enumerate(chain[first : first + MOST_ROWS], first):
        is_weakest = place == weakest and len(chain) > 1
        caption = f"Link {place + 1} of {len(chain)}{', the weakest' if is_weakest else ''}: {step.evidence()}"
        rows.append(
            _Row(Photo(step.from_image_id, step.from_path), Photo(step.to_image_id, step.to_path), caption, is_weakest)
        )
    return rows


def _draw_row(db: "DuckDBPyConnection", project_dir: Path, row: _Row) -> Image.Image:
    pictures = [_outlined(db, project_dir, row.left, row.right), _outlined(db, project_dir, row.right, row.left)]
    below = _MARGIN + _LINE + max(picture.height for picture in pictures)
    strip = Image.new("RGB", (_WIDTH, below + _LINE + _MARGIN // 2), "white")
    pen = ImageDraw.Draw(strip)
    colour = WEAKEST_COLOUR if row.is_weakest else _TEXT_COLOUR
    pen.text(
        (_MARGIN, _MARGIN),
        shorten(row.caption, _CAPTION_LETTERS, placeholder="..."),
        colour,
        ImageFont.load_default(15),
    )
    for side, (photo, picture) in enumerate(zip((row.left, row.right), pictures, strict=True)):
        left = _MARGIN + side * (THUMBNAIL_SIDE + _MARGIN)
        strip.paste(picture, (left, _MARGIN + _LINE))
        name = photo.path if len(photo.path) <= 45 else f"...{photo.path[-42:]}"
        pen.text((left, below + 4), name, _TEXT_COLOUR, ImageFont.load_default(12))
    if row.is_weakest:
        pen.rectangle((3, 5, strip.width - 4, strip.height - 2), outline=WEAKEST_COLOUR, width=3)
    return strip


def _outlined(db: "DuckDBPyConnection", project_dir: Path, photo: Photo, other: Photo) -> Image.Image:
    try:
        with Image.open(thumbnail_path(project_dir, parse_id(photo.image_id))) as thumbnail:
            picture = thumbnail.convert("RGB")
    except OSError as error:
        raise InputError(f"The thumbnail of {photo.path} cannot be read: {error}") from None
    matched = db.execute(
        """SELECT width, if(image_a = $1, region_a, region_b) FROM link_regions, images
           WHERE image_id = $1 AND image_a = least($1, $2) AND image_b = greatest($1, $2)""",
        [photo.image_id, other.image_id],
    ).fetchone()
    if matched:
        scale = picture.width / matched[0]
        corners = [(x * scale, y * scale) for x, y in matched[1]]
        ImageDraw.Draw(picture).line([*corners, corners[0]], REGION_COLOUR, width=3, joint="curve")
    return picture
