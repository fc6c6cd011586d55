"""The built-in edge filter, which refuses matches on captions, logos, date stamps, frames and interface chrome."""

import numpy as np

from lhmst_platform.plugins.base import EdgeFilter, Match

_MARGIN = 1 / 6  # of the width and the height
_BAR = 1 / 8
_ANCHORED_TOLERANCE = 0.04
_PASTED_TOLERANCE = 0.003  # of the root of the area
_LOOSE_TOLERANCE = 0.006
_WINDOW = 9
_LEAST_AGREEMENT = 0.2
_AGREEMENT_WITHOUT_STROKES = 0.3
_PLAIN_AGREEMENT = 0.8  # as of duplicates, which may consist of strokes
_STROKE = np.ones((5, 5), np.uint8)


class OverlayFilter(EdgeFilter):
    """Refuses a pair that shares only something laid over both photos.

    An overlay's points differ by scale and shift alone, or keep their place in the frame, or lie along the sides. That
    is true of duplicates and of shots from a fixed camera too, but there the interiors agree as well.
    """

    name = "overlay"

    def refuse(self, match: Match) -> str | None:
        errors = _pasting_errors(match)
        is_pasted = (errors < _PASTED_TOLERANCE).mean() > 0.5
        if not (is_pasted or _keeps_to_the_frame(match, errors)):
            return None
        pictures = match.grey_a(), match.grey_b()
        agreement = _interior_agreement(match, *pictures)
        differs = agreement < _LEAST_AGREEMENT
        if is_pasted and not differs and agreement < _PLAIN_AGREEMENT:
            # A logo that is tiled over the photos agrees in much of the interior, but only by its thin strokes.
            differs = _interior_agreement(match, *map(_without_strokes, pictures)) < _AGREEMENT_WITHOUT_STROKES
        return "the photos share an overlay, such as a watermark or a frame, and differ under it" if differs else None


def _keeps_to_the_frame(match: Match, errors: np.ndarray) -> bool:
    a, b = match.points_a / match.size_a, match.points_b / match.size_b
    # Labels that keep their places in frames of different shapes move apart. In frames of one shape they are pasted.
    stretch = match.size_a[0] * match.size_b[1] / (match.size_a[1] * match.size_b[0])
    if not 0.95 < stretch < 1.05 and (abs(a - b) < _ANCHORED_TOLERANCE).all(axis=1).mean() > 0.5:
        return True
    from_sides = np.array([np.hstack([a, 1 - a]), np.hstack([b, 1 - b])])  # [image, point, side]
    is_along_sides = ((from_sides < _BAR).any(axis=2).mean(axis=1) > 0.75).all()
    # A frame's corners move apart with the photo's shape, so in the margins it is enough that some points are pasted.
    in_margins = (from_sides < _MARGIN).any(axis=2).all(axis=0).mean() > 0.5
    return bool(is_along_sides or (in_margins and (errors < _LOOSE_TOLERANCE).mean() > 0.3))


def _pasting_errors(match: Match) -> np.ndarray:
    """How far each point is from where one scale, shift and quarter turn would put it, in roots of the area."""
    a = match.points_a @ np.array([1, 1j]) / (match.size_a[0] * match.size_a[1]) ** 0.5
    b = match.points_b @ np.array([1, 1j]) / (match.size_b[0] * match.size_b[1]) ** 0.5
    # Medians, since a few chance inliers far from a small logo would decide a least-squares fit.
    half = len(a) // 2
    similarity = _median((b[:half] - b[-half:]) / (a[:half] - a[-half:]))
    scale = abs(similarity) + 1e-9
    a = a * 1j ** round(np.angle(similarity) / (np.pi / 2))
    errors = _from_median(b - scale * a)
    # Across a whole photo the scale must be exact, so it is fitted again to the better three quarters.
    better = np.argsort(errors, kind="stable")[: len(a) * 3 // 4]
    offsets = a[better] - a[better].mean()
    scale = abs(np.vdot(offsets, b[better]).real / np.vdot(offsets, offsets).real) + 1e-9
    return _from_median(b - scale * a) / scale**0.5


def _from_median(points: np.ndarray) -> np.ndarray:
    return abs(points - _median(points))


def _median(points: np.ndarray) -> complex:
    middle = len(points) // 2
    return complex(np.sort(points.real)[middle], np.sort(points.imag)[middle])


def _without_strokes(picture: np.ndarray) -> np.ndarray:
    import cv2

    return cv2.morphologyEx(cv2.morphologyEx(picture, cv2.MORPH_OPEN, _STROKE), cv2.MORPH_CLOSE, _STROKE)


def _interior_agreement(match: Match, grey_a: np.ndarray, grey_b: np.ndarray) -> float:
    """The share of the textured pixels, inside both images' margins, around which the aligned pictures correlate."""
    import cv2

    coarse, fine = grey_a, grey_b
    warp = _to_picture(fine, match.size_b) @ match.homography @ np.linalg.inv(_to_picture(coarse, match.size_a))
    zoom = np.std(match.points_b, axis=0).sum() / np.std(match.points_a, axis=0).sum()
    zoom *= fine.shape[1] / match.size_b[0] * match.size_a[0] / coarse.shape[1]
    if zoom < 1:
        coarse, fine, warp, zoom = fine, coarse, np.linalg.inv(warp), 1 / zoom

    def aligned(picture: np.ndarray) -> np.ndarray:
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpPerspective(picture, warp, coarse.shape[::-1], flags=flags, borderMode=cv2.BORDER_REPLICATE)

    def local_mean(picture: np.ndarray) -> np.ndarray:
        return cv2.blur(picture, (_WINDOW, _WINDOW))

    first = cv2.GaussianBlur(coarse.astype(np.float32), (0, 0), 0.6)
    second = aligned(cv2.GaussianBlur(fine.astype(np.float32), (0, 0), min(3.0, 0.6 * zoom)))
    first, second = first - local_mean(first), second - local_mean(second)
    first_variance, second_variance = local_mean(first * first), local_mean(second * second)
    correlation = local_mean(first * second) / np.sqrt((first_variance + 4) * (second_variance + 4))
    compared = (_interior(coarse) & aligned(_interior(fine)) > 0) & (np.maximum(first_variance, second_variance) > 25)
    # The added pixels keep a sliver of overlap from deciding.
    return float(np.count_nonzero(correlation[compared] > 0.6) / (np.count_nonzero(compared) + 100))


def _to_picture(picture: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    across, down = picture.shape[1] / size[0], picture.shape[0] / size[1]
    return np.array([[across, 0, (across - 1) / 2], [0, down, (down - 1) / 2], [0, 0, 1]])


def _interior(picture: np.ndarray) -> np.ndarray:
    rows, columns = (round(side * _MARGIN) for side in picture.shape)
    mask = np.zeros_like(picture)
    mask[rows : picture.shape[0] - rows, columns : picture.shape[1] - columns] = 1
    return mask
