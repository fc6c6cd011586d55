"""The homography that explains the most tentative matches. Nothing here is random.

One match fixes a similarity, since its two keypoints have a size and an angle. The best-supported similarities are
each refined into a homography by iteratively reweighted least squares on ever closer matches, as in the local
optimisation of LO-RANSAC (Chum, Matas and Kittler, 2003).
"""

import numpy as np

from lhmst_platform.numerics.kernels import kernel, subkernel

# The rows of the matrix of matches. Positions are from the image's centre, in units of the square root of its area.
# A match's own similarity multiplies a's positions by the complex number REAL + i IMAGINARY.
# Its MARGIN is 1 minus Lowe's ratio, of the squared distances to its nearest descriptor and to the runner-up.
A_X, A_Y, B_X, B_Y, REAL, IMAGINARY, MARGIN = range(7)

_TOLERANCE = 0.012  # of an inlier's position: a wider one bears depth and distortion, and admits chance matches
_SEEDS = 120  # similarities that are scored: more find fainter matches, and the time grows with them
_REFINED = 6  # of those: the same trade
# How much error is allowed for each unit of distance from the seed, at each fit. A similarity holds only nearby.
_SLACK = np.array([0.2, 0.12, 0.06, 0.03, 0.0, 0.0])
# On a match's own zoom and rotation, as a share of the model's zoom there: a wider one bears steeper views.
_SHAPE_TOLERANCE = 0.45
_MARGIN_WEIGHT = 4  # a match weighs 1 plus this times its margin: more trusts unique features over repeated ones
_ERROR_WEIGHT = (
    8  # in a fit, that is divided by 1 plus this times its error: more resists outliers, and converges later
)
# Pulls the skew and the perspective towards the seed's similarity, so that any number of matches gives a model.
_PRIOR = np.array([1e-3, 1e-3, 1e-6, 1e-3, 1e-3, 1e-6, 1e-3, 1e-3])
# The normal equations are 3 × 3 blocks, each the moments of a's positions under one of four factors, or zero (-1).
_BLOCKS = np.array([[0, -1, 1], [-1, 0, 2], [1, 2, 3]])


def fit_homography(matches: np.ndarray, trusted: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The homography [3, 3], and each match's error, which is under 1 if it agrees.

    `matches` is float32, with `count` columns in use, best first. Only the first `trusted` take part in the search.
    """
    support, errors = np.zeros(min(trusted, _SEEDS), np.float32), np.empty(count, np.float32)
    models = np.zeros((3, 9))
    _search(matches, trusted, support, errors, models, np.empty((8, 9)), np.empty(36))
    return models[2].reshape(3, 3), errors


@subkernel
def _measure(matches: np.ndarray, count: int, model: np.ndarray, seed: int, slack: float, errors: np.ndarray) -> float:
    """Each match's squared error as a share of what is allowed, and the summed weight of those within it."""
    h0, h1, h2 = np.float32(model[0]), np.float32(model[1]), np.float32(model[2])
    h3, h4, h5 = np.float32(model[3]), np.float32(model[4]), np.float32(model[5])
    h6, h7 = np.float32(model[6]), np.float32(model[7])
    seed_x, seed_y, growth = matches[B_X, seed], matches[B_Y, seed], np.float32(slack * slack)
    one, half = np.float32(1), np.float32(0.5)
    for match in range(count):
        x, y = matches[A_X, match], matches[A_Y, match]
        nearness = one / (h6 * x + h7 * y + one)
        u, v = (h0 * x + h1 * y + h2) * nearness, (h3 * x + h4 * y + h5) * nearness
        # The similarity that is closest to the model at this place.
        real, imaginary = (h0 - h6 * u + h4 - h7 * v) * nearness * half, (h3 - h6 * v - h1 + h7 * u) * nearness * half
        zoom_squared = real * real + imaginary * imaginary
        real, imaginary = real - matches[REAL, match], imaginary - matches[IMAGINARY, match]
        fits = (real * real + imaginary * imaginary < np.float32(_SHAPE_TOLERANCE**2) * zoom_squared) & (nearness > 0)
        allowed = np.float32(_TOLERANCE**2) * np.sqrt(zoom_squared)
        allowed += growth * ((u - seed_x) * (u - seed_x) + (v - seed_y) * (v - seed_y))
        u, v = u - matches[B_X, match], v - matches[B_Y, match]
        errors[match] = (u * u + v * v) / allowed if fits else one
    total = 0
    for match in range(count):
        # Whole numbers, because only their sum may be vectorised.
        total += (16 + np.int32(matches[MARGIN, match] * np.float32(16 * _MARGIN_WEIGHT))) * (errors[match] < one)
    return total / 16


@subkernel
def _refit(
    matches: np.ndarray, count: int, errors: np.ndarray, models: np.ndarray, system: np.ndarray, moments: np.ndarray
) -> None:
    """Weighted linear least squares for models[1], with models[0] as the prior."""
    for entry in range(36):
        moments[entry] = 0
    for match in range(count):
        if errors[match] < 1:
            x, y = np.float64(matches[A_X, match]), np.float64(matches[A_Y, match])
            u, v = np.float64(matches[B_X, match]), np.float64(matches[B_Y, match])
            weight = (1 + _MARGIN_WEIGHT * matches[MARGIN, match]) / (1 + _ERROR_WEIGHT * errors[match])
            factors = weight, -weight * u, -weight * v, weight * (u * u + v * v)
            products = x * x, x * y, x, x * y, y * y, y, x, y, 1.0
            for product in range(9):
                for factor in range(4):
                    moments[4 * product + factor] += products[product] * factors[factor]
    for row in range(8):
        for column in range(9):
            factor = _BLOCKS[row // 3, column // 3]
            system[row, column] = moments[4 * (row % 3 * 3 + column % 3) + factor] if factor >= 0 else 0
        system[row, row] += _PRIOR[row]
        system[row, 8] = _PRIOR[row] * models[0, row] - system[row, 8]
    # The prior makes the system positive definite, so elimination needs no pivoting.
    for pivot in range(8):
        for row in range(8):
            share = system[row, pivot] / system[pivot, pivot] * (row != pivot)
            for column in range(9):
                system[row, column] -= share * system[pivot, column]
    for row in range(8):
        models[1, row] = system[row, 8] / system[row, row]


@subkernel
def _start_from(matches: np.ndarray, seed: int, models: np.ndarray) -> None:
    real, imaginary = matches[REAL, seed], matches[IMAGINARY, seed]
    x, y = matches[A_X, seed], matches[A_Y, seed]
    for slot in range(2):
        model = models[slot]
        model[0], model[1], model[2] = real, -imaginary, matches[B_X, seed] - real * x + imaginary * y
        model[3], model[4], model[5] = imaginary, real, matches[B_Y, seed] - imaginary * x - real * y
        model[6], model[7], model[8] = 0, 0, 1


@kernel
def _search(
    matches: np.ndarray,
    trusted: int,
    support: np.ndarray,
    errors: np.ndarray,
    models: np.ndarray,
    system: np.ndarray,
    moments: np.ndarray,
) -> None:
    """models[0] is the seed's similarity, models[1] its refinement, and models[2] the best so far."""
    for seed in range(len(support)):
        _start_from(matches, seed, models)
        support[seed] = _measure(matches, trusted, models[1], seed, _SLACK[0], errors)
    best = -1.0
    for _ in range(_REFINED):
        seed = len(support) - 1
        for other in range(len(support) - 1, -1, -1):
            if support[other] >= support[seed]:
                seed = other
        _start_from(matches, seed, models)
        for step in range(len(_SLACK)):
            _measure(matches, trusted, models[1], seed, _SLACK[step], errors)
            _refit(matches, trusted, errors, models, system, moments)
        score = _measure(matches, trusted, models[1], seed, 0.0, errors)
        # A seed that this model explains would only lead to it again.
        for other in range(len(support)):
            if errors[other] < 1 or other == seed:
                support[other] = 0
        if score > best:
            best = score
            _measure(matches, len(errors), models[1], seed, 0.0, errors)
            _refit(matches, len(errors), errors, models, system, moments)
            for entry in range(9):
                models[2, entry] = models[1, entry]
    _measure(matches, len(errors), models[2], seed, 0.0, errors)
