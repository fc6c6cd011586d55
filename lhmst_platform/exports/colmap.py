"""For each object, all that COLMAP's mapper needs: images, cameras, keypoints and verified matches."""

import os
import shutil
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from lhmst_platform.errors import InputError
from lhmst_platform.exports.colmap_database import View, write_database
from lhmst_platform.exports.colmap_images import place_image
from lhmst_platform.exports.folders import object_folders
from lhmst_platform.exports.originals import File, Names, Originals
from lhmst_platform.features.parts import FeatureReader
from lhmst_platform.features.project_vocabulary import vocabulary_of
from lhmst_platform.features.stage import features_key
from lhmst_platform.features.tables import EXTRACTED
from lhmst_platform.numerics.arrays import among, chunked
from lhmst_platform.numerics.threads import limit_library_threads
from lhmst_platform.plurals import count
from lhmst_platform.settings.file import load_settings
from lhmst_platform.storage.folders import STORE_FOLDER
from lhmst_platform.storage.ids import parse_id
from lhmst_platform.storage.spreadsheet import write_csv
from lhmst_platform.storage.store import Store
from lhmst_platform.vision.epipolar import Keypoints, TwoViews, keypoints_of, match_views

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_PARTNERS = 50  # of each image. An object of no more images than this has all its pairs matched
_IMAGES_IN_MEMORY = 2048
_PAIRS_AT_ONCE = 1024


class _Matcher:
    """The stored features of a project, matched for a reconstruction."""

    def __init__(self, project_dir: Path, files: list[File]) -> None:
        store, self.settings = Store(project_dir / STORE_FOLDER), load_settings(project_dir).features
        self._reader, self._vocabulary = FeatureReader.open(store), vocabulary_of(project_dir, self.settings)
        wanted = np.array([parse_id(file.image_id) for file in files], np.int64)
        if store.key(EXTRACTED.name) != features_key(self.settings) or not among(wanted, self._reader.image_ids).all():
            raise InputError("The stored features are not those of the results. Run `lhmst sync` first.")
        self.keypoints = lru_cache(_IMAGES_IN_MEMORY)(self._keypoints)

    def size(self, image_id: str) -> tuple[int, int]:
        width, height = self._reader.sizes_of(np.array(parse_id(image_id))).tolist()
        return width, height

    def _keypoints(self, image_id: str) -> Keypoints:
        return keypoints_of(self._reader.load([parse_id(image_id)]), self.size(image_id), self._vocabulary)

    def matches(self, image_ids: list[str], pairs: list[tuple[int, int]]) -> Iterator[tuple[int, int, TwoViews]]:
        def match(pair: tuple[int, int]) -> TwoViews | None:
            return match_views(self.keypoints(image_ids[pair[0]]), self.keypoints(image_ids[pair[1]]))

        with limit_library_threads(), ThreadPoolExecutor(os.cpu_count()) as threads:
            for chunk in chunked(pairs, _PAIRS_AT_ONCE):
                yield from (
                    (*pair, found) for pair, found in zip(chunk, threads.map(match, chunk), strict=True) if found
                )


def write_colmap(
    db: "DuckDBPyConnection", project_dir: Path, files: list[File], directory: Path, originals: Originals
) -> str:
    """`files` has the best of each group of duplicates first. The others add no standpoint, and are left out."""
    matcher, links = _Matcher(project_dir, files), _links(db)
    objects = images = verified = 0
    for folder, members in object_folders(files, directory):
        (folder / "images").mkdir()
        names, placed = Names(), dict[str, tuple[View, File]]()
        for file in sorted(members, key=File.is_raw):
            size, most = matcher.size(file.image_id), matcher.settings.max_megapixels
            if file.group_id not in placed and (
                view := place_image(file, size, folder / "images", names, originals, most)
            ):
                placed[file.group_id] = view, file
        groups = sorted(placed, key=lambda group: placed[group][0].name)
        views, image_ids = [placed[group][0] for group in groups], [placed[group][1].image_id for group in groups]
        node_of = {group: node for node, group in enumerate(groups)}
        linked = [(node_of[a], node_of[b]) for a, b in links[members[0].object_id] if a in node_of and b in node_of]

        matches = list(matcher.matches(image_ids, _candidates(len(views), linked)))
        write_database(folder / "database.db", views, (matcher.keypoints(i).positions for i in image_ids), matches)
        pairs = sorted({*linked, *((b, a) for a, b in linked), *((a, b) for a, b, _ in matches)})
        (folder / "pairs.txt").write_text("".join(f"{views[a].name} {views[b].name}\n" for a, b in pairs if a < b))
        origins = sorted((view.name, file.path, file.image_id, file.root) for view, file in placed.values())
        write_csv(folder / "names.csv", ["name", "path", "image_id", "root"], origins)
        shutil.copyfile(Path(__file__).with_name("reconstruct.py"), folder / "reconstruct.py")
        objects, images, verified = objects + 1, images + len(views), verified + len(matches)
    originals.require_some(images)
    return f"{count(images, 'image')} and {count(verified, 'verified pair')} of {count(objects, 'object')}"


def _links(db: "DuckDBPyConnection") -> dict[int | None, list[tuple[str, str]]]:
    """For each object, the groups of duplicates that its edges and its tree link, the strongest links first."""
    rows = db.execute(
        """WITH ends AS (SELECT DISTINCT image_id, group_id, object_id FROM chosen)
           SELECT a.object_id, list((a.group_id, b.group_id) ORDER BY inliers DESC, image_a, image_b)
           FROM (
               SELECT image_a, image_b, inliers FROM edges
               UNION ALL SELECT image_id, parent_id, 0 FROM object_members
           ) JOIN ends AS a ON a.image_id = image_a JOIN ends AS b ON b.image_id = image_b
           WHERE a.object_id = b.object_id AND a.group_id <> b.group_id GROUP BY a.object_id"""
    )
    return defaultdict(list, rows.fetchall())


def _candidates(nodes: int, linked: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Each image with those nearest to it in the graph, breadth first."""
    if nodes <= _PARTNERS:
        return list(combinations(range(nodes), 2))
    neighbours = defaultdict(list)
    for a, b in linked:
        neighbours[a].append(b)
        neighbours[b].append(a)
    pairs = set()
    for start in range(nodes):
        reached, seen = [start], {start}
        for node in reached:
            fresh = [other for other in dict.fromkeys(neighbours[node]) if other not in seen]
            reached += fresh[: _PARTNERS + 1 - len(reached)]
            seen.update(fresh)
        pairs |= {(min(start, other), max(start, other)) for other in reached[1:]}
    return sorted(pairs)
