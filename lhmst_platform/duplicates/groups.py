"""Which pairs are compared, how copies form groups, and which copy is best. Images are nodes of the matching graph."""

from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from itertools import product
from typing import NamedTuple

import numpy as np

from lhmst_platform.numerics.arrays import ranks_within

_ROUNDS = 3
_PAIRS_A_ROUND = 2  # for each image. With the rounds, this bounds the cost of a burst
_TIME_ZONE_STEP = timedelta(minutes=15)
_PADDING_PENALTY = 1.5  # above 1, so that a copy with padding loses to the same picture without
_SAME_SIZE = 0.95  # copies within this share of the largest are told apart by their files


class Candidates(NamedTuple):
    """Aligned pairs, the likeliest copies first."""

    a: np.ndarray
    b: np.ndarray
    homography: np.ndarray

    def take(self, chosen: np.ndarray) -> "Candidates":
        return Candidates(*(values[chosen] for values in self))


class Groups:
    """Images joined as copies. Two that are kept `apart`, or whose clocks tell two shots, never share a group."""

    def __init__(self, taken_at: list[datetime | None], apart: Iterable[tuple[int, int]]) -> None:
        self.label = np.arange(len(taken_at))
        self.members: dict[int, list[int]] = {}
        self._taken_at = taken_at
        self._apart: dict[int, set[int]] = {}
        for a, b in apart:
            self._apart.setdefault(a, set()).add(b)
            self._apart.setdefault(b, set()).add(a)

    def grow(self, candidates: Candidates, are_copies: Callable[[Candidates], np.ndarray]) -> None:
        """In each round, each image is compared with its likeliest untried partners outside its group."""
        waiting = np.arange(len(candidates.a))
        for _ in range(_ROUNDS):
            waiting = waiting[self.label[candidates.a[waiting]] != self.label[candidates.b[waiting]]]
            ends = np.column_stack([candidates.a[waiting], candidates.b[waiting]]).ravel()
            order = np.argsort(ends, kind="stable")
            is_due = np.zeros(len(waiting), bool)
            is_due[order[ranks_within(ends[order]) < _PAIRS_A_ROUND] // 2] = True
            due, waiting = candidates.take(waiting[is_due]), waiting[~is_due]
            due = due.take(np.fromiter(map(self._may_join, due.a.tolist(), due.b.tolist()), bool))
            copies = due.take(are_copies(due))
            for a, b in zip(copies.a.tolist(), copies.b.tolist(), strict=True):
                if self._may_join(a, b):
                    self._join(a, b)

    def _group_of(self, node: int) -> list[int]:
        return self.members.get(int(self.label[node]), [node])

    def _may_join(self, a: int, b: int) -> bool:
        if self.label[a] == self.label[b]:
            return False
        smaller, larger = sorted(map(self._group_of, (a, b)), key=len)
        if any(self.label[other] == self.label[larger[0]] for node in smaller for other in self._apart.get(node, ())):
            return False
        times = ({time for node in group if (time := self._taken_at[node])} for group in (smaller, larger))
        return not any(_are_two_shots(*pair) for pair in product(*times))

    def _join(self, a: int, b: int) -> None:
        smaller, larger = sorted(map(self._group_of, (a, b)), key=len)
        self.members.pop(int(self.label[smaller[0]]), None)
        self.label[smaller] = self.label[larger[0]]
        larger += smaller
        self.members[int(self.label[larger[0]])] = larger


def _are_two_shots(first: datetime, second: datetime) -> bool:
    """A copy's date may have been moved to another time zone, or be the day on which it was saved."""
    gap = abs(first - second)
    return gap < timedelta(days=1) and bool(gap % _TIME_ZONE_STEP)


class Merits(NamedTuple):
    """For each image."""

    pixels: np.ndarray
    unfilled: np.ndarray  # the share of them that is not padding
    poses: np.ndarray  # of its perceptual hashes
    is_raw: np.ndarray
    is_marked: np.ndarray  # with a caption or the like that another copy lacks
    is_dated: np.ndarray
    size: np.ndarray  # of its largest file


def best_copy(group: list[int], merits: Merits) -> int:
    nodes = np.sort(group)
    pixels, unfilled, poses, is_raw, is_marked, is_dated, size = (values[nodes] for values in merits)
    picture = pixels * unfilled**_PADDING_PENALTY
    is_large = picture >= _SAME_SIZE * picture.max()
    faces_like_most = (poses == np.bincount(poses[:, 0]).argmax()).any(axis=1) | (len(nodes) < 3)
    return int(nodes[np.lexsort((size, faces_like_most, is_dated, ~is_marked, is_large, is_raw))[-1]])
