"""The corrections that the stored clusters follow."""

from collections.abc import Sequence
from itertools import groupby
from operator import itemgetter

import pyarrow as pa

from lhmst_platform.clusters.correction import Correction, by_id
from lhmst_platform.storage.store import Store, Table
from lhmst_platform.storage.tables import ID

# A row for each image of each side of each correction, in their order.
APPLIED_CORRECTIONS = Table(
    "applied_corrections",
    pa.schema(
        {
            "position": pa.int32(),
            "correction_id": pa.string(),
            "kind": pa.string(),
            "name": pa.string(),
            "overrules": pa.bool_(),
            "side": pa.int32(),
            "image_id": ID,
        }
    ),
    lasting=True,
)


def write_applied(store: Store, corrections: Sequence[Correction]) -> None:
    rows = [
        (key, correction.kind, correction.name, correction.overrules, side, image)
        for key, correction in by_id(corrections).items()
        for side, images in enumerate(correction.sides)
        for image in images
    ]
    columns = [range(len(rows)), *zip(*rows, strict=True)] if rows else [[]] * len(APPLIED_CORRECTIONS.schema)
    store.write(APPLIED_CORRECTIONS, pa.table(columns, schema=APPLIED_CORRECTIONS.schema))


def read_applied(store: Store) -> tuple[Correction, ...]:
    rows = sorted(zip(*store.read(APPLIED_CORRECTIONS).to_pydict().values(), strict=True))
    return tuple(
        Correction(
            kind, tuple(tuple(row[6] for row in side) for _, side in groupby(its, itemgetter(5))), name, overrules
        )
        for (_, kind, name, overrules), its in groupby(rows, itemgetter(1, 2, 3, 4))
    )
