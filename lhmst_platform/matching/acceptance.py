"""The one rule by which a verified pair becomes an edge, in a sync and in `lhmst find` alike."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from lhmst_platform.features.embeddings import paired_cosines
from lhmst_platform.settings.schema import MatchingSettings
from lhmst_platform.storage.arrays import column
from lhmst_platform.vision.odds import Cues, both, subject_odds, surface_odds

_FEW_INLIERS = "too few inliers"
_LITTLE_EVIDENCE = "the inliers are not distinctive, as on a repeated texture"
_DISAGREEING = "the pictures disagree around the inliers"
_VETOED = "the embedder finds the photos too unlike"
_UNLINKED = "unlinked by a correction"

# Log-odds. Lower ones admit more faint views as edges, and more shared letters and windows.
_LEAST_SURFACE_ODDS = 0.0
_LEAST_ODDS = -1.0
_WHOLE_AGREEMENT = 0.45  # from here on the scene is the same, whatever stands in its middle


class Outcomes(NamedTuple):
    odds: np.ndarray  # the log-odds of one subject, by the pair alone; -inf without an alignment that counts
    is_edge: np.ndarray
    is_weak: np.ndarray  # short of an edge, but better than chance
    is_barred: np.ndarray  # refused for a reason that rules out weaker evidence too


def cues_of(verdicts: pa.Table) -> Cues:
    return Cues(*column(verdicts, "cues").T.astype(np.float64))


def accept(settings: MatchingSettings, verdicts: pa.Table, is_vetoed: np.ndarray, is_unlinked: np.ndarray) -> Outcomes:
    """For rows of VERDICTS."""
    cues = cues_of(verdicts)
    is_barred = _has_reason(verdicts) | is_unlinked | (cues.inliers > 0) & is_vetoed
    odds, is_convincing = _weigh(cues)
    is_edge = _has_enough(settings, cues) & is_convincing
    return Outcomes(odds, is_edge & ~is_barred, (cues.inliers > 0) & ~is_edge & ~is_barred, is_barred)


def share_a_surface(settings: MatchingSettings, verdicts: pa.Table) -> np.ndarray:
    """As an edge does, be that surface the photos' subject or not. For rows of VERDICTS that have a geometry."""
    cues = cues_of(verdicts)
    return _has_enough(settings, cues) & (surface_odds(cues) >= _LEAST_SURFACE_ODDS)


def _has_enough(settings: MatchingSettings, cues: Cues) -> np.ndarray:
    return (cues.inliers >= settings.min_inliers) & (cues.evidence >= settings.min_evidence)


def _weigh(cues: Cues) -> tuple[np.ndarray, np.ndarray]:
    odds, is_convincing = np.full(len(cues.inliers), -np.inf), cues.inliers > 0
    aligned = Cues(*(values[is_convincing] for values in cues))
    surface = surface_odds(aligned)
    odds[is_convincing] = both(surface, subject_odds(aligned))
    is_convincing[is_convincing] = surface >= _LEAST_SURFACE_ODDS
    return odds, is_convincing & ((odds >= _LEAST_ODDS) | (cues.overall >= _WHOLE_AGREEMENT))


def known_cosines(vectors_a: np.ndarray, vectors_b: np.ndarray) -> np.ndarray:
    """For pairs of int8 vectors. A zero vector is that of a file that could not be read, and gives NaN."""
    return np.where(vectors_a.any(axis=1) & vectors_b.any(axis=1), paired_cosines(vectors_a, vectors_b), np.nan)


def reasons_against(settings: MatchingSettings, verdicts: pa.Table, is_unlinked: np.ndarray) -> pa.ChunkedArray:
    """For rows of VERDICTS that `accept` makes no edge."""
    cues = cues_of(verdicts)
    causes = {
        _UNLINKED: is_unlinked,
        None: _has_reason(verdicts),
        _FEW_INLIERS: column(verdicts, "inliers") < settings.min_inliers,
        _LITTLE_EVIDENCE: cues.evidence < settings.min_evidence,
        _DISAGREEING: ~_weigh(cues)[1],
        _VETOED: np.ones(len(verdicts), bool),
    }
    cause = np.argmax(list(causes.values()), axis=0)
    wordings = pa.chunked_array([pa.array(list(causes), pa.string()), *verdicts["reason"].chunks])
    return wordings.take(np.where(cause == list(causes).index(None), len(causes) + np.arange(len(verdicts)), cause))


def _has_reason(verdicts: pa.Table) -> np.ndarray:
    return np.array(verdicts["reason"].is_valid(), bool)
