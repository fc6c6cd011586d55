"""The measures of one clusterer, by their names in the `metrics` table."""

from typing import NamedTuple

import numpy as np

from lhmst_platform.evaluation.scores import ALONE, bcubed, pairwise
from lhmst_platform.numerics.arrays import among, positions


class Grouping(NamedTuple):
    """Every image with at most one cluster. Where clusters overlap, an image counts for the largest that holds it."""

    image_id: np.ndarray  # sorted
    group: np.ndarray  # the cluster's iconic image, or ALONE
    is_iconic: np.ndarray


def grouping_of(image_ids: np.ndarray, iconic_ids: np.ndarray, member_ids: np.ndarray) -> Grouping:
    """From the rows of a clustering. Of two clusters of one size, the smaller iconic id wins."""
    _, cluster, sizes = np.unique(iconic_ids, return_inverse=True, return_counts=True)
    best_first = np.lexsort((cluster, -sizes[cluster]))
    members, first = np.unique(member_ids[best_first], return_index=True)
    group = np.full(len(image_ids), ALONE)
    group[np.searchsorted(image_ids, members)] = iconic_ids[best_first[first]]
    return Grouping(image_ids, group, among(image_ids, iconic_ids))


def size_measures(grouping: Grouping, iconic_ids: np.ndarray) -> dict[str, float]:
    sizes = np.unique(iconic_ids, return_counts=True)[1]
    clustered = int(np.sum(grouping.group != ALONE))
    return {
        "cluster_count": len(sizes),
        "clustered_images": clustered,
        "coverage": clustered / max(len(grouping.group), 1),
        "median_size": float(np.median(sizes)) if len(sizes) else 0,
        "largest_size": sizes.max(initial=0),
    }


def stability_measures(before: Grouping, now: Grouping) -> dict[str, float]:
    """Over the images that both have, so that arrivals and removals count only through what they do to the others."""
    _, old, new = np.intersect1d(before.image_id, now.image_id, assume_unique=True, return_indices=True)
    measures = {"stability": bcubed(before.group[old], now.group[new]).f1} if len(old) else {}
    if (was_iconic := before.is_iconic[old]).any():
        measures["iconic_stability"] = float(now.is_iconic[new][was_iconic].mean())
    return measures


def label_measures(grouping: Grouping, image_ids: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """Takes an image id and a label for each file. A file whose image is unknown is in no cluster."""
    truth = np.where(labels == "", ALONE, np.unique(labels, return_inverse=True)[1])
    found = np.append(grouping.group, ALONE)[positions(grouping.image_id, image_ids)]
    measures: dict[str, float] = {"labelled_files": len(labels)}
    for prefix, scores in (("pairwise", pairwise(truth, found)), ("bcubed", bcubed(truth, found))):
        measures |= {f"{prefix}_{name}": value for name, value in scores._asdict().items()}
    return measures
