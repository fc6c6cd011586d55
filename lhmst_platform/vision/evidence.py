"""How much the inliers of a homography prove."""

import math

import numpy as np

from lhmst_platform.numerics.kernels import kernel
from lhmst_platform.vision.homography import A_X, A_Y, B_X, B_Y, MARGIN

_PLACES = 100  # a side of the grid within whose cells keypoints count as one position
_WITNESSES = 128  # the best inliers, which alone are weighed
_CROWD_RADIUS = 0.03  # a wider one discounts a shared letter more, and small objects too
_CROWD_POWER = 0.6  # at 1, a crowd would count as one inlier
_FULL_SHARE = 0.05  # of the features around the inliers that must be inliers, for the evidence to count in full
_SPARSE_EVIDENCE = 2.0  # what sparse inliers are still worth: a hint, but no edge


def distinct_inliers(matches: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """The columns of the matches that agree with the model, less any at the position of a better one."""
    columns = np.empty(len(errors), np.intp)
    return matches.take(columns[: _pick_distinct(matches, errors, np.empty((2, len(errors)), np.int32), columns)], 1)


def weigh(inliers: np.ndarray, features_a: np.ndarray, features_b: np.ndarray) -> float:
    """The inliers' summed margins in Lowe's ratio test, which are near 0 on a repeated texture.

    Crowded inliers count for less, since one shared letter gives a dozen. So do a few inliers among many features that
    found no match, as between two facades in one style. The first two rows of each array of features are x and y.
    """
    sum_a, around_a = _weigh_in_image(inliers[A_X], inliers[A_Y], inliers[MARGIN], features_a[0], features_a[1])
    sum_b, around_b = _weigh_in_image(inliers[B_X], inliers[B_Y], inliers[MARGIN], features_b[0], features_b[1])
    discount = min(1, inliers.shape[1] / (min(around_a, around_b) + 10) / _FULL_SHARE)
    return max(discount * min(sum_a, sum_b), min(sum_a, sum_b, _SPARSE_EVIDENCE))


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
    x: np.ndarray, y: np.ndarray, margins: np.ndarray, all_x: np.ndarray, all_y: np.ndarray
) -> tuple[float, int]:
    """The sum after crowding, and the number of features within two deviations of the inliers' centre."""
    total = mean_x = mean_y = xx = xy = yy = 0.0
    for inlier in range(len(x)):
        u, v, share = x[inlier], y[inlier], 1 / len(x)
        mean_x, mean_y = mean_x + share * u, mean_y + share * v
        xx, xy, yy = xx + share * u * u, xy + share * u * v, yy + share * v * v
        if inlier < _WITNESSES:
            crowd = 0.0
            for other in range(min(len(x), _WITNESSES)):
                apart = ((x[other] - u) * (x[other] - u) + (y[other] - v) * (y[other] - v)) / _CROWD_RADIUS**2
                if apart < 6:
                    crowd += math.exp(-apart)
            total += margins[inlier] * crowd**-_CROWD_POWER
    xx, xy, yy = xx - mean_x * mean_x, xy - mean_x * mean_y, yy - mean_y * mean_y
    around = 0
    for feature in range(len(all_x)):
        across, down = all_x[feature] - mean_x, all_y[feature] - mean_y
        around += yy * across * across - 2 * xy * across * down + xx * down * down < 4 * (xx * yy - xy * xy)
    return total, around
