import pytest

from lhmst_platform import Project
from lhmst_platform.demo.scenes import write_collection
from lhmst_platform.errors import InputError
from lhmst_platform.graph.iconoid_shift import find_iconoids, shift_path
from lhmst_platform.graph.steps import Stepper
from lhmst_platform.settings.schema import TreeSettings
from lhmst_platform.storage.ids import format_id
from lhmst_platform.storage.tables import EDGES, FILES
from lhmst_platform.trees.live import Explorer, grow_from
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


@pytest.mark.slow
def test_growing_from_a_photo_finds_its_scene_before_any_matching(tmp_path):
    folder = tmp_path / "photos"
    labels = write_collection(folder, scenes=3, views=4, size=(480, 360))
    project, seed = Project(tmp_path / "project"), next(iter(labels))
    growth = project.grow(seed, folder)
    assert not len(project.store().read(EDGES))
    files = {format_id(row["image_id"]): folder / row["path"] for row in project.store().read(FILES).to_pylist()}
    assert files[growth.seed] == seed and growth.members[0] == growth.iconoid
    assert len(growth.members) > 1 and {labels[files[member]] for member in growth.members} == {labels[seed]}
    assert len(growth.members) <= growth.retrievals <= 4 < growth.images
    assert 0 < growth.verifications < growth.verifications_for_everything
    with project.open_run() as run, pytest.raises(InputError, match="not in the collection"):
        grow_from(run, 1)
