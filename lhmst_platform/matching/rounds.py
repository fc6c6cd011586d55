"""Which pairs are examined: three rounds, each a function of the neighbour lists and of the rounds before it.

A cached verdict counts only while a round asks for it, so an edge goes when its cause goes.
"""

from typing import NamedTuple

import numpy as np

from lhmst_platform.graph.neighbourhoods import neighbourhoods
from lhmst_platform.matching.acceptance import Outcomes
from lhmst_platform.matching.neighbour_lists import Ranking
from lhmst_platform.matching.verdict_cache import VerdictCache
from lhmst_platform.numerics.arrays import distinct, ranks_within
from lhmst_platform.vision.odds import probability

_FROM_EACH_BAND = 2
FROM_EMBEDDINGS = 5
_FEW_EDGES = 3
_DEEPER = 2  # times the usual number of candidates
_EXPANDED = 3  # partners, and partners of each
_FAINTEST_ODDS = -3.0  # of a link that is followed: lower ones mostly lead nowhere
_BRIDGE_ODDS, _BRIDGE_SHARED = -1.0, 1.0


class Requests(NamedTuple):
    """Image `asker[i]` asks to be compared with `asked[i]`. Both are positions among the image ids."""

    asker: np.ndarray
    asked: np.ndarray


class Examined(NamedTuple):
    requests: Requests
    pairs: np.ndarray  # rising pair numbers
    outcomes: Outcomes


def first_requests(rankings: dict[str, Ranking], candidates: int) -> Requests:
    pieces = []
    for kind, ranking in rankings.items():
        depth = candidates if kind == "retrieval" else FROM_EMBEDDINGS
        chosen = (ranking.rank < depth) | (ranking.rank_in_band < _FROM_EACH_BAND)
        pieces.append(Requests(ranking.image[chosen], ranking.neighbour[chosen]))
    return _joined(pieces)


def examine_all(verdicts: VerdictCache, rankings: dict[str, Ranking], candidates: int) -> Examined:
    first = _examine(verdicts, [first_requests(rankings, candidates)], "Verifying")
    is_lonely, ranking = _has_few_edges(verdicts, first), rankings["retrieval"]
    deeper = is_lonely[ranking.image] & (ranking.rank < _DEEPER * candidates)
    second = _examine(
        verdicts, [first.requests, Requests(ranking.image[deeper], ranking.neighbour[deeper])], "Looking deeper"
    )
    return _examine(verdicts, [second.requests, _expansion(verdicts, second)], "Expanding queries")


def _expansion(verdicts: VerdictCache, examined: Examined) -> Requests:
    """Query expansion (Chum et al., ICCV 2007): an image tries the best partners of a partner, however weak those are.

    It does so where it has few edges, and across each link that no shared neighbour bears out.
    """
    outcomes, nodes = examined.outcomes, len(verdicts.image_ids)
    linked = outcomes.is_edge | outcomes.is_weak
    image, partner, odds = verdicts.partners(examined.pairs[linked], outcomes.odds[linked])
    rank = ranks_within(image)
    best = np.full((nodes, _EXPANDED), -1)
    best[image[rank < _EXPANDED], rank[rank < _EXPANDED]] = partner[rank < _EXPANDED]
    shared = neighbourhoods(nodes, image, partner, probability(odds)).shared
    expands = (odds > _BRIDGE_ODDS) & (shared < _BRIDGE_SHARED)
    expands |= _has_few_edges(verdicts, examined)[image] & (rank < _EXPANDED) & (odds > _FAINTEST_ODDS)
    asker, asked = np.repeat(image[expands], _EXPANDED), best[partner[expands]].ravel()
    is_pair = (asked >= 0) & (asked != asker)
    return Requests(asker[is_pair], asked[is_pair])


def _has_few_edges(verdicts: VerdictCache, examined: Examined) -> np.ndarray:
    ends = verdicts.ends(examined.pairs[examined.outcomes.is_edge])
    return np.bincount(ends.ravel(), minlength=len(verdicts.image_ids)) < _FEW_EDGES


def _examine(verdicts: VerdictCache, pieces: list[Requests], description: str) -> Examined:
    requests = _joined(pieces)
    pairs = distinct(verdicts.pair(*requests))
    return Examined(requests, pairs, verdicts.examine(pairs, description))


def _joined(pieces: list[Requests]) -> Requests:
    return Requests(*map(np.concatenate, zip(*pieces, strict=True)))
