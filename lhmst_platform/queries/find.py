"""Which object a new photo shows, and which photos of the collection match it."""

from collections import Counter
from pathlib import Path
from typing import NamedTuple

from lhmst_platform.publishing.results import connect
from lhmst_platform.queries.photo_search import PhotoSearch
from lhmst_platform.storage.ids import format_id

# The object is chosen from at least this many matches, so that it does not depend on how few are listed.
_VOTERS = 10

_IMAGES = """
SELECT image_id, min(path), min(object_id), arg_min(objects.name, object_id)
FROM files LEFT JOIN object_members USING (image_id) LEFT JOIN objects USING (object_id)
GROUP BY image_id
"""


class FoundMatch(NamedTuple):
    image_id: str
    path: str
    object_id: int | None
    object_name: str | None
    inliers: int
    distance: float


class Found(NamedTuple):
    """The object whose images share the most inliers with the photo, and the verified matches, best first."""

    object_id: int | None
    object_name: str | None
    matches: list[FoundMatch]


class Finder:
    """Holds the index and the published objects, so that only the first search pays for loading them."""

    def __init__(self, project_dir: Path) -> None:
        with connect(project_dir) as db:
            self._images = {row[0]: row for row in db.execute(_IMAGES).fetchall()}
        self._search = PhotoSearch(project_dir)

    def find(self, photo: Path, limit: int) -> Found:
        matches = [
            FoundMatch._make((*image, int(match.inliers), float(match.distance)))
            for match in self._search.find(photo, max(limit, _VOTERS))
            if (image := self._images.get(format_id(match.image_id)))  # a running sync indexes before it publishes
        ]
        votes: Counter[tuple[int | None, str | None]] = Counter()
        for match in matches[:_VOTERS]:
            if match.object_id is not None:
                votes[match.object_id, match.object_name] += match.inliers
        object_id, name = max(votes, key=votes.__getitem__, default=(None, None))
        return Found(object_id, name, matches[:limit])
