"""The cache of verdicts, and what the settings, the corrections and the embedder make of them."""

import time
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from lhmst_platform.execution.helpers import in_helper
from lhmst_platform.execution.run import Run, no_progress
from lhmst_platform.features.embeddings import load_embeddings, paired_cosines
from lhmst_platform.features.parts import FeatureReader
from lhmst_platform.features.project_vocabulary import load_vocabulary
from lhmst_platform.features.stage import features_key
from lhmst_platform.matching.tables import ALIGNMENTS, REVISION, VERDICTS
from lhmst_platform.matching.verifier import Verdicts, Verifier
from lhmst_platform.numerics.arrays import among, positions
from lhmst_platform.settings.schema import WEAKEST_EVIDENCE, WEAKEST_INLIERS, MatchingSettings
from lhmst_platform.storage.arrays import column, table_of
from lhmst_platform.storage.store import fingerprint
from lhmst_platform.storage.tables import EDGES, REFUSED_PAIRS

_TASK_PAIRS = 256
_SAVE_SECONDS = 5.0
_HELPER_PAIRS = 5000  # from here on, freedom from Python's lock repays loading the kernels in each helper

_FEW_INLIERS = "too few inliers"
_LITTLE_EVIDENCE = "the inliers are not distinctive, as on a repeated texture"
_VETOED = "the embedder finds the photos too unlike"
_UNLINKED = "unlinked by a correction"


class Outcomes(NamedTuple):
    evidence: np.ndarray
    is_edge: np.ndarray
    is_weak: np.ndarray  # short of an edge, but better than chance
    is_barred: np.ndarray  # refused for a reason that rules out weaker evidence too


def reaches_edge(settings: MatchingSettings, inliers: np.ndarray, evidence: np.ndarray) -> np.ndarray:
    return (inliers >= settings.min_inliers) & (evidence >= settings.min_evidence)


class VerdictBook:
    """Verdicts on pairs of `image_ids`. A pair's number is `a * len(image_ids) + b`, from its two positions, a < b."""

    def __init__(self, run: Run, image_ids: np.ndarray) -> None:
        self.image_ids, self._run, store = image_ids, run, run.store
        filters = [run.plugins.edge_filter(name) for name in run.settings.matching.edge_filters]
        self._verifier = Verifier(run.directory, FeatureReader.open(store), load_vocabulary(run), filters)
        key = fingerprint(REVISION, features_key(run.settings.features), [edge_filter.key for edge_filter in filters])
        with store.transaction():
            for table in (VERDICTS, ALIGNMENTS):
                if store.key(table.name) != key:
                    store.set_parts(table.name, [], key)
        self._stored = Verdicts(store.read(VERDICTS), store.read(ALIGNMENTS))
        self._numbers = self._numbers_of(self._stored.pairs)
        self.unlinked = self.numbers(*np.reshape(list(run.corrections.unlinked), (-1, 2)).astype(np.int64).T)
        self._embedder, self._embeddings = run.plugins.embedder(), load_embeddings(store)
        self._uses_helpers = False

    def numbers(self, ids_a: np.ndarray, ids_b: np.ndarray) -> np.ndarray:
        """-1 where an image is not among `image_ids`."""
        a, b = positions(self.image_ids, ids_a), positions(self.image_ids, ids_b)
        return np.where((a < 0) | (b < 0), -1, self.pair(a, b))

    def pair(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.minimum(a, b) * len(self.image_ids) + np.maximum(a, b)

    def ends(self, numbers: np.ndarray) -> np.ndarray:
        """Positions, [n, 2]."""
        return np.stack(np.divmod(numbers, max(len(self.image_ids), 1)), axis=1)

    def forget_others(self) -> None:
        """Drop the verdicts on images that are gone."""
        if (self._numbers < 0).any():
            self._stored = Verdicts(*(rows.filter(self._numbers_of(rows) >= 0) for rows in self._stored))
            self._numbers = self._numbers[self._numbers >= 0]
            with self._run.store.transaction():
                for table, rows in zip((VERDICTS, ALIGNMENTS), self._stored, strict=True):
                    self._run.store.write(table, rows, self._run.store.key(table.name) or "")

    def examine(self, numbers: np.ndarray, description: str | None) -> Outcomes:
        """Verify those of the pairs that have no verdict yet. Progress is shown if there is a description."""
        if len(missing := numbers[~among(numbers, self._numbers)]):
            self._verify(self.image_ids[self.ends(missing)], description)
        rows = self._stored.pairs.take(_rows(self._numbers, numbers))
        inliers, evidence = column(rows, "inliers"), column(rows, "evidence")
        is_aligned = (inliers >= WEAKEST_INLIERS) & (evidence >= WEAKEST_EVIDENCE)
        is_barred = _has_reason(rows) | among(numbers, self.unlinked) | is_aligned & self._vetoed(numbers)
        is_edge = reaches_edge(self._run.settings.matching, inliers, evidence) & ~is_barred
        return Outcomes(evidence, is_edge, is_aligned & ~is_edge & ~is_barred, is_barred)

    def edges(self, numbers: np.ndarray, a_found_b: np.ndarray, b_found_a: np.ndarray) -> pa.Table:
        rows = self._stored.alignments.take(_rows(self._numbers_of(self._stored.alignments), numbers))
        inliers = self._stored.pairs["inliers"].take(_rows(self._numbers, numbers))
        geometry = dict(zip(rows.column_names, rows.columns, strict=True))
        return table_of(EDGES.schema, **geometry, inliers=inliers, a_found_b=a_found_b, b_found_a=b_found_a)

    def refusals(self, numbers: np.ndarray) -> pa.Table:
        rows = self._stored.pairs.take(_rows(self._numbers, numbers))
        inliers, settings = column(rows, "inliers"), self._run.settings.matching
        causes = {
            _UNLINKED: among(numbers, self.unlinked),
            None: _has_reason(rows),
            _FEW_INLIERS: inliers < settings.min_inliers,
            _LITTLE_EVIDENCE: column(rows, "evidence") < settings.min_evidence,
            _VETOED: np.ones(len(rows), bool),
        }
        cause = np.argmax(list(causes.values()), axis=0)
        wordings = pa.chunked_array([pa.array(list(causes), pa.string()), *rows["reason"].chunks])
        reasons = wordings.take(np.where(cause == list(causes).index(None), len(causes) + np.arange(len(rows)), cause))
        return table_of(
            REFUSED_PAIRS.schema, image_a=rows["image_a"], image_b=rows["image_b"], inliers=inliers, reason=reasons
        )

    def _vetoed(self, numbers: np.ndarray) -> np.ndarray:
        if self._embedder is None or self._embeddings is None:
            return np.zeros(len(numbers), bool)
        ids, vectors = self._embeddings
        ends = positions(ids, self.image_ids)[self.ends(numbers)]
        is_known = (ends >= 0).all(axis=1)
        is_known[is_known] = np.count_nonzero(vectors, axis=1)[ends[is_known]].all(axis=1)
        pieces = np.array_split(ends[is_known], len(ends) // 65_536 + 1)
        cosines = np.concatenate([paired_cosines(vectors[piece[:, 0]], vectors[piece[:, 1]]) for piece in pieces])
        is_known[is_known] = cosines < self._embedder.veto_below
        return is_known

    def _verify(self, pairs: np.ndarray, description: str | None) -> None:
        run, reader = self._run, self._verifier.reader
        chunks = np.array_split(pairs, min(len(pairs), max(run.workers, -(-len(pairs) // _TASK_PAIRS))))
        tasks = ((self._verifier._replace(reader=reader.only(chunk)), chunk) for chunk in chunks)
        self._uses_helpers |= run.workers > 1 and len(pairs) >= _HELPER_PAIRS
        work = partial(_verify_task, self._uses_helpers)
        unsaved, saved_at = [], time.monotonic()
        with (run.progress if description else no_progress)(description or "", len(pairs)) as advance:
            for chunk, verdicts in zip(chunks, run.map(work, tasks), strict=True):
                unsaved.append(verdicts)
                if chunk is chunks[-1] or time.monotonic() > saved_at + _SAVE_SECONDS:
                    self._save(_joined(unsaved))
                    unsaved, saved_at = [], time.monotonic()
                advance(len(chunk))

    def _save(self, fresh: Verdicts) -> None:
        with self._run.store.transaction():
            self._run.store.append(VERDICTS, fresh.pairs)
            self._run.store.append(ALIGNMENTS, fresh.alignments)
        self._run.counters["pairs_verified"] += len(fresh.pairs)
        self._stored = _joined([self._stored, fresh])
        self._numbers = np.concatenate([self._numbers, self._numbers_of(fresh.pairs)])

    def _numbers_of(self, rows: pa.Table) -> np.ndarray:
        return self.numbers(column(rows, "image_a"), column(rows, "image_b"))


def _verify_task(uses_helper: bool, task: tuple[Verifier, np.ndarray]) -> Verdicts:
    verifier, pairs = task
    return in_helper(verifier.verify, pairs) if uses_helper else verifier.verify(pairs)


def _joined(pieces: list[Verdicts]) -> Verdicts:
    return Verdicts(*map(pa.concat_tables, zip(*pieces, strict=True)))


def _rows(stored: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    # The stored numbers are a few sorted runs, which a stable sort merges in linear time.
    order = np.argsort(stored, kind="stable")
    return order[np.searchsorted(stored[order], wanted)]


def _has_reason(rows: pa.Table) -> np.ndarray:
    return np.array(rows["reason"].is_valid(), bool)
