"""The compiled walks that carry an overlap region along edges: growing a tree, and finding its medoid.

A region is the convex part of an image that every edge on the path from the walk's source has matched. `growth.py` and
`overlap.py` allocate the arrays, and are the only callers.
"""

from collections.abc import Callable
from typing import NamedTuple, cast

import numpy as np

from lhmst_platform.graph.strategy import Priority
from lhmst_platform.numerics.kernels import kernel, subkernel

MOST_CORNERS = 64  # beyond these a region loses slivers instead of gaining corners
OUTLINE_COLUMNS = 8
WHOLE = 1 << 20  # a whole image's share, in the fixed point that makes sums independent of their order

_PATH_COST, _PATH_OVERLAP = int(Priority.PATH_COST), int(Priority.PATH_OVERLAP)
_LOW_HALF = (1 << 32) - 1
_LEFT, _TOP, _RIGHT, _BOTTOM, _SHARE, _DEPTH_BY_X, _DEPTH_BY_Y, _DEPTH = range(OUTLINE_COLUMNS)

# numba compiles a subkernel once more for each literal or 32-bit argument, so these are widened first.
_wide = cast(Callable[[int], int], np.int64)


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


class MedoidWork(NamedTuple):
    """Scratch space with an entry for each place in a tree. All but the last two are int64."""

    first_child: np.ndarray
    next_sibling: np.ndarray
    stack: np.ndarray
    origins: np.ndarray  # the place from which the walk came
    visits: np.ndarray  # the places in the order of the walk
    beyond: np.ndarray  # how many places the walk reached through this one
    hubs: np.ndarray  # a stack of the hubs that are still to be walked from
    is_cut: np.ndarray
    bounds: np.ndarray  # float64: on the place's sum
    outlines: np.ndarray  # float64 [places, OUTLINE_COLUMNS], in the order of `visits`


def empty_regions(places: int) -> Regions:
    rows = places + 1
    return Regions(np.empty((rows, MOST_CORNERS, 2)), np.empty(rows, np.int64), np.empty((rows, 9)))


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
def _drop_flattest(corners: np.ndarray, place: int, count: int) -> int:
    """Make room in a full region at the least loss of area. Returns its number of corners."""
    flattest, least = 0, np.inf
    for corner in range(count - 1):
        x, y = corners[place, corner, 0], corners[place, corner, 1]
        loss = abs(
            (corners[place, corner - 1, 0] - x) * (corners[place, corner + 1, 1] - y)
            - (corners[place, corner - 1, 1] - y) * (corners[place, corner + 1, 0] - x)
        )
        if loss < least:
            flattest, least = corner, loss
    for corner in range(flattest + 1, count):
        corners[place, corner - 1, 0], corners[place, corner - 1, 1] = (
            corners[place, corner, 0],
            corners[place, corner, 1],
        )
    return count - 1


@subkernel
def _clip(corners: np.ndarray, place: int, count: int, boxes: np.ndarray, edge: int) -> int:
    """Cut a region to an edge's box, side by side (Sutherland and Hodgman). Returns its number of corners."""
    scratch = len(corners) - 1
    left, top, right, bottom = boxes[edge, 0], boxes[edge, 1], boxes[edge, 2], boxes[edge, 3]
    crossed = 0  # a bit for each side
    for corner in range(count):
        x, y = corners[place, corner, 0], corners[place, corner, 1]
        crossed |= (x < left) | (y < top) << 1 | (x > right) << 2 | (y > bottom) << 3
    for side in range(4):
        if not (count and crossed >> side & 1):
            continue
        axis, limit, inwards = side & 1, boxes[edge, side], 1.0 - (side & 2)
        if count == MOST_CORNERS:
            count = _drop_flattest(corners, place, count)
        written = 0
        last_x, last_y = corners[place, count - 1, 0], corners[place, count - 1, 1]
        last_depth = (corners[place, count - 1, axis] - limit) * inwards
        for corner in range(count):
            x, y = corners[place, corner, 0], corners[place, corner, 1]
            depth = (corners[place, corner, axis] - limit) * inwards
            # A cut adds one corner at most, unless rounding has dented the region.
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
def edge_overlaps(geometry: Geometry, regions: Regions, overlaps: np.ndarray) -> None:
    """The overlap of each edge's two images, which is that of a walk of one step."""
    sizes, source, target = geometry.sizes, _wide(0), _wide(1)
    for edge in range(len(overlaps)):
        width, height = sizes[geometry.a[edge], 0], sizes[geometry.a[edge], 1]
        _start(regions, source, width, height)
        area, share = _carry(geometry, regions, edge, _wide(geometry.b[edge]), source, target)
        overlaps[edge] = min(area / (width * height), share)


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
    infinite radius skips the geometry. The last four arguments are scratch space.

    A parent's region never changes, so the horizon test gives the same answer when an edge leaves the queue as when it
    enters, and by then most edges lead to a node that has joined. A node's edges are sorted, so only one waits.
    """
    sizes, a, b = geometry.sizes, geometry.a, geometry.b
    starts, neighbours, ranks, ranked_edges, ranked_costs = adjacency
    nodes, parents, edges, root_distances = tree
    size = waiting = next_root = expanded = _wide(0)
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
                node, rank = _wide(neighbours[slot]), _wide(ranks[slot])
                slot += 1
                if not available[node]:
                    continue
                key = ranked_costs[rank] + path_costs[place]
                if priority == _PATH_OVERLAP:
                    area, share = _carry(geometry, regions, _wide(ranked_edges[rank]), node, place, size)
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
            node, above, edge = _wide(nodes[size]), _wide(parents[size]), _wide(edges[size])
        elif waiting:
            waiting -= 1
            if priority == _PATH_COST:
                path_cost = keys[0]
            tag = _pop(keys, tags, waiting)
            parent = above = tag & _LOW_HALF
            edge = _wide(ranked_edges[tag >> 32])
            node = a[edge] + b[edge] - nodes[above]
        elif next_root < len(roots):
            node, above, edge = _wide(roots[next_root]), -1, -1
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


@subkernel
def _outline(regions: Regions, place: int, share: float, image_area: float, outline: np.ndarray) -> None:
    """Describe a region as the source sees it, for `_most_overlap`."""
    corners, counts, to_source = regions
    t0, t1, t2 = to_source[place, 0], to_source[place, 1], to_source[place, 2]
    t3, t4, t5 = to_source[place, 3], to_source[place, 4], to_source[place, 5]
    t6, t7, t8 = to_source[place, 6], to_source[place, 7], to_source[place, 8]
    left = top = np.inf
    right = bottom = -np.inf
    for corner in range(counts[place]):
        x, y = corners[place, corner, 0], corners[place, corner, 1]
        depth = t6 * x + t7 * y + t8
        u, v = (t0 * x + t1 * y + t2) / depth, (t3 * x + t4 * y + t5) / depth
        left, top, right, bottom = min(left, u), min(top, v), max(right, u), max(bottom, v)
    outline[_LEFT], outline[_TOP], outline[_RIGHT], outline[_BOTTOM], outline[_SHARE] = left, top, right, bottom, share
    # The last row of the inverse, scaled so that a source pixel at depth d covers the share 1 / d³ of the image.
    by_x, by_y, offset = t3 * t7 - t4 * t6, t1 * t6 - t0 * t7, t0 * t4 - t1 * t3
    determinant = t2 * by_x + t5 * by_y + t8 * offset
    scale = (image_area / (determinant * determinant)) ** (1 / 3)
    outline[_DEPTH_BY_X], outline[_DEPTH_BY_Y], outline[_DEPTH] = by_x * scale, by_y * scale, offset * scale


@subkernel
def _most_overlap(outlines: np.ndarray, one: int, other: int) -> float:
    """An upper bound on the overlap of two images whose path leads through the source of their outlines."""
    left, right = max(outlines[one, _LEFT], outlines[other, _LEFT]), min(outlines[one, _RIGHT], outlines[other, _RIGHT])
    top, bottom = max(outlines[one, _TOP], outlines[other, _TOP]), min(outlines[one, _BOTTOM], outlines[other, _BOTTOM])
    if left >= right or top >= bottom:
        return 0.0
    overlap = min(outlines[one, _SHARE], outlines[other, _SHARE])
    for row in (one, other):
        # The exact share of the image that the common box covers, from the depths of its four corners.
        first = outlines[row, _DEPTH_BY_X] * left + outlines[row, _DEPTH_BY_Y] * top + outlines[row, _DEPTH]
        across, down = outlines[row, _DEPTH_BY_X] * (right - left), outlines[row, _DEPTH_BY_Y] * (bottom - top)
        if abs(across) + abs(down) < first:
            last = first + across + down
            product = first * last * (first + across) * (first + down)
            overlap = min(overlap, (right - left) * (bottom - top) * (first + last) / (2 * product))
    return overlap


@subkernel
def _cut_at_hub(work: MedoidWork, weights: np.ndarray, visited: int, hubs_left: int) -> int:
    """After a walk from a hub: bound the pairs that it separates, and make the middle of each branch a hub."""
    visits, origins, beyond, hubs, bounds = work.visits, work.origins, work.beyond, work.hubs, work.bounds
    hub = visits[0]
    work.is_cut[hub] = 1
    bounds[hub] += weights[hub] * WHOLE
    for visit in range(visited - 1, 0, -1):
        beyond[origins[visits[visit]]] += beyond[visits[visit]]
    branch = branch_size = _wide(0)  # each branch is a run of visits
    for visit in range(1, visited):
        place = visits[visit]
        if origins[place] == hub:
            branch, branch_size = visit, beyond[place]
            hubs_left += 1
        if 2 * beyond[place] > branch_size:
            hubs[hubs_left - 1] = place
        for other in range(branch):
            overlap = _most_overlap(work.outlines, visit, other) * WHOLE + 1  # one step more covers the rounding
            bounds[place] += weights[visits[other]] * overlap
            bounds[visits[other]] += weights[place] * overlap
    return hubs_left


@kernel
def medoid(geometry: Geometry, regions: Regions, tree: Tree, weights: np.ndarray, prune: bool, work: MedoidWork) -> int:
    """The node with the most weighted overlap with the tree's nodes, which is the least summed overlap distance.

    One depth-first walk gives a source's sum exactly. With `prune`, few sources need one: cutting the tree at hubs that
    halve it bounds the overlap of every pair, in O(n log n) steps over edges. Sources are then tried by falling bound,
    until no bound reaches the best sum.
    """
    sizes = geometry.sizes
    nodes, parents, edges, _ = tree
    first_child, next_sibling, stack, origins, visits, beyond, hubs, is_cut, bounds, outlines = work
    size = len(nodes)
    for place in range(size):
        first_child[place], is_cut[place], bounds[place] = -1, 0, 0.0 if prune else np.inf
    for place in range(size - 1, 0, -1):
        next_sibling[place], first_child[parents[place]] = first_child[parents[place]], place

    hubs[0], hubs_left = 0, _wide(prune)
    best, best_sum = -1, 0
    while True:
        bounding, source = hubs_left > 0, _wide(0)
        if bounding:
            hubs_left -= 1
            source = hubs[hubs_left]
        else:
            for place in range(size):
                if bounds[place] > bounds[source]:
                    source = place
            if bounds[source] < best_sum:
                return best
            bounds[source] = -1

        width, height = sizes[nodes[source], 0], sizes[nodes[source], 1]
        _start(regions, source, width, height)
        stack[0], origins[source], depth, visited, total = source, -1, 1, _wide(0), 0
        while depth:
            depth -= 1
            place = stack[depth]
            node, origin, area, share = _wide(nodes[place]), origins[place], width * height, 1.0
            if origin >= 0:
                area, share = _carry(geometry, regions, _wide(edges[max(place, origin)]), node, origin, place)
            total += weights[place] * int(min(area / (width * height), share) * WHOLE + 0.5)
            if bounding:
                _outline(regions, place, share, sizes[node, 0] * sizes[node, 1], outlines[visited])
                visits[visited], beyond[place] = place, 1
                visited += 1
            elif not share:
                continue
            onward = parents[place] if place else first_child[place]
            while onward >= 0:
                if onward != origin and not (bounding and is_cut[onward]):
                    stack[depth], origins[onward] = onward, place
                    depth += 1
                onward = next_sibling[onward] if onward > place else first_child[place]

        if bounding:
            hubs_left = _cut_at_hub(work, weights, visited, hubs_left)
        elif total > best_sum or (total == best_sum and nodes[source] < best):
            best, best_sum = nodes[source], total
