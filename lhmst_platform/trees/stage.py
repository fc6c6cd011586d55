"""The forest stage."""

from lhmst_platform.execution.run import Run
from lhmst_platform.storage.store import fingerprint
from lhmst_platform.storage.tables import EDGES, FOREST


def update_forest(run: Run) -> None:
    """Write FOREST and DENDROGRAM: the selected strategy with no horizon, from roots in id order."""
    strategy = run.plugins.strategy(run.settings.trees.strategy)
    key = fingerprint(strategy.key, run.store.version(EDGES.name))
    if run.store.key(FOREST.name) != key:
        from lhmst_platform.trees.forest import write_forest

        write_forest(run, strategy, key)
