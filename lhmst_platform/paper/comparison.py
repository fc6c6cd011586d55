"""Every installed strategy side by side on a project's matching graph."""

import pyarrow as pa

from lhmst_platform.execution.run import Run
from lhmst_platform.matching.stored_graph import load_graph
from lhmst_platform.paper.experiments import Setup, compare
from lhmst_platform.paper.measures import THRESHOLDS
from lhmst_platform.paper.published import SEEDS
from lhmst_platform.storage.store import fingerprint
from lhmst_platform.storage.tables import EDGES, STRATEGY_METRICS
from lhmst_platform.trees.min_hash import min_hash_seeds
from lhmst_platform.trees.strategy import TreeStrategy

_CONNECTED_IMAGES_A_SEED = 10


def compare_strategies(run: Run) -> pa.Table:
    """The paper's measures as rows of STRATEGY_METRICS, which are also stored for the next publication."""
    strategies, edges = installed_strategies(run), run.store.version(EDGES.name)
    key = fingerprint(edges, run.settings.trees, [strategy.key for strategy in strategies])
    if run.store.key(STRATEGY_METRICS.name) != key:
        rows = []
        for name, result in compare(project_setup(run), strategies).items():
            for threshold, value in zip(THRESHOLDS, result.edit_distances, strict=True):
                rows.append((f"single_link/{name}", f"edit_distance_at_{threshold:.2f}", value))
            rows += [(f"iconoid_shift/{name}", *measured) for measured in result.measures._asdict().items()]
        table = pa.table(list(zip(*rows, strict=True)), schema=STRATEGY_METRICS.schema)
        run.store.write(STRATEGY_METRICS, table, key, {"edges": edges})
    return run.store.read(STRATEGY_METRICS)


def installed_strategies(run: Run) -> list[TreeStrategy]:
    return [run.plugins.strategy(row.name) for row in run.plugins.listing() if row.kind == "tree strategy"]


def project_setup(run: Run) -> Setup:
    """Every strategy must start from the same seeds, and these must not be chosen for being near an iconoid.

    So unless the project uses min-hash, they are the connected images with the smallest ids, which is a random sample.
    """
    graph = load_graph(run.store)
    if run.settings.trees.seeds == "min_hash":
        seeds = min_hash_seeds(run, graph)
    else:
        connected = graph.connected_nodes()
        seeds = connected[: min(len(connected) // _CONNECTED_IMAGES_A_SEED + 1, SEEDS)]
    return Setup(graph, graph.image_ids[seeds].tolist(), run.settings.trees, run.workers, run.progress)
