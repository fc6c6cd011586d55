"""A surface to paint on, with a palette and a source of randomness. Coordinates do not depend on the resolution."""

import copy
import math
from collections.abc import Sequence
from random import Random

import cv2
import numpy as np

Colour = tuple[float, ...]
Point = tuple[float, float]

_SUBPIXEL_BITS = 3

# Each runs from its darkest colour to its lightest.
_PALETTES = [
    "1d3557 2a7f9e 49b6a8 e4572e f29e4c f6d55c fbf3dc",
    "3d1f47 8c2f5b d1495b 2f8f9d ef8a62 f7c873 fdf0e0",
    "15343a 1f6f5c b5452f 6aa84f e08e2b e9c46a f7f1dc",
    "1b2a59 2f5fb3 d9413d 5aa9d6 f2a541 b8e0e8 fffaf0",
    "40261d 9c3d2b 3f6f78 cf7238 8fb08c e8b86d f8ecd4",
    "24203f 5b4b9a 1e9688 e0607e f28f6b ffd275 f5f0ff",
]


def mix(first: Colour, second: Colour, share: float) -> Colour:
    return tuple([a + share * (b - a) for a, b in zip(first, second, strict=True)])


class Canvas:
    def __init__(self, width: float, height: float, scale: float, random: Random) -> None:
        """`scale` is the pixels for one unit of the coordinates."""
        self.width, self.height, self.scale, self.random = width, height, scale, random
        self.pixels = np.empty((round(height * scale), round(width * scale), 3), np.uint8)
        self.palette: list[Colour] = [tuple(bytes.fromhex(code)) for code in random.choice(_PALETTES).split()]
        self.dark, self.light = self.palette[0], self.palette[-1]

    def part(self, left: float, top: float, right: float, bottom: float) -> "Canvas":
        """A window on the same pixels, which clips what is painted through it."""
        part = copy.copy(self)
        part.width, part.height = right - left, bottom - top
        rows, columns = (slice(round(a * self.scale), round(b * self.scale)) for a, b in ((top, bottom), (left, right)))
        part.pixels = self.pixels[rows, columns]
        return part

    def colour(self) -> Colour:
        return self.shade(self.random.choice(self.palette))

    def shade(self, colour: Colour, most: float = 0.3) -> Colour:
        share = self.random.uniform(-most, most)
        return mix(colour, self.light if share > 0 else self.dark, abs(share))

    def point(self) -> Point:
        return self.random.uniform(0, self.width), self.random.uniform(0, self.height)

    def wash(self, top: Colour, bottom: Colour) -> None:
        gradient = np.linspace(top, bottom, len(self.pixels)).astype(np.uint8)[:, None]
        cv2.resize(gradient, self.pixels.shape[1::-1], self.pixels, interpolation=cv2.INTER_NEAREST)

    def polygon(self, points: Sequence[Point] | np.ndarray, colour: Colour) -> None:
        cv2.fillPoly(self.pixels, [self._fixed(points)], colour, cv2.LINE_AA, _SUBPIXEL_BITS)

    def line(self, points: Sequence[Point] | np.ndarray, colour: Colour, width: float) -> None:
        thickness = max(1, round(width * self.scale))
        cv2.polylines(self.pixels, [self._fixed(points)], False, colour, thickness, cv2.LINE_AA, _SUBPIXEL_BITS)

    def box(self, left: float, top: float, right: float, bottom: float, colour: Colour, wobble: float = 0) -> None:
        corners, shift = ((left, top), (right, top), (right, bottom), (left, bottom)), self.random.uniform
        self.polygon([(x + shift(-wobble, wobble), y + shift(-wobble, wobble)) for x, y in corners], colour)

    def disc(self, centre: Point, radius: float, colour: Colour, start: float = 0, sweep: float = 360) -> None:
        x, y, r = (round(value * self.scale * 2**_SUBPIXEL_BITS) for value in (*centre, radius))
        cv2.ellipse(self.pixels, (x, y), (r, r), start, 0, sweep, colour, cv2.FILLED, cv2.LINE_AA, _SUBPIXEL_BITS)

    def leaf(self, stem: Point, length: float, angle: float, colour: Colour, breadth: float = 0.22) -> None:
        dx, dy = length * math.cos(angle), length * math.sin(angle)
        outline = ((0, 0), (0.25, 0.8), (0.5, 1), (0.78, 0.7), (1, 0), (0.78, -0.7), (0.5, -1), (0.25, -0.8))
        x, y = stem
        self.polygon([(x + u * dx - v * breadth * dy, y + u * dy + v * breadth * dx) for u, v in outline], colour)

    def _fixed(self, points: Sequence[Point] | np.ndarray) -> np.ndarray:
        return np.multiply(points, self.scale * 2**_SUBPIXEL_BITS).astype(np.int32)
