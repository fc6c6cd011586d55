from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from lhmst_platform.graph.components import component_leaders
from lhmst_platform.paper.city import simulate_city
from tests.trees.reference import Reference


def test_the_seed_alone_decides_the_city():
    with ThreadPoolExecutor(2) as pool:
        city, again = simulate_city(20_000), simulate_city(20_000, spread=pool.map)
    assert all(map(np.array_equal, (*city.graph, city.seeds), (*again.graph, again.seeds)))
    assert not np.array_equal(city.seeds, simulate_city(20_000, seed=1).seeds)


def test_edges_are_sorted_and_have_the_geometry_of_one_wall():
    graph = simulate_city(1000, retrieved=8).graph
    assert (graph.a < graph.b).all() and (np.diff(graph.a * 1000 + graph.b) > 0).all()
    assert (graph.a_found_b | graph.b_found_a).all() and not (graph.a_found_b & graph.b_found_a).all()
    reference = Reference(graph)
    for a, b, distance in zip(graph.a, graph.b, graph.distance, strict=True):
        assert reference.distance(reference.carried(reference.start(a), a, b), a, b) == pytest.approx(distance)
        for c in reference.neighbours[a].keys() & reference.neighbours[b].keys():
            around = reference.crossings[c, a][1] @ reference.crossings[b, c][1] @ reference.crossings[a, b][1]
            assert np.allclose(around / around[2, 2], np.eye(3), atol=1e-5)


@pytest.mark.slow
def test_the_full_city_has_the_papers_size():
    graph, seeds = simulate_city()
    sizes = np.bincount(component_leaders(len(graph.image_ids), graph.a, graph.b))
    assert (len(graph.image_ids), len(set(seeds))) == (500_000, 477)
    assert 72_000 < sizes[sizes > 1].sum() <= 73_000
    assert sizes.max() > 50_000 and (sizes > 1).sum() > 20
