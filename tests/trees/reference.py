"""Plain, slow versions of overlap, tree growth and Iconoid Shift. They share no code with the product."""

import heapq
import math
from collections import deque
from itertools import pairwise

import numpy as np


def _sides(polygon):
    return pairwise([*polygon, *polygon[:1]])


def area(polygon):
    return abs(sum(p[0] * q[1] - q[0] * p[1] for p, q in _sides(polygon))) / 2


def intersection(polygon, window):
    for p, q in _sides(window):
        if math.dist(p, q) < 1e-7:  # such a side has no direction
            continue
        depths = [(q[0] - p[0]) * (y - p[1]) - (q[1] - p[1]) * (x - p[0]) for x, y in polygon]
        kept = []
        for (u, du), (v, dv) in _sides(list(zip(polygon, depths, strict=True))):
            if du >= 0:
                kept.append(u)
            if du * dv < 0:
                kept.append((u[0] + (v[0] - u[0]) * du / (du - dv), u[1] + (v[1] - u[1]) * du / (du - dv)))
        polygon = kept
    return polygon


def mapped(homography, polygon):
    (a, b, c), (d, e, f), (g, h, i) = homography.tolist()
    return [((a * x + b * y + c) / (g * x + h * y + i), (d * x + e * y + f) / (g * x + h * y + i)) for x, y in polygon]


def rectangle(left, top, right, bottom):
    return [(left, top), (right, top), (right, bottom), (left, bottom)]


class Reference:
    def __init__(self, graph, directed=False):
        self.graph = graph
        self.sizes = graph.sizes.tolist()
        self.neighbours = [{} for _ in graph.image_ids]
        self.leads_to = [{} for _ in graph.image_ids]
        self.crossings = {}
        for edge, (a, b) in enumerate(zip(graph.a.tolist(), graph.b.tolist(), strict=True)):
            forward = graph.homography[edge].reshape(3, 3)
            backward = np.linalg.inv(forward)
            box_a, box_b = rectangle(*graph.box_a[edge].tolist()), rectangle(*graph.box_b[edge].tolist())
            in_a = intersection(box_a, mapped(backward, box_b))
            self.crossings[a, b] = in_a, forward, backward
            self.crossings[b, a] = mapped(forward, in_a), backward, forward
            for near, far, found in ((a, b, graph.a_found_b[edge]), (b, a, graph.b_found_a[edge])):
                self.neighbours[near][far] = edge
                if found or not directed:
                    self.leads_to[near][far] = edge

    def start(self, node):
        return rectangle(0, 0, *self.sizes[node]), np.eye(3)

    def carried(self, region, near, far):
        window, forward, backward = self.crossings[near, far]
        return mapped(forward, intersection(region[0], window)), region[1] @ backward

    def distance(self, region, source, node):
        polygon, to_source = region
        shares = area(mapped(to_source, polygon)), area(polygon)
        return 1 - min(
            share / (self.sizes[end][0] * self.sizes[end][1]) for share, end in zip(shares, (source, node), strict=True)
        )

    def tree(self, root, radius, strategy, costs=None, allowed=None, frozen=None):
        """{node: parent} in the order of joining, testing the horizon when an edge is queued, as Algorithm 2 does."""
        weights = self.graph.distance.tolist()
        parents, regions, depths, lengths, queue = {}, {}, {None: -1}, {}, []
        offered = self.neighbours if strategy == "span" else self.leads_to

        def join(node, parent):
            parents[node], depths[node] = parent, depths[parent] + 1
            regions[node] = self.start(node) if parent is None else self.carried(regions[parent], parent, node)
            lengths[node] = 0 if parent is None else lengths[parent] + weights[self.neighbours[node][parent]]
            for child, edge in offered[node].items():
                if child in parents or (allowed is not None and child not in allowed):
                    continue
                overlap = self.distance(self.carried(regions[node], node, child), root, child)
                if overlap < radius:
                    keys = {
                        "bft": depths[node],
                        "dft": -depths[node],
                        "spt": lengths[node] + weights[edge],
                        "mst": overlap,
                    }
                    key = keys.get(strategy, weights[edge] if costs is None else costs[edge])
                    heapq.heappush(queue, (key, weights[edge], min(node, child), max(node, child), node, child))

        for node, parent in (frozen or {root: None}).items():
            join(node, parent)
        while queue:
            *_, parent, node = heapq.heappop(queue)
            if node not in parents:
                join(node, parent)
        return self.tree(root, np.inf, "span", allowed=parents) if strategy == "mst" else parents

    def distances_from(self, source, parents):
        distances, queue = {}, deque([(source, self.start(source))])
        while queue:
            node, region = queue.popleft()
            distances[node] = self.distance(region, source, node)
            for other in self.neighbours[node]:
                if other not in distances and (parents.get(other) == node or parents[node] == other):
                    queue.append((other, self.carried(region, node, other)))
        return distances

    def medoid(self, parents, radius, weights="flat"):
        pull = dict.fromkeys(parents, 1)
        if weights == "hinge":
            from_root = self.distances_from(next(iter(parents)), parents)
            pull = {node: round(1024 * max(0, 1 - distance / radius)) for node, distance in from_root.items()}

        def summed(source):
            return sum(pull[node] * round(2**20 * far) for node, far in self.distances_from(source, parents).items())

        return min(sorted(parents), key=summed)

    def iconoid(self, seed, radius, weights="flat"):
        path = [seed]
        while (medoid := self.medoid(self.tree(path[-1], radius, "lh_mst"), radius, weights)) not in path:
            path.append(medoid)
        return min(path[path.index(medoid) :])


def parents_of(tree):
    """A tree of the product in the reference's form."""
    nodes = tree.nodes.tolist()
    return {node: None if parent < 0 else nodes[parent] for node, parent in zip(nodes, tree.parents, strict=True)}
