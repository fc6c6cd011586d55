"""Growth during retrieval: Iconoid Shift from one seed, on a collection that has no matching graph yet."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from lhmst_platform.errors import InputError
from lhmst_platform.execution.run import Run
from lhmst_platform.graph.growth import Grower
from lhmst_platform.graph.iconoid_shift import shift_path
from lhmst_platform.matching.graph import MatchingGraph
from lhmst_platform.matching.stored_graph import graph_of
from lhmst_platform.settings.schema import TreeSettings
from lhmst_platform.storage.arrays import column
from lhmst_platform.storage.ids import format_id
from lhmst_platform.storage.tables import EDGES, IMAGES
from lhmst_platform.trees.strategy import TreeStrategy


class Growth(NamedTuple):
    """Where a seed led, and at what cost. Images are given by their ids as people see them."""

    seed: str
    path: list[str]  # the roots, from the seed on
    iconoid: str
    members: list[str]  # the iconoid's support, in the order in which its tree grew
    retrievals: int
    verifications: int
    images: int  # matching everything retrieves once for each
    verifications_for_everything: int  # an estimate: as many for each retrieval as were made here


def grow_from(run: Run, image_id: int) -> Growth:
    """Retrieve and verify for an image only when it joins a tree."""
    from lhmst_platform.matching.on_demand import OnDemandMatcher

    images, settings = run.store.read(IMAGES), run.settings.trees
    if image_id not in column(images, "image_id"):
        raise InputError(f"The image {format_id(image_id)} is not in the collection, or could not be decoded.")
    verified_before = run.counters["pairs_verified"]
    explorer = Explorer(images, OnDemandMatcher(run).edges_of, run.plugins.strategy(settings.strategy), settings)
    path, iconoid = shift_path(image_id, explorer.medoid_of)
    retrievals, verifications = int(explorer.retrieved.sum()), run.counters["pairs_verified"] - verified_before
    return Growth(
        seed=format_id(image_id),
        path=list(map(format_id, path)),
        iconoid=format_id(iconoid),
        members=list(map(format_id, explorer.supports[iconoid])),
        retrievals=retrievals,
        verifications=verifications,
        images=len(images),
        verifications_for_everything=round(verifications / retrievals * len(images)),
    )


class Explorer:
    """Grows trees on the part of the graph that retrieval has shown, asking `edges_of` at most once for an image.

    The trees are those of the whole graph's directed view, where an image leads to what its own retrieval found.
    """

    def __init__(
        self, images: pa.Table, edges_of: Callable[[int], pa.Table], strategy: TreeStrategy, settings: TreeSettings
    ) -> None:
        self._images = images
        self._edges_of = edges_of
        self._strategy = strategy
        self._settings = settings
        self._graph = graph_of(images, pa.Table.from_batches([], EDGES.schema))
        self.retrieved = np.zeros(len(images), bool)
        self.supports: dict[int, list[int]] = {}

    def medoid_of(self, root_id: int) -> int:
        """A tree is final up to its first image that has not been retrieved. It grows again after each retrieval."""
        image_ids, radius = self._graph.image_ids, self._settings.radius
        root = int(np.searchsorted(image_ids, root_id))
        while True:
            grower = Grower(self._graph, self._strategy, directed=True)
            explored, tree = grower.explored_tree(root, radius)
            waiting = explored.nodes[~self.retrieved[explored.nodes]]
            if not len(waiting):
                self.supports[root_id] = image_ids[tree.nodes].tolist()
                return int(image_ids[grower.medoid(tree, radius, self._settings.weights)])
            self._retrieve(int(waiting[0]))

    def _retrieve(self, node: int) -> None:
        self.retrieved[node] = True
        found = graph_of(self._images, self._edges_of(int(self._graph.image_ids[node])))
        found = found._replace(a_found_b=found.a == node, b_found_a=found.b == node)
        both = MatchingGraph(*found[:2], *map(np.concatenate, zip(self._graph[2:], found[2:], strict=True)))
        _, first, pair = np.unique(both.a.astype(np.int64) << 32 | both.b, return_index=True, return_inverse=True)
        a_found_b, b_found_a = (np.bincount(pair, flags) > 0 for flags in (both.a_found_b, both.b_found_a))
        self._graph = both.with_edges(first)._replace(a_found_b=a_found_b, b_found_a=b_found_a)
