"""From the cues of one alignment to two log-odds: that it is no accident, and that it shows the photos' subject."""

from typing import Any, NamedTuple

import numpy as np


class Cues(NamedTuple):
    """The fields of an InlierEvidence and of an Agreement. Each is one number, or an array with one for each pair."""

    inliers: Any
    evidence: Any
    near_misses: Any
    strays: Any
    centrality: Any
    warp: Any
    in_place: Any
    agreement: Any
    overall: Any
    attainable: Any
    conflict: Any
    texture: Any
    colour_agreement: Any
    colour_conflict: Any
    middle_change: Any
    is_mirrored: Any


class CueWeights(NamedTuple):
    """Log-odds for each unit of a cue, or of its logarithm. Raising one trades that error for missed photos."""

    surface: float = 0.8  # of a middling alignment of 20 inliers
    inliers: float = 1.9
    evidence: float = 0.65  # against repeated textures and single letters
    strays: float = 3.5  # against text, whose letters match all over the page
    agreement: float = 4.5  # against a shared window or picture frame
    texture: float = 1.2  # against plain pictures, whose few lines fit anything
    colour_agreement: float = 2.7  # against things of one shape; it costs night views
    colour_conflict: float = 0.6
    mirrored: float = 2.0  # against symmetric lookalikes

    subject: float = 2.65  # of the same alignment
    centrality: float = 2.3  # against backgrounds; it costs subjects at the side
    conflict: float = 12.5  # against backgrounds; it costs scenes whose foreground moves
    shortfall: float = 3.0  # the same, where part of the pictures agrees very well
    middle_change: float = 4.0  # against another thing on the same spot
    near_misses: float = 0.55  # for things with depth, which no homography fits
    pasted: float = 4.8  # against overlays, padding and backdrops; it costs fixed cameras


CUE_WEIGHTS = CueWeights()

_CHANCE_STRAYS = 8.0  # photos of anything have about this many
_PASTED_WARP = 0.037  # a smaller warp is ever more suspect
_COPY_AGREEMENT = 0.7  # what is pasted should agree this well


def surface_odds(cues: Cues, weights: CueWeights = CUE_WEIGHTS) -> Any:
    return (
        weights.surface
        + weights.inliers * np.log(cues.inliers / 20)
        + weights.evidence * np.log(cues.evidence / 2.7)
        - weights.strays * np.log(np.maximum(cues.strays / _CHANCE_STRAYS, 1))
        + weights.agreement * (cues.agreement - 0.2)
        + weights.texture * (cues.texture - 0.9)
        + weights.colour_agreement * (cues.colour_agreement - 0.2)
        - weights.colour_conflict * np.log((cues.colour_conflict + 0.05) / 0.27)
        - weights.mirrored * cues.is_mirrored
    )


def subject_odds(cues: Cues, weights: CueWeights = CUE_WEIGHTS) -> Any:
    pasting = np.minimum(np.maximum(np.log(_PASTED_WARP / (cues.warp + 1e-4)), 0), 1.5) + cues.in_place
    return (
        weights.subject
        + weights.centrality * np.log(cues.centrality + 0.02)
        - weights.conflict * (cues.conflict - 0.15)
        - weights.shortfall * (np.maximum(cues.attainable**2 - cues.agreement, 0) - 0.15)
        - weights.middle_change * cues.middle_change
        + weights.near_misses * np.log(cues.near_misses + 0.3)
        - weights.pasted * pasting * np.maximum(_COPY_AGREEMENT - cues.agreement, 0)
    )


def both(first: Any, second: Any) -> Any:
    """The log-odds that two independent things are true."""
    return -np.logaddexp(np.logaddexp(-first, -second), -first - second)


def probability(odds: Any) -> Any:
    return np.exp(-np.logaddexp(0, -odds))
