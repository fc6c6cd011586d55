"""Running Iconoid Shift on a project: from the search that the store holds, with the steps spread over the workers."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path
from threading import Lock

import numpy as np
import pyarrow as pa

from lhmst_platform.execution.run import Run
from lhmst_platform.graph.iconoid_shift import NO_SEARCH, Search, find_iconoids
from lhmst_platform.graph.steps import Request, Step, Stepper
from lhmst_platform.matching.graph import MatchingGraph
from lhmst_platform.matching.stored_graph import load_graph
from lhmst_platform.numerics.arrays import chunked
from lhmst_platform.settings.schema import TreeSettings
from lhmst_platform.storage.arrays import column, table_of
from lhmst_platform.storage.store import Store, Table
from lhmst_platform.storage.tables import ID
from lhmst_platform.trees.strategy import TreeStrategy

# The fields of a Search. The lengths in a row of _STEPS say how many rows of _MEMBERS and _STEP_EDGES are that step's.
_SEEDS = Table("shifts.seeds", pa.schema({"seed": ID, "iconoid": ID}))
_STEPS = Table("shifts.steps", pa.schema({"root": ID, "medoid": ID, "members": pa.int64(), "edges": pa.int64()}))
_MEMBERS = Table("shifts.members", pa.schema({"members": ID, "parents": pa.int32()}))
_STEP_EDGES = Table("shifts.step_edges", pa.schema({"edges": pa.uint64()}))
_SEEN_IMAGES = Table("shifts.seen_images", pa.schema({"image_ids": ID}))
_SEEN_EDGES = Table("shifts.seen_edges", pa.schema({"digests": pa.uint64()}))

_MOST_STEPS_A_TASK = 32
_LOADING = Lock()


@dataclass(frozen=True)
class _Source:
    """What a worker needs to make the stepper for itself. Each process does that once for each `key`."""

    store_directory: Path
    key: str
    strategy: TreeStrategy = field(compare=False)
    settings: TreeSettings = field(compare=False)


def search_again(run: Run, output: Table, search_key: str, key: str) -> None:
    """Update the search that is stored under `search_key`, and write the supports of its iconoids to `output`."""
    store, settings = run.store, run.settings.trees
    source = _Source(store.directory, key, run.plugins.strategy(settings.strategy), settings)
    earlier = _read(store) if store.key(_SEEDS.name) == search_key else NO_SEARCH
    try:
        stepper = _stepper(source)
        seeds = _seeds(run, stepper.graph)
        search = find_iconoids(stepper, seeds, earlier, settings.update, partial(_spread, run, source), run.counters)
    finally:
        _stepper.cache_clear()
    with store.transaction():
        _write(store, search, search_key)
        store.write(output, _supports(search, output.schema), key)


def _seeds(run: Run, graph: MatchingGraph) -> list[int] | None:
    if run.settings.trees.seeds == "min_hash":
        from lhmst_platform.trees.min_hash import min_hash_seeds

        return graph.image_ids[min_hash_seeds(run, graph)].tolist()
    return graph.image_ids[graph.connected_nodes()].tolist() if run.settings.trees.seeds == "all" else None


def _spread(run: Run, source: _Source, requests: Sequence[Request]) -> Iterator[Step]:
    size = min(len(requests) // (4 * run.workers) + 1, _MOST_STEPS_A_TASK)
    for steps in run.map(partial(_take_steps, source), chunked(requests, size)):
        yield from steps


def _take_steps(source: _Source, requests: Sequence[Request]) -> list[Step]:
    with _LOADING:
        stepper = _stepper(source)
    return [stepper.step(request) for request in requests]


@lru_cache(maxsize=1)
def _stepper(source: _Source) -> Stepper:
    return Stepper(load_graph(Store(source.store_directory)), source.strategy, source.settings)


def _supports(search: Search, schema: pa.Schema) -> pa.Table:
    steps = [search.steps[iconoid] for iconoid in set(search.iconoids.values())]
    steps = [step for step in steps if len(step.members) > 1]
    iconoids = _joined(steps, lambda step: np.full_like(step.members, step.members[0]), np.int64)
    members = _joined(steps, lambda step: step.members, np.int64)
    parents = _joined(steps, lambda step: np.append(step.members, -1)[step.parents], np.int64)
    order = np.lexsort((members, iconoids))
    return table_of(schema, iconoid_id=iconoids[order], image_id=members[order], parent_id=parents[order])


def _joined(steps: list[Step], values_of: Callable[[Step], np.ndarray], dtype: type) -> np.ndarray:
    return np.concatenate([np.empty(0, dtype), *map(values_of, steps)])


def _write(store: Store, search: Search, key: str) -> None:
    def write(table: Table, *columns: object) -> None:
        store.write(table, table_of(table.schema, **dict(zip(table.schema.names, columns, strict=True))), key)

    seeds, roots = sorted(search.iconoids), sorted(search.steps)
    steps = [search.steps[root] for root in roots]
    write(_SEEDS, seeds, [search.iconoids[seed] for seed in seeds])
    sizes = [len(step.members) for step in steps], [len(step.edges) for step in steps]
    write(_STEPS, roots, [step.medoid for step in steps], *sizes)
    members = _joined(steps, lambda step: step.members, np.int64)
    write(_MEMBERS, members, _joined(steps, lambda step: step.parents, np.int32))
    write(_STEP_EDGES, _joined(steps, lambda step: step.edges, np.uint64))
    write(_SEEN_IMAGES, search.image_ids)
    write(_SEEN_EDGES, search.digests)


def _read(store: Store) -> Search:
    def read(table: Table) -> list[np.ndarray]:
        rows = store.read(table)
        return [column(rows, name) for name in table.schema.names]

    seeds, iconoids = read(_SEEDS)
    roots, medoids, member_counts, edge_counts = read(_STEPS)
    members, parents = (np.split(values, np.cumsum(member_counts)[:-1]) for values in read(_MEMBERS))
    edges = np.split(read(_STEP_EDGES)[0], np.cumsum(edge_counts)[:-1])
    steps = dict(zip(roots.tolist(), map(Step, members, parents, edges, medoids.tolist()), strict=True))
    return Search(
        dict(zip(seeds.tolist(), iconoids.tolist(), strict=True)), steps, *read(_SEEN_IMAGES), *read(_SEEN_EDGES)
    )
