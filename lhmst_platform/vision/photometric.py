"""Photometric verification: warp one thumbnail onto the other, and measure what disagrees as well as what matches.

Cells of 8 × 8 pixels are compared by their normalised gradient fields (Haber and Modersitzki, 2006). Each cell's
gradients are whitened first, so that a straight edge or a line of text, which fits any other, counts for half.
"""

import math
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from lhmst_platform.errors import LhmstError
from lhmst_platform.numerics.kernels import kernel
from lhmst_platform.vision.tones import even_tones

_RESOLUTION = 130  # pixels to the root of the area: more tell lookalikes apart better, and bear less parallax
_LEAST_RESOLUTION = 48
_CELL, _RIM = 8, 2  # the rim holds the gradients' neighbours, and the shifts of one pixel that a cell may take
_NOISE = 10  # a gradient this small counts for half: more ignores compression, and faint texture
_FLAT = 0.04  # the same for a cell's mean squared gradient along one direction
_MIDDLE, _WIDE_MIDDLE = 0.3, 0.5  # deviations of the weight of a place, in half sides: less assumes a smaller subject
_BEST_SHARE, _BEST_CELLS = 0.2, 20  # of the textured cells, and at most this many, show what agreement is attainable
_GRADES = 64

_COLOUR_SIDE = 32
_BINS = 8  # along each axis of a colour histogram
_DECODINGS = {1: cv2.IMREAD_COLOR, 2: cv2.IMREAD_REDUCED_COLOR_2, 4: cv2.IMREAD_REDUCED_COLOR_4}
_SQUARED_RADII = (((np.indices((_COLOUR_SIDE,) * 2) + 0.5) * 2 / _COLOUR_SIDE - 1) ** 2).sum(axis=0).ravel()
_MIDDLE_AND_AROUND = np.array([np.exp(-_SQUARED_RADII / 0.08), 1 - np.exp(-_SQUARED_RADII / 0.5)])
_LOG_LEVELS = np.log(np.arange(256, dtype=np.float32) + 12)

# The rows of the table of cells. CORRELATION is followed by those at the eight other shifts.
_TEXTURE, _BEST, _MIDDLE_WEIGHT, _WIDE_WEIGHT, _COLOUR_A, _COLOUR_B, _CORRELATION = range(7)


class Agreement(NamedTuple):
    """Correlations are near 0.08 for unrelated pictures, and 0.95 for copies."""

    agreement: float  # the correlation, weighted towards the middles of the two pictures
    overall: float  # the same, wherever they overlap
    attainable: float  # the same, in the cells that agree best
    conflict: float  # how far the middles fall short of half of that
    texture: float  # of the mean cell, from 0 to about 1
    colour_agreement: float  # the correlation of the hues
    colour_conflict: float  # the difference of the middles' colours, after the change of light in the agreeing cells
    middle_change: float  # how much more the middles' colour histograms differ than those of the surroundings


class Thumbnail:
    """A JPEG, which is decoded only when it is needed, and no larger."""

    def __init__(self, jpeg: bytes) -> None:
        self._jpeg = np.frombuffer(jpeg, np.uint8)
        self._tones: dict[int, np.ndarray] = {}

    @cached_property
    def half(self) -> np.ndarray:
        return self._decoded(2)

    @cached_property
    def resolution(self) -> float:
        return 2 * (self.half.shape[0] * self.half.shape[1]) ** 0.5

    @cached_property
    def colours(self) -> np.ndarray:
        """float32 [places, 3]: the logarithms of blue, green and red, on a square grid."""
        small = cv2.resize(cv2.blur(self.half, (4, 4)), (_COLOUR_SIDE,) * 2, interpolation=cv2.INTER_LINEAR)
        return cv2.LUT(small, _LOG_LEVELS).reshape(-1, 3)

    @cached_property
    def histograms(self) -> np.ndarray:
        """Of the colours in the middle and around it, as unit vectors for the Hellinger distance."""
        counts = np.zeros((2, _BINS**3))
        _count_colours(self.colours, float(self.colours.mean()), _MIDDLE_AND_AROUND, counts)
        return np.sqrt(counts / counts.sum(axis=1, keepdims=True))

    def grey(self) -> np.ndarray:
        return cv2.cvtColor(self.half, cv2.COLOR_BGR2GRAY)

    def tones(self, resolution: float) -> np.ndarray:
        """float32, at about this many pixels to the root of the area."""
        reduction = 1 << min(max(round(math.log2(self.resolution / resolution) - 0.1), 0), 3)
        if reduction not in self._tones:
            if reduction <= 2:
                grey = self.grey() if reduction == 2 else cv2.cvtColor(self._decoded(1), cv2.COLOR_BGR2GRAY)
                self._tones[reduction] = cv2.GaussianBlur(even_tones(grey), (3, 3), 0.6)
            else:
                finer = self.tones(2 * self.resolution / reduction)
                size = (finer.shape[1] + 1) // 2, (finer.shape[0] + 1) // 2
                self._tones[reduction] = cv2.GaussianBlur(cv2.resize(finer, size), (3, 3), 0.5)
        return self._tones[reduction]

    def _decoded(self, reduction: int) -> np.ndarray:
        picture = cv2.imdecode(self._jpeg, _DECODINGS[reduction]) if len(self._jpeg) else None
        if picture is None:
            raise LhmstError(
                "A thumbnail is damaged. Delete the project's gallery folder, and the next sync remakes it."
            )
        return picture


def compare_aligned(a: Thumbnail, b: Thumbnail, model: np.ndarray, anchor: np.ndarray) -> Agreement:
    """`model` maps a to b in normalised coordinates, and holds best around the point `anchor` of a."""
    depth = float(model[2, :2] @ anchor + model[2, 2])
    zoom = max(abs(cv2.determinant(model) / depth**3) ** 0.5, 1e-3)
    model = model / depth
    if zoom > 1:  # the cells lie in the picture that shows the thing larger, which the other one covers best
        a, b, model, zoom = b, a, cv2.invert(model)[1], 1 / zoom
    resolution = max(min(_RESOLUTION, b.resolution * zoom), _LEAST_RESOLUTION)
    first, second = a.tones(resolution), b.tones(resolution / zoom)
    rows, columns = (min(max(round(side * resolution / first.size**0.5 / _CELL), 1), 64) for side in first.shape)
    width, height = size = columns * _CELL + 2 * _RIM, rows * _CELL + 2 * _RIM
    to_a = np.array([[1, 0, (1 - width) / 2], [0, 1, (1 - height) / 2], [0, 0, resolution]]) / resolution
    to_a, to_b = _to_pixels(first) @ to_a, _to_pixels(second) @ model @ to_a
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    first_warped = cv2.warpAffine(first, to_a[:2], size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    second_warped = cv2.warpPerspective(second, to_b, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)

    gradients, cells = np.zeros((4, height, width), np.float32), np.zeros((_CORRELATION + 9, rows + 2, columns + 2))
    _normalised_gradients(first_warped, gradients[:2])
    _normalised_gradients(second_warped, gradients[2:])
    _place_cells(to_a, to_b, len(first), first.shape[1], len(second), second.shape[1], cells)
    _correlate(gradients, np.empty((3, columns * _CELL), np.float32), np.empty((9, columns * _CELL), np.float32), cells)
    middle, around = np.sqrt(np.maximum(1 - (a.histograms * b.histograms).sum(axis=1), 0))
    flat = cells.reshape(len(cells), -1)
    correlations = _sum_correlations(flat, np.zeros((2, _GRADES)))
    return Agreement(*correlations, *_compare_colours(flat, a.colours, b.colours, np.zeros((3, 3))), middle - around)


def _to_pixels(picture: np.ndarray) -> np.ndarray:
    (height, width), unit = picture.shape, picture.size**0.5
    return np.array([[unit, 0, (width - 1) / 2], [0, unit, (height - 1) / 2], [0, 0, 1]])


@kernel
def _normalised_gradients(picture: np.ndarray, gradients: np.ndarray) -> None:
    for y in range(1, len(picture) - 1):
        above, row, below, across, down = picture[y - 1], picture[y], picture[y + 1], gradients[0, y], gradients[1, y]
        for x in range(len(row) - 2):
            by_x, by_y = row[x + 2] - row[x], below[x + 1] - above[x + 1]
            scale = np.float32(1) / np.sqrt(by_x * by_x + by_y * by_y + np.float32(_NOISE**2))
            across[x + 1], down[x + 1] = by_x * scale, by_y * scale


@kernel
def _place_cells(
    to_a: np.ndarray, to_b: np.ndarray, height_a: int, width_a: int, height_b: int, width_b: int, cells: np.ndarray
) -> None:
    """Give each cell that b covers its weights, which are above 0, and its places in the two grids of colours."""
    for row in range(1, cells.shape[1] - 1):
        for column in range(1, cells.shape[2] - 1):
            x, y = _RIM + (column - 0.5) * _CELL - 0.5, _RIM + (row - 0.5) * _CELL - 0.5
            middle = wide = 1e-9
            is_covered = True
            for image in range(2):
                to, width, height = (to_b, width_b, height_b) if image else (to_a, width_a, height_a)
                depth = to[2, 0] * x + to[2, 1] * y + to[2, 2]
                across = ((to[0, 0] * x + to[0, 1] * y + to[0, 2]) / depth + 0.5) * 2 / width - 1
                down = ((to[1, 0] * x + to[1, 1] * y + to[1, 2]) / depth + 0.5) * 2 / height - 1
                if depth > 0 and abs(across) < 1 - image * 6 / width and abs(down) < 1 - image * 6 / height:
                    middle += math.exp((across * across + down * down) * (-0.5 / _MIDDLE**2))
                    wide += math.exp((across * across + down * down) * (-0.5 / _WIDE_MIDDLE**2))
                    place = int((down + 1) * _COLOUR_SIDE / 2) * _COLOUR_SIDE + int((across + 1) * _COLOUR_SIDE / 2)
                    cells[_COLOUR_A + image, row, column] = min(place, _COLOUR_SIDE**2 - 1)
                else:
                    is_covered = False
            cells[_MIDDLE_WEIGHT, row, column], cells[_WIDE_WEIGHT, row, column] = (
                middle * is_covered,
                wide * is_covered,
            )


@kernel
def _correlate(gradients: np.ndarray, whitening: np.ndarray, sums: np.ndarray, cells: np.ndarray) -> None:
    """Each cell's texture, and its correlation at the shift that suits it and its neighbours best."""
    width = sums.shape[1]
    for row in range(1, cells.shape[1] - 1):
        top = _RIM + (row - 1) * _CELL
        sums.fill(0)
        for y in range(top, top + _CELL):
            for image in range(2):
                across, down = gradients[2 * image, y, _RIM:], gradients[2 * image + 1, y, _RIM:]
                sum_xx, sum_xy, sum_yy = sums[3 * image], sums[3 * image + 1], sums[3 * image + 2]
                for x in range(width):
                    sum_xx[x] += across[x] * across[x]
                    sum_xy[x] += across[x] * down[x]
                    sum_yy[x] += down[x] * down[x]
        for column in range(1, cells.shape[2] - 1):
            a_xx = a_xy = a_yy = b_xx = b_xy = b_yy = 0.0
            for x in range((column - 1) * _CELL, column * _CELL):
                a_xx, a_xy, a_yy = a_xx + sums[0, x], a_xy + sums[1, x], a_yy + sums[2, x]
                b_xx, b_xy, b_yy = b_xx + sums[3, x], b_xy + sums[4, x], b_yy + sums[5, x]
            xx, xy, yy = a_xx + b_xx + 2 * _FLAT * _CELL**2, a_xy + b_xy, a_yy + b_yy + 2 * _FLAT * _CELL**2
            scale = (cells[_MIDDLE_WEIGHT, row, column] > 0) / (xx * yy - xy * xy)
            xx, xy, yy = yy * scale, -xy * scale, xx * scale
            cells[_TEXTURE, row, column] = max(
                a_xx * xx + 2 * a_xy * xy + a_yy * yy, b_xx * xx + 2 * b_xy * xy + b_yy * yy
            )
            for x in range((column - 1) * _CELL, column * _CELL):
                whitening[0, x], whitening[1, x], whitening[2, x] = xx, xy, yy
        sums.fill(0)
        by_xx, by_xy, by_yy = whitening[0], whitening[1], whitening[2]
        for y in range(top, top + _CELL):
            across, down = gradients[0, y, _RIM:], gradients[1, y, _RIM:]
            for shift in range(9):
                line, left, products = y + shift // 3 - 1, _RIM + shift % 3 - 1, sums[shift]
                other_across, other_down = gradients[2, line, left:], gradients[3, line, left:]
                for x in range(width):
                    products[x] += (by_xx[x] * across[x] + by_xy[x] * down[x]) * other_across[x] + (
                        by_xy[x] * across[x] + by_yy[x] * down[x]
                    ) * other_down[x]
        for shift in range(9):
            for column in range(1, cells.shape[2] - 1):
                total = 0.0
                for x in range((column - 1) * _CELL, column * _CELL):
                    total += sums[shift, x]
                cells[_CORRELATION + shift, row, column] = total
    for row in range(1, cells.shape[1] - 1):
        for column in range(1, cells.shape[2] - 1):
            most = -np.inf
            for shift in range(_CORRELATION, _CORRELATION + 9):
                pooled = 0.4 * cells[shift, row, column]
                for around in range(9):
                    pooled += cells[shift, row - 1 + around // 3, column - 1 + around % 3]
                if pooled > most:
                    most, cells[_BEST, row, column] = pooled, cells[shift, row, column]


@kernel
def _sum_correlations(cells: np.ndarray, graded: np.ndarray) -> tuple[float, float, float, float, float]:
    """The first five fields of an Agreement. The added constants keep a sliver of overlap from deciding."""
    textures, correlations, weights = cells[_TEXTURE], cells[_BEST], cells[_MIDDLE_WEIGHT]
    count = texture = correlation = middle_texture = middle_correlation = 0.0
    for cell in range(len(weights)):
        count, texture, correlation = (
            count + (weights[cell] > 0),
            texture + textures[cell],
            correlation + correlations[cell],
        )
        middle_texture += weights[cell] * textures[cell]
        middle_correlation += weights[cell] * correlations[cell]
        grade = min(max(int((1 - correlations[cell] / (textures[cell] + 0.05)) * _GRADES), 0), _GRADES - 1)
        graded[0, grade] += textures[cell]
        graded[1, grade] += correlations[cell]
    wanted = max(min(_BEST_SHARE * texture, _BEST_CELLS), 4.0)
    left, attainable = wanted, 0.0
    for grade in range(_GRADES):
        taken = min(left, graded[0, grade])
        left, attainable = (
            left - taken,
            attainable + graded[1, grade] * taken / (graded[0, grade] + 1e-9) / (wanted + 0.5),
        )
    conflict = 0.0
    for cell in range(len(weights)):
        conflict += (
            weights[cell] * textures[cell] * max(attainable / 2 - correlations[cell] / (textures[cell] + 0.05), 0.0)
        )
    middle_texture += 0.5
    return (
        middle_correlation / middle_texture,
        correlation / (texture + 1),
        attainable,
        conflict / middle_texture,
        texture / max(count, 1.0),
    )


@kernel
def _compare_colours(cells: np.ndarray, a: np.ndarray, b: np.ndarray, means: np.ndarray) -> tuple[float, float]:
    """The colour fields of an Agreement. `means` gets the hues of a and of b, and the change of light."""
    wide = agreeing = middle = 1e-9
    product = power = conflict = 0.0
    for centred in (False, True):
        for cell in range(cells.shape[1]):
            weight = cells[_WIDE_WEIGHT, cell]
            if weight > 0:
                one, other, texture = (
                    a[int(cells[_COLOUR_A, cell])],
                    b[int(cells[_COLOUR_B, cell])],
                    cells[_TEXTURE, cell],
                )
                grey, other_grey = (one[0] + one[1] + one[2]) / 3, (other[0] + other[1] + other[2]) / 3
                trust = max(cells[_BEST, cell] / (texture + 0.05), 0.0) ** 2 * texture + 1e-4
                difference = brightening = 0.0
                for channel in range(3):
                    hue, other_hue, change = (
                        one[channel] - grey,
                        other[channel] - other_grey,
                        one[channel] - other[channel],
                    )
                    if centred:
                        hue, other_hue = hue - means[0, channel] / wide, other_hue - means[1, channel] / wide
                        product += weight * hue * other_hue
                        power += weight * (hue * hue + other_hue * other_hue) / 2
                        change -= means[2, channel] / agreeing
                        difference, brightening = difference + change * change, brightening + change / 3
                    else:
                        means[0, channel] += weight * hue
                        means[1, channel] += weight * other_hue
                        means[2, channel] += trust * change
                if centred:  # shade changes brightness more readily than hue
                    conflict += cells[_MIDDLE_WEIGHT, cell] * math.sqrt(max(difference - 2 * brightening**2, 0.0))
                else:
                    wide, agreeing, middle = wide + weight, agreeing + trust, middle + cells[_MIDDLE_WEIGHT, cell]
    return product / (power + 0.002 * wide), conflict / middle


@kernel
def _count_colours(colours: np.ndarray, mean: float, weights: np.ndarray, counts: np.ndarray) -> None:
    """Trilinear histograms of brightness, red against green, and blue against both."""
    last = _BINS - 1.001
    for place in range(len(colours)):
        blue, green, red = colours[place, 0], colours[place, 1], colours[place, 2]
        x = min(max(last / 2 + 1.5 * ((blue + green + red) / 3 - 0.7 * mean - 1.4), 0.0), last)
        y = min(max(last / 2 + 4 * (red - green), 0.0), last)
        z = min(max(last / 2 + 3 * (blue - (green + red) / 2), 0.0), last)
        for corner in range(8):
            at_x, at_y, at_z = int(x) + (corner >> 2), int(y) + (corner >> 1 & 1), int(z) + (corner & 1)
            share = (1 - abs(x - at_x)) * (1 - abs(y - at_y)) * (1 - abs(z - at_z))
            for part in range(2):
                counts[part, (at_x * _BINS + at_y) * _BINS + at_z] += share * weights[part, place]
