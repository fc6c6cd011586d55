"""LH-IS from all the seeds of a simulated city, beside the paper's batch method: `python -m benchmarks.city`.

The batch method takes the MST, walks from every one of its nodes, and shares nothing between seeds. It runs in the same
kernels, and its walks also end where their region is empty. Each further line changes one thing. Nothing is sampled.
"""

import argparse
import resource
import time
from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import partial
from typing import TypeVar

import numpy as np

from lhmst_platform.graph.components import component_leaders
from lhmst_platform.graph.growth import Grower
from lhmst_platform.graph.iconoid_shift import Search, find_iconoids, shift_path
from lhmst_platform.graph.steps import Stepper
from lhmst_platform.numerics.threads import usable_cores
from lhmst_platform.paper import published
from lhmst_platform.paper.city import City, simulate_city
from lhmst_platform.settings.schema import TreeSettings
from lhmst_platform.trees.strategies import LimitedHorizonMst, Mst
from lhmst_platform.trees.strategy import TreeStrategy

_Result = TypeVar("_Result")
SETTINGS = TreeSettings()


def uncached(city: City, pool: Executor, strategy: TreeStrategy, prune: bool) -> dict[int, int]:
    """Each seed's iconoid."""
    graph, grower = city.graph, Grower(city.graph, strategy)

    def medoid_of(root: int) -> int:
        return grower.medoid(grower.tree(root, SETTINGS.radius), SETTINGS.radius, SETTINGS.weights, prune)

    ends = [end for _, end in pool.map(partial(shift_path, medoid_of=medoid_of), graph.nodes_of(city.seeds).tolist())]
    return dict(zip(city.seeds.tolist(), graph.image_ids[ends].tolist(), strict=True))


def product(city: City, pool: Executor, seeds: list[int] | None) -> Search:
    stepper = Stepper(city.graph, LimitedHorizonMst(), SETTINGS)
    return find_iconoids(stepper, seeds, take_steps=partial(pool.map, stepper.step))


def timed(title: str, work: Callable[[], _Result]) -> tuple[_Result, float]:
    start = time.process_time()
    result = work()
    seconds = time.process_time() - start
    print(f"{title}: {seconds:.2f} s", flush=True)
    return result, seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=published.IMAGES)
    arguments = parser.parse_args()
    with ThreadPoolExecutor(usable_cores()) as pool:
        product(simulate_city(1000), pool, None)  # compiles
        graph, seeds = city = simulate_city(arguments.images, spread=pool.map)
        components = np.bincount(component_leaders(len(graph.image_ids), graph.a, graph.b))
        print(
            f"Simulated city: {arguments.images:,} images, {components[components > 1].sum():,} of them connected, "
            f"{components.max():,} in the largest component; {len(graph.a):,} edges; {len(seeds)} seeds. CPU times."
        )
        batch, batch_time = timed("MST, all pairs, no cache", partial(uncached, city, pool, Mst(), False))
        pruned, pruned_time = timed("With pruning", partial(uncached, city, pool, Mst(), True))
        limited, tree_time = timed("And LH-MST", partial(uncached, city, pool, LimitedHorizonMst(), True))
        search, our_time = timed("And caching, which is LH-IS", partial(product, city, pool, seeds.tolist()))
        cover, _ = timed("LH-IS from the default seeds instead", partial(product, city, pool, None))
    if pruned != batch or search.iconoids != limited:
        raise SystemExit("Pruning or caching changed an iconoid")
    print(
        f"LH-IS is {batch_time / our_time:.1f}× faster (target 10×): {batch_time / pruned_time:.2f}× by pruning, "
        f"{pruned_time / tree_time:.2f}× by the tree, {tree_time / our_time:.2f}× by caching"
    )
    ours, theirs = set(limited.values()), set(batch.values())
    print(f"{len(ours & theirs)} of its {len(ours)} iconoids are among the batch method's {len(theirs)}")
    print(f"The default rule chose {len(cover.iconoids):,} seeds and grew {len(cover.steps):,} trees")
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GiB")


if __name__ == "__main__":
    main()
