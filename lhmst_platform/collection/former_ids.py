"""The ids that live images once had: before they were rotated or saved anew in place, or in format 1."""

from collections.abc import Iterable, Mapping

import numpy as np
import pyarrow as pa

from lhmst_platform.numerics.arrays import positions
from lhmst_platform.storage.arrays import column, table_of
from lhmst_platform.storage.store import Store, Table
from lhmst_platform.storage.tables import ID

FORMER_IDS = Table("former_ids", pa.schema({"former_id": ID, "image_id": ID}), lasting=True)


def read_former_ids(store: Store) -> dict[int, int]:
    return dict(zip(*store.read(FORMER_IDS).to_pydict().values(), strict=True))


def record_former_ids(store: Store, new_ids: Mapping[int, int]) -> None:
    """Chains are shortened, so that one look-up gives the present id."""
    earlier = {former: new_ids.get(image_id, image_id) for former, image_id in read_former_ids(store).items()}
    pairs = sorted((former, image_id) for former, image_id in {**earlier, **new_ids}.items() if former != image_id)
    columns = {"former_id": [former for former, _ in pairs], "image_id": [image_id for _, image_id in pairs]}
    store.write(FORMER_IDS, table_of(FORMER_IDS.schema, **columns))


def replace_ids(store: Store, names: Iterable[str], new_ids: Mapping[int, int]) -> None:
    """Rewrite the named tables. Their columns of image ids are known by the ends of their names."""
    old, new = np.array(sorted(new_ids.items()), np.int64).reshape(-1, 2).T
    for name in names:
        if not (len(old) and store.parts(name)):
            continue
        rows = before = store.read(Table(name, store.schema(name)))
        for place, field in enumerate(rows.schema):
            if field.type == ID and field.name.endswith(("image_id", "parent_id")):
                ids = column(pa.table({"ids": rows[place].fill_null(-1)}), "ids")
                found = positions(old, ids)
                rows = rows.set_column(place, field, pa.array(np.where(found < 0, ids, new[found]), mask=ids < 0))
        if rows != before:
            store.write(Table(name, rows.schema), rows, store.key(name) or "", store.info(name))
