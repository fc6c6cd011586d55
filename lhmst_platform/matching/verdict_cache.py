"""The cache of verdicts on pairs of images, which verifies those that it lacks."""

from functools import partial

import numpy as np
import pyarrow as pa

from lhmst_platform.execution.checkpoints import save_as_you_go
from lhmst_platform.execution.helpers import in_helper
from lhmst_platform.execution.run import Run
from lhmst_platform.features.embeddings import load_embeddings
from lhmst_platform.features.parts import FeatureReader
from lhmst_platform.features.project_vocabulary import load_vocabulary
from lhmst_platform.features.stage import features_key
from lhmst_platform.graph.agglomeration import Need, agglomerate
from lhmst_platform.graph.neighbourhoods import neighbourhoods
from lhmst_platform.matching.acceptance import Outcomes, accept, cues_of, known_cosines, reasons_against
from lhmst_platform.matching.neighbour_lists import Entries, ordered
from lhmst_platform.matching.tables import GEOMETRIES, REVISION, VERDICTS
from lhmst_platform.matching.verifier import Verdicts, Verifier
from lhmst_platform.numerics.arrays import among, chunked, distinct, positions
from lhmst_platform.storage.arrays import column, table_of
from lhmst_platform.storage.store import fingerprint
from lhmst_platform.storage.tables import EDGES, REFUSED_PAIRS
from lhmst_platform.vision.odds import Cues

_TASK_PAIRS = 384
_COSINE_PAIRS = 65_536  # at a time, which bounds the memory
_TASK_NEED = Need(0.1, 1.4, 0.5, 0)  # gives groups of a few dozen images
_HELPER_PAIRS = 5000  # from here on, freedom from the GIL repays loading the kernels in each helper


class VerdictCache:
    """Verdicts on pairs of `image_ids`. A pair's number is `a * len(image_ids) + b`, from its two positions, a < b."""

    def __init__(self, run: Run, image_ids: np.ndarray) -> None:
        self.image_ids, self._run, store = image_ids, run, run.store
        filters = [run.plugins.edge_filter(name) for name in run.settings.matching.edge_filters]
        self._verifier = Verifier(run.directory, FeatureReader.open(store), load_vocabulary(run), filters)
        key = fingerprint(REVISION, features_key(run.settings.features), [edge_filter.key for edge_filter in filters])
        with store.transaction():
            for table in (VERDICTS, GEOMETRIES):
                if store.key(table.name) != key:
                    store.set_parts(table.name, [], key)
        self._stored = Verdicts(store.read(VERDICTS), store.read(GEOMETRIES))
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

    def partners(self, numbers: np.ndarray, evidence: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each pair from both its ends, as (image, partner, evidence), by image and then from the best partner down."""
        ends, evidence = self.ends(numbers), np.tile(evidence, 2)
        return ordered(Entries(ends.T.ravel(), ends[:, ::-1].T.ravel(), evidence))

    def forget_others(self) -> None:
        """Drop the verdicts on images that are gone."""
        if (self._numbers < 0).any():
            self._stored = Verdicts(*(rows.filter(self._numbers_of(rows) >= 0) for rows in self._stored))
            self._numbers = self._numbers[self._numbers >= 0]
            with self._run.store.transaction():
                for table, rows in zip((VERDICTS, GEOMETRIES), self._stored, strict=True):
                    self._run.store.write(table, rows, self._run.store.key(table.name) or "")

    def examine(self, numbers: np.ndarray, description: str | None) -> Outcomes:
        """Verify those of the pairs that have no verdict yet. Progress is shown if there is a description."""
        if len(missing := numbers[~among(numbers, self._numbers)]):
            self._verify(self.image_ids[_by_neighbourhood(self.ends(missing))], description)
        rows = self._stored.pairs.take(_rows(self._numbers, numbers))
        return accept(self._run.settings.matching, rows, self._vetoed(numbers), among(numbers, self.unlinked))

    def edges(self, numbers: np.ndarray, a_found_b: np.ndarray, b_found_a: np.ndarray) -> pa.Table:
        rows = self.geometries(numbers)
        inliers = self._stored.pairs["inliers"].take(_rows(self._numbers, numbers))
        geometry = dict(zip(rows.column_names, rows.columns, strict=True))
        return table_of(EDGES.schema, **geometry, inliers=inliers, a_found_b=a_found_b, b_found_a=b_found_a)

    def refusals(self, numbers: np.ndarray) -> pa.Table:
        rows = self._stored.pairs.take(_rows(self._numbers, numbers))
        reasons = reasons_against(self._run.settings.matching, rows, among(numbers, self.unlinked))
        return rows.drop_columns("reason").append_column("reason", reasons).select(REFUSED_PAIRS.schema.names)

    def cues(self, numbers: np.ndarray) -> Cues:
        return cues_of(self._stored.pairs.take(_rows(self._numbers, numbers)))

    def geometries(self, numbers: np.ndarray) -> pa.Table:
        return self._stored.geometries.take(_rows(self._numbers_of(self._stored.geometries), numbers))

    def cosines(self, numbers: np.ndarray) -> np.ndarray:
        """NaN without an embedder, and where a file could not be read for it."""
        found = np.full(len(numbers), np.nan)
        if self._embeddings is not None:
            ids, vectors = self._embeddings
            ends = positions(ids, self.image_ids)[self.ends(numbers)]
            for rows in chunked(np.flatnonzero((ends >= 0).all(axis=1)), _COSINE_PAIRS):
                found[rows] = known_cosines(vectors[ends[rows, 0]], vectors[ends[rows, 1]])
        return found

    def _vetoed(self, numbers: np.ndarray) -> np.ndarray:
        return self.cosines(numbers) < self._embedder.veto_below if self._embedder else np.zeros(len(numbers), bool)

    def _verify(self, pairs: np.ndarray, description: str | None) -> None:
        run, reader = self._run, self._verifier.reader
        chunks = np.array_split(pairs, min(len(pairs), max(run.workers, -(-len(pairs) // _TASK_PAIRS))))
        tasks = ((self._verifier._replace(reader=reader.only(chunk)), chunk) for chunk in chunks)
        self._uses_helpers |= run.workers > 1 and len(pairs) >= _HELPER_PAIRS
        results = run.map(partial(_verify_task, self._uses_helpers), tasks)
        save_as_you_go(run, description, len(pairs), results, self._save, lambda verdicts: len(verdicts.pairs))

    def _save(self, pieces: list[Verdicts]) -> None:
        fresh = _joined(pieces)
        with self._run.store.transaction():
            self._run.store.append(VERDICTS, fresh.pairs)
            self._run.store.append(GEOMETRIES, fresh.geometries)
        self._run.counters["pairs_verified"] += len(fresh.pairs)
        self._stored = _joined([self._stored, fresh])
        self._numbers = np.concatenate([self._numbers, self._numbers_of(fresh.pairs)])

    def _numbers_of(self, rows: pa.Table) -> np.ndarray:
        return self.numbers(column(rows, "image_a"), column(rows, "image_b"))


def _by_neighbourhood(ends: np.ndarray) -> np.ndarray:
    """The pairs [n, 2] in an order that gives a task few images to load. No verdict depends on it."""
    nodes = distinct(ends)
    a, b = np.searchsorted(nodes, ends[:, 0]), np.searchsorted(nodes, ends[:, 1])
    shared = neighbourhoods(len(nodes), a, b, np.ones(len(a))).shared
    no_pairs = np.empty((0, 2), np.int64)
    groups = agglomerate(
        np.arange(len(nodes)), np.ones(len(nodes), bool), a, b, shared / (shared + 2), a < 0, no_pairs, _TASK_NEED
    )
    return ends[np.lexsort((np.maximum(groups[a], groups[b]), np.minimum(groups[a], groups[b])))]


def _verify_task(uses_helper: bool, task: tuple[Verifier, np.ndarray]) -> Verdicts:
    verifier, pairs = task
    return in_helper(verifier.verify, pairs) if uses_helper else verifier.verify(pairs)


def _joined(pieces: list[Verdicts]) -> Verdicts:
    return Verdicts(*map(pa.concat_tables, zip(*pieces, strict=True)))


def _rows(stored: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    # The stored numbers are a few sorted runs, which a stable sort merges in linear time.
    order = np.argsort(stored, kind="stable")
    return order[np.searchsorted(stored[order], wanted)]
