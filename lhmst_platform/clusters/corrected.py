"""A clusterer's stored answer, with people's corrections applied. The cost follows the objects that they touch."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa

from lhmst_platform.clusters.clustering import iconic_images, spanned
from lhmst_platform.clusters.correction import ANCHOR_SIZE, REGROUPINGS, Correction, Side
from lhmst_platform.clusters.regrouping import Partition, WeightedLinks
from lhmst_platform.numerics.arrays import among, distinct, positions
from lhmst_platform.storage.arrays import column
from lhmst_platform.storage.store import Store
from lhmst_platform.storage.tables import EDGES, IMAGES, clustering_table

BY_CORRECTION = "correction"  # in `joined_by`


class CorrectedObjects:
    """`partition` covers the objects and lone images that hold an image of a correction, or one of `also`.

    `broken` are the corrections that contradict others, and lost.
    """

    def __init__(
        self, store: Store, clusterer: str, corrections: Sequence[Correction], also: Iterable[int] = ()
    ) -> None:
        self._store, self._corrections = store, corrections
        self._rows = store.read(clustering_table(clusterer))
        iconic, member = column(self._rows, "iconic_image_id"), column(self._rows, "image_id")
        decisive = [correction for correction in corrections if correction.kind in (*REGROUPINGS, "name")]
        wanted = distinct(np.array([*also, *(image for each in decisive for image in each.images())], np.int64))
        self._is_touched = among(iconic, iconic[among(member, wanted)])
        live = column(store.read(IMAGES, ["image_id"]), "image_id")
        ids = distinct(np.append(wanted[positions(live, wanted) >= 0], member[self._is_touched]))

        # Where clusters overlap, an image counts in one of them, and an iconic image in its own.
        rows = np.flatnonzero(self._is_touched)
        rows = rows[np.argsort(iconic[rows] != member[rows], kind="stable")]
        nodes, first = np.unique(np.searchsorted(ids, member[rows]), return_index=True)
        self._row_of, self._found, self._parent = np.full(len(ids), -1), np.arange(len(ids)), np.full(len(ids), -1)
        self._row_of[nodes] = rows[first]
        self._found[nodes] = np.searchsorted(ids, iconic[rows[first]])
        self._parent[nodes] = positions(ids, np.array(self._rows["parent_id"].take(rows[first]).fill_null(-1)))

        self.partition = Partition(ids, self._found, self._links)
        self.broken = self.partition.replay(each for each in corrections if each.kind in REGROUPINGS)

    def anchor(self, node: int, nodes: np.ndarray | None = None) -> Side:
        """The node's image, with stand-ins from `nodes` or its group: from its own cluster, and near the root."""
        nodes = self.partition.group_of(node) if nodes is None else nodes
        order = np.lexsort((self._depths[nodes], self._found[nodes] != self._found[node], nodes != node))
        return tuple(self.partition.image_ids[nodes[order[:ANCHOR_SIZE]]].tolist())

    @cached_property
    def named_nodes(self) -> dict[Correction, int]:
        """The node that each name follows, oldest first. A name whose images are all gone is left out."""
        heads = {entry: self.partition.heads(entry.sides[0]) for entry in self._corrections if entry.kind == "name"}
        return {entry: nodes[-1] for entry, nodes in heads.items() if nodes}

    def most_central(self, nodes: np.ndarray) -> int:
        """The one nearest to the root, in the clusterer's cluster that holds most of them."""
        found = self._found[nodes]
        return int(nodes[np.lexsort((self._depths[nodes], found, -np.bincount(found)[found]))[0]])

    def rows(self) -> pa.Table:
        """In the form of a clusterer's answer, in any order. A named lone image is a cluster of one."""
        ids, labels = self.partition.image_ids, self.partition.labels
        if not len(ids):
            return self._rows
        iconic = self._iconic_nodes()
        # Only the clusters that gain or lose an image are made anew, and the rest keep their trees.
        moved = np.where(iconic < 0, self._row_of >= 0, (iconic != self._found) | (self._row_of < 0))
        is_new = among(labels, labels[among(self._found, self._found[moved])])
        if not is_new.any():
            return self._rows
        made = self._spanned(np.where(is_new, iconic, -1))
        return pa.concat_tables([self._rows.filter(~among(column(self._rows, "iconic_image_id"), ids[is_new])), made])

    def _iconic_nodes(self) -> np.ndarray:
        labels, found = self.partition.labels, self._found
        _, part, sizes = np.unique(labels * len(labels) + found, return_inverse=True, return_counts=True)
        iconic = iconic_images(labels, sizes[part], found == np.arange(len(found)), -self._depths)
        for node in self.named_nodes.values():
            iconic[node] = node if iconic[node] < 0 else iconic[node]
        return iconic

    def _spanned(self, iconic: np.ndarray) -> pa.Table:
        """Trees from the clusterer's own links, then people's merges, then edges, and last the iconic image."""
        ids, members, children = (
            self.partition.image_ids,
            np.flatnonzero(iconic >= 0),
            np.flatnonzero(self._parent >= 0),
        )
        evidence = self._rows["joined_by"].take(self._row_of[children]).combine_chunks().dictionary_encode()
        words = [BY_CORRECTION, "edge", *evidence.dictionary.to_pylist()]
        merged = [
            [node for side in correction.sides for node in self.partition.nodes(side)[:1]]
            for correction in self._corrections
            if correction.kind == "merge"
        ]
        vouched = np.array([(nodes[0], node) for nodes in merged for node in nodes[1:]], np.int64).reshape(-1, 2)
        strongest = np.argsort(-self._edges.weight, kind="stable")
        a, b, kind = (
            np.concatenate(values)
            for values in zip(
                (children, self._parent[children], np.array(evidence.indices, np.int64) + 2),
                (vouched[:, 0], vouched[:, 1], np.zeros(len(vouched), np.int64)),
                (self._edges.a[strongest], self._edges.b[strongest], np.ones(len(strongest), np.int64)),
                (members, iconic[members], np.zeros(len(members), np.int64)),
                strict=True,
            )
        )
        tree = spanned(iconic, a, b, kind, words)
        is_root, former = tree.parent < 0, self._row_of[tree.member]
        made = {
            "iconic_image_id": ids[tree.iconic],
            "image_id": ids[tree.member],
            "parent_id": pa.array(ids[tree.parent], mask=is_root),
            "joined_by": pa.array(tree.joined_by, pa.string(), mask=is_root),
        }
        carried = self._rows.take(pa.array(former, mask=former < 0))
        return pa.table({name: made.get(name, carried[name]) for name in carried.column_names}, carried.schema)

    def _links(self) -> WeightedLinks:
        """The edges, and the clusterer's trees, which may rest on evidence of its own."""
        children = np.flatnonzero(self._parent >= 0)
        trees = WeightedLinks(children, self._parent[children], np.ones(len(children)))
        return WeightedLinks(*map(np.append, self._edges, trees))

    @cached_property
    def _edges(self) -> WeightedLinks:
        ids, edges = self.partition.image_ids, self._store.read(EDGES, ["image_a", "image_b", "inliers"])
        a = positions(ids, column(edges, "image_a"))
        rows = np.flatnonzero(a >= 0)
        b = positions(ids, column(edges, "image_b")[rows])
        rows = rows[b >= 0]
        # The logarithm lets a few fair matches outvote one near copy.
        return WeightedLinks(a[rows], b[b >= 0], np.log1p(column(edges, "inliers")[rows].astype(float)))

    @cached_property
    def _depths(self) -> np.ndarray:
        above = np.where(self._parent < 0, np.arange(len(self._parent)), self._parent)
        depths = (self._parent >= 0).astype(np.int64)
        for _ in range(len(above).bit_length()):
            depths, above = depths + depths[above], above[above]
        return depths
