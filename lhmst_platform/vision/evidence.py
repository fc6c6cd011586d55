"""How much the inliers of a homography prove."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lhmst_platform.numerics.kernels import kernel
from lhmst_platform.vision.homography import A_X, A_Y, B_X, B_Y, MARGIN

_PLACES = 100  # a side of the grid within whose cells keypoints count as one position
_WITNESSES = 128  # the best inliers, which alone are weighed
_CROWD_RADIUS = 0.03  # a wider one discounts a shared letter more, and small objects too
_CROWD_POWER = 0.6  # at 1, a crowd would count as one inlier
# Errors in roots of the area. A near miss lies between the first two, and a stray beyond the last.
_MISSED, _NEAR, _ASTRAY = 0.02, 0.12, 0.2
_MIDDLE = 0.4  # the deviation of the weight of a place, in half sides of the image: less assumes a smaller subject
_SAMPLED = 256  # of an image's features tell where they lie
_IN_PLACE = 0.06  # in half sides


class InlierEvidence(NamedTuple):
    inliers: int
    # Their summed margins in Lowe's ratio test, which are near 0 on a repeated texture. Crowded inliers count for
    # less, since one shared letter gives a dozen.
    evidence: float
    near_misses: float  # the summed squared margins of the mutual matches that parallax would explain
    strays: float  # the same of those that nothing would
    centrality: float  # the inliers' mean nearness to the middle, against that of all features, in the worse image
    warp: float  # how far the homography is from one scale and shift, as a share of the inliers' spread
    in_place: float  # the share of them that keep their place in the frame


def distinct_inliers(matches: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """The columns of the matches that agree with the model, less any at the position of a better one."""
    columns = np.empty(len(errors), np.intp)
    return matches.take(columns[: _pick_distinct(matches, errors, np.empty((2, len(errors)), np.int32), columns)], 1)


def weigh_inliers(
    model: np.ndarray,
    inliers: np.ndarray,
    outliers: tuple[float, float],
    keypoints: Sequence[np.ndarray],
    sizes: Sequence[tuple[int, int]],
) -> InlierEvidence:
    """`keypoints` and `sizes` are those of the two images. The first two rows of the keypoints are x and y."""
    halves = [(2 * (height / width) ** 0.5, 2 * (width / height) ** 0.5) for width, height in sizes]
    (sum_a, central_a), (sum_b, central_b) = (
        _weigh_in_image(inliers[row], inliers[row + 1], inliers[MARGIN], points[0], points[1], *half)
        for row, points, half in zip((A_X, B_X), keypoints, halves, strict=True)
    )
    pasting = _pasting(model, inliers, *halves[0], *halves[1])
    return InlierEvidence(inliers.shape[1], min(sum_a, sum_b), *outliers, min(central_a, central_b), *pasting)


@kernel
def _pick_distinct(matches: np.ndarray, errors: np.ndarray, places: np.ndarray, columns: np.ndarray) -> int:
    count = 0
    for match in range(len(errors)):
        if errors[match] < 1:
            in_a = math.floor(matches[A_X, match] * _PLACES) * 65_536 + math.floor(matches[A_Y, match] * _PLACES)
            in_b = math.floor(matches[B_X, match] * _PLACES) * 65_536 + math.floor(matches[B_Y, match] * _PLACES)
            places[0, count], places[1, count], columns[count] = in_a, in_b, match
            is_taken = False
            for earlier in range(count):
                is_taken |= (places[0, earlier] == places[0, count]) | (places[1, earlier] == places[1, count])
            count += not is_taken
    return count


@kernel
def _weigh_in_image(
    x: np.ndarray, y: np.ndarray, margins: np.ndarray, all_x: np.ndarray, all_y: np.ndarray, by_x: float, by_y: float
) -> tuple[float, float]:
    """The evidence and the centrality. `by_x` and `by_y` turn coordinates into half sides."""
    central = all_central = total = 0.0
    for inlier in range(len(x)):
        u, v = x[inlier], y[inlier]
        central += math.exp(((by_x * u) ** 2 + (by_y * v) ** 2) * (-0.5 / _MIDDLE**2)) / len(x)
        if inlier < _WITNESSES:
            crowd = 0.0
            for other in range(min(len(x), _WITNESSES)):
                apart = ((x[other] - u) * (x[other] - u) + (y[other] - v) * (y[other] - v)) / _CROWD_RADIUS**2
                if apart < 6:
                    crowd += math.exp(-apart)
            total += margins[inlier] * crowd**-_CROWD_POWER
    sampled = range(0, len(all_x), 1 + len(all_x) // _SAMPLED)
    for feature in sampled:
        all_central += math.exp(((by_x * all_x[feature]) ** 2 + (by_y * all_y[feature]) ** 2) * (-0.5 / _MIDDLE**2))
    return total, central * len(sampled) / all_central


@kernel
def weigh_outliers(model: np.ndarray, matches: np.ndarray, count: int) -> tuple[float, float]:
    """The near misses and the strays among the first `count` matches."""
    near = far = 0.0
    for match in range(count):
        x, y, margin = matches[A_X, match], matches[A_Y, match], matches[MARGIN, match]
        depth = model[2, 0] * x + model[2, 1] * y + model[2, 2]
        across = (model[0, 0] * x + model[0, 1] * y + model[0, 2]) / depth - matches[B_X, match]
        down = (model[1, 0] * x + model[1, 1] * y + model[1, 2]) / depth - matches[B_Y, match]
        error = across * across + down * down
        near += margin * margin * (_MISSED**2 < error < _NEAR**2)
        far += margin * margin * (error > _ASTRAY**2)
    return near, far


@kernel
def _pasting(
    model: np.ndarray, inliers: np.ndarray, a_by_x: float, a_by_y: float, b_by_x: float, b_by_y: float
) -> tuple[float, float]:
    """The warp, and the share in place. The factors turn coordinates into half sides."""
    count = inliers.shape[1]
    sum_x = sum_y = sum_u = sum_v = squares = mapped_squares = products = in_place = 0.0
    for inlier in range(count):
        x, y = np.float64(inliers[A_X, inlier]), np.float64(inliers[A_Y, inlier])
        depth = model[2, 0] * x + model[2, 1] * y + model[2, 2]
        u = (model[0, 0] * x + model[0, 1] * y + model[0, 2]) / depth
        v = (model[1, 0] * x + model[1, 1] * y + model[1, 2]) / depth
        sum_x, sum_y, sum_u, sum_v = sum_x + x, sum_y + y, sum_u + u, sum_v + v
        squares, mapped_squares, products = (
            squares + x * x + y * y,
            mapped_squares + u * u + v * v,
            products + x * u + y * v,
        )
        in_place += max(abs(x * a_by_x - u * b_by_x), abs(y * a_by_y - v * b_by_y)) < _IN_PLACE
    squares -= (sum_x * sum_x + sum_y * sum_y) / count
    mapped_squares -= (sum_u * sum_u + sum_v * sum_v) / count
    products = max(products - (sum_x * sum_u + sum_y * sum_v) / count, 0.0)
    return math.sqrt(max(1 - products * products / (squares * mapped_squares), 0.0)), in_place / count
