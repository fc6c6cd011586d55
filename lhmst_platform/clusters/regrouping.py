"""Merges, detachments and separations, replayed in their order on the objects that any clusterer found."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from lhmst_platform.clusters.clustering import components
from lhmst_platform.clusters.correction import Correction, Side
from lhmst_platform.numerics.arrays import among

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# The share of its steps at which a random walk ends, and counts for staying. It settles ties and dead ends that way.
_LEAK = 1e-4


class WeightedLinks(NamedTuple):
    a: np.ndarray
    b: np.ndarray
    weight: np.ndarray


class Partition:
    """Nodes are positions in the rising `image_ids`. Each is in one group, and a group of one is a lone image.

    `labels` are nodes at first. `links` is called only if a group has to be split.
    """

    def __init__(self, image_ids: np.ndarray, labels: np.ndarray, links: Callable[[], WeightedLinks]) -> None:
        self.image_ids = image_ids
        self.labels = labels.copy()
        self.node_of = {image: node for node, image in enumerate(image_ids.tolist())}
        self._links = links
        self._next_label = len(labels)
        self._made: list[Correction] = []
        self._made_nodes: list[int] = []
        self._made_places: list[int] = []  # in `_made`, for each of those nodes
        self._overruled: set[int] = set()

    def nodes(self, side: Iterable[int]) -> list[int]:
        return [self.node_of[image] for image in side if image in self.node_of]

    def group_of(self, node: int) -> np.ndarray:
        return np.flatnonzero(self.labels == self.labels[node])

    def heads(self, anchor: Side) -> list[int]:
        """Its first node, and if that has dropped out of an object that most stand-ins still form, one of them."""
        first, stand_ins = (nodes := self.nodes(anchor))[:1], nodes[1:]
        for label in _majority(self.labels[stand_ins].tolist()) if len(stand_ins) > 1 else []:
            if label != self.labels[first[0]] and len(self.group_of(first[0])) == 1:
                return [*first, next(node for node in stand_ins if self.labels[node] == label)]
        return first

    def neighbours(self, nodes: Sequence[int]) -> np.ndarray:
        starts, partners = self._weights.indptr, self._weights.indices
        return np.unique(np.concatenate([partners[starts[node] : starts[node + 1]] for node in nodes]))

    def replay(self, corrections: Iterable[Correction]) -> list[Correction]:
        """Apply them in order, and return those that fail to hold although none was told to overrule them."""
        for correction in corrections:
            self.apply(correction)
        # A later merge may bring in what new matches have put on its other side. In doubt, things stay apart.
        for correction in self._broken():
            if correction.kind == "separate":
                self._regroup(correction)
            elif correction.kind == "detach":
                leaving = set(correction.sides[0])
                merges = (made for made in self._made if made.kind == "merge" and leaving.isdisjoint(made.subjects()))
                merged = tuple(image for merge in merges for image in merge.images() if image not in leaving)
                self._detach(correction, merged)
        return self._broken()

    def apply(self, correction: Correction) -> list[Correction]:
        """Apply one more. If it overrules, return the earlier ones that held until now and no longer do."""
        nodes = self.nodes(correction.images())
        held = (
            [place for place in self._made_on(nodes) if self.holds(self._made[place])] if correction.overrules else []
        )
        self._regroup(correction)
        overruled = [place for place in held if not self.holds(self._made[place])]
        self._overruled.update(overruled)
        self._made_nodes += nodes
        self._made_places += [len(self._made)] * len(nodes)
        self._made.append(correction)
        return [self._made[place] for place in overruled]

    def holds(self, correction: Correction) -> bool:
        """An object stays the one that was meant when some of its images leave, so no single image decides."""
        first, *others = sides = [self.labels[self.nodes(side)].tolist() for side in correction.sides]
        if correction.kind == "merge":
            present = [set(side) for side in sides if side]
            return not present or bool(set.intersection(*present))
        apart = first if correction.kind == "detach" else _majority(first)
        return not any(label in apart for side in others for label in _majority(side))

    def _made_on(self, nodes: list[int]) -> list[int]:
        """The places of the earlier corrections that have an image in the groups of these nodes."""
        return np.unique(
            np.array(self._made_places, int)[among(self.labels[self._made_nodes], self.labels[nodes])]
        ).tolist()

    def _broken(self) -> list[Correction]:
        return [made for place, made in enumerate(self._made) if place not in self._overruled and not self.holds(made)]

    def _regroup(self, correction: Correction) -> None:
        first, *others = correction.sides
        if correction.kind == "merge":
            self._merge(correction.sides)
        elif correction.kind == "separate":
            self._separate(self.nodes(first), self.nodes(others[0]))
        else:
            self._detach(correction)

    def _merge(self, anchors: Sequence[Side]) -> None:
        labels = [self.labels[node] for anchor in anchors for node in self.heads(anchor)]
        for label in labels[1:]:
            self.labels[self.labels == label] = labels[0]

    def _separate(self, staying: list[int], leaving: list[int]) -> None:
        if staying and leaving and self.labels[staying[0]] == self.labels[leaving[0]]:
            leaving = [node for node in leaving if self.labels[node] == self.labels[leaving[0]] and node != staying[0]]
            if leaving:
                self.labels[self._with_followers(leaving, staying)] = self._new_labels(1)

    def _detach(self, detachment: Correction, also_staying: Side = ()) -> None:
        leaving, staying = self.nodes(detachment.sides[0]), self.nodes(chain(*detachment.sides[1:]))
        for label in sorted(set(self.labels[leaving].tolist()) & set(self.labels[staying].tolist())):
            inside = [node for node in leaving if self.labels[node] == label]
            nodes = self._with_followers(inside, staying + self.nodes(also_staying))
            parts = components(len(nodes), *self._weights[nodes][:, nodes].nonzero()) if len(nodes) > 1 else 0
            self.labels[nodes] = self._new_labels(len(nodes)) + parts

    def _with_followers(self, leaving: list[int], staying: list[int]) -> np.ndarray:
        """The leaving nodes of one group, and the others there from which a random walk likelier reaches those first.

        This is the harmonic function of Zhu, Ghahramani and Lafferty (2003). It places the images that came later.
        """
        undecided = self.labels == self.labels[leaving[0]]
        undecided[staying] = undecided[leaving] = False
        if not undecided[self.neighbours(leaving)].any():
            return np.array(leaving)

        from scipy.sparse import diags_array
        from scipy.sparse.linalg import cg

        free = np.flatnonzero(undecided)
        rows = self._weights[free]
        degrees = rows @ (self.labels == self.labels[leaving[0]]).astype(float) * (1 + _LEAK) + _LEAK
        laplacian = diags_array(degrees) - rows[:, free]
        chance, _ = cg(laplacian, rows[:, leaving].sum(axis=1), rtol=1e-8, M=diags_array(1 / degrees))
        return np.append(leaving, free[chance > 0.5])

    def _new_labels(self, count: int) -> int:
        self._next_label += count
        return self._next_label - count

    @cached_property
    def _weights(self) -> "csr_array":
        from scipy.sparse import csr_array

        a, b, weight = self._links()
        return csr_array((np.tile(weight, 2), (np.append(a, b), np.append(b, a))), (len(self.labels),) * 2)


def _majority(labels: list[int]) -> list[int]:
    return [label for label, count in Counter(labels).items() if 2 * count > len(labels)]
