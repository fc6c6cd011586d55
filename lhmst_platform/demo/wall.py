"""A flat, overgrown wall with a mural, under a sky."""

import math
from random import Random

import cv2
import numpy as np

from lhmst_platform.demo.canvas import Canvas, Point, mix
from lhmst_platform.demo.murals import MURALS

WIDTH, HEIGHT = 1700, 1200

_SHADOW = (34, 70, 46)


def paint_wall(mural: str, scale: float, random: Random) -> np.ndarray:
    """RGB pixels, `scale` of them for each unit of WIDTH and HEIGHT.

    Straight edges and corners would be alike on every wall, and match from one to another. So foliage hides them.
    """
    canvas, uniform = Canvas(WIDTH, HEIGHT, scale, random), random.uniform
    left, top, right, ground = uniform(200, 320), uniform(120, 190), WIDTH - uniform(200, 320), uniform(990, 1040)
    canvas.wash(mix((80, 145, 215), (160, 185, 215), random.random()), (255, 245, 225))
    canvas.part(0, ground - 100, WIDTH, HEIGHT).wash(_SHADOW, _SHADOW)
    wall = canvas.part(left, top, right, ground)
    MURALS[mural](wall)
    _weather(wall)
    x = left
    while (x := x + uniform(30, 90)) < right:
        _paint_bush(canvas, (x, top + uniform(-25, 25)), uniform(25, 70))
    for x in range(0, WIDTH + 1, 130):
        _paint_bush(canvas, (x + uniform(-40, 40), ground + uniform(0, 90)), uniform(80, 140))
    for end, outwards in ((left, -1), (right, 1)):
        for distance, crown in ((uniform(150, 230), uniform(300, 700)), (uniform(10, 50), top)):
            for y in np.linspace(crown, ground - 50, round((ground - crown) / 135)).tolist():
                _paint_bush(canvas, (end + outwards * distance + uniform(-45, 45), y), uniform(90, 150))
    return canvas.pixels


def _paint_bush(canvas: Canvas, centre: Point, radius: float) -> None:
    uniform, (x, y) = canvas.random.uniform, centre
    sunlit, blossom = mix((140, 185, 85), canvas.colour(), uniform(0, 0.35)), canvas.colour()
    canvas.disc(centre, 0.8 * radius, _SHADOW)
    for _ in range(round(radius / 3.5)):
        angle, reach = uniform(0, math.tau), 0.8 * radius * math.sqrt(canvas.random.random())
        stem = x + reach * math.cos(angle), y + reach * math.sin(angle)
        colour = blossom if canvas.random.random() < 0.08 else mix(_SHADOW, sunlit, uniform(0.15, 1))
        canvas.leaf(stem, uniform(35, 75), angle + uniform(-1.2, 1.2), colour)


def _weather(wall: Canvas) -> None:
    """Mottle the paint, so that flat colour has the fine texture of a real surface."""
    shape = (int(wall.height / 5), int(wall.width / 5))
    stains = np.random.default_rng(wall.random.getrandbits(64)).integers(0, 22, shape, np.uint8)
    stains = cv2.resize(cv2.cvtColor(stains, cv2.COLOR_GRAY2RGB), wall.pixels.shape[1::-1])
    cv2.addWeighted(wall.pixels, 1, stains, -1, 8, wall.pixels)
