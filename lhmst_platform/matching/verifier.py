"""The verdict on a pair of images. It depends on those two images alone, so it can be cached."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from lhmst_platform.features.parts import FeatureReader
from lhmst_platform.graph.overlap import edge_distances
from lhmst_platform.matching.tables import GEOMETRIES, VERDICTS
from lhmst_platform.numerics.arrays import distinct
from lhmst_platform.plugins.base import EdgeFilter, Match
from lhmst_platform.settings.schema import WEAKEST_EVIDENCE, WEAKEST_INLIERS
from lhmst_platform.storage.arrays import table_of
from lhmst_platform.storage.folders import thumbnail_path
from lhmst_platform.vision.alignment import Aligner, Image
from lhmst_platform.vision.odds import Cues
from lhmst_platform.vision.photometric import Thumbnail
from lhmst_platform.vision.spatial_verification import NormalisedFeatures, TwoViewGeometry, normalise
from lhmst_platform.vision.vocabulary import Vocabulary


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
        return self.judge(pairs, self.load(distinct(pairs)), cache(self.thumbnail))

    def load(self, image_ids: np.ndarray) -> dict[int, NormalisedFeatures]:
        features, sizes = self.reader.load(image_ids), self.reader.sizes_of(image_ids).tolist()
        return {
            image_id: normalise(features.of(row), width, height, self.vocabulary)
            for row, (image_id, (width, height)) in enumerate(zip(image_ids.tolist(), sizes, strict=True))
        }

    def thumbnail(self, image_id: int) -> Thumbnail:
        return Thumbnail(thumbnail_path(self.project_dir, image_id).read_bytes())

    def judge(
        self, pairs: np.ndarray, normalised: dict[int, NormalisedFeatures], thumbnail: Callable[[int], Thumbnail]
    ) -> Verdicts:
        inliers, cues = np.zeros(len(pairs), np.int32), np.zeros((len(pairs), len(Cues._fields)), np.float32)
        reasons: list[str | None] = [None] * len(pairs)
        passed: dict[int, Match] = {}
        aligner = Aligner(self.vocabulary, WEAKEST_INLIERS, WEAKEST_EVIDENCE, self._refusal)
        for row, pair in enumerate(pairs.tolist()):
            a, b = (Image(normalised[image_id], partial(thumbnail, image_id)) for image_id in pair)
            geometry, its_cues, reasons[row], _ = aligner.align(a, b)
            inliers[row] = geometry.inliers.shape[1]
            if its_cues and not reasons[row]:
                cues[row], passed[row] = its_cues, _match(a, b, geometry, its_cues)

        rows = np.fromiter(passed, np.intp)
        homographies = np.reshape([match.homography for match in passed.values()], (-1, 9))
        boxes_a = np.reshape([_box(match.points_a) for match in passed.values()], (-1, 4))
        boxes_b = np.reshape([_box(match.points_b) for match in passed.values()], (-1, 4))
        sizes = np.reshape([(match.size_a, match.size_b) for match in passed.values()], (-1, 2, 2))
        distances = edge_distances(homographies, boxes_a, boxes_b, sizes[:, 0], sizes[:, 1])
        for row in rows[np.isnan(distances)]:
            reasons[row] = "the homography folds the matched region"
        image_a, image_b = pairs.T
        return Verdicts(
            table_of(VERDICTS.schema, image_a=image_a, image_b=image_b, inliers=inliers, cues=cues, reason=reasons),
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

    def _refusal(self, a: Image, b: Image, geometry: TwoViewGeometry, cues: Cues) -> str | None:
        match = _match(a, b, geometry, cues)
        for edge_filter in self.filters:
            with edge_filter.blamed():
                if reason := edge_filter.refuse(match):
                    return f"{edge_filter.name}: {reason}"
        return None


def _match(a: Image, b: Image, geometry: TwoViewGeometry, cues: Cues) -> Match:
    pictures = lambda: a.thumbnail().grey(), lambda: b.thumbnail().grey()
    return Match(*geometry.in_pixels(a.features, b.features), a.features.size, b.features.size, *pictures, cues)


def _box(points: np.ndarray) -> np.ndarray:
    return np.concatenate([points.min(axis=0), points.max(axis=0)]).astype(np.float32).astype(np.float64)
