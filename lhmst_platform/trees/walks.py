"""The compiled walks that carry an overlap region along edges: growing a tree, and finding its medoid.

A region is the convex part of an image that every edge on the path from the walk's source has matched. `growth.py`
allocates the arrays and is the only caller.
"""

from typing import NamedTuple

import numpy as np

from lhmst_platform.kernels import kernel, subkernel
from lhmst_platform.trees.strategy import Priority

MOST_CORNERS = 32  # beyond these a region loses slivers instead of gaining corners
WHOLE = 1 << 20  # a whole image's share, in the fixed point that makes sums independent of their order

_PATH_COST, _PATH_OVERLAP = int(Priority.PATH_COST), int(Priority.PATH_OVERLAP)
_LOW_HALF = (1 << 32) - 1


class Geometry(NamedTuple):
    """The fields of a MatchingGraph that the walks read."""

    sizes: np.ndarray
    a: np.ndarray
    b: np.ndarray
    homography: np.ndarray
    box_a: np.ndarray
    box_b: np.ndarray


class Adjacency(NamedTuple):
    """The edges that lead out of each node, by rising rank. An edge's rank is its place in the strategy's order."""

    starts: np.ndarray  # int64 [n + 1], into `neighbours` and `ranks`
    neighbours: np.ndarray  # int32
    ranks: np.ndarray  # int32
    ranked_edges: np.ndarray  # int32 [m]
    ranked_costs: np.ndarray  # float64 [m]


class Regions(NamedTuple):
    """A region for each place in a tree. The last row is scratch space."""

    corners: np.ndarray  # float64 [places, MOST_CORNERS, 2], in the pixels of the image at that place
    counts: np.ndarray  # int64 [places]
    to_source: np.ndarray  # float64 [places, 9]: the homography back to the source


class Tree(NamedTuple):
    """Nodes in the order in which they joined, so a parent comes before its children. A forest has several roots."""

    nodes: np.ndarray  # int32
    parents: np.ndarray  # int32: a place in `nodes`, or -1 for a root
    edges: np.ndarray  # int32: the edge to the parent, or -1
    root_distances: np.ndarray  # float64: the overlap distance to the root, or 0 where there was no horizon


@subkernel
def _push(keys: np.ndarray, tags: np.ndarray, hole: int, key: float, tag: int) -> None:
    """Add to a binary heap of (key, tag) pairs that has `hole` entries."""
    while hole:
        above = (hole - 1) >> 1
        if keys[above] < key or (keys[above] == key and tags[above] < tag):
            break
        keys[hole], tags[hole] = keys[above], tags[above]
        hole = above
    keys[hole], tags[hole] = key, tag


@subkernel
def _pop(keys: np.ndarray, tags: np.ndarray, remaining: int) -> int:
    """Take the tag of the least pair from a heap that has one entry more than `remaining`."""
    least, hole, below = tags[0], 0, 1
    while below < remaining:
        other = below + 1
        if other < remaining and (
            keys[other] < keys[below] or (keys[other] == keys[below] and tags[other] < tags[below])
        ):
            below = other
        keys[hole], tags[hole] = keys[below], tags[below]
        hole, below = below, 2 * below + 1
    _push(keys, tags, hole, keys[remaining], tags[remaining])
    return least


@subkernel
def _start(regions: Regions, place: int, width: float, height: float) -> None:
    """Make a place the source: its region is its whole image."""
    corners, counts, to_source = regions
    counts[place] = 4
    for corner in range(4):
        corners[place, corner, 0] = width * (0 < corner < 3)
        corners[place, corner, 1] = height * (corner > 1)
    for entry in range(9):
        to_source[place, entry] = entry % 4 == 0


@subkernel
def _clip(corners: np.ndarray, place: int, count: int, boxes: np.ndarray, edge: int) -> int:
    """Cut a region to an edge's box, side by side (Sutherland and Hodgman). Returns its number of corners."""
    scratch = len(corners) - 1
    for side in range(4):
        axis, limit, inwards = side & 1, boxes[edge, side], 1.0 - (side & 2)
        outside = 0
        for corner in range(count):
            outside += (corners[place, corner, axis] - limit) * inwards < 0
        if outside == count:
            return 0
        if not outside:
            continue
        written = 0
        last_x, last_y = corners[place, count - 1, 0], corners[place, count - 1, 1]
        last_depth = (corners[place, count - 1, axis] - limit) * inwards
        for corner in range(count):
            x, y = corners[place, corner, 0], corners[place, corner, 1]
            depth = (corners[place, corner, axis] - limit) * inwards
            if (depth < 0) != (last_depth < 0) and (depth < 0 or written + count - corner < MOST_CORNERS):
                along = last_depth / (last_depth - depth)
                corners[scratch, written, 0] = last_x + along * (x - last_x)
                corners[scratch, written, 1] = last_y + along * (y - last_y)
                written += 1
            if depth >= 0:
                corners[scratch, written, 0], corners[scratch, written, 1] = x, y
                written += 1
            last_x, last_y, last_depth = x, y, depth
        count = written
        for corner in range(count):
            corners[place, corner, 0] = corners[scratch, corner, 0]
            corners[place, corner, 1] = corners[scratch, corner, 1]
    return count


@subkernel
def _carry(geometry: Geometry, regions: Regions, edge: int, node: int, origin: int, place: int) -> tuple[float, float]:
    """Carry the region at `origin` over an edge into `node`, and leave it at `place`.

    Returns its area in the source's pixels, and the share of the node's image that it covers.
    """
    sizes, a, _, homography, box_a, box_b = geometry
    corners, counts, to_source = regions
    reverse = a[edge] == node
    count = counts[origin]
    for corner in range(count):
        corners[place, corner, 0], corners[place, corner, 1] = corners[origin, corner, 0], corners[origin, corner, 1]
    counts[place] = count = _clip(corners, place, count, box_b if reverse else box_a, edge)
    if not count:
        return 0.0, 0.0

    h0, h1, h2 = homography[edge, 0], homography[edge, 1], homography[edge, 2]
    h3, h4, h5 = homography[edge, 3], homography[edge, 4], homography[edge, 5]
    h6, h7, h8 = homography[edge, 6], homography[edge, 7], homography[edge, 8]
    # The adjugate is the inverse up to a factor, which a homography ignores.
    g0, g1, g2 = h4 * h8 - h5 * h7, h2 * h7 - h1 * h8, h1 * h5 - h2 * h4
    g3, g4, g5 = h5 * h6 - h3 * h8, h0 * h8 - h2 * h6, h2 * h3 - h0 * h5
    g6, g7, g8 = h3 * h7 - h4 * h6, h1 * h6 - h0 * h7, h0 * h4 - h1 * h3
    if reverse:
        h0, h1, h2, g0, g1, g2 = g0, g1, g2, h0, h1, h2
        h3, h4, h5, g3, g4, g5 = g3, g4, g5, h3, h4, h5
        h6, h7, h8, g6, g7, g8 = g6, g7, g8, h6, h7, h8
    for corner in range(count):
        x, y = corners[place, corner, 0], corners[place, corner, 1]
        scale = 1 / (h6 * x + h7 * y + h8)
        corners[place, corner, 0] = (h0 * x + h1 * y + h2) * scale
        corners[place, corner, 1] = (h3 * x + h4 * y + h5) * scale
    counts[place] = count = _clip(corners, place, count, box_a if reverse else box_b, edge)
    if not count:
        return 0.0, 0.0

    # Rescaling at each step keeps a product of thousands of matrices from overflowing.
    scale = 1 / (abs(to_source[origin, 6]) + abs(to_source[origin, 7]) + abs(to_source[origin, 8]))
    for row in range(0, 9, 3):
        x, y, z = to_source[origin, row] * scale, to_source[origin, row + 1] * scale, to_source[origin, row + 2] * scale
        to_source[place, row] = x * g0 + y * g3 + z * g6
        to_source[place, row + 1] = x * g1 + y * g4 + z * g7
        to_source[place, row + 2] = x * g2 + y * g5 + z * g8
    area = source_area = last_x = last_y = last_u = last_v = 0.0
    for step in range(count + 1):
        corner = step if step < count else 0
        x, y = corners[place, corner, 0], corners[place, corner, 1]
        scale = 1 / (to_source[place, 6] * x + to_source[place, 7] * y + to_source[place, 8])
        u = (to_source[place, 0] * x + to_source[place, 1] * y + to_source[place, 2]) * scale
        v = (to_source[place, 3] * x + to_source[place, 4] * y + to_source[place, 5]) * scale
        area += last_x * y - x * last_y
        source_area += last_u * v - u * last_v
        last_x, last_y, last_u, last_v = x, y, u, v
    return abs(source_area) / 2, abs(area) / (2 * sizes[node, 0] * sizes[node, 1])


@kernel
def grow(
    geometry: Geometry,
    adjacency: Adjacency,
    regions: Regions,
    tree: Tree,
    frozen: int,
    roots: np.ndarray,
    available: np.ndarray,
    priority: int,
    radius: float,
    cursors: np.ndarray,
    path_costs: np.ndarray,
    keys: np.ndarray,
    tags: np.ndarray,
) -> int:
    """The growth loop of every strategy. Fills `tree` after its first `frozen` places, and returns its size.

    Only `available` nodes join. Whenever no edge waits, the next of `roots` that is available starts a tree. An
    infinite radius skips the geometry.

    A parent's region never changes, so the horizon test gives the same answer when an edge leaves the queue as when it
    enters, and by then most edges lead to a node that has joined. A node's edges are sorted, so only its next one waits.
    """
    sizes, a, b = geometry.sizes, geometry.a, geometry.b
    starts, neighbours, ranks, ranked_edges, ranked_costs = adjacency
    nodes, parents, edges, root_distances = tree
    size = waiting = next_root = expanded = 0
    parent, root_area = -1, 1.0
    while True:
        # The newest node offers its edges, and so does the parent whose waiting edge was just taken.
        while expanded < size or (parent >= 0 and priority != _PATH_OVERLAP):
            if expanded < size:
                place = expanded
                expanded += 1
            else:
                place, parent = parent, -1
            slot, end = cursors[place], starts[nodes[place] + 1]
            while slot < end:
                node, rank = np.int64(neighbours[slot]), np.int64(ranks[slot])
                slot += 1
                if not available[node]:
                    continue
                key = ranked_costs[rank] + path_costs[place]
                if priority == _PATH_OVERLAP:
                    area, share = _carry(geometry, regions, np.int64(ranked_edges[rank]), node, place, size)
                    key = 1 - min(area / root_area, share)
                    if key >= radius:
                        continue
                _push(keys, tags, waiting, key, rank << 32 | place)
                waiting += 1
                if priority != _PATH_OVERLAP:
                    break
            cursors[place] = slot

        path_cost = root_distance = 0.0
        if size < frozen:
            node, above, edge = np.int64(nodes[size]), np.int64(parents[size]), np.int64(edges[size])
        elif waiting:
            waiting -= 1
            if priority == _PATH_COST:
                path_cost = keys[0]
            tag = _pop(keys, tags, waiting)
            parent = above = tag & _LOW_HALF
            edge = np.int64(ranked_edges[tag >> 32])
            node = a[edge] + b[edge] - nodes[above]
        elif next_root < len(roots):
            node, above, edge = np.int64(roots[next_root]), -1, -1
            next_root += 1
        else:
            return size
        if size >= frozen and not available[node]:
            continue

        if radius < np.inf:
            if above < 0:
                root_area = sizes[node, 0] * sizes[node, 1]
                _start(regions, size, sizes[node, 0], sizes[node, 1])
            else:
                area, share = _carry(geometry, regions, edge, node, above, size)
                root_distance = 1 - min(area / root_area, share)
                if size >= frozen and root_distance >= radius:
                    continue
        nodes[size], parents[size], edges[size], root_distances[size] = node, above, edge, root_distance
        cursors[size], path_costs[size], available[node] = starts[node], path_cost, False
        size += 1


@kernel
def medoid(
    geometry: Geometry,
    regions: Regions,
    tree: Tree,
    weights: np.ndarray,
    prune: bool,
    scratch: np.ndarray,
    keys: np.ndarray,
    tags: np.ndarray,
) -> int:
    """The node with the most weighted overlap with the tree's nodes, which is the least summed overlap distance.

    A region only shrinks in the source's image, so the share that is left of it bounds the overlap of every node beyond.
    The walk from each source follows the branch that promises most, and stops when the promises cannot reach the best sum.
    """
    sizes = geometry.sizes
    nodes, parents, edges, _ = tree
    below, first_child, next_sibling, shares = scratch[0], scratch[1], scratch[2], scratch[3]
    for place in range(len(nodes)):
        below[place], first_child[place] = weights[place], -1
    for place in range(len(nodes) - 1, 0, -1):
        below[parents[place]] += below[place]
        next_sibling[place], first_child[parents[place]] = first_child[parents[place]], place

    best, best_sum = 0, -1
    for source in range(len(nodes)):
        width, height = sizes[nodes[source], 0], sizes[nodes[source], 1]
        _start(regions, source, width, height)
        shares[source] = WHOLE
        bound = below[0] * WHOLE
        needed = best_sum + (nodes[source] > best)
        place, origin, waiting = source, -1, 0
        while bound >= needed or not prune:
            onward = parents[place] if place else first_child[place]
            while onward >= 0 and shares[place]:
                if onward != origin:
                    beyond = below[onward] if onward > place else below[0] - below[place]
                    # With no pruning the order is free, and equal keys leave the heap least to do.
                    _push(keys, tags, waiting, -float(beyond * shares[place] * prune), onward << 32 | place)
                    waiting += 1
                onward = next_sibling[onward] if onward > place else first_child[place]
            if not waiting:
                break
            waiting -= 1
            tag = _pop(keys, tags, waiting)
            place, origin = tag >> 32, tag & _LOW_HALF
            area, share = _carry(
                geometry, regions, np.int64(edges[max(place, origin)]), np.int64(nodes[place]), origin, place
            )
            shares[place] = min(shares[origin], int(area / (width * height) * WHOLE + 0.5))
            beyond = below[place] if place > origin else below[0] - below[origin]
            bound -= beyond * (shares[origin] - shares[place])
            bound -= weights[place] * max(shares[place] - int(share * WHOLE + 0.5), 0)
        if bound >= needed:
            best, best_sum = nodes[source], bound
    return best
