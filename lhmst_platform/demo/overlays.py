"""What agencies, cameras and apps put on top of photos. Each is the same on every photo, so it invites false edges."""

from collections.abc import Callable

from PIL import Image, ImageDraw, ImageFont

# Overlays are drawn on a sheet of this width, which is then scaled to the photo.
_WIDTH = 1024
_WHITE = (255, 255, 255)


def _write(
    draw: ImageDraw.ImageDraw, place: tuple[float, float], text: str, size: int, colour: tuple, outline: int = 0
) -> None:
    draw.text(place, text, colour, ImageFont.load_default(size), "lm", stroke_width=outline, stroke_fill="black")


def _caption_bar(draw: ImageDraw.ImageDraw, height: int) -> None:
    draw.rectangle((0, height - 76, _WIDTH, height), (16, 16, 20))
    _write(draw, (24, height - 38), "Example Picture Library", 40, _WHITE)
    _write(draw, (620, height - 52), "Preview only. All rights reserved", 24, _WHITE)
    _write(draw, (620, height - 22), "www.pictures.example/buy-4827", 24, _WHITE)


def _tiled_logo(draw: ImageDraw.ImageDraw, height: int) -> None:
    for row, y in enumerate(range(70, height, 160)):
        for x in range(30 - 170 * (row % 2), _WIDTH, 340):
            draw.regular_polygon((x + 24, y, 28), 6, outline=(*_WHITE, 210), width=5)
            _write(draw, (x + 62, y), "Sample&Co", 44, (*_WHITE, 210))


def _date_stamp(draw: ImageDraw.ImageDraw, height: int) -> None:
    _write(draw, (_WIDTH - 470, height - 56), "2009/08/23 14:57", 54, (255, 170, 40), outline=9)


def _frame(draw: ImageDraw.ImageDraw, height: int) -> None:
    draw.rectangle((0, 0, _WIDTH, height), outline=(250, 246, 236), width=64)
    draw.rectangle((56, 56, _WIDTH - 56, height - 56), outline=(120, 84, 40), width=4)
    _write(draw, (200, height - 28), "Greetings from our summer holidays", 38, (120, 84, 40))
    border = [(x, 28) for x in range(28, _WIDTH, 44)] + [(x, y) for x in (28, 996) for y in range(72, height, 44)]
    for number, centre in enumerate(border):
        draw.regular_polygon((*centre, 10 + number * 7 % 11), 3 + number % 4, number * 37, (120, 84, 40))


def _interface(draw: ImageDraw.ImageDraw, height: int) -> None:
    draw.rectangle((0, 0, _WIDTH, 84), (236, 238, 242))
    draw.rectangle((0, 84, 190, height), (44, 48, 58))
    _write(draw, (16, 22), "File    Edit    View    Image    Share    Window    Help", 24, (20, 20, 20))
    _write(draw, (16, 62), "< Back    Library > Albums > Recently added        Zoom 100%", 24, (30, 90, 190))
    for number, name in enumerate(["Library", "Favourites", "People", "Places", "Imports", "Shared", "Bin"]):
        draw.regular_polygon((26, 124 + 52 * number, 13), 3 + number, fill=(120, 190, 255))
        _write(draw, (50, 124 + 52 * number), name, 26, _WHITE)


OVERLAYS: dict[str, Callable[[ImageDraw.ImageDraw, int], None]] = {
    "caption_bar": _caption_bar,
    "tiled_logo": _tiled_logo,
    "date_stamp": _date_stamp,
    "frame": _frame,
    "interface": _interface,
}


def overlaid(photo: Image.Image, overlay: str) -> Image.Image:
    sheet = Image.new("RGBA", (_WIDTH, round(_WIDTH * photo.height / photo.width)))
    OVERLAYS[overlay](ImageDraw.Draw(sheet), sheet.height)
    return Image.alpha_composite(photo.convert("RGBA"), sheet.resize(photo.size)).convert("RGB")
