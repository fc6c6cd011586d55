"""A project whose photos are scanned, and whose results are published, by the real code. Only the matching and the
clustering are dictated, so that each test knows the right answer."""

import io
import os
import shutil
import zlib
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pytest
from PIL import Image

from lhmst_platform import Project
from lhmst_platform.clusters.lasting_ids import update_identities
from lhmst_platform.collection.stage import record_batch
from lhmst_platform.publishing.results import connect
from lhmst_platform.publishing.runs import record_run
from lhmst_platform.publishing.stage import is_published, publish
from lhmst_platform.storage.folders import thumbnail_path
from lhmst_platform.storage.ids import format_id
from lhmst_platform.storage.tables import EDGES, FILES, IMAGES, REFUSED_PAIRS, clustering_table
from lhmst_platform.trees.stage import update_forest

WIDTH, HEIGHT = 640, 480
BOX = np.array([100.0, 100.0, 300.0, 200.0])
SHIFT = np.array([40.0, 20.0])  # of the matched region, from the first photo of an edge to the second


def picture_of(name):
    pixels = np.random.default_rng(zlib.crc32(os.fsencode(name))).integers(0, 120, (3, 4, 3), np.uint8)
    Image.fromarray(pixels).resize((WIDTH // 2, HEIGHT // 2)).save(content := io.BytesIO(), "JPEG")
    return content.getvalue()


class Dictated:
    def __init__(self, base, make_run):
        self.root, self.directory, self.make_run = base / "photos", base / "project", make_run
        self.root.mkdir()
        self.ids = {}

    def add(self, *paths, like=None):
        for path in paths:
            (self.root / path).parent.mkdir(parents=True, exist_ok=True)
            (self.root / path).write_bytes(picture_of(like or path))

    def remove(self, *paths):
        for path in paths:
            (self.root / path).unlink()

    def id(self, path):
        return format_id(self.ids[path])

    def correct(self, command, *arguments, **options):
        """Record a correction, which the next `sync` publishes."""
        return getattr(Project(self.directory), command)(*arguments, **options, publish=False)

    def sync(self, objects=(), **dictated):
        run = self.prepare(objects, **dictated)
        if not is_published(run):
            record_run(run, datetime.now(UTC), {"features": 1.5, "matches": 0.25}, {"images_extracted": 7}, {})
            publish(run)
        return run

    def prepare(self, objects=(), edges=None, refused=(), weak=(), views=(), places=None):
        """Each object is a chain of paths from its iconic image, with an edge to each path that is not in `weak`.

        `edges` maps further pairs, or those of a chain, to their distances.
        """
        self.add(*(path for chain in objects for path in chain if not (self.root / path).exists()))
        run = self.make_run(self.directory)
        record_batch(run, str(self.root), allow_mass_removal=True)
        files = [row for row in run.store.read(FILES).to_pylist() if row["image_id"] is not None]
        self.ids = ids = {os.fsdecode(row["raw_path"]): row["image_id"] for row in files}
        for path, image in ids.items():
            thumbnail_path(self.directory, image).parent.mkdir(parents=True, exist_ok=True)
            thumbnail_path(self.directory, image).write_bytes((self.root / path).read_bytes())

        def write(table, rows):
            rows = sorted(rows, key=lambda row: row[:2])
            rows = [dict(zip(table.schema.names, row, strict=True)) for row in rows]
            run.store.write(table, pa.Table.from_pylist(rows, table.schema))

        where = {ids[path]: place for path, place in (places or {}).items()}
        write(IMAGES, [(i, WIDTH, HEIGHT, None, *where.get(i, (None, None)), 900) for i in set(ids.values())])
        links = {(chain[i], path): 0.4 for chain in objects for i, path in enumerate(chain[1:]) if path not in weak}
        write(EDGES, [_edge(ids[a], ids[b], distance) for (a, b), distance in (links | (edges or {})).items()])
        write(REFUSED_PAIRS, [(*sorted((ids[a], ids[b])), 31, reason) for a, b, reason in refused])
        for clusterer, chains in (("objects", objects), ("iconoid_shift", views)):
            rows = [(ids[chain[0]], ids[chain[0]], None, None) for chain in chains]
            rows += [
                (ids[chain[0]], ids[path], ids[chain[i]], "embedding" if path in weak else "edge")
                for chain in chains
                for i, path in enumerate(chain[1:])
            ]
            write(clustering_table(clusterer), [(*row, None) for row in rows])
        update_identities(run)
        return run

    def sync_with_forest(self, objects=(), **dictated):
        update_forest(self.prepare(objects, **dictated))
        return self.sync(objects, **dictated)

    def sql(self, query, *parameters):
        with connect(self.directory) as db:
            return db.execute(query, parameters).fetchall()


def _edge(first, second, distance):
    shift, boxes = SHIFT, [list(BOX), list(BOX + np.tile(SHIFT, 2))]
    if first > second:
        first, second, shift, boxes = second, first, -shift, boxes[::-1]
    homography = [1, 0, shift[0], 0, 1, shift[1], 0, 0, 1]
    return first, second, round(100 * (1 - distance)), distance, homography, *boxes, True, True


@pytest.fixture
def project(tmp_path, make_run):
    return Dictated(tmp_path, make_run)


@pytest.fixture
def rebuilt(project, tmp_path_factory, make_run):
    """Makes a new project of the same photos and corrections."""

    def rebuild(*objects, **dictated):
        fresh = Dictated(tmp_path_factory.mktemp("rebuilt"), make_run)
        fresh.root = project.root
        fresh.directory.mkdir()
        shutil.copy(project.directory / "corrections.toml", fresh.directory)
        fresh.sync(*objects, **dictated)
        return fresh

    return rebuild
