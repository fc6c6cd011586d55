"""The paper's measures: the edit distance of its section 4.1, and its Table 2."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from lhmst_platform.graph.iconoid_shift import Search
from lhmst_platform.graph.steps import Step, Stepper
from lhmst_platform.numerics.arrays import distinct

THRESHOLDS = np.arange(1, 21) / 20


class Measures(NamedTuple):
    """A search beside a reference search from the same seeds. The paper's symbols are on the right."""

    medoids: int  # |M|
    medoids_agreeing: int  # |M_A|: also medoids of the reference
    medoids_other: int  # |M_O|: not those, but in a cluster of the reference
    medoids_unmatched: int  # |M_U|: in no cluster of the reference
    stuck_seeds: int  # |K|: seeds that are their own medoid
    mean_rank: float  # of the other medoids, each in the reference cluster where it ranks best; 0 if there are none
    mean_support: float  # |S_sup|
    images_explored: int  # DB cover


def edit_distances(distances: np.ndarray, edges: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """For each of THRESHOLDS: half the number of edges up to that distance that only one of two forests has."""
    differing = np.setxor1d(edges, reference, assume_unique=True)
    return np.searchsorted(np.sort(distances[differing]), THRESHOLDS, side="right") / 2


def best_ranks(stepper: Stepper, reference: Search) -> dict[int, int]:
    """For each image in a cluster of the reference, its best rank by overlap distance to a medoid, which has rank 0."""
    graph, unranked = stepper.graph, np.iinfo(np.int64).max
    ranks = np.full(len(graph.image_ids), unranked)
    for root in graph.nodes_of(np.array(list(set(reference.iconoids.values())), np.int64)):
        tree = stepper.grower.tree(root, stepper.settings.radius)
        ranked = tree.nodes[np.argsort(tree.root_distances.clip(min=0), kind="stable")]
        ranks[ranked] = np.minimum(ranks[ranked], np.arange(len(ranked)))
    members = ranks != unranked
    return dict(zip(graph.image_ids[members].tolist(), ranks[members].tolist(), strict=True))


def measure(search: Search, reference_ranks: dict[int, int], earlier_steps: Iterable[Step] = ()) -> Measures:
    """`earlier_steps` are those of the search that this one resumed. Their images count as explored."""
    medoids = set(search.iconoids.values())
    ranks = [reference_ranks[medoid] for medoid in medoids if medoid in reference_ranks]
    others = [rank for rank in ranks if rank]
    explored = [step.members for step in (*earlier_steps, *search.steps.values())]
    return Measures(
        medoids=len(medoids),
        medoids_agreeing=len(ranks) - len(others),
        medoids_other=len(others),
        medoids_unmatched=len(medoids) - len(ranks),
        stuck_seeds=sum(seed == iconoid for seed, iconoid in search.iconoids.items()),
        mean_rank=sum(others) / max(len(others), 1),
        mean_support=sum(len(search.steps[medoid].members) for medoid in medoids) / max(len(medoids), 1),
        images_explored=len(distinct(np.concatenate(explored))) if explored else 0,
    )
