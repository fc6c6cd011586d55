"""The two stages that grow trees: the spanning forest, and Iconoid Shift."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from lhmst_platform.execution.run import Run
from lhmst_platform.execution.stage import stage
from lhmst_platform.features.stage import features_key
from lhmst_platform.storage.arrays import column
from lhmst_platform.storage.revisions import source_revision
from lhmst_platform.storage.store import Store, Table, fingerprint
from lhmst_platform.storage.tables import DENDROGRAM, EDGES, FOREST, ID, IMAGES

SHIFTS = Table("shifts", pa.schema({"iconoid_id": ID, "image_id": ID, "parent_id": ID}))


class Shifts(NamedTuple):
    """A row for each image in the support of each iconoid, by (iconoid, image). No support has only one image."""

    iconoid_id: np.ndarray
    image_id: np.ndarray
    parent_id: np.ndarray  # in the iconoid's tree; -1 for the iconoid


def _growth_key(run: Run, algorithm: str) -> str:
    strategy = run.plugins.strategy(run.settings.trees.strategy)
    return fingerprint(source_revision(f"lhmst_platform.graph.{algorithm}"), strategy.key)


def _forest_key(run: Run) -> str:
    return fingerprint(_growth_key(run, "kruskal"), run.store.version(EDGES.name))


@stage(FOREST, DENDROGRAM, key=_forest_key)
def update_forest(run: Run) -> None:
    """Span the matching graph by the selected strategy, with no horizon, from roots in id order."""
    from lhmst_platform.trees.forest import write_forest

    write_forest(run, _growth_key(run, "kruskal"), _forest_key(run))


def _search_key(run: Run) -> str:
    return fingerprint(_growth_key(run, "iconoid_shift"), run.settings.trees)


def _shifts_key(run: Run) -> str:
    features = features_key(run.settings.features) if run.settings.trees.seeds == "min_hash" else None
    return fingerprint(_search_key(run), features, run.store.version(IMAGES.name, EDGES.name))


@stage(SHIFTS, key=_shifts_key)
def update_shifts(run: Run) -> None:
    """Find the popular views by Iconoid Shift: each iconoid, with the images that overlap it."""
    from lhmst_platform.trees.stored_search import search_again

    search_again(run, SHIFTS, _search_key(run), _shifts_key(run))


def load_shifts(store: Store) -> Shifts:
    rows = store.read(SHIFTS)
    return Shifts(*(column(rows, name) for name in Shifts._fields))
