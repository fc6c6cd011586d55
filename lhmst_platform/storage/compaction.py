"""Which parts to merge, so that many small batches end with about as few parts as one large batch."""

from collections.abc import Mapping, Set
from typing import TypeVar

_Part = TypeVar("_Part")


def groups_to_rewrite(sizes: Mapping[_Part, int], damaged: Set[_Part], limit: int) -> list[list[_Part]]:
    """Groups of parts, each to become one part of at most `limit` items. Every damaged part is in a group.

    A part joins only smaller ones that add at least half to it, so an item is rewritten O(log limit) times.
    """
    groups: list[list[_Part]] = []
    total = 0
    for part in sorted(sizes, key=sizes.__getitem__):
        if not groups or sizes[part] > 2 * total or total + sizes[part] > limit:
            groups.append([])
            total = 0
        groups[-1].append(part)
        total += sizes[part]
    return [group for group in groups if len(group) > 1 or group[0] in damaged]
