"""A flat street front: a wall with a mural, between neighbouring houses, under a sky."""

from random import Random

import cv2
import numpy as np

from lhmst_platform.demo.canvas import Canvas, Colour, mix
from lhmst_platform.demo.murals import MURALS

WIDTH, HEIGHT = 1700, 1200

_PLASTER = (232, 220, 200)
_GLASS = (44, 58, 76)


def paint_street(mural: str, scale: float, random: Random) -> np.ndarray:
    """RGB pixels, `scale` of them for each unit of WIDTH and HEIGHT."""
    canvas, uniform = Canvas(WIDTH, HEIGHT, scale, random), random.uniform
    left, top, right, ground = uniform(300, 400), uniform(170, 240), WIDTH - uniform(300, 400), uniform(1010, 1060)
    canvas.wash(mix((80, 145, 215), (160, 185, 215), random.random()), (255, 245, 225))
    for start, end in ((-20, left), (right, WIDTH + 20)):
        _paint_neighbour(canvas, start, uniform(240, 430), end, ground)
    wall = mix(_PLASTER, canvas.colour(), 0.2)
    canvas.box(left, top, right, ground, wall)
    canvas.box(left - 16, top - uniform(16, 34), right + 16, top, mix(wall, canvas.dark, uniform(0.4, 0.8)))
    margin = uniform(20, 44)
    MURALS[mural](canvas.part(left + margin, top + margin, right - margin, ground - uniform(40, 70)))
    canvas.part(0, ground, WIDTH, HEIGHT).wash(mix((150, 144, 138), wall, 0.2), (104, 102, 104))
    _weather(canvas.part(left, top, right, ground))
    return canvas.pixels


def _paint_neighbour(canvas: Canvas, left: float, top: float, right: float, ground: float) -> None:
    uniform = canvas.random.uniform
    wall, shutters = mix(_PLASTER, canvas.colour(), uniform(0.3, 0.7)), canvas.colour()
    canvas.box(left, top, right, ground, wall)
    canvas.box(left, top - uniform(25, 70), right, top, canvas.shade((150, 78, 56)), wobble=6)
    y = top + uniform(30, 70)
    while y < ground - 150:
        x = left + uniform(40, 90)
        while x < right - 100:
            _paint_window(canvas, x, y, x + uniform(42, 72), y + uniform(70, 115), canvas.shade(shutters))
            x += uniform(125, 180)
        y += uniform(160, 215)


def _paint_window(canvas: Canvas, left: float, top: float, right: float, bottom: float, shutters: Colour) -> None:
    uniform = canvas.random.uniform
    canvas.box(left - uniform(6, 24), top, right + uniform(6, 24), bottom, shutters, wobble=3)
    canvas.box(left, top, right, bottom, canvas.shade(_GLASS), wobble=2)
    curtain = [(left, top), (uniform(left, right), top), (left, uniform(top, bottom))]
    canvas.polygon(curtain, canvas.shade(canvas.light))
    for _ in range(canvas.random.randrange(6)):
        canvas.leaf((uniform(left, right), bottom + 6), uniform(14, 34), uniform(-2.8, -0.3), canvas.colour())


def _weather(wall: Canvas) -> None:
    """Mottle the paint, so that flat colour has the fine texture of a real surface."""
    shape = (int(wall.height / 5), int(wall.width / 5))
    stains = np.random.default_rng(wall.random.getrandbits(64)).integers(0, 22, shape, np.uint8)
    stains = cv2.resize(cv2.cvtColor(stains, cv2.COLOR_GRAY2RGB), wall.pixels.shape[1::-1])
    cv2.addWeighted(wall.pixels, 1, stains, -1, 8, wall.pixels)
