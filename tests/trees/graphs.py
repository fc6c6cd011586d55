"""Small matching graphs for tests."""

import numpy as np

from lhmst_platform.graph.overlap import edge_distances
from lhmst_platform.matching.graph import MatchingGraph
from lhmst_platform.storage.arrays import table_of
from lhmst_platform.storage.tables import EDGES, IMAGES


def graph_from(sizes, pairs, homographies, boxes_a, boxes_b, rng=None):
    """Pairs are sorted nodes, and those that have no overlap distance are left out. `rng` makes retrieval one-way."""
    a, b = np.array(pairs, np.int32).reshape(-1, 2).T.copy()
    sizes = np.array(sizes, float).reshape(-1, 2)
    geometry = [
        np.array(values, float).reshape(len(a), n) for values, n in ((homographies, 9), (boxes_a, 4), (boxes_b, 4))
    ]
    distance = edge_distances(*geometry, sizes[a], sizes[b])
    ways = rng.integers(1, 4, len(a)) if rng else np.full(len(a), 3)
    inliers = (10 + (a * 7 + b * 13) % 50).astype(np.int32)
    image_ids = 100 + 10 * np.arange(len(sizes))
    graph = MatchingGraph(image_ids, sizes, a, b, inliers, distance, *geometry, ways & 1 > 0, ways & 2 > 0)
    return graph.with_edges(~np.isnan(distance))


def strips(intervals, pairs):
    """Images of height 1 that show intervals of a line, and match wherever they overlap."""
    pairs = sorted(pairs)
    sizes = [(high - low, 1) for low, high in intervals]
    shifts = [[1, 0, intervals[a][0] - intervals[b][0], 0, 1, 0, 0, 0, 1] for a, b in pairs]
    return graph_from(sizes, pairs, shifts, *([(0, 0, *sizes[pair[end]]) for pair in pairs] for end in (0, 1)))


def weighted(nodes, distances):
    """Identical images, whose edges claim the given distances."""
    graph = strips([(0, 1)] * nodes, distances)
    return graph._replace(distance=np.array([distances[pair] for pair in sorted(distances)], float))


def tied_graph(seed, nodes, density=0.15):
    """Few distinct distances, zero among them, and usually several components."""
    rng = np.random.default_rng(seed)
    a, b = np.nonzero(np.triu(rng.random((nodes, nodes)) < density, 1))
    pairs = [pair for pair in zip(a.tolist(), b.tolist(), strict=True) if pair[0] % 3 == pair[1] % 3 or seed % 2]
    return weighted(nodes, {pair: rng.integers(0, 4) / 4 for pair in pairs})


def wall_graph(seed, nodes, density=0.35, length=2.0):
    """Photos of a wall, turned, zoomed and aslant, with noisy boxes and homographies that disagree around cycles."""
    rng = np.random.default_rng(seed)
    sizes = rng.choice([300, 400, 500], (nodes, 2))
    cameras = []
    for width, height in sizes:
        turn, zoom = rng.normal(0, 0.4), 400 * rng.lognormal(0, 0.3)
        cos, sin = zoom * np.cos(turn), zoom * np.sin(turn)
        looking = np.array([[cos, -sin, 0], [sin, cos, 0], [*rng.normal(0, 0.15, 2), 1]])
        cameras.append(_shift(width / 2, height / 2) @ looking @ _shift(-rng.uniform(0, length), rng.normal(0, 0.1)))
    pairs = np.argwhere(np.triu(rng.random((nodes, nodes)) < density, 1))
    scale = rng.choice([-3, 0.01, 1], len(pairs))
    homographies = [
        factor * _shift(*rng.normal(0, 5, 2)) @ cameras[b] @ np.linalg.inv(cameras[a])
        for factor, (a, b) in zip(scale, pairs, strict=True)
    ]
    margins = rng.uniform(0, 0.1, (2, len(pairs), 4)) * [1, 1, -1, -1] + [0, 0, 1, 1]
    boxes = [margins[end] * np.tile(sizes[pairs[:, end]], 2) for end in (0, 1)]
    return graph_from(sizes, pairs, homographies, *boxes, rng)


def _shift(x, y):
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]])


def image_rows(graph):
    nothing = [None] * len(graph.image_ids)
    width, height = graph.sizes.T.astype(np.int32)
    unknown = dict.fromkeys(["taken_at", "latitude", "longitude", "feature_count"], nothing)
    return table_of(IMAGES.schema, image_id=graph.image_ids, width=width, height=height, **unknown)


def edge_rows(graph):
    return table_of(EDGES.schema, image_a=graph.image_ids[graph.a], image_b=graph.image_ids[graph.b], **graph._asdict())


def store_graph(run, graph):
    run.store.write(IMAGES, image_rows(graph))
    run.store.write(EDGES, edge_rows(graph))
    return run


def history(graph, seed, batches):
    """Graphs that gain and lose images, lose and regain single edges, and see the geometry of some edges change."""
    rng = np.random.default_rng(seed)
    live, matched = rng.random(len(graph.image_ids)) < 0.6, np.ones(len(graph.a), bool)
    for _ in range(batches):
        kind = rng.integers(5)
        changed = rng.random(len(live)) < rng.choice([0.05, 0.3])
        live = [live | changed, live & ~changed, live ^ changed, live, live][kind]
        if kind in (2, 3):
            matched = rng.random(len(matched)) < 0.9
        if kind == 4:
            remeasured = rng.random(len(matched)) < 0.1
            graph = graph._replace(
                box_a=np.where(remeasured[:, None], graph.box_a * 0.8, graph.box_a),
                distance=np.where(remeasured & (rng.random(len(matched)) < 0.5), 0.5, graph.distance),
            )
        yield graph.with_edges(matched).with_images(live)
