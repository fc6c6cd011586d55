import pytest

from lhmst_platform.settings.trees import TreeSettings
from lhmst_platform.trees.iconoids import find_iconoids, shift_path
from lhmst_platform.trees.live import Explorer
from lhmst_platform.trees.steps import Stepper
from lhmst_platform.trees.strategies import STRATEGIES
from tests.trees.graphs import edge_rows, image_rows, wall_graph


@pytest.mark.parametrize("strategy", STRATEGIES[:3])
def test_retrieving_on_demand_equals_the_stored_graph_and_asks_only_for_what_the_trees_reach(strategy):
    graph, settings, asked = wall_graph(2, 60, 0.6, length=6), TreeSettings(), []

    def edges_of(image_id):
        asked.append(image_id)
        at_a, at_b = graph.image_ids[graph.a] == image_id, graph.image_ids[graph.b] == image_id
        return edge_rows(graph.with_edges(at_a & graph.a_found_b | at_b & graph.b_found_a))

    explorer = Explorer(image_rows(graph), edges_of, strategy(), settings)
    _, iconoid = shift_path(100, explorer.medoid_of)
    stored = find_iconoids(Stepper(graph, strategy(), settings, directed=True), [100])
    assert stored.iconoids == {100: iconoid}
    assert explorer.supports == {root: step.members.tolist() for root, step in stored.steps.items()}
    assert sorted(asked) == sorted(set().union(*explorer.supports.values()))
    assert 5 < len(asked) < 40
