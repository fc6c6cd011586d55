"""The graph algorithms for a matching graph of one's own, with no photos and no project."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from lhmst_platform.errors import InputError
from lhmst_platform.graph.colmap import PointMatches, reading_colmap
from lhmst_platform.graph.components import component_leaders
from lhmst_platform.graph.growth import Grower
from lhmst_platform.graph.iconoid_shift import find_iconoids
from lhmst_platform.graph.overlap import edge_distances
from lhmst_platform.graph.steps import Stepper
from lhmst_platform.matching.graph import MatchingGraph
from lhmst_platform.settings.schema import TreeSettings
from lhmst_platform.trees.strategies import STRATEGIES
from lhmst_platform.trees.strategy import TreeStrategy

_TOLERANCE = 0.012  # of an inlier, as a share of the root of its image's area


class SpanningTree(NamedTuple):
    """Images in the order in which they joined. A root has the parent -1, and NaN as its edge's distance."""

    images: np.ndarray
    parents: np.ndarray
    distances: np.ndarray  # of the edge to the parent


class Iconoid(NamedTuple):
    image: int
    support: np.ndarray  # the images of its tree, itself first
    seeds: list[int]  # those that led to it


class ImageGraph:
    """Images 0 to n - 1, and the homographies between those that overlap.

    `sizes` is [n, 2]: widths and heights. `pairs` is [m, 2], and `homographies` [m, 3, 3] takes each pair's first image
    to its second. `boxes` is [m, 2, 4]: the left, top, right and bottom of the matched region in either image, by
    default the whole image. A pair whose regions have nothing in common is no edge, and is listed in `dropped`.
    """

    def __init__(
        self,
        sizes: ArrayLike,
        pairs: ArrayLike,
        homographies: ArrayLike,
        boxes: ArrayLike | None = None,
        inliers: ArrayLike | None = None,
        names: Sequence[str] | None = None,
    ) -> None:
        sizes = _numbers(sizes, "sizes", None, 2)
        if not (sizes > 0).all():
            raise InputError("Every width and height must be above 0.")
        pairs = _images(_numbers(pairs, "pairs", None, 2), len(sizes))
        count = len(pairs)
        matrices = _numbers(homographies, "homographies", count, 3, 3)
        whole = np.concatenate([np.zeros((count, 2, 2)), sizes[pairs]], axis=2)
        boxes = whole if boxes is None else _numbers(boxes, "boxes", count, 2, 4)
        inliers = np.zeros(count) if inliers is None else _numbers(inliers, "inliers", count)
        a, b = np.sort(pairs, axis=1).T
        if (a == b).any() or len(np.unique(a.astype(np.int64) * len(sizes) + b)) < count:
            raise InputError("Each pair must be of two different images, and be given once.")

        turned = (pairs[:, 0] > pairs[:, 1]) & (np.linalg.det(matrices) != 0)
        matrices[turned], boxes[turned] = np.linalg.inv(matrices[turned]), boxes[turned, ::-1]
        geometry = matrices.reshape(-1, 9), boxes[:, 0], boxes[:, 1]
        distances = edge_distances(*geometry, sizes[a], sizes[b])
        edges = np.lexsort((b, a))
        both_ways = np.ones((2, count), bool)
        columns = a, b, inliers.astype(np.int32), distances, *geometry, *both_ways
        self.graph = MatchingGraph(np.arange(len(sizes)), sizes, *columns).with_edges(
            edges[~np.isnan(distances[edges])]
        )
        self.dropped = pairs[np.isnan(distances)]
        self.names = list(map(str, range(len(sizes))) if names is None else names)
        self._growers: dict[str | TreeStrategy, Grower] = {}

    @classmethod
    def from_matches(
        cls,
        sizes: ArrayLike,
        matches: Iterable[PointMatches],
        min_inliers: int = 10,
        names: Sequence[str] | None = None,
    ) -> Self:
        """From `(a, b, points_a, points_b)`, with [k, 2] points. A homography is fitted to each by RANSAC."""
        import cv2

        sizes, least = _numbers(sizes, "sizes", None, 2), max(4, min_inliers)
        pairs, homographies, boxes, inliers = [], [], [], []
        for a, b, points_a, points_b in matches:
            in_a = _numbers(points_a, "points_a", None, 2)
            in_b = _numbers(points_b, "points_b", len(in_a), 2)
            if len(in_a) < least:
                continue
            tolerance = _TOLERANCE * sizes[_images(np.array(b), len(sizes))].prod() ** 0.5
            homography, agrees = cv2.findHomography(in_a, in_b, cv2.USAC_DEFAULT, tolerance)
            if homography is not None and agrees.sum() >= least:
                kept = np.array([in_a, in_b])[:, agrees.ravel() > 0]
                pairs.append((a, b))
                homographies.append(homography)
                boxes.append(np.hstack([kept.min(axis=1), kept.max(axis=1)]))
                inliers.append(kept.shape[1])
        return cls(sizes, pairs, homographies, boxes, inliers, names)

    @classmethod
    def from_colmap(cls, database: str | os.PathLike[str], min_inliers: int = 10) -> Self:
        """From the verified matches of a COLMAP database, which is only read. Watermarks are left out."""
        with reading_colmap(Path(database)) as verified:
            return cls.from_matches(verified.sizes, verified.matches, min_inliers, verified.names)

    def tree(self, root: int, strategy: str | TreeStrategy = "lh_mst", radius: float = 0.9) -> SpanningTree:
        """The tree from `root` over the images whose overlap distance to it stays below `radius`."""
        start = int(_images(np.array(root), len(self.names)))
        return self._spanning_tree(*self._grower(strategy).tree(start, _settings(radius).radius)[:3])

    def forest(self, strategy: str | TreeStrategy = "lh_mst") -> SpanningTree:
        """A tree for each component, with no horizon. Images without an edge are left out."""
        return self._spanning_tree(*self._grower(strategy).forest()[:3])

    def single_link(self, threshold: float = 0.9) -> np.ndarray:
        """[n]: the smallest image that edges of at most this distance connect each image to, or -1 if it is alone."""
        close = self.graph.distance <= threshold
        leaders = component_leaders(len(self.names), self.graph.a[close], self.graph.b[close])
        return np.where(np.bincount(leaders)[leaders] > 1, leaders, -1)

    def iconoid_shift(
        self,
        seeds: Iterable[int] | None = None,
        strategy: str | TreeStrategy = "lh_mst",
        radius: float = 0.9,
        weights: str = "flat",
    ) -> list[Iconoid]:
        """The popular views, largest first. Without `seeds`, it starts from as many as it takes to cover the graph."""
        starts = None if seeds is None else _images(np.array(list(seeds)), len(self.names)).tolist()
        search = find_iconoids(Stepper(self.graph, _strategy(strategy), _settings(radius, weights)), starts)
        iconoids: dict[int, Iconoid] = {}
        for seed, image in sorted(search.iconoids.items()):
            iconoids.setdefault(image, Iconoid(image, search.steps[image].members, [])).seeds.append(seed)
        return sorted(iconoids.values(), key=lambda iconoid: (-len(iconoid.support), iconoid.image))

    def _grower(self, strategy: str | TreeStrategy) -> Grower:
        if strategy not in self._growers:
            self._growers[strategy] = Grower(self.graph, _strategy(strategy))
        return self._growers[strategy]

    def _spanning_tree(self, nodes: np.ndarray, parents: np.ndarray, edges: np.ndarray) -> SpanningTree:
        distances = np.full(len(nodes), np.nan)
        distances[parents >= 0] = self.graph.distance[edges[parents >= 0]]
        return SpanningTree(nodes, np.where(parents < 0, -1, nodes[parents]), distances)


def _numbers(values: ArrayLike, name: str, rows: int | None, *shape: int) -> np.ndarray:
    """A checked copy. Each row may also be flat."""
    wanted = [("n" if rows is None else rows), *shape]
    try:
        array = np.array(values, np.float64)
        array = array.reshape(len(array) if rows is None else rows, *shape)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be numbers of the shape [{', '.join(map(str, wanted))}].") from error
    if not np.isfinite(array).all():
        raise InputError(f"{name} holds NaN or infinity.")
    return array


def _images(values: np.ndarray, count: int) -> np.ndarray:
    if values.dtype.kind not in "iuf" or ((values < 0) | (values >= count) | (values % 1 != 0)).any():
        raise InputError(f"An image is named by its row of the sizes: a whole number from 0 to {count - 1}.")
    return values.astype(np.int32)


def _strategy(strategy: str | TreeStrategy) -> TreeStrategy:
    if not isinstance(strategy, str):
        return strategy
    known = {built_in.name: built_in for built_in in STRATEGIES}
    if strategy not in known:
        raise InputError(f"{strategy!r} is no tree strategy. Choose from {', '.join(known)}, or pass an instance.")
    return known[strategy]()


def _settings(radius: float, weights: str = "flat") -> TreeSettings:
    if not 0 < radius <= 1 or weights not in ("flat", "hinge"):
        raise InputError('The radius must be above 0 and at most 1, and the weights "flat" or "hinge".')
    return TreeSettings.model_validate({"radius": radius, "weights": weights})
