"""A train/test split that leaks no object, and no image, from one side to the other."""

import hashlib
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

from lhmst_platform.errors import InputError
from lhmst_platform.storage.spreadsheet import write_csv

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


def write_split(db: "DuckDBPyConnection", path: Path, test_share: float, seed: int) -> str:
    if not 0 < test_share < 1:
        raise InputError(f"The test share is {test_share:g}, but must lie between 0 and 1, as 0.2 does.")
    # A group is named by its smallest image id, which unlike an object's id does not depend on the project's history.
    rows = db.execute(
        """SELECT path, image_id, object_id, name,
                  if(object_id IS NULL, image_id, min(image_id) OVER (PARTITION BY object_id))
           FROM chosen ORDER BY path"""
    ).fetchall()
    sizes = Counter(group for *_, group in rows)
    test = _test_groups(sizes, test_share * len(rows), seed)
    tested = sum(sizes[group] for group in test)
    if tested in (0, len(rows)):
        raise InputError(
            f"These {len(rows)} photos cannot be split near a test share of {test_share:g} without parting an object "
            "or leaving a side empty."
        )
    sides = ((*row, "test" if group in test else "train") for *row, group in rows)
    write_csv(path, ["path", "image_id", "object_id", "name", "split"], sides)
    return f"{len(rows) - tested:,} train and {tested:,} test photos ({tested / len(rows):.1%})"


def _test_groups(sizes: dict[str, int], wanted: float, seed: int) -> set[str]:
    """In a seeded order, each group that brings the test side nearer to its wanted size."""
    test, total = set(), 0
    for group in sorted(sizes, key=lambda group: hashlib.sha256(f"{seed} {group}".encode()).digest()):
        if total + sizes[group] / 2 < wanted:
            test.add(group)
            total += sizes[group]
    return test
