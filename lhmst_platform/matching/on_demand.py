"""Edges on demand, for growing a tree in a collection that has no matching graph yet."""

import numpy as np
import pyarrow as pa

from lhmst_platform.execution.run import Run
from lhmst_platform.matching.neighbour_lists import nearest, ordered
from lhmst_platform.matching.retrieval import update_index
from lhmst_platform.matching.verdict_cache import VerdictCache
from lhmst_platform.storage.arrays import column
from lhmst_platform.storage.tables import IMAGES


class OnDemandMatcher:
    """Needs the features stage alone. Its verdicts are cached, so a later sync does not repeat them."""

    def __init__(self, run: Run) -> None:
        self._run, self._image_ids = run, column(run.store.read(IMAGES), "image_id")
        self._similarity = update_index(run, self._image_ids)
        self._verdicts = VerdictCache(run, self._image_ids)

    def edges_of(self, image_id: int) -> pa.Table:
        """Rows of EDGES: those of the image's own candidates that verify."""
        unreachable_floors = np.full(len(self._image_ids), np.inf, np.float32)
        found = ordered(nearest(self._similarity, self._image_ids, unreachable_floors, np.array([image_id])))
        self._run.counters["images_queried"] += 1
        others = np.sort(found.neighbour_id[: self._run.settings.matching.candidates])
        pairs = self._verdicts.numbers(np.full(len(others), image_id), others)
        is_edge = self._verdicts.examine(pairs, None).is_edge
        return self._verdicts.edges(pairs[is_edge], others[is_edge] > image_id, others[is_edge] < image_id)
