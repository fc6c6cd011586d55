"""Keypoints: the extrema of the Hessian's determinant over position and scale (Lindeberg, IJCV 1998)."""

import threading
from typing import NamedTuple

import cv2
import numpy as np

from lhmst_platform.numerics.kernels import kernel

SADDLE, BRIGHT_BLOB, DARK_BLOB = range(3)

_STEPS = 3  # scales an octave: more find more keypoints, at the cost of a blur each
_FIRST_SIGMA = 1.6  # the finest scale: a finer one finds more keypoints, which repeat less
_CAMERA_SIGMA = 0.6  # the blur that a picture is taken to have already
_LEAST_RESPONSE = np.float32(10)  # a blob about 13 grey levels deep: less admits noise, and more loses faint texture
_MOST_ELONGATION = 10  # of a peak: a longer one lies on a line, along which it could slide
_SMALLEST_SIDE = 32  # of an octave that is halved again
_BORDER = 3  # pixels, where the blur is made up

_SIGMAS = _FIRST_SIGMA * 2 ** (np.arange(_STEPS + 2) / _STEPS)
_NORMS = (_SIGMAS**4).astype(np.float32)
_AROUND = np.moveaxis(np.indices((3, 3, 3)) - 1, 0, -1)

_workspace = threading.local()


class ScaleSpace(NamedTuple):
    """Ever more blurred copies of a picture, in one buffer so that one kernel can sample from any of them."""

    pixels: np.ndarray  # float32
    levels: np.ndarray  # int64 [levels, 4]: start in `pixels`, rows, columns, picture pixels a level pixel
    sigmas: np.ndarray  # the blur of each level, rising, in picture pixels


class Blobs(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    sigma: np.ndarray
    response: np.ndarray
    shape: np.ndarray  # SADDLE, BRIGHT_BLOB or DARK_BLOB


def detect(picture: np.ndarray) -> tuple[ScaleSpace, Blobs]:
    """The picture is float32. It is not doubled first, as SIFT does, which would take four times the work.

    The scale space is valid until this thread's next call.
    """
    shapes = [picture.shape]
    while min(shapes[-1]) >= _SMALLEST_SIDE:
        shapes.append(tuple((side + 1) // 2 for side in shapes[-1]))
    stacks = len(_SIGMAS) * sum(rows * columns for rows, columns in shapes)
    pixels, scratch = np.split(_buffer((1 + len(_SIGMAS)) * picture.size + stacks), [picture.size + stacks])
    pixels[: picture.size] = picture.ravel()
    levels, sigmas, found = [(0, *picture.shape, 1)], [_CAMERA_SIGMA], []
    start, first = picture.size, _blur(picture, _CAMERA_SIGMA, _SIGMAS[0])
    for octave, (rows, columns) in enumerate(shapes):
        stack = pixels[start : start + len(_SIGMAS) * rows * columns].reshape(-1, rows, columns)
        stack[0] = first
        for level in range(1, len(_SIGMAS)):
            _blur(stack[level - 1], _SIGMAS[level - 1], _SIGMAS[level], stack[level])
        found.append(_octave_peaks(stack, scratch[: stack.size].reshape(stack.shape), octave))
        levels += [(start + level * rows * columns, rows, columns, 2**octave) for level in range(_STEPS)]
        sigmas += list(_SIGMAS[:_STEPS] * 2**octave)
        start, first = start + stack.size, stack[_STEPS, ::2, ::2]
    space = ScaleSpace(pixels, np.array(levels, np.int64), np.array(sigmas))
    return space, _refined(*map(np.concatenate, zip(*found, strict=True)))


def _buffer(size: int) -> np.ndarray:
    """Kept from picture to picture, since faulting in fresh pages would take longer than filling them."""
    if len(getattr(_workspace, "buffer", ())) < size:
        _workspace.buffer = np.empty(size + size // 8, np.float32)
    return _workspace.buffer[:size]


def _blur(source: np.ndarray, has: float, wants: float, out: np.ndarray | None = None) -> np.ndarray:
    sigma = (wants**2 - has**2) ** 0.5
    taps = 2 * int(3 * sigma) + 1
    return cv2.GaussianBlur(source, (taps, taps), sigma, dst=out, borderType=cv2.BORDER_REPLICATE)


def _octave_peaks(stack: np.ndarray, responses: np.ndarray, octave: int) -> tuple[np.ndarray, ...]:
    """For each peak: the responses [3, 3, 3] around it, its level, row, column and octave, and if it is dark."""
    _, rows, columns = stack.shape
    peaks, flat = np.empty(stack.size // 16, np.int64), responses.reshape(-1)
    _hessian_responses(stack, _NORMS, responses)
    peaks = peaks[: _find_peaks(flat, rows, columns, np.zeros(columns, np.uint8), peaks)]
    around = flat[peaks[:, None, None, None] + _AROUND @ (rows * columns, columns, 1)]
    blurring_brightens = stack.take(peaks + rows * columns) > stack.take(peaks)
    return around, *np.unravel_index(peaks, stack.shape), np.full(len(peaks), octave), blurring_brightens


def _refined(
    around: np.ndarray, level: np.ndarray, y: np.ndarray, x: np.ndarray, octave: np.ndarray, is_dark: np.ndarray
) -> Blobs:
    """A parabola through each peak places it between the samples."""
    below, at, above = np.ascontiguousarray(np.moveaxis(around, 0, -1), np.float64)
    centre = at[1, 1]
    slope_x, slope_y = (at[1, 2] - at[1, 0]) / 2, (at[2, 1] - at[0, 1]) / 2
    xx, yy = at[1, 2] + at[1, 0] - 2 * centre, at[2, 1] + at[0, 1] - 2 * centre
    xy = (at[2, 2] + at[0, 0] - at[2, 0] - at[0, 2]) / 4
    determinant = xx * yy - xy * xy
    with np.errstate(all="ignore"):
        x, y = x - (yy * slope_x - xy * slope_y) / determinant, y - (xx * slope_y - xy * slope_x) / determinant
        scale = level - (above[1, 1] - below[1, 1]) / (2 * (above[1, 1] + below[1, 1] - 2 * centre))
    shape = np.where(centre < 0, SADDLE, np.where(is_dark, DARK_BLOB, BRIGHT_BLOB))
    blobs = np.array([x, y, _SIGMAS[0] * 2 ** (scale / _STEPS), abs(centre), shape])
    blobs[:3] *= 1 << octave
    is_round = (_MOST_ELONGATION + 1) ** 2 / _MOST_ELONGATION * determinant > (xx + yy) ** 2
    return Blobs(*blobs[:, is_round & np.isfinite(scale)].astype(np.float32))


@kernel
def _hessian_responses(stack: np.ndarray, norms: np.ndarray, responses: np.ndarray) -> None:
    """Leaves the outermost pixels unset."""
    for level in range(len(stack)):
        norm = norms[level]
        for y in range(1, stack.shape[1] - 1):
            above, row, below, out = stack[level, y - 1], stack[level, y], stack[level, y + 1], responses[level, y]
            for x in range(stack.shape[2] - 2):
                twice = row[x + 1] + row[x + 1]
                xy = (above[x] - above[x + 2] + below[x + 2] - below[x]) * np.float32(0.25)
                out[x + 1] = ((row[x] + row[x + 2] - twice) * (above[x + 1] + below[x + 1] - twice) - xy * xy) * norm


@kernel
def _find_peaks(responses: np.ndarray, rows: int, columns: int, promising: np.ndarray, peaks: np.ndarray) -> int:
    """Fill `peaks` with the flat positions that are extreme among their 26 neighbours, and count them."""
    count = 0
    for level in range(1, _STEPS + 1):
        for y in range(_BORDER, rows - _BORDER):
            start = (level * rows + y) * columns + _BORDER
            above, row, below = responses[start - columns :], responses[start - 1 :], responses[start + columns :]
            finer, coarser = responses[start - rows * columns :], responses[start + rows * columns :]
            # This loop has no branch, so it is vectorised, and it rules out nearly every pixel.
            for x in range(columns - 2 * _BORDER):
                centre, size = row[x + 1], abs(row[x + 1])
                beats_row = (size > _LEAST_RESPONSE) & (size > abs(row[x])) & (size >= abs(row[x + 2]))
                beats_scales = ((finer[x] - centre) * centre <= 0) & ((coarser[x] - centre) * centre <= 0)
                promising[x] = beats_row & beats_scales & (size > abs(above[x])) & (size >= abs(below[x]))
            for x in range(columns - 2 * _BORDER):
                if promising[x] and count < len(peaks):
                    centre = row[x + 1]
                    is_peak = True
                    for line in range(9):
                        left = start + x - 1 + ((line // 3 - 1) * rows + line % 3 - 1) * columns
                        for neighbour in range(left, left + 3):
                            is_peak &= (responses[neighbour] - centre) * centre <= 0
                    peaks[count] = start + x
                    count += is_peak
    return count
