"""COLMAP's database, in the layout of its version 3, which later versions upgrade on opening."""

import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lhmst_platform.graph.colmap import MOST_IMAGES
from lhmst_platform.vision.epipolar import TwoViews

_SCHEMA = """
CREATE TABLE cameras (
    camera_id INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL, model INTEGER NOT NULL,
    width INTEGER NOT NULL, height INTEGER NOT NULL, params BLOB, prior_focal_length INTEGER NOT NULL
);
CREATE TABLE images (
    image_id INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL, name TEXT NOT NULL UNIQUE,
    camera_id INTEGER NOT NULL REFERENCES cameras
);
CREATE TABLE keypoints (image_id INTEGER PRIMARY KEY NOT NULL, rows INTEGER NOT NULL, cols INTEGER NOT NULL, data BLOB);
CREATE TABLE matches (pair_id INTEGER PRIMARY KEY NOT NULL, rows INTEGER NOT NULL, cols INTEGER NOT NULL, data BLOB);
CREATE TABLE two_view_geometries (
    pair_id INTEGER PRIMARY KEY NOT NULL, rows INTEGER NOT NULL, cols INTEGER NOT NULL, data BLOB,
    config INTEGER NOT NULL, F BLOB, E BLOB, H BLOB, qvec BLOB, tvec BLOB
);
"""
_SIMPLE_RADIAL = 2
_UNCALIBRATED = 3
_GUESSED_FOCAL_LENGTH = 1.2  # times the longer side, as COLMAP guesses


class Camera(NamedTuple):
    """Images with equal cameras share one set of intrinsics."""

    identity: tuple[object, ...]
    width: int
    height: int
    focal_length: float | None  # in pixels


class View(NamedTuple):
    name: str
    camera: Camera
    from_upright: np.ndarray  # [3, 3], to the file's pixels as they are stored, whose first centre is (0.5, 0.5)


def write_database(
    path: Path, views: Sequence[View], keypoints: Iterable[np.ndarray], pairs: Iterable[tuple[int, int, TwoViews]]
) -> None:
    """Each pair is two positions in `views`, the smaller first. Keypoints and geometry are in upright pixels."""
    cameras = {camera: number for number, camera in enumerate(dict.fromkeys(view.camera for view in views), start=1)}
    with closing(sqlite3.connect(path)) as db, db:
        db.executescript(_SCHEMA)
        for (_, width, height, focal_length), number in cameras.items():
            parameters = np.array(
                [focal_length or _GUESSED_FOCAL_LENGTH * max(width, height), width / 2, height / 2, 0]
            )
            row = number, _SIMPLE_RADIAL, width, height, parameters.tobytes(), focal_length is not None
            db.execute("INSERT INTO cameras VALUES (?, ?, ?, ?, ?, ?)", row)
        for number, (view, upright) in enumerate(zip(views, keypoints, strict=True), start=1):
            stored = (upright @ view.from_upright[:2, :2].T + view.from_upright[:2, 2]).astype(np.float32)
            db.execute("INSERT INTO images VALUES (?, ?, ?)", (number, view.name, cameras[view.camera]))
            db.execute("INSERT INTO keypoints VALUES (?, ?, ?, ?)", (number, *stored.shape, stored.tobytes()))
        for a, b, (matches, fundamental) in pairs:
            pair = (a + 1) * MOST_IMAGES + b + 1, *matches.shape, matches.astype(np.uint32).tobytes()
            stored = np.linalg.inv(views[b].from_upright).T @ fundamental @ np.linalg.inv(views[a].from_upright)
            db.execute("INSERT INTO matches VALUES (?, ?, ?, ?)", pair)
            db.execute(
                "INSERT INTO two_view_geometries (pair_id, rows, cols, data, config, F) VALUES (?, ?, ?, ?, ?, ?)",
                (*pair, _UNCALIBRATED, stored.tobytes()),
            )
