"""The verdict on a pair of images. It depends on those two images alone, so it can be cached."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import pyarrow as pa

from lhmst_platform.errors import LhmstError
from lhmst_platform.features.parts import FeatureReader
from lhmst_platform.graph.overlap import edge_distances
from lhmst_platform.matching.tables import GEOMETRIES, VERDICTS
from lhmst_platform.numerics.arrays import distinct
from lhmst_platform.plugins.base import EdgeFilter, Match
from lhmst_platform.settings.schema import WEAKEST_EVIDENCE, WEAKEST_INLIERS
from lhmst_platform.storage.arrays import table_of
from lhmst_platform.storage.folders import thumbnail_path
from lhmst_platform.vision.spatial_verification import (
    NormalisedFeatures,
    TwoViewGeometry,
    beside,
    normalise,
    verify_spatially,
)
from lhmst_platform.vision.vocabulary import Vocabulary

_SECOND_EVIDENCE = 2.7  # more than a first geometry needs, since scraps of an overlay are left


class _Attempt(NamedTuple):
    geometry: TwoViewGeometry
    match: Match | None  # if it is strong enough, and no filter refuses it
    reason: str | None


class Verdicts(NamedTuple):
    pairs: pa.Table  # rows of VERDICTS
    geometries: pa.Table  # rows of GEOMETRIES


class Verifier(NamedTuple):
    project_dir: Path
    reader: FeatureReader
    vocabulary: Vocabulary
    filters: Sequence[EdgeFilter]

    def verify(self, pairs: np.ndarray) -> Verdicts:
        """`pairs` is [n, 2] image ids, the smaller first."""
        return self.judge(pairs, self.load(distinct(pairs)), cache(self.grey))

    def load(self, image_ids: np.ndarray) -> dict[int, NormalisedFeatures]:
        features, sizes = self.reader.load(image_ids), self.reader.sizes_of(image_ids).tolist()
        return {
            image_id: normalise(features.of(row), width, height, self.vocabulary)
            for row, (image_id, (width, height)) in enumerate(zip(image_ids.tolist(), sizes, strict=True))
        }

    def grey(self, image_id: int) -> np.ndarray:
        return grey_picture(thumbnail_path(self.project_dir, image_id).read_bytes())

    def judge(
        self, pairs: np.ndarray, normalised: dict[int, NormalisedFeatures], grey: Callable[[int], np.ndarray]
    ) -> Verdicts:
        inliers, evidence = np.zeros(len(pairs), np.int32), np.zeros(len(pairs), np.float32)
        reasons: list[str | None] = [None] * len(pairs)
        passed: dict[int, Match] = {}
        for row, (a, b) in enumerate(pairs.tolist()):
            geometry, match, reasons[row] = self._best(normalised[a], normalised[b], partial(grey, a), partial(grey, b))
            inliers[row], evidence[row] = geometry.inliers.shape[1], geometry.evidence
            if match is not None:
                passed[row] = match

        rows = np.fromiter(passed, np.intp)
        homographies = np.reshape([match.homography for match in passed.values()], (-1, 9))
        boxes_a = np.reshape([_box(match.points_a) for match in passed.values()], (-1, 4))
        boxes_b = np.reshape([_box(match.points_b) for match in passed.values()], (-1, 4))
        sizes = np.reshape([(match.size_a, match.size_b) for match in passed.values()], (-1, 2, 2))
        distances = edge_distances(homographies, boxes_a, boxes_b, sizes[:, 0], sizes[:, 1])
        for row in rows[np.isnan(distances)]:
            reasons[row] = "the homography mirrors or folds the matched region"
        image_a, image_b = pairs.T
        return Verdicts(
            table_of(
                VERDICTS.schema, image_a=image_a, image_b=image_b, inliers=inliers, evidence=evidence, reason=reasons
            ),
            table_of(
                GEOMETRIES.schema,
                image_a=image_a[rows],
                image_b=image_b[rows],
                distance=distances,
                homography=homographies,
                box_a=boxes_a,
                box_b=boxes_b,
            ).filter(~np.isnan(distances)),
        )

    def _best(self, a: NormalisedFeatures, b: NormalisedFeatures, *pictures: Callable[[], np.ndarray]) -> _Attempt:
        """A refused geometry may hide a true one, as a shared watermark does, so a second is sought beside it."""
        first = self._attempt(a, b, pictures, WEAKEST_EVIDENCE)
        if first.reason is None:
            return first
        second = self._attempt(*beside(first.geometry, a, b), pictures, _SECOND_EVIDENCE)
        return first if second.match is None else second

    def _attempt(
        self,
        a: NormalisedFeatures,
        b: NormalisedFeatures,
        pictures: Sequence[Callable[[], np.ndarray]],
        least_evidence: float,
    ) -> _Attempt:
        geometry = verify_spatially(a, b, WEAKEST_INLIERS)
        if geometry.inliers.shape[1] < WEAKEST_INLIERS or geometry.evidence < least_evidence:
            return _Attempt(geometry, None, None)
        match = Match(*geometry.in_pixels(a, b), a.size, b.size, *pictures)
        reason = self._refusal(match)
        return _Attempt(geometry, None if reason else match, reason)

    def _refusal(self, match: Match) -> str | None:
        for edge_filter in self.filters:
            with edge_filter.blamed():
                if reason := edge_filter.refuse(match):
                    return f"{edge_filter.name}: {reason}"
        return None


def grey_picture(thumbnail: bytes) -> np.ndarray:
    picture = cv2.imdecode(np.frombuffer(thumbnail, np.uint8), cv2.IMREAD_REDUCED_GRAYSCALE_2) if thumbnail else None
    if picture is None:
        raise LhmstError("A thumbnail is damaged. Delete the project's gallery folder, and the next sync remakes it.")
    return picture


def _box(points: np.ndarray) -> np.ndarray:
    return np.concatenate([points.min(axis=0), points.max(axis=0)]).astype(np.float32).astype(np.float64)
