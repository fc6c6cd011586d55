"""The minimum spanning forest and its update beside scipy's, on a simulated city: `python -m benchmarks.forest`.

Both sides run on one core and give the set of the forest's edges. scipy gets its sparse matrix ready made. An update's
time includes finding out what has changed.
"""

import argparse
import resource
import statistics
import time
import timeit
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import minimum_spanning_tree

from lhmst_platform.graph.changes import changes_since, seen_edges
from lhmst_platform.graph.kruskal import minimum_forest, updated_forest
from lhmst_platform.matching.graph import MatchingGraph
from lhmst_platform.numerics.threads import usable_cores
from lhmst_platform.paper import published
from lhmst_platform.paper.city import simulate_city


def report(title: str, graph: MatchingGraph, ours: Callable[[], np.ndarray], target: int) -> None:
    matrix = csr_array((graph.distance, (graph.a, graph.b)), shape=(len(graph.image_ids),) * 2)
    if not np.array_equal(np.sort(graph.distance[ours()]), np.sort(minimum_spanning_tree(matrix).data)):
        raise SystemExit(f"{title}: the forest differs from scipy's")
    our_time, scipy_time = (
        statistics.median(timeit.repeat(work, timer=time.process_time, number=1, repeat=5))
        for work in (ours, lambda: minimum_spanning_tree(matrix))
    )
    print(f"{title}: {our_time:.3f} s against {scipy_time:.3f} s, {scipy_time / our_time:.1f}× (target {target}×)")


def report_update(title: str, before: MatchingGraph, after: MatchingGraph) -> None:
    seen = seen_edges(before, before.distance, minimum_forest(before, before.distance))
    report(title, after, lambda: updated_forest(after, after.distance, changes_since(seen, after, after.distance)), 10)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=published.IMAGES)
    parser.add_argument("--retrieved", type=int, default=124, help="for each photo; the default gives 5M edges")
    arguments = parser.parse_args()
    with ThreadPoolExecutor(usable_cores()) as pool:
        graph = simulate_city(arguments.images, arguments.retrieved, spread=pool.map).graph
    smaller = graph.with_images(np.random.default_rng(0).random(arguments.images) >= 0.01)
    print(f"Simulated city: {arguments.images:,} images, {len(graph.a):,} edges. CPU times, median of 5.")
    print(f"A batch is 1% of the images, with their {len(graph.a) - len(smaller.a):,} edges.")
    report("Build", graph, lambda: minimum_forest(graph, graph.distance), 2)
    report_update("Add", smaller, graph)
    report_update("Remove", graph, smaller)
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GiB")


if __name__ == "__main__":
    main()
