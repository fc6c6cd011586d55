"""What a clusterer reads."""

from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa

from lhmst_platform.clusters.object_links import KINDS, Links
from lhmst_platform.execution.run import Run
from lhmst_platform.features.embeddings import EMBEDDINGS, load_embeddings
from lhmst_platform.features.stage import features_key
from lhmst_platform.matching.graph import MatchingGraph
from lhmst_platform.matching.stored_graph import load_graph
from lhmst_platform.numerics.arrays import among
from lhmst_platform.storage.arrays import column
from lhmst_platform.storage.tables import EDGES, FOREST, IMAGES, LINKS, NEIGHBOURS
from lhmst_platform.trees.stage import SHIFTS, Shifts, load_shifts

if TYPE_CHECKING:
    from lhmst_platform.features.parts import FeatureReader
    from lhmst_platform.vision.vocabulary import Vocabulary


class Forest(NamedTuple):
    """A value for each node. A root has the parent -1 and the distance 0."""

    parent: np.ndarray
    distance: np.ndarray


class Neighbours(NamedTuple):
    """Each node's nearest nodes, by (node, falling similarity)."""

    node: np.ndarray
    neighbour: np.ndarray
    similarity: np.ndarray


def input_keys(run: Run) -> dict[str, Any]:
    """For each input, a value that changes when it does."""
    version = run.store.version
    return {
        "images": version(IMAGES.name),
        "edges": version(EDGES.name),
        "links": version(LINKS.name),
        "forest": version(FOREST.name),
        "neighbours": version(NEIGHBOURS.name),
        "embeddings": version(EMBEDDINGS.name),
        "features": features_key(run.settings.features),
        "shifts": version(SHIFTS.name),
        "unlinked": sorted(run.corrections.unlinked),
    }


def links_of(rows: pa.Table, image_ids: np.ndarray) -> Links:
    import pyarrow.compute as pc

    a, b = (np.searchsorted(image_ids, column(rows, end)) for end in ("image_a", "image_b"))
    odds, inliers, agreement, cosine = (np.array(rows[name].fill_null(0), np.float64) for name in Links._fields[3:7])
    kind, is_near_copy = np.array(pc.index_in(rows["kind"], pa.array(KINDS))), rows["is_near_copy"].fill_null(False)
    return Links(a, b, kind, odds, inliers, agreement, cosine, np.array(is_near_copy))


class ClusterInputs:
    """Images are nodes: positions in `image_ids`. Each input loads when it is first read.

    A clusterer runs again only when an input that it read has changed. `cache` is the table that it left in this
    attribute last time under the same version and options, or None. It may save work, but never change the answer.
    """

    def __init__(self, run: Run, cache: pa.Table | None = None) -> None:
        self._run = run
        self.cache = cache
        self.read = {"images"}
        self.map = run.map
        self.counters = run.counters
        self.notices = run.notices
        self.image_ids = column(run.store.read(IMAGES), "image_id")

    @cached_property
    def graph(self) -> MatchingGraph:
        self.read.add("edges")
        return load_graph(self._run.store)

    @cached_property
    def links(self) -> Links:
        """The edges and all weaker evidence, each with its log-odds."""
        self.read.add("links")
        return links_of(self._run.store.read(LINKS, ["image_a", "image_b", *Links._fields[2:]]), self.image_ids)

    @cached_property
    def forest(self) -> Forest:
        self.read.add("forest")
        rows = self._run.store.read(FOREST)
        forest = Forest(np.full(len(self.image_ids), -1), np.zeros(len(self.image_ids)))
        children = self._nodes(rows, "child_id")
        forest.parent[children] = self._nodes(rows, "parent_id")
        forest.distance[children] = column(rows, "distance")
        return forest

    @cached_property
    def shifts(self) -> Shifts:
        """The iconoids of Iconoid Shift, with their supports and trees, as image ids."""
        self.read.add("shifts")
        return load_shifts(self._run.store)

    def neighbours(self, kind: str) -> Neighbours:
        """`kind` is "retrieval", "geometry" for near misses, or "embedding", which is empty without an embedder."""
        import pyarrow.compute as pc

        rows = self._neighbour_rows.filter(pc.equal(self._neighbour_rows["kind"], kind))
        return Neighbours(self._nodes(rows, "image_id"), self._nodes(rows, "neighbour_id"), column(rows, "similarity"))

    @cached_property
    def embeddings(self) -> np.ndarray | None:
        """int8 [nodes, d], to be compared by `features.embeddings.cosines`. None without an embedder."""
        self.read.add("embeddings")
        stored = load_embeddings(self._run.store)
        return None if stored is None else stored[1]

    @cached_property
    def features(self) -> "FeatureReader":
        from lhmst_platform.features.parts import FeatureReader

        self.read.add("features")
        return FeatureReader.open(self._run.store)

    @cached_property
    def vocabulary(self) -> "Vocabulary":
        from lhmst_platform.features.project_vocabulary import load_vocabulary

        self.read.add("features")
        return load_vocabulary(self._run)

    @cached_property
    def unlinked(self) -> np.ndarray:
        """int64 [k, 2]: the pairs of live nodes that the user has said are no match. They are in no other input."""
        self.read.add("unlinked")
        pairs = np.array(sorted(self._run.corrections.unlinked), np.int64).reshape(-1, 2)
        return np.searchsorted(self.image_ids, pairs[among(pairs, self.image_ids).all(axis=1)])

    @cached_property
    def _neighbour_rows(self) -> pa.Table:
        self.read.add("neighbours")
        return self._run.store.read(NEIGHBOURS)

    def _nodes(self, rows: pa.Table, name: str) -> np.ndarray:
        return np.searchsorted(self.image_ids, column(rows, name))
