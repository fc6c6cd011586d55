import numpy as np

from lhmst_platform.paper.experiments import Setup
from lhmst_platform.paper.sweep import measure_retrieval, with_depth, with_one_way_share
from lhmst_platform.settings.schema import TreeSettings
from tests.trees.graphs import wall_graph


def directed_pairs(graph):
    return {*zip(graph.a[graph.a_found_b], graph.b[graph.a_found_b], strict=True)} | {
        *zip(graph.b[graph.b_found_a], graph.a[graph.b_found_a], strict=True)
    }


def test_at_a_depth_each_image_finds_its_partners_with_the_most_inliers():
    graph = wall_graph(0, 40)
    graph = graph._replace(inliers=np.random.default_rng(0).permutation(len(graph.a)).astype(np.int32))
    expected = set()
    for node in range(40):
        partners = [
            (n, a + b - node) for a, b, n in zip(graph.a, graph.b, graph.inliers, strict=True) if node in (a, b)
        ]
        expected |= {(node, partner) for _, partner in sorted(partners)[-3:]}
    shallow = with_depth(graph, 3)
    assert directed_pairs(shallow) == expected
    assert len(shallow.a) == len({frozenset(pair) for pair in expected}) < len(graph.a)


def test_the_forest_changes_with_the_share_of_one_way_edges():
    graph = wall_graph(0, 80)
    none, some, most = (
        measure_retrieval(Setup(with_one_way_share(graph, share, 0), graph.image_ids[::20].tolist(), TreeSettings()))
        for share in (0, 0.2, 0.9)
    )
    assert [round(point.one_way) for point in (none, some, most)] == [0, 20, 90]
    assert 0 == none.changed < some.changed < most.changed
