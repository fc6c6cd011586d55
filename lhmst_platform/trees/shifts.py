"""The result of Iconoid Shift, kept current in the store."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from lhmst_platform.execution.run import Run
from lhmst_platform.features.stage import features_key
from lhmst_platform.storage.arrays import column
from lhmst_platform.storage.store import Table, fingerprint
from lhmst_platform.storage.tables import EDGES, ID, IMAGES

SHIFTS = Table("shifts", pa.schema({"iconoid_id": ID, "image_id": ID, "parent_id": ID}))


class Shifts(NamedTuple):
    """A row for each image in the support of each iconoid, by (iconoid, image). No support has only one image."""

    iconoid_id: np.ndarray
    image_id: np.ndarray
    parent_id: np.ndarray  # in the iconoid's tree; -1 for the iconoid


def shifts_key(run: Run) -> str:
    settings = run.settings.trees
    features = features_key(run.settings.features) if settings.seeds == "min_hash" else None
    strategy = run.plugins.strategy(settings.strategy)
    return fingerprint(settings, strategy.key, features, run.store.version(IMAGES.name, EDGES.name))


def update_shifts(run: Run) -> Shifts:
    key = shifts_key(run)
    if run.store.key(SHIFTS.name) != key:
        from lhmst_platform.trees.stored_search import search_again

        search_again(run, SHIFTS, key)
    rows = run.store.read(SHIFTS)
    return Shifts(*(column(rows, name) for name in Shifts._fields))
