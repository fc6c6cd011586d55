"""Kinds of mural. Every shape is drawn afresh from random numbers, so no two murals share a piece."""

import math
from collections.abc import Callable

import cv2
import numpy as np

from lhmst_platform.demo.canvas import Canvas, Point, mix


def paint_town(canvas: Canvas) -> None:
    """Houses up a hillside, above water."""
    uniform = canvas.random.uniform
    canvas.wash(mix(canvas.palette[2], canvas.light, 0.3), canvas.light)
    canvas.disc((uniform(0, canvas.width), uniform(60, 140)), uniform(40, 80), canvas.palette[-2])
    summit, shore = uniform(0.15, 0.85) * canvas.width, canvas.height - uniform(60, 120)
    for row in np.arange(uniform(130, 170), shore + 60, 68).tolist():
        x = max(-30, summit - 1.9 * (row - 90))
        while x < min(canvas.width, summit + 1.9 * (row - 90)):
            width = uniform(48, 105)
            _paint_house(canvas, x, row - uniform(20, 80), width, 130)
            if canvas.random.random() < 0.25:
                _paint_shrub(canvas, (x, row + 20), 34)
            x += width * uniform(0.85, 1.1)
    sea = canvas.part(0, shore, canvas.width, canvas.height)
    sea.wash(canvas.palette[1], canvas.dark)
    for _ in range(70):
        sea.leaf(sea.point(), uniform(20, 70), uniform(-0.1, 0.1), sea.colour(), uniform(0.04, 0.1))


def _paint_house(canvas: Canvas, left: float, top: float, width: float, height: float) -> None:
    uniform, right = canvas.random.uniform, left + width
    wall = canvas.shade(canvas.random.choice(canvas.palette[2:]))
    canvas.box(left, top, right, top + height, wall, wobble=5)
    ridge = (left + uniform(0.2, 0.8) * width, top - uniform(12, 42))
    roof = [(left - 7, top + uniform(0, 9)), ridge, (right + 7, top + uniform(0, 9))]
    canvas.polygon(roof, canvas.shade(canvas.random.choice(canvas.palette[:4])))
    for y in (top + uniform(14, 22), top + uniform(44, 56)):
        x = left + uniform(7, 18)
        while (end := x + uniform(7, 17)) < right - 5:
            pane = canvas.dark if canvas.random.random() < 0.6 else canvas.colour()
            canvas.box(x, y, end, y + uniform(9, 23), pane, wobble=3)
            x = end + uniform(7, 24)


def _paint_shrub(canvas: Canvas, centre: Point, size: float) -> None:
    for _ in range(7):
        green = canvas.shade((58, 122, 74), 0.5)
        canvas.leaf(centre, size * canvas.random.uniform(0.6, 1.3), canvas.random.uniform(-3.3, 0.2), green)


def paint_garden(canvas: Canvas) -> None:
    uniform = canvas.random.uniform
    canvas.wash(canvas.dark, mix(canvas.dark, canvas.palette[1], 0.5))
    for _ in range(330):
        green = canvas.shade(mix((70, 140, 85), canvas.colour(), 0.25), 0.45)
        canvas.leaf(canvas.point(), uniform(30, 100), uniform(0, math.tau), green, uniform(0.1, 0.25))
    for _ in range(90):
        canvas.disc(canvas.point(), uniform(3, 8), canvas.colour())
    for size in sorted(22 + 85 * canvas.random.random() ** 3 for _ in range(42)):
        centre = canvas.point()
        for reach in (size, 0.55 * size)[: 1 + (size > 35)]:
            colour, angle = canvas.random.choice(canvas.palette[2:]), uniform(0, math.tau)
            end, step = angle + math.tau, uniform(0.5, 1.0)
            while (angle := angle + step * uniform(0.7, 1.3)) < end + step / 2:
                canvas.leaf(centre, reach * uniform(0.75, 1.15), angle, canvas.shade(colour), step * 0.3)
        canvas.disc(centre, size * uniform(0.1, 0.2), canvas.colour())


def paint_mosaic(canvas: Canvas) -> None:
    """Broken tiles in swirls around a sun."""
    uniform = canvas.random.uniform
    canvas.wash(canvas.light, canvas.light)
    tiling = cv2.Subdiv2D((-1, -1, int(canvas.width) + 3, int(canvas.height) + 3))
    tiling.insert([canvas.point() for _ in range(900)])
    sun, halo = (uniform(0.25, 0.75) * canvas.width, uniform(0.25, 0.6) * canvas.height), uniform(130, 260)
    swells = [(uniform(-1, 1) / 110, uniform(-1, 1) / 110, uniform(0, math.tau)) for _ in range(4)]
    facets, centres = tiling.getVoronoiFacetList([])
    for corners, centre in zip(facets, np.asarray(centres), strict=True):
        x, y = centre.tolist()
        from_sun = math.dist((x, y), sun) / halo
        depth = sum(math.sin(across * x + down * y + phase) for across, down, phase in swells)
        place = 6 - int(4 * from_sun) if from_sun < 1 else int(depth + 5) % 4
        tile = centre + 0.86 * (corners - centre).clip(-150, 150)
        canvas.polygon(tile, canvas.shade(canvas.palette[place], 0.35))


def paint_abstract(canvas: Canvas) -> None:
    """Discs, shards and strokes, from large to small."""
    uniform = canvas.random.uniform
    canvas.wash(canvas.light, mix(canvas.light, canvas.colour(), 0.3))
    for rank in range(400):
        size = 620 / (rank + 3) ** 0.62
        x, y = canvas.point()
        corners = [(x + size * uniform(-1.5, 1.5), y + size * uniform(-1.5, 1.5)) for _ in range(3)]
        shape = canvas.random.randrange(6)
        if shape == 0:
            canvas.disc((x, y), size * 0.7, canvas.colour())
            canvas.disc((x + size * uniform(-0.3, 0.3), y + size * uniform(-0.3, 0.3)), size * 0.35, canvas.colour())
        elif shape == 1:
            canvas.disc((x, y), size, canvas.colour(), uniform(0, 360), uniform(70, 200))
        elif shape == 2:
            canvas.line(corners, canvas.dark, uniform(1.5, 4))
        elif shape == 3:
            canvas.leaf((x, y), 2.2 * size, uniform(0, math.tau), canvas.colour())
        else:
            canvas.polygon(corners, canvas.colour())


MURALS: dict[str, Callable[[Canvas], None]] = {
    "town": paint_town,
    "garden": paint_garden,
    "mosaic": paint_mosaic,
    "abstract": paint_abstract,
}
