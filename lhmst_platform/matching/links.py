"""The log-odds that a pair shows one object, judged beside the other links that its two images have.

A link's odds depend on links at most two steps away, and on no statistic of the collection.
"""

from typing import NamedTuple

import numpy as np

from lhmst_platform.graph.components import component_leaders
from lhmst_platform.graph.neighbourhoods import neighbourhoods
from lhmst_platform.vision.odds import CUE_WEIGHTS, Cues, CueWeights, both, probability, subject_odds, surface_odds


class ContextWeights(NamedTuple):
    """In log-odds."""

    unrivalled: float = 0.75  # for each unit by which it beats both images' next best: for faint but sole partners
    unshared: float = 2.7  # for each neighbour that both have and do not share: against bridges between objects
    second_object: float = 6.0  # against a photo of two things; it costs the details of one large thing
    # With an embedder.
    nearest: float = 0.35  # where one image is the other's nearest: more admits lookalike rooms
    behind: float = 4.5  # for each unit of cosine short of that: against backgrounds and lookalike details
    sole_nearest: float = 7.5  # for each unit above both images' second nearest


CONTEXT_WEIGHTS = ContextWeights()

_FAINTEST_RIVAL = -3.0  # log-odds: a link with no rival is measured against this
_MOST_LEAD = 3.0
_MOST_NEIGHBOURS = 2.0
_COPY_AGREEMENT, _COPY_DISTANCE, _COPY_IN_PLACE = 0.75, 0.25, 0.8
_SURE_AGREEMENT = 0.4  # above it the pictures speak for themselves, and cosines fade out
_SUBJECT_AREA = 0.2  # of the frame, around its middle
_PART = 0.7  # of the subject's share of its own photo: where it has less, there may be room for a second thing
LEAST_COSINE = 0.3  # below it, things are unrelated


class AlignedPairs(NamedTuple):
    a: np.ndarray  # nodes
    b: np.ndarray
    cues: Cues
    distance: np.ndarray
    boxes: np.ndarray  # [2, m, 4]: around the inliers in a and in b, in shares of the image's sides


class Cosines(NamedTuple):
    of_pairs: np.ndarray
    node: np.ndarray  # each node's nearest nodes, by (node, falling cosine)
    neighbour: np.ndarray
    of_neighbours: np.ndarray


def near_copies(pairs: AlignedPairs) -> np.ndarray:
    """bool [m]: the two agree all over, and show the same. A burst of such counts as one photo."""
    agrees = np.minimum(pairs.cues.overall, pairs.cues.agreement) > _COPY_AGREEMENT
    return agrees & ((pairs.distance < _COPY_DISTANCE) | (pairs.cues.in_place > _COPY_IN_PLACE))


def link_odds(
    nodes: int,
    pairs: AlignedPairs,
    cosines: Cosines | None,
    cue_weights: CueWeights = CUE_WEIGHTS,
    weights: ContextWeights = CONTEXT_WEIGHTS,
) -> np.ndarray:
    is_copy = near_copies(pairs)
    original = component_leaders(nodes, pairs.a[is_copy], pairs.b[is_copy]).astype(np.int64)
    a, b = original[pairs.a], original[pairs.b]
    surface, subject = surface_odds(pairs.cues, cue_weights), subject_odds(pairs.cues, cue_weights)
    if cosines is not None:
        for_surface, for_subject = _by_cosines(original, pairs, cosines, weights)
        surface, subject = surface + for_surface, subject + for_subject
    odds = both(surface, subject)

    around = neighbourhoods(nodes, a, b, probability(odds))
    rival = around.rivals.max(axis=0).clip(probability(_FAINTEST_RIVAL), 1 - 1e-9)
    lead = (odds - np.log(rival / (1 - rival))).clip(0, _MOST_LEAD)
    unshared = np.maximum(np.minimum(around.others.min(axis=0), _MOST_NEIGHBOURS) - 2 * around.shared, 0)
    aside = _shows_second_object(nodes, pairs, odds).any(axis=0)
    return odds + weights.unrivalled * lead - weights.unshared * unshared - weights.second_object * aside


def _by_cosines(
    original: np.ndarray, pairs: AlignedPairs, cosines: Cosines, weights: ContextWeights
) -> tuple[np.ndarray, np.ndarray]:
    """No fixed cosine tells one thing from one kind, so it is read against each image's nearest."""
    nearest, second = two_nearest(original[cosines.node], original[cosines.neighbour], cosines.of_neighbours, original)
    ends, cosine = original[[pairs.a, pairs.b]], cosines.of_pairs
    doubt = probability((_SURE_AGREEMENT - pairs.cues.agreement) * 15)
    behind = np.minimum(cosine - nearest[ends].min(axis=0), 0.1)
    sole = weights.sole_nearest * (cosine - second[ends].max(axis=0)).clip(0, 0.2)
    for_surface = weights.nearest + weights.behind * np.maximum(behind, -0.2)
    for_subject = weights.behind * np.maximum(behind, -0.4)
    return doubt * for_surface + sole, doubt * for_subject + sole


def two_nearest(
    node: np.ndarray, group: np.ndarray, cosine: np.ndarray, own_group: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each node, its cosines to the nearest and the second nearest group but its own."""
    found, is_left = np.full((2, len(own_group)), LEAST_COSINE), group != own_group[node]
    for best in found:
        np.maximum.at(best, node[is_left], cosine[is_left])
        holder, is_best = np.full(len(own_group), -1), is_left & (cosine == best[node])
        np.maximum.at(holder, node[is_best], group[is_best])
        is_left &= group != holder[node]
    return found[0], found[1]


def _shows_second_object(nodes: int, pairs: AlignedPairs, odds: np.ndarray) -> np.ndarray:
    """bool [2, m]: that end shows the other's subject in one part, beside the part where it shows another's best."""
    boxes, image = pairs.boxes.reshape(-1, 4), np.append(pairs.a, pairs.b)
    area, other = (boxes[:, 2:] - boxes[:, :2]).prod(axis=1), np.roll(np.arange(len(boxes)), len(odds))
    is_subject = _holds(boxes, np.array([0.5, 0.5])) & (area > _SUBJECT_AREA)
    parts = np.flatnonzero(is_subject[other] & (area < _PART * area[other]))
    parts = parts[np.argsort(-np.tile(odds, 2)[parts], kind="stable")]
    _, first, of_image = np.unique(image[parts], return_index=True, return_inverse=True)
    own, main = boxes[parts], boxes[parts[first][of_image]]
    is_beside = np.zeros(len(boxes), bool)
    is_beside[parts] = ~_holds(own, (main[:, :2] + main[:, 2:]) / 2) & ~_holds(main, (own[:, :2] + own[:, 2:]) / 2)
    return is_beside.reshape(2, -1)


def _holds(boxes: np.ndarray, points: np.ndarray) -> np.ndarray:
    return np.asarray(((boxes[:, :2] <= points) & (points <= boxes[:, 2:])).all(axis=1))
