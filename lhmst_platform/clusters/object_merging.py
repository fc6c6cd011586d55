"""From links to objects, in three passes: sure cores, then loosely matched things, then global descriptors.

What a merge needs grows with the group, and what eases it is fixed by the cores. So no merge makes the next one easier.
Every number comes from the two groups and their links, whatever else the collection holds.
"""

from typing import NamedTuple

import numpy as np

from lhmst_platform.clusters.clustering import components
from lhmst_platform.clusters.inputs import Neighbours
from lhmst_platform.clusters.object_links import EDGE, EMBEDDING, Links
from lhmst_platform.graph.agglomeration import Need, agglomerate
from lhmst_platform.matching.links import two_nearest
from lhmst_platform.vision.odds import probability


class MergeWeights(NamedTuple):
    # The options of the `objects` clusterer, which describes them.
    min_support: float
    separation: float
    lone_cosine: float
    group_cosine: float
    unverified_cosine: float

    lone_surplus: float = 0.65  # see Need. More lets many faint links attach a photo, or join two groups.
    group_surplus: float = 0.55
    # Where true links are faint, as between web photos of a landmark, so may the links to other groups be.
    loose: float = 3.5  # log-odds for a link at the loosest of cores
    tight_inliers: float = 100.0  # a core whose links typically have this many gives none

    # The log-odds of a link by global descriptors.
    look: float = -0.9  # at a cosine of 0.65
    cosine: float = 2.9  # for each unit of it: more joins things of one kind
    lead: float = 11.5  # for each unit by which it beats the cosine to any third group
    own: float = 3.0  # against it, for each unit by which the image is nearer to its own group
    aligned: float = 0.35  # for each unit of the log-odds of its alignment
    both_lone: float = 0.35  # against it, between two lone images
    matched: float = (
        0.25  # against it, for each unit of the odds that both have in tight cores: they would have matched
    )


_HALF_SUPPORT = 0.6  # the `min_support` that asks for half a certain link. None asks for more than a whole one.
_SUPPORT_POWER = 1.5  # of a link's probability: more lets faint links add up more slowly
_LEAST_SUPPORT = 0.02
_LEAST_GROWTH = 0.35
_PRIOR_LINKS, _PRIOR_INLIERS = 12, 150  # a core counts as tight until its links outweigh these
_CHANCE_INLIERS = (
    6,
    12,
)  # looseness helps no link of the first, which any two photos may have, and fully from the second
_LOOK_PASSES = 2
_MOST_LEAD = 0.2
_MOST_COSINE = 0.8  # above it, one kind is as close as one thing


class Grouped(NamedTuple):
    labels: np.ndarray  # for each node, the smallest node of its object
    odds: np.ndarray  # of each link, as it counted in the end


def find_objects(nodes: int, links: Links, alike: Neighbours, unlinked: np.ndarray, weights: MergeWeights) -> Grouped:
    """Only edges can bring an unlinked pair together."""
    original = components(nodes, links.a[links.is_near_copy], links.b[links.is_near_copy])
    a, b, is_aligned = original[links.a], original[links.b], links.kind != EMBEDDING
    first = weights.min_support / (weights.min_support + _HALF_SUPPORT)
    need = Need(first, _LEAST_GROWTH + weights.separation, weights.lone_surplus, weights.group_surplus)

    def merged(labels: np.ndarray, odds: np.ndarray) -> np.ndarray:
        support = probability(odds) ** _SUPPORT_POWER
        used = np.flatnonzero(support > _LEAST_SUPPORT)
        counted, is_edge = original == np.arange(nodes), links.kind[used] == EDGE
        return agglomerate(labels, counted, a[used], b[used], support[used], is_edge, unlinked, need)

    odds = np.where(is_aligned, links.odds, -np.inf)
    labels = merged(original, odds)
    looseness = _looseness(labels, links.where(is_aligned & (a != b)), weights)
    loose = np.maximum(looseness[a], looseness[b])
    odds += weights.loose * loose * np.interp(links.inliers, _CHANCE_INLIERS, (0, 1))
    labels, final = merged(labels, odds), odds
    for _ in range(_LOOK_PASSES if len(alike.node) else 0):
        final = np.maximum(odds, _by_look(labels, original, links._replace(odds=odds), loose, alike, weights))
        labels = merged(labels, final)
    return Grouped(labels, final)


def _looseness(labels: np.ndarray, links: Links, weights: MergeWeights) -> np.ndarray:
    """For each node, from 0 to 1, by the geometric mean of the inliers inside its core."""
    inside = links.where(labels[links.a] == labels[links.b])
    total, count = (np.bincount(labels[inside.a], values, len(labels)) for values in (np.log(inside.inliers), None))
    typical = (total + _PRIOR_LINKS * np.log(_PRIOR_INLIERS)) / (count + _PRIOR_LINKS)
    return (np.log(weights.tight_inliers) - typical[labels]).clip(0, 1)


def _by_look(
    labels: np.ndarray, original: np.ndarray, links: Links, loose: np.ndarray, alike: Neighbours, weights: MergeWeights
) -> np.ndarray:
    """Each link's log-odds by Lowe's test on global descriptors, with groups in the place of features."""
    nodes, ends, cosine, odds = len(labels), np.array([links.a, links.b]), links.cosine, links.odds
    nearest, second = two_nearest(alike.node, labels[alike.neighbour], alike.similarity, labels)
    own, matched = np.zeros((2, nodes))
    is_own = (labels[alike.node] == labels[alike.neighbour]) & (original[alike.node] != original[alike.neighbour])
    np.maximum.at(own, alike.node[is_own], alike.similarity[is_own])
    for end in original[ends]:
        np.maximum.at(matched, end, np.where(original[links.a] != original[links.b], odds.clip(0, 6), 0))
    best_keys = (alike.node * nodes + labels[alike.neighbour])[alike.similarity == nearest[alike.node]]
    leads_to_nearest = np.isin(ends * nodes + labels[ends[::-1]], best_keys)

    size = np.bincount(labels[original == np.arange(nodes)], minlength=nodes)[labels[ends]]
    asks = size <= size[::-1]  # the smaller group's image is the one that has to be placed
    lead = np.where(asks, cosine - np.where(leads_to_nearest, second[ends], nearest[ends]), np.inf).min(axis=0)
    found = (
        weights.look
        + weights.cosine * (np.minimum(cosine, _MOST_COSINE) - 0.65)
        + weights.lead * lead.clip(-_MOST_LEAD, _MOST_LEAD)
        - weights.own * np.maximum((own[ends] * asks).max(axis=0) - cosine, 0)
        + weights.aligned * (odds.clip(-6, 0) + 4)
        - weights.both_lone * (size == 1).all(axis=0)
        - weights.matched * (1 - loose) * matched[original[ends]].min(axis=0)
    )
    floors = np.array([weights.group_cosine, weights.lone_cosine, weights.unverified_cosine])
    return np.where(cosine >= floors[(size == 1).sum(axis=0)], found, -np.inf)
