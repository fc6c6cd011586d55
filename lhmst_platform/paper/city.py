"""A simulated city: the matching graph that photos of landmarks along streets would give, with no pictures.

Each street is one flat wall, measured in facade widths, and every photo of it is an exact homography away from it.
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from lhmst_platform.graph.overlap import edge_distances
from lhmst_platform.matching.graph import MatchingGraph
from lhmst_platform.numerics.arrays import chunked
from lhmst_platform.paper import published

_PHOTOS_A_LANDMARK = 240  # on average, as the paper has about 300 medoids
_MAIN_STREET_SHARE = 0.75
_SPACING = 1.3  # between the middles of neighbouring facades
_STROLLING_SHARE = 0.12  # photos that point anywhere near their landmark, and so link it to the next
_VIEW_WIDTHS = np.array([1.2, 0.6, 0.25])  # the whole facade, a part, and a detail
_VIEW_SHARES = [0.6, 0.25, 0.15]
_BOX_NOISE = 0.06  # the mean share of its length that a box loses at each side, where no feature matched
_GREATEST_ZOOM = 4  # between two photos that still match
_CHUNK = 50_000


class City(NamedTuple):
    graph: MatchingGraph
    seeds: np.ndarray  # image ids


class _Photos(NamedTuple):
    """The photos of landmarks. All the other images match nothing."""

    landmark: np.ndarray
    size: np.ndarray  # [n, 2]
    camera: np.ndarray  # [n, 3, 3]: from the wall to pixels
    inverse: np.ndarray
    window: np.ndarray  # [n, 4]: the box on the wall that the photo shows
    look: np.ndarray  # [n, 5]: retrieval finds the photos that are nearest in these


def simulate_city(
    images: int = published.IMAGES, retrieved: int = 30, seed: int = 0, spread: Callable[..., Iterable] = map
) -> City:
    """A city in the paper's proportions, where retrieval proposes `retrieved` photos for each photo of a landmark.

    `spread` is a parallel `map`, and has no effect on the result.
    """
    rng = np.random.default_rng(seed)
    photos = _take_photos(max(2, images * published.CLUSTERED_IMAGES // published.IMAGES), rng)
    count = len(photos.landmark)
    image_ids = np.cumsum(rng.integers(1, 2**62 // images, images))
    nodes = np.sort(rng.choice(images, count, replace=False)).astype(np.int32)
    sizes = np.tile([1024.0, 768.0], (images, 1))
    sizes[nodes] = photos.size

    pairs, a_found_b, b_found_a = _retrieve(photos.look, min(retrieved, count - 1))
    chunks = chunked(pairs, _CHUNK)
    tasks = zip(chunks, rng.spawn(len(chunks)), strict=True)
    columns = [list(column) for column in zip(*spread(partial(_verify, photos), tasks), strict=True)]
    # Popping frees each column's pieces before the next is joined.
    kept, *measures = (np.concatenate(columns.pop(0)) for _ in range(len(columns)))
    a, b = (nodes[ends] for ends in np.divmod(pairs[kept], count))
    graph = MatchingGraph._make([image_ids, sizes, a, b, *measures, a_found_b[kept], b_found_a[kept]])

    # Min-hash collides more often where there are more photos, and thinning the seeds takes some of that back.
    chance = np.bincount(photos.landmark)[photos.landmark] ** -0.5
    seeds = rng.choice(
        nodes, max(2, images * published.SEEDS // published.IMAGES), replace=False, p=chance / chance.sum()
    )
    return City(graph, image_ids[np.sort(seeds)])


def _take_photos(count: int, rng: np.random.Generator) -> _Photos:
    landmarks = count // _PHOTOS_A_LANDMARK + 1
    popularity = rng.permutation(np.arange(1, landmarks + 1) ** -0.7)
    popularity /= popularity.sum()
    starts_street = (np.cumsum(popularity) - popularity > _MAIN_STREET_SHARE) & (rng.random(landmarks) < 0.7)
    middles = np.cumsum(np.where(starts_street, 100, _SPACING))
    view_centres = rng.uniform(-0.5, 0.5, (landmarks, 3, 2)) * np.maximum(1 - _VIEW_WIDTHS, 0)[:, None]

    landmark, view = rng.choice(landmarks, count, p=popularity), rng.choice(3, count, p=_VIEW_SHARES)
    strolls = rng.random(count) < _STROLLING_SHARE
    width = np.where(strolls, 1.2, _VIEW_WIDTHS[view]) * rng.lognormal(0, 0.3, count)
    centre = view_centres[landmark, view] + rng.normal(0, 0.12, (count, 2)) * width[:, None]
    centre[:, 0] = middles[landmark] + np.where(strolls, rng.uniform(-0.6, 0.6, count) * _SPACING, centre[:, 0])
    size = np.where(rng.random((count, 1)) < 0.7, [1024.0, 768.0], [768.0, 1024.0])
    pixels_a_unit = 1024 / width

    roll = rng.normal(0, 0.05, count)
    turned = np.zeros((count, 3, 3))
    turned[:, 0, 0] = turned[:, 1, 1] = np.cos(roll) * pixels_a_unit
    turned[:, 1, 0], turned[:, 0, 1] = np.sin(roll) * pixels_a_unit, -np.sin(roll) * pixels_a_unit
    turned[:, 2, :2], turned[:, 2, 2] = rng.normal(0, 0.15, (count, 2)) / width[:, None], 1  # looking aslant
    camera = _shifts(size / 2) @ turned @ _shifts(-centre)
    half = size / (2 * pixels_a_unit[:, None])
    light = rng.normal(0, 0.5, (count, 2))
    look = np.column_stack([centre * 2, np.log(width), light])
    return _Photos(landmark, size, camera, np.linalg.inv(camera), np.hstack([centre - half, centre + half]), look)


def _shifts(offsets: np.ndarray) -> np.ndarray:
    matrices = np.tile(np.eye(3), (len(offsets), 1, 1))
    matrices[:, :2, 2] = offsets
    return matrices


def _retrieve(look: np.ndarray, retrieved: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Sorted pairs, as a × n + b, and which of the two found the other. Nearness need not be mutual."""
    count = len(look)
    found = KDTree(look).query(look, retrieved + 1)[1][:, 1:]
    asking = np.arange(count)[:, None]
    requests = np.sort(((np.minimum(asking, found) * count + np.maximum(asking, found)) << 1 | (asking > found)), None)
    pairs = requests >> 1
    is_first, is_last = np.diff(pairs, prepend=-1) > 0, np.diff(pairs, append=count**2) > 0
    return pairs[is_first], requests[is_first] & 1 == 0, requests[is_last] & 1 == 1


def _verify(photos: _Photos, task: tuple[np.ndarray, np.random.Generator]) -> tuple[np.ndarray, ...]:
    """Which pairs match, and the inliers, distance, homography and boxes of those."""
    pairs, rng = task
    a, b = np.divmod(pairs, len(photos.size))
    low = np.maximum(photos.window[a, :2], photos.window[b, :2])
    high = np.minimum(photos.window[a, 2:], photos.window[b, 2:])
    margins = rng.exponential(_BOX_NOISE, (2, len(a), 2)) * (high - low)
    shows_both = (high > low).all(axis=1)
    low, high = low + margins[0], high - margins[1]
    box_a, box_b = (_seen_box(photos.camera[end], photos.size[end], low, high) for end in (a, b))
    homography = (photos.camera[b] @ photos.inverse[a]).reshape(-1, 9)
    distance = edge_distances(homography, box_a, box_b, photos.size[a], photos.size[b])
    zoom = np.abs(photos.look[a, 2] - photos.look[b, 2])
    kept = shows_both & (high > low).all(axis=1) & (zoom < np.log(_GREATEST_ZOOM)) & (distance < 0.98)
    inliers = (10 + (1 - distance[kept]) * rng.lognormal(4.5, 0.7, kept.sum())).astype(np.int32)
    return kept, inliers, distance[kept], homography[kept], box_a[kept], box_b[kept]


def _seen_box(camera: np.ndarray, size: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """The box, within the photo, around a rectangle of the wall."""
    x, y = np.stack([low[:, 0], high[:, 0]])[:, None], np.stack([low[:, 1], high[:, 1]])[None]
    across, down, depth = ((row[0] * x + row[1] * y + row[2]).reshape(4, -1) for row in camera.transpose(1, 2, 0))
    across, down = (across / depth).clip(0, size[:, 0]), (down / depth).clip(0, size[:, 1])
    return np.column_stack([across.min(axis=0), down.min(axis=0), across.max(axis=0), down.max(axis=0)])
