"""A simulated visitor's photo of a wall: a pinhole camera at a random place, in a random light."""

import math
from random import Random
from typing import NamedTuple

import cv2
import numpy as np

from lhmst_platform.demo.canvas import Canvas, mix
from lhmst_platform.demo.wall import HEIGHT, WIDTH

_PLASTIC_NUMBER = 1.324717957


class Photo(NamedTuple):
    pixels: np.ndarray  # RGB
    homography: np.ndarray  # from the wall's pixels to the photo's


def photograph(wall: np.ndarray, size: tuple[int, int], station: int, random: Random) -> Photo:
    """Any two photos of a wall share a part of its mural, and stations with near numbers stand well apart."""
    homography = _projection(size, station, random) @ np.diag([WIDTH / wall.shape[1], HEIGHT / wall.shape[0], 1])
    scale = max(size) / 1024
    canvas = Canvas(size[0] / scale, size[1] / scale, scale, random)
    cv2.warpPerspective(wall, homography, size, canvas.pixels, borderMode=cv2.BORDER_REFLECT)
    if random.random() < 0.35:
        _paint_branch(canvas)
    return Photo(_lit(canvas.pixels, random), homography)


def _projection(size: tuple[int, int], station: int, random: Random) -> np.ndarray:
    uniform = random.uniform
    # Irrational steps spread the stations evenly. Random places would now and then give near-copies.
    bearing, remoteness = station / _PLASTIC_NUMBER % 1, station / _PLASTIC_NUMBER**2 % 1
    target = (WIDTH / 2 + uniform(-160, 160), HEIGHT / 2 + uniform(-90, 70))
    span, focal_length = 800 * 1.9**remoteness, max(size) * uniform(1.0, 1.5)
    rotation = cv2.Rodrigues(np.radians([uniform(-14, 4), 64 * bearing - 32, uniform(-5, 5)]))[0]
    pose = np.column_stack([rotation[:, :2], [0, 0, span * focal_length / max(size)]])
    lens = np.array([[focal_length, 0, size[0] / 2], [0, focal_length, size[1] / 2], [0, 0, 1]])
    return lens @ pose @ np.array([[1, 0, -target[0]], [0, 1, -target[1]], [0, 0, 1]])


def _paint_branch(canvas: Canvas) -> None:
    """Leaves that hang into a top corner and hide part of the wall."""
    uniform, corner = canvas.random.uniform, canvas.random.choice([0, canvas.width])
    for _ in range(45):
        stem = (corner + canvas.random.gauss(0, 110), canvas.random.gauss(0, 60))
        green = mix((24, 58, 34), (112, 156, 62), canvas.random.random())
        canvas.leaf(stem, uniform(40, 90), uniform(0, math.pi), green)


def _lit(pixels: np.ndarray, random: Random) -> np.ndarray:
    gamma, exposure, warmth = random.uniform(0.8, 1.25), random.uniform(0.85, 1.08), random.uniform(-0.05, 0.09)
    response = 255 * np.linspace(0, 1, 256)[:, None] ** gamma * exposure * [1 + warmth, 1, 1 - warmth]
    return cv2.LUT(pixels, response.clip(0, 255).astype(np.uint8)[None], pixels)
