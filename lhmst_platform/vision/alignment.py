"""The alignment of two images that best shows one subject, among those that their features suggest."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lhmst_platform.vision.evidence import weigh_inliers, weigh_outliers
from lhmst_platform.vision.homography import A_X, A_Y
from lhmst_platform.vision.odds import Cues, both, subject_odds, surface_odds
from lhmst_platform.vision.photometric import Thumbnail, compare_aligned
from lhmst_platform.vision.poses import UPRIGHT, Pose
from lhmst_platform.vision.spatial_verification import (
    NormalisedFeatures,
    TentativeMatches,
    TwoViewGeometry,
    match_features,
)
from lhmst_platform.vision.vocabulary import Vocabulary

_MOST_ATTEMPTS = 3  # in one pose. A tiled logo fits in several ways.
_HIDING_INLIERS = 20  # a background needs this many to hide the subject: fewer try a second alignment more often
_SURE_SUBJECT = 1.0  # the log-odds from which no second alignment is tried
_HOPELESS, _SURE = -2.0, 1.5  # beyond these log-odds, the alignment with more inliers says more about the pair
_LEAST_VOTES = 3  # for another pose: fewer try it far more often by chance
_INLIERS_A_VOTE = 6  # it is not tried where the upright pose has more


class Image(NamedTuple):
    features: NormalisedFeatures
    thumbnail: Callable[[], Thumbnail]  # half of the pairs never need it


class Alignment(NamedTuple):
    geometry: TwoViewGeometry
    cues: Cues | None = None  # None if it is no more than chance gives
    refusal: str | None = None
    odds: float = -np.inf

    def merit(self) -> tuple[float, bool, int]:
        return min(max(self.odds, _HOPELESS), _SURE), self.cues is not None, self.geometry.inliers.shape[1]


class Aligner(NamedTuple):
    vocabulary: Vocabulary
    least_inliers: int  # below either, the pictures are not compared
    least_evidence: float
    refuse: Callable[[Image, Image, TwoViewGeometry, Cues], str | None]  # why an alignment must not count

    def align(self, a: Image, b: Image) -> Alignment:
        matches, pose, votes = match_features(a.features, b.features)
        best = self._best_in_pose(a, b, matches, UPRIGHT)
        inliers = best.geometry.inliers.shape[1] * (best.refusal is None)
        if votes >= max(_LEAST_VOTES, inliers / _INLIERS_A_VOTE):
            matches = match_features(a.features, b.features.posed(pose, self.vocabulary))[0]
            best = max(best, self._best_in_pose(a, b, matches, pose), key=Alignment.merit)
        return best

    def _best_in_pose(self, a: Image, b: Image, matches: TentativeMatches, pose: Pose) -> Alignment:
        """A watermark or a backdrop often has more inliers than the subject, so the search goes on beside it."""
        found: list[Alignment] = []
        while True:
            geometry = matches.fit()
            found.append(last := self._weighed(a, b, matches, geometry, pose))
            cues = last.cues if len(found) == 1 else None
            may_hide = cues and cues.inliers >= _HIDING_INLIERS and subject_odds(cues) < _SURE_SUBJECT
            if len(found) == _MOST_ATTEMPTS or not (last.refusal or may_hide):
                return max(found, key=Alignment.merit)
            matches = matches.beside(geometry)

    def _weighed(
        self, a: Image, b: Image, matches: TentativeMatches, geometry: TwoViewGeometry, pose: Pose
    ) -> Alignment:
        if geometry.inliers.shape[1] < self.least_inliers:
            return Alignment(geometry)
        outliers = weigh_outliers(geometry.model, matches.columns, matches.mutual)
        geometry, sides = geometry if pose == UPRIGHT else geometry.unposed(pose), (a.features, b.features)
        inliers = weigh_inliers(*geometry, outliers, [side.keypoints for side in sides], [side.size for side in sides])
        if inliers.evidence < self.least_evidence:
            return Alignment(geometry)
        agreement = compare_aligned(a.thumbnail(), b.thumbnail(), geometry.model, geometry.inliers[A_X : A_Y + 1, 0])
        cues = Cues._make((*inliers, *agreement, pose.mirrored))
        if refusal := self.refuse(a, b, geometry, cues):
            return Alignment(geometry, cues, refusal)
        return Alignment(geometry, cues, None, float(both(surface_odds(cues), subject_odds(cues))))
