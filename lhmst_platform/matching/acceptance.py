"""The one rule by which a verified pair becomes an edge, in a sync and in `lhmst find` alike."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from lhmst_platform.features.embeddings import paired_cosines
from lhmst_platform.plugins.base import Embedder
from lhmst_platform.settings.schema import WEAKEST_EVIDENCE, WEAKEST_INLIERS, MatchingSettings
from lhmst_platform.storage.arrays import column

_FEW_INLIERS = "too few inliers"
_LITTLE_EVIDENCE = "the inliers are not distinctive, as on a repeated texture"
_VETOED = "the embedder finds the photos too unlike"
_UNLINKED = "unlinked by a correction"


class Outcomes(NamedTuple):
    evidence: np.ndarray
    is_edge: np.ndarray
    is_weak: np.ndarray  # short of an edge, but better than chance
    is_barred: np.ndarray  # refused for a reason that rules out weaker evidence too


def accept(settings: MatchingSettings, verdicts: pa.Table, is_vetoed: np.ndarray, is_unlinked: np.ndarray) -> Outcomes:
    """For rows of VERDICTS."""
    inliers, evidence = column(verdicts, "inliers"), column(verdicts, "evidence")
    is_verified = (inliers >= WEAKEST_INLIERS) & (evidence >= WEAKEST_EVIDENCE)
    is_barred = _has_reason(verdicts) | is_unlinked | is_verified & is_vetoed
    is_edge = (inliers >= settings.min_inliers) & (evidence >= settings.min_evidence) & ~is_barred
    return Outcomes(evidence, is_edge, is_verified & ~is_edge & ~is_barred, is_barred)


def vetoes(embedder: Embedder, vectors_a: np.ndarray, vectors_b: np.ndarray) -> np.ndarray:
    """For pairs of int8 vectors. A zero vector is that of a file that could not be read, and vetoes nothing."""
    is_known = vectors_a.any(axis=1) & vectors_b.any(axis=1)
    return is_known & (paired_cosines(vectors_a, vectors_b) < embedder.veto_below)


def reasons_against(settings: MatchingSettings, verdicts: pa.Table, is_unlinked: np.ndarray) -> pa.ChunkedArray:
    """For rows of VERDICTS that `accept` makes no edge."""
    causes = {
        _UNLINKED: is_unlinked,
        None: _has_reason(verdicts),
        _FEW_INLIERS: column(verdicts, "inliers") < settings.min_inliers,
        _LITTLE_EVIDENCE: column(verdicts, "evidence") < settings.min_evidence,
        _VETOED: np.ones(len(verdicts), bool),
    }
    cause = np.argmax(list(causes.values()), axis=0)
    wordings = pa.chunked_array([pa.array(list(causes), pa.string()), *verdicts["reason"].chunks])
    return wordings.take(np.where(cause == list(causes).index(None), len(causes) + np.arange(len(verdicts)), cause))


def _has_reason(verdicts: pa.Table) -> np.ndarray:
    return np.array(verdicts["reason"].is_valid(), bool)
