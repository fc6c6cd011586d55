"""Which of the present clusters continues which earlier one, and what happened to each."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from lhmst_platform.numerics.arrays import distinct


class Memberships(NamedTuple):
    """Clusters, which may overlap. Row i says that `images[i]` is in the cluster at position `clusters[i]`."""

    iconic_images: np.ndarray
    clusters: np.ndarray
    images: np.ndarray

    def sizes(self) -> np.ndarray:
        return np.bincount(self.clusters, minlength=len(self.iconic_images))


class Event(NamedTuple):
    cluster_id: int
    event: str
    size: int
    gained: int
    lost: int
    other_cluster_id: int | None
    iconic_image_id: int


class _Overlap(NamedTuple):
    old: int
    new: int
    shared: int


def succeed(old: Memberships, old_ids: list[int], new: Memberships, next_id: int) -> tuple[list[int], list[Event]]:
    """The id of each new cluster, and the events. `old_ids` rise, and ids from `next_id` on were never used.

    An id passes along the largest overlap whose two ends are both still free. So the larger part of a split keeps
    the id, a merge keeps that of its larger part, and a cluster that did not change keeps its own.
    """
    old_sizes, new_sizes = old.sizes().tolist(), new.sizes().tolist()
    by_old: dict[int, _Overlap] = {}
    by_new: dict[int, _Overlap] = {}
    destination: dict[int, _Overlap] = {}
    origin: dict[int, _Overlap] = {}
    for overlap in _overlaps(old, new):
        destination.setdefault(overlap.old, overlap)
        origin.setdefault(overlap.new, overlap)
        if overlap.old not in by_old and overlap.new not in by_new:
            by_old[overlap.old] = by_new[overlap.new] = overlap

    ids = [0] * len(new_sizes)
    events = []
    for position in sorted(range(len(ids)), key=lambda position: -new_sizes[position]):
        size, iconic = new_sizes[position], int(new.iconic_images[position])
        if kept := by_new.get(position):
            ids[position] = old_ids[kept.old]
            gained, lost = size - kept.shared, old_sizes[kept.old] - kept.shared
            if gained or lost:
                change = "grew" if gained > lost else "shrank" if lost > gained else "changed"
                events.append(Event(ids[position], change, size, gained, lost, None, iconic))
            continue
        ids[position], next_id = next_id, next_id + 1
        source = origin.get(position)
        # Where clusters overlap, sharing images is not enough: the other cluster must have given some up.
        if source and 2 * source.shared >= size and by_old[source.old].shared < old_sizes[source.old]:
            events.append(Event(ids[position], "split", size, size, 0, old_ids[source.old], iconic))
        else:
            events.append(Event(ids[position], "appeared", size, size, 0, None, iconic))

    for position, size in enumerate(old_sizes):
        if position in by_old:
            continue
        target, iconic = destination.get(position), int(old.iconic_images[position])
        if target and 2 * target.shared >= size and by_new[target.new].shared < new_sizes[target.new]:
            events.append(Event(old_ids[position], "merged", 0, 0, size, ids[target.new], iconic))
        else:
            events.append(Event(old_ids[position], "vanished", 0, 0, size, None, iconic))
    return ids, sorted(events, key=lambda event: event.cluster_id)


def _overlaps(old: Memberships, new: Memberships) -> list[_Overlap]:
    """Largest first. Ties go to the pair that differs least, then the same iconic image, then the older id."""
    images = distinct(np.append(old.images, new.images))
    shared = (_incidence(old, images) @ _incidence(new, images).T).tocoo()
    total = old.sizes()[shared.row] + new.sizes()[shared.col]
    other_iconic = old.iconic_images[shared.row] != new.iconic_images[shared.col]
    order = np.lexsort((shared.col, shared.row, other_iconic, total, -shared.data))
    return [_Overlap(*row) for row in np.column_stack((shared.row, shared.col, shared.data))[order].tolist()]


def _incidence(memberships: Memberships, images: np.ndarray) -> sparse.csr_array:
    places = (memberships.clusters, np.searchsorted(images, memberships.images))
    return sparse.csr_array((np.ones(len(places[0]), np.int64), places), (len(memberships.iconic_images), len(images)))
