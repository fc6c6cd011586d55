"""Reading the verified matches of a COLMAP database (Schönberger and Frahm 2016)."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lhmst_platform.errors import InputError

MOST_IMAGES = 2**31 - 1  # a pair's id is this times its smaller image id, plus the larger

_DEGENERATE, _WATERMARK = 1, 7
_IMAGES_IN_MEMORY = 1024

# Two images, and their matched points [n, 2] in each.
PointMatches = tuple[int, int, np.ndarray, np.ndarray]


class Verified(NamedTuple):
    names: list[str]  # in the order of their image ids
    sizes: np.ndarray
    matches: Iterator[PointMatches]  # images are positions in `names`


@contextmanager
def reading_colmap(path: Path) -> Iterator[Verified]:
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as db:
            query = "SELECT image_id, name, width, height FROM images JOIN cameras USING (camera_id) ORDER BY image_id"
            images = db.execute(query).fetchall()
            matches = _matches(db, {image_id: node for node, (image_id, *_) in enumerate(images)})
            yield Verified([row[1] for row in images], np.reshape([row[2:] for row in images], (-1, 2)), matches)
    except (sqlite3.Error, IndexError, KeyError) as error:
        raise InputError(f"{path} cannot be read as a COLMAP database: {error}.") from error


def _matches(db: sqlite3.Connection, node_of: dict[int, int]) -> Iterator[PointMatches]:
    @lru_cache(_IMAGES_IN_MEMORY)
    def keypoints(image_id: int) -> np.ndarray:
        columns, data = db.execute("SELECT cols, data FROM keypoints WHERE image_id = ?", [image_id]).fetchall()[0]
        return np.frombuffer(data or b"", np.float32).reshape(-1, columns)[:, :2] - 0.5

    query = "SELECT pair_id, data FROM two_view_geometries WHERE rows > 0 AND config NOT IN (?, ?) ORDER BY pair_id"
    for pair_id, data in db.execute(query, [_DEGENERATE, _WATERMARK]):
        (a, b), matches = divmod(pair_id, MOST_IMAGES), np.frombuffer(data, np.uint32).reshape(-1, 2)
        yield node_of[a], node_of[b], keypoints(a)[matches[:, 0]], keypoints(b)[matches[:, 1]]
