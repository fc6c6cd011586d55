"""From links to objects: groups merge in rounds, each smaller one into the one that it is best linked to.

Every number that decides a merge comes from the two groups and the links that touch them. So the answer for a
connected set of links is the same whatever else the collection holds.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lhmst_platform.clusters.clustering import components
from lhmst_platform.clusters.object_links import EDGE, EMBEDDING, Links, firsts, without_copies
from lhmst_platform.numerics.arrays import among

_MOST_COHESION = 150  # past this, more inliers add no certainty
_COHESION_PER_COSINE = 300


class Thresholds(NamedTuple):
    """The options of the `objects` clusterer, which describes them."""

    min_support: float
    separation: float
    lone_cosine: float
    group_cosine: float
    unverified_cosine: float


class _Offers(NamedTuple):
    """A row for each group and each other group that it is linked to, by (group, other)."""

    group: np.ndarray
    other: np.ndarray
    support: np.ndarray  # the sum, over the group's members, of the weight of their best link to the other
    smaller: np.ndarray  # the size of the smaller of the two
    cohesion: np.ndarray  # of the looser of the two; 0 if neither holds an edge


def find_objects(nodes: int, links: Links, unlinked: np.ndarray, thresholds: Thresholds) -> np.ndarray:
    """For each node, the smallest node of its object. Only edges can bring an unlinked pair together."""
    original, links = without_copies(nodes, links)
    groups = _Groups(original, links.where(links.kind == EDGE), thresholds)
    groups.merge_by_geometry(groups.edges, unlinked[:0], weak=False)
    groups.merge_by_geometry(links.where(links.kind != EMBEDDING), original[unlinked], weak=True)
    groups.merge_by_look(links.where(links.kind == EMBEDDING), original[unlinked])
    return groups.label[original]


class _Groups:
    """A group is labelled by its smallest node. Its size leaves near-copies out.

    Its cohesion is the mean strength over all pairs of its members, where a pair without an edge counts as 0. That
    tells how well such photos match, and so how much it means that those of two groups hardly do.
    """

    def __init__(self, original: np.ndarray, edges: Links, thresholds: Thresholds) -> None:
        self.nodes = len(original)
        self.label = np.arange(self.nodes)
        self.edges = edges
        self._counted = original == self.label
        self._thresholds = thresholds

    def merge_by_geometry(self, links: Links, apart: np.ndarray, weak: bool) -> None:
        """With `weak`, the links include near misses, and a lone image may join by an edge that stands aside."""
        least, separation = self._thresholds.min_support, self._thresholds.separation

        def score(links: Links, size: np.ndarray) -> tuple[_Offers, np.ndarray]:
            is_lone = np.minimum(size[self.label[links.a]], size[self.label[links.b]]) == 1
            usable = ~self._stands_aside(links) | (is_lone & weak)
            offers = self._offers(links.where(usable), size, _pairs(size))
            keys = offers.group * self.nodes + offers.other
            both_ways = offers.support, offers.support[np.searchsorted(keys, offers.other * self.nodes + offers.group)]
            # Between groups, one image counts once however many it matches. A lone image has all its links for it.
            support = np.where(offers.smaller == 1, np.maximum(*both_ways), np.minimum(*both_ways))
            # Chance links between large groups grow with their size, while their cohesion fades.
            floor = least * np.maximum(np.sqrt(offers.smaller), offers.smaller / 10)
            need = np.maximum(floor, separation * offers.smaller * offers.cohesion)
            if weak:
                need[offers.cohesion == 0] *= 2  # among many unrelated images, some pairs nearly align by chance
            return offers, np.where(support >= need, support / offers.smaller, 0)

        self._merge(links, apart, score)

    def merge_by_look(self, links: Links, apart: np.ndarray) -> None:
        _, _, lone_cosine, group_cosine, unverified_cosine = self._thresholds
        # Only the pairs that geometry joined count, or each merge by look would make the next one easier.
        pairs = _pairs(self._sizes())

        def score(links: Links, size: np.ndarray) -> tuple[_Offers, np.ndarray]:
            above = links._replace(weight=links.weight - lone_cosine)
            offers = self._offers(above, size, np.bincount(self.label, pairs, self.nodes))
            cosine = lone_cosine + offers.support / size[offers.group]
            need = np.where(offers.smaller == 1, lone_cosine, group_cosine) + offers.cohesion / _COHESION_PER_COSINE
            need[offers.cohesion == 0] = unverified_cosine
            return offers, np.where((cosine >= need) & (size[offers.group] == offers.smaller), cosine, 0)

        self._merge(links, apart, score)

    def _merge(
        self, links: Links, apart: np.ndarray, score: Callable[[Links, np.ndarray], tuple[_Offers, np.ndarray]]
    ) -> None:
        """Until no offer scores above 0."""
        while len((links := links.where(self.label[links.a] != self.label[links.b])).a):
            size, ends = self._sizes(), self.label[apart]
            offers, scores = score(links, size)
            barred = np.append(ends[:, 0] * self.nodes + ends[:, 1], ends[:, 1] * self.nodes + ends[:, 0])
            scores[among(offers.group * self.nodes + offers.other, barred)] = 0
            ranked = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores)]
            best = ranked[np.sort(firsts(offers.group[ranked]))]
            # A larger group waits, since a smaller one may yet find a better place.
            best = best[size[offers.group[best]] == offers.smaller[best]]
            if not len(best):
                return
            self.label = _merged(self.nodes, offers.group[best], offers.other[best], ends)[self.label]

    def _sizes(self) -> np.ndarray:
        return np.bincount(self.label[self._counted], minlength=self.nodes)

    def _offers(self, links: Links, size: np.ndarray, pairs: np.ndarray) -> _Offers:
        member, other = _both_ends(links.a, links.b), self.label[_both_ends(links.b, links.a)]
        best = firsts(member * self.nodes + other)
        keys, rows = np.unique(self.label[member[best]] * self.nodes + other[best], return_inverse=True)
        group, other = np.divmod(keys, self.nodes)
        inside = self._is_inside()
        strength = np.bincount(self.label[self.edges.a[inside]], self.edges.weight[inside], self.nodes)
        cohesion = np.where(strength > 0, np.minimum(strength / pairs.clip(min=1), _MOST_COHESION), np.nan)
        return _Offers(
            group,
            other,
            support=np.bincount(rows, links.weight[best // 2]),
            smaller=np.minimum(size[group], size[other]),
            cohesion=np.nan_to_num(np.fmin(cohesion[group], cohesion[other])),
        )

    def _is_inside(self) -> np.ndarray:
        return self.label[self.edges.a] == self.label[self.edges.b]

    def _stands_aside(self, links: Links) -> np.ndarray:
        """Which edges lie beside the region where one of their images matches its own group: it shows two things."""
        image, boxes = _both_ends(self.edges.a, self.edges.b), _both_ends(self.edges.box_a, self.edges.box_b)
        is_own = np.repeat(self._is_inside(), 2)
        is_own[firsts(image)] = True
        image, boxes = image[is_own], boxes[is_own]
        sums = np.column_stack([np.bincount(image, side, self.nodes) for side in boxes.T])
        home = sums / np.bincount(image, minlength=self.nodes).clip(min=1)[:, None]
        return (links.kind == EDGE) & (_beside(links.box_a, home[links.a]) | _beside(links.box_b, home[links.b]))


def _merged(nodes: int, group: np.ndarray, other: np.ndarray, apart: np.ndarray) -> np.ndarray:
    """Labels after the merges, which come best first. Where they would unite a pair that is `apart`, only the best."""
    label, apart = components(nodes, group, other), apart[apart[:, 0] != apart[:, 1]]
    united = label[apart[:, 0]][label[apart[:, 0]] == label[apart[:, 1]]]
    safe = ~among(label[group], united)
    safe[firsts(label[group])] = True
    return components(nodes, group[safe], other[safe])


def _pairs(size: np.ndarray) -> np.ndarray:
    return size * (size - 1) // 2


def _both_ends(at_a: np.ndarray, at_b: np.ndarray) -> np.ndarray:
    """Link i gives the rows 2i and 2i + 1, which keeps the order by weight."""
    return np.stack([at_a, at_b], axis=1).reshape(-1, *at_a.shape[1:])


def _beside(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Neither box holds the centre of the other."""
    sides = (first, second), (second, first)
    centres = [((box[:, :2] + box[:, 2:]) / 2, frame) for box, frame in sides]
    misses = [((centre < frame[:, :2]) | (centre > frame[:, 2:])).any(axis=1) for centre, frame in centres]
    return misses[0] & misses[1]
