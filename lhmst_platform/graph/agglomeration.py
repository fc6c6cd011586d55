"""Agglomerative clustering on sparse weighted links, in rounds of star contraction.

A group joins the one that supports it best, if that one is no smaller and stays where it is in this round, and if no
smaller group is better supported by it. So no merge rides on another, and the answer for a connected set of links is
the same whatever else the collection holds.
"""

from typing import NamedTuple

import numpy as np

from lhmst_platform.numerics.kernels import kernel

_LEVELS = 1.9, 1.7, 1.4, 1.2, 1.0  # of support against need: the surest merges come first
# Chance links grow with the group. From this size on, faint links fade so that a group needs them in proportion.
_LARGE, _FAINT = 50, 0.5


class Need(NamedTuple):
    """A group of n needs `first * n ** growth` of support."""

    first: float
    growth: float
    # Support is counted on the side where it is less, so one image that matches many counts once. These shares of the
    # other side's surplus are added, for a lone image and for a group.
    lone_surplus: float
    group_surplus: float


def agglomerate(
    labels: np.ndarray,
    counted: np.ndarray,
    a: np.ndarray,
    b: np.ndarray,
    weights: np.ndarray,
    overriding: np.ndarray,
    apart: np.ndarray,
    need: Need,
) -> np.ndarray:
    """Go on from `labels`, which like the result are each group's smallest node.

    A group's size is that of its `counted` nodes. Only `overriding` links can unite a pair of `apart` [k, 2].
    """
    nodes = len(labels)
    ends, partners = np.append(a, b), np.append(b, a)
    weights, overriding = np.tile(weights.astype(np.float64), 2), np.tile(overriding, 2)
    rows = np.argsort(ends, kind="stable")
    for level in _LEVELS:
        while len(rows := rows[labels[ends[rows]] != labels[partners[rows]]]):
            size = np.bincount(labels[counted], minlength=nodes)
            needed = level * need.first * size**need.growth
            group, other, barred = labels[ends[rows]], labels[partners[rows]], labels[apart]
            # Only the smaller of two groups asks. The sort is stable, so each member's rows stay together.
            asks = (size[group] < size[other]) | (size[group] == size[other]) & (group > other)
            if len(apart):
                pairs = np.append(barred @ (nodes, 1), barred @ (1, nodes))
                asks &= overriding[rows] | ~np.isin(group * nodes + other, pairs)
            asking = rows[asks][np.argsort(group[asks], kind="stable")]
            fading = np.minimum(_LARGE / size[labels[ends[asking]]], 1) ** (1 - need.growth)
            faded = weights[asking] * np.where(weights[asking] < _FAINT, fading, 1)
            target, best, scratch = np.full(nodes, -1), np.ones((2, nodes)), np.zeros((4, nodes))
            surplus = float(need.lone_surplus), float(need.group_surplus)
            _choose(ends[asking], partners[asking], faded, labels, size, needed, *surplus, scratch, best, target)
            moving = _free_to_move(np.where(best[0] >= best[1], target, -1), barred)
            if not len(moving):
                break
            merged = np.arange(nodes)
            np.minimum.at(merged, target[moving], moving)
            merged[moving] = merged[target[moving]]
            labels = merged[labels]
    return labels


def _free_to_move(target: np.ndarray, barred: np.ndarray) -> np.ndarray:
    """The groups whose target stays. Of those that hold an end of a barred pair, each target takes one at a time."""
    moving = np.flatnonzero((target >= 0) & (target[target] < 0))
    is_bound = np.isin(moving, barred)
    return np.append(moving[~is_bound], moving[is_bound][np.unique(target[moving[is_bound]], return_index=True)[1]])


@kernel
def _choose(
    members: np.ndarray,
    partners: np.ndarray,
    weights: np.ndarray,
    labels: np.ndarray,
    size: np.ndarray,
    needed: np.ndarray,
    lone_surplus: float,
    group_surplus: float,
    scratch: np.ndarray,
    best: np.ndarray,
    target: np.ndarray,
) -> None:
    """Each side's support is the sum of its images' best links to the other. Rows come by group and then by member.

    `best` gets each group's highest support against the need, where it asks and where it is asked.
    """
    own_side, other_side, of_member, of_partner = scratch[0], scratch[1], scratch[2], scratch[3]
    first = first_of_member = 0
    for row in range(len(members)):
        group, partner, other = labels[members[row]], partners[row], labels[partners[row]]
        own_side[other] += max(weights[row] - of_member[other], 0.0)
        other_side[other] += max(weights[row] - of_partner[partner], 0.0)
        of_member[other], of_partner[partner] = (
            max(weights[row], of_member[other]),
            max(weights[row], of_partner[partner]),
        )
        is_last = row + 1 == len(members)
        if is_last or members[row + 1] != members[row]:
            for earlier in range(first_of_member, row + 1):
                of_member[labels[partners[earlier]]] = 0
            first_of_member = row + 1
        if is_last or labels[members[row + 1]] != group:
            for earlier in range(first, row + 1):
                other = labels[partners[earlier]]
                less, more = min(own_side[other], other_side[other]), max(own_side[other], other_side[other])
                support = less + group_surplus * min(more - less, less)
                if size[group] == 1:
                    support = less + lone_surplus * min(more - less, 2.0)
                best[1, other] = max(best[1, other], support / needed[group])
                if support / needed[group] > best[0, group]:
                    best[0, group], target[group] = support / needed[group], other
                own_side[other] = other_side[other] = of_partner[partners[earlier]] = 0
            first = row + 1
