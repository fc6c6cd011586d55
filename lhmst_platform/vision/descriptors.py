"""A keypoint's dominant orientation and SIFT descriptor (Lowe, IJCV 2004).

Descriptors are in the form of RootSIFT (Arandjelović and Zisserman, CVPR 2012).
"""

from collections.abc import Iterator

import cv2
import numpy as np

from lhmst_platform.numerics.arrays import chunked
from lhmst_platform.numerics.kernels import kernel
from lhmst_platform.vision.keypoints import ScaleSpace

_BLOCK = 120  # keypoints at a time, so that their patches stay in the processor's cache
_CELLS, _DIRECTIONS = 4, 8

_SAMPLES = 24  # gradients along a side of the patch: fewer alias, and the time grows with their square
_CELL_WIDTH = 2.7  # in keypoint sigmas: a wider patch is more distinctive, and suffers more from a change of view
_DESCRIPTOR_BLUR = 0.25  # in keypoint sigmas. SIFT takes 1, but sharper gradients tell keypoints apart far better.
_WINDOW_SIGMA = 2  # in cells: a narrower window bears a change of view better, and sees less
_CLIP = 0.13  # of the length: a lower cap bears a change of light better, and loses the strong edges

_ANGLE_BINS = 36
_ANGLE_SAMPLES = 11  # along a side of the patch that gives the orientation
_ANGLE_SPACING = 0.75  # between them, in keypoint sigmas: a wider patch is steadier, and less local
_ANGLE_WINDOW_SIGMA = 2.7  # in samples
_ANGLE_SMOOTHING = 1.5  # in bins: more merges neighbouring peaks, and less lets noise choose


def _cell_weights() -> np.ndarray:
    """[cell, sample]: linear interpolation between the cells, under a Gaussian window."""
    position = ((np.arange(_SAMPLES) + 0.5) / _SAMPLES - 0.5) * (_CELLS + 0.5)
    centres = np.arange(_CELLS)[:, None] - (_CELLS - 1) / 2
    return (np.maximum(0, 1 - abs(position - centres)) * np.exp(-(position**2) / (2 * _WINDOW_SIGMA**2))).astype(
        np.float32
    )


def _wedges() -> np.ndarray:
    """[direction, 4]: the inward normals of the two neighbouring directions.

    The smaller of a gradient's products with them is its share in this direction, which spares the arctangent.
    """
    step = 2 * np.pi / _DIRECTIONS
    before, after = (np.arange(_DIRECTIONS) - 1) * step, (np.arange(_DIRECTIONS) + 1) * step
    return np.stack([-np.sin(before), np.cos(before), np.sin(after), -np.cos(after)], axis=1).astype(np.float32)


_CELL_WEIGHTS, _WEDGES = _cell_weights(), _wedges()


def dominant_orientations(space: ScaleSpace, keypoints: np.ndarray) -> np.ndarray:
    """The strongest gradient direction, in radians, around each row (x, y, sigma, 0) of `keypoints`."""
    count = len(keypoints)
    if not count:
        return np.empty(0, np.float32)
    (patches,) = _patches(space, keypoints, _ANGLE_SAMPLES + 2, spacing=_ANGLE_SPACING, blur=1.0, block=count)
    across, down = patches[1:-1, 2:] - patches[1:-1, :-2], patches[2:, 1:-1] - patches[:-2, 1:-1]
    strength, angle = cv2.cartToPolar(across.reshape(-1, count), down.reshape(-1, count))
    window = cv2.getGaussianKernel(_ANGLE_SAMPLES, _ANGLE_WINDOW_SIGMA)
    bins = np.rint(angle * (_ANGLE_BINS / (2 * np.pi))).astype(np.intp) % _ANGLE_BINS + _ANGLE_BINS * np.arange(count)
    histograms = np.bincount(bins.ravel(), (strength * (window * window.T).reshape(-1, 1)).ravel(), _ANGLE_BINS * count)
    apart = (np.arange(_ANGLE_BINS)[:, None] - np.arange(_ANGLE_BINS) + _ANGLE_BINS / 2) % _ANGLE_BINS - _ANGLE_BINS / 2
    histograms = histograms.reshape(count, _ANGLE_BINS) @ np.exp(-(apart**2) / (2 * _ANGLE_SMOOTHING**2))
    best = histograms.argmax(axis=1)
    left, peak, right = (histograms[np.arange(count), (best + side) % _ANGLE_BINS] for side in (-1, 0, 1))
    return ((best + (left - right) / (2 * (left + right - 2 * peak) - 1e-9)) * (2 * np.pi / _ANGLE_BINS)).astype("f4")


def describe(space: ScaleSpace, keypoints: np.ndarray) -> np.ndarray:
    """float32 [n, SIFT_DIMENSIONS] RootSIFT descriptors for the rows (x, y, sigma, angle) of `keypoints`."""
    histograms = np.empty((len(keypoints), _CELLS * _CELLS * _DIRECTIONS), np.float32)
    spacing = _CELL_WIDTH * (_CELLS + 0.5) / _SAMPLES
    blocks = _patches(space, keypoints, _SAMPLES + 2, spacing, _DESCRIPTOR_BLUR, _BLOCK)
    for rows, patches in zip(chunked(histograms, _BLOCK), blocks, strict=True):
        count = patches.shape[2]
        by_row = np.zeros((_SAMPLES, _CELLS, _DIRECTIONS, count), np.float32)
        _pool_rows(patches, _CELL_WEIGHTS, _WEDGES, np.empty(count, np.float32), by_row)
        rows[:] = (_CELL_WEIGHTS @ by_row.reshape(_SAMPLES, -1)).reshape(-1, count).T
    lengths = np.sqrt(np.einsum("ij,ij->i", histograms, histograms))
    np.minimum(histograms, _CLIP * lengths[:, None], out=histograms)
    histograms /= histograms.sum(axis=1, keepdims=True) + 1e-9
    return np.sqrt(histograms, out=histograms)


def _patches(
    space: ScaleSpace, keypoints: np.ndarray, side: int, spacing: float, blur: float, block: int
) -> Iterator[np.ndarray]:
    """float32 [side, side, keypoints], for `block` keypoints at a time. `spacing` and `blur` are in keypoint sigmas."""
    x, y, sigma, angle = keypoints.T
    levels = space.levels[np.searchsorted(np.sqrt(space.sigmas[:-1] * space.sigmas[1:]), blur * sigma)]
    frames = np.stack([x, y, spacing * sigma * np.cos(angle), spacing * sigma * np.sin(angle)], axis=1) / levels[:, 3:]
    down, across = np.indices((side, side), np.float32).reshape(2, -1) - (side - 1) / 2
    scratch = np.empty((3, side * side), np.float32)
    for some_levels, some_frames in zip(chunked(levels, block), chunked(frames.astype(np.float32), block), strict=True):
        patches = np.empty((side * side, len(some_frames)), np.float32)
        _sample(space.pixels, some_levels, some_frames, across, down, scratch, patches)
        yield patches.reshape(side, side, -1)


@kernel
def _sample(
    pixels: np.ndarray,
    levels: np.ndarray,
    frames: np.ndarray,
    across: np.ndarray,
    down: np.ndarray,
    scratch: np.ndarray,
    patches: np.ndarray,
) -> None:
    """Bilinear samples. Their positions are worked out in a loop of their own, which is vectorised."""
    corners, parts_x, parts_y = scratch[0], scratch[1], scratch[2]
    for keypoint in range(len(frames)):
        level, columns = pixels[levels[keypoint, 0] :], levels[keypoint, 2]
        last_x, last_y, width = np.float32(columns - 1.01), np.float32(levels[keypoint, 1] - 1.01), np.float32(columns)
        centre_x, centre_y = frames[keypoint, 0], frames[keypoint, 1]
        cosine, sine = frames[keypoint, 2], frames[keypoint, 3]
        for sample in range(len(across)):
            x = min(max(centre_x + cosine * across[sample] - sine * down[sample], np.float32(0)), last_x)
            y = min(max(centre_y + sine * across[sample] + cosine * down[sample], np.float32(0)), last_y)
            left, top = np.floor(x), np.floor(y)
            corners[sample], parts_x[sample], parts_y[sample] = top * width + left, x - left, y - top
        for sample in range(len(across)):
            # Unsigned indices spare numba's test for negative ones.
            corner = np.int32(corners[sample])
            upper, lower = level[np.uint32(corner)], level[np.uint32(corner + columns)]
            upper += parts_x[sample] * (level[np.uint32(corner + 1)] - upper)
            lower += parts_x[sample] * (level[np.uint32(corner + columns + 1)] - lower)
            patches[sample, keypoint] = upper + parts_y[sample] * (lower - upper)


@kernel
def _pool_rows(
    patches: np.ndarray, cell_weights: np.ndarray, wedges: np.ndarray, shares: np.ndarray, by_row: np.ndarray
) -> None:
    """Sum each row's gradients by cell and direction. The keypoints are the inner axis, and fill the vector lanes."""
    for row in range(len(by_row)):
        for sample in range(len(by_row)):
            left, right = patches[row + 1, sample], patches[row + 1, sample + 2]
            above, below = patches[row, sample + 1], patches[row + 2, sample + 1]
            for direction in range(len(wedges)):
                first_x, first_y = wedges[direction, 0], wedges[direction, 1]
                second_x, second_y = wedges[direction, 2], wedges[direction, 3]
                for keypoint in range(len(shares)):
                    x, y = right[keypoint] - left[keypoint], below[keypoint] - above[keypoint]
                    shares[keypoint] = max(np.float32(0), min(first_x * x + first_y * y, second_x * x + second_y * y))
                for cell in range(len(cell_weights)):
                    weight, sums = cell_weights[cell, sample], by_row[row, cell, direction]
                    if weight > 0:
                        for keypoint in range(len(shares)):
                            sums[keypoint] += weight * shares[keypoint]
