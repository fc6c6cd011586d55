"""Sweeps of retrieval depth and of one-way edges, to find what gives the paper's Figure 4 and Table 1."""

from typing import NamedTuple

import numpy as np

from lhmst_platform.graph.kruskal import minimum_forest
from lhmst_platform.matching.graph import MatchingGraph
from lhmst_platform.paper.experiments import Setup, compare
from lhmst_platform.trees.strategies import LimitedHorizonMst, Mst


class SweepPoint(NamedTuple):
    """`lh_mst` against `mst` on one graph. Shares are in percent."""

    edges: int
    one_way: float  # of all edges
    one_way_in_forest: float  # of the minimum spanning forest's edges
    changed_edges: float  # the edit distance between the forests
    changed: float  # the same, of the minimum spanning forest's edges
    medoids: int  # under `mst`
    agreeing: float  # those that `lh_mst` finds too


def measure_retrieval(setup: Setup) -> SweepPoint:
    graph = setup.graph
    one_way = graph.a_found_b != graph.b_found_a
    results = compare(setup, [LimitedHorizonMst()])
    result, medoids = results[LimitedHorizonMst.name], results[Mst.name].measures.medoids
    return SweepPoint(
        len(one_way),
        100 * one_way.mean(),
        100 * one_way[minimum_forest(graph, graph.distance)].mean(),
        result.edit_distances[-1],
        result.changed_percent[-1],
        medoids,
        100 * result.measures.medoids_agreeing / medoids,
    )


def with_depth(graph: MatchingGraph, depth: int) -> MatchingGraph:
    """As if each image's retrieval gave only its `depth` partners with the most inliers. Edges that none finds go."""
    ends = np.concatenate([graph.a, graph.b])
    order = np.lexsort((np.tile(np.arange(len(graph.a)), 2), -np.tile(graph.inliers, 2), ends))
    found = np.empty(len(ends), bool)
    found[order] = np.arange(len(ends)) - np.searchsorted(ends[order], ends[order]) < depth
    a_found_b, b_found_a = found.reshape(2, -1)
    return graph._replace(a_found_b=a_found_b, b_found_a=b_found_a).with_edges(a_found_b | b_found_a)


def with_one_way_share(graph: MatchingGraph, share: float, seed: int) -> MatchingGraph:
    """The same edges, of which a random share leads only one way, and the rest both. Smaller shares are subsets."""
    rng = np.random.default_rng(seed)
    one_way, from_a = rng.permutation(len(graph.a)) < round(share * len(graph.a)), rng.random(len(graph.a)) < 0.5
    return graph._replace(a_found_b=~one_way | from_a, b_found_a=~one_way | ~from_a)
