"""Checking a clusterer's answer before it is stored, since a plugin may have made it."""

import numpy as np

from lhmst_platform.clusters.clustering import Clustering
from lhmst_platform.numerics.arrays import positions


def check_clustering(clustering: Clustering, nodes: int) -> None:
    """Raise a ValueError that says what is wrong with a clusterer's answer."""
    if not isinstance(clustering, Clustering):
        raise ValueError(f"it returned {type(clustering).__name__} instead of a Clustering")
    iconic, member, parent = columns = [np.asarray(values) for values in clustering[:3]]
    if any(values.shape != (len(member),) or values.dtype.kind not in "iu" for values in columns):
        raise ValueError("iconic, member and parent must be integer arrays of one length")
    if not np.all(
        (iconic >= 0) & (iconic < nodes) & (member >= 0) & (member < nodes) & (parent >= -1) & (parent < nodes)
    ):
        raise ValueError("a node is out of range: use positions in inputs.image_ids, and not image ids")
    confidence = np.zeros(len(member)) if clustering.confidence is None else np.asarray(clustering.confidence)
    if confidence.shape != member.shape or not np.all((confidence >= 0) & (confidence <= 1)):
        raise ValueError("confidence must hold a number from 0 to 1 for each member")
    cluster = iconic.astype(np.int64) * nodes
    order = np.argsort(cluster + member)
    rows = (cluster + member)[order]
    if np.any(rows[1:] == rows[:-1]):
        raise ValueError("an image is twice in one cluster, or two clusters share an iconic image")
    if np.count_nonzero(iconic == member) != np.count_nonzero(np.diff(cluster[order], prepend=-1)):
        raise ValueError("an iconic image is no member of its cluster")
    wanted = (cluster + np.where(parent < 0, member, parent))[order]
    above = positions(rows, wanted)
    if np.any(above < 0):
        raise ValueError("a parent is no member of its child's cluster")
    for _ in range(len(rows).bit_length()):
        above = above[above]
    if np.any(parent[order][above] >= 0):
        raise ValueError("the parents form a cycle")
