"""Which object a new photo shows, which photos of the collection match it, and where."""

import math
import os
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from pathlib import Path
from typing import NamedTuple

from lhmst_platform.collection.listing import list_files
from lhmst_platform.errors import InputError
from lhmst_platform.execution.run import Progress
from lhmst_platform.publishing.results import connect
from lhmst_platform.queries.photo_search import Corners, PhotoMatch, PhotoSearch
from lhmst_platform.queries.query_picture import check_box
from lhmst_platform.storage.ids import format_id

# The object is chosen from at least this many matches, so that it does not depend on how few are listed.
_VOTERS = 10

_IMAGES = """
WITH wanted AS (SELECT unnest(string_split(?, ' ')) AS image_id)
SELECT image_id, min(path), min(cluster_id), arg_min(name, cluster_id)
FROM (FROM files SEMI JOIN wanted USING (image_id))
LEFT JOIN (
    FROM cluster_members SEMI JOIN wanted USING (image_id)
    JOIN clusters USING (clusterer, cluster_id) JOIN project ON clusterer = object_clusterer
) USING (image_id)
GROUP BY image_id
"""


class FoundMatch(NamedTuple):
    """Regions are four [x, y] corners in upright full-size pixels. They show the same surface in the two photos."""

    image_id: str
    path: str
    object_id: int | None
    object_name: str | None
    inliers: int
    distance: float
    region: Corners
    query_region: Corners
    probability: float  # that the two show one thing; for a detail, that it is there


class Found(NamedTuple):
    """The object whose images share the most inliers with the photo, and the verified matches, best first."""

    object_id: int | None
    object_name: str | None
    matches: list[FoundMatch]


class Answer(NamedTuple):
    """`Found` for one of many files. `error` says why it could not be searched with."""

    query: str
    object_id: int | None
    object_name: str | None
    matches: list[FoundMatch]
    error: str | None


def find_one(search: PhotoSearch, photo: Path | bytes, limit: int, box: Sequence[float] | None) -> Found:
    check_box(box)
    try:
        if isinstance(photo, Path):
            matches = search.find(photo, max(limit, _VOTERS), box)
        else:
            with tempfile.NamedTemporaryFile() as file:  # the decoder is another process
                file.write(photo)
                file.flush()
                matches = search.find(Path(file.name), max(limit, _VOTERS), box)
    except InputError as error:
        raise InputError(f"{photo if isinstance(photo, Path) else 'The photo'}: {error}.") from None
    return _with_objects(search.directory, [matches], limit)[0]


def find_many(
    search: PhotoSearch,
    places: Iterable[Path],
    limit: int,
    box: Sequence[float] | None,
    threads: Executor,
    progress: Progress,
) -> list[Answer]:
    """An answer for each file, and for each under a folder, by path. A bad file spoils no other."""

    def attempt(photo: Path) -> tuple[list[PhotoMatch], str | None]:
        try:
            return search.find(photo, max(limit, _VOTERS), box), None
        except InputError as error:
            return [], str(error)

    check_box(box)
    photos, attempts = [photo for place in places for photo in _files_at(place, search.directory)], []
    with progress("Searching", len(photos)) as advance:
        for outcome in threads.map(attempt, photos):
            attempts.append(outcome)
            advance(1)
    found = _with_objects(search.directory, [matches for matches, _ in attempts], limit)
    return [Answer(str(photo), *each, error) for photo, each, (_, error) in zip(photos, found, attempts, strict=True)]


def _files_at(place: Path, project_dir: Path) -> list[Path]:
    if not os.path.lexists(place):
        raise InputError(f"There is no file or folder {place}.")
    if not place.is_dir():
        return [place]
    listing = list_files(str(place.resolve()), project_dir, [])
    return [place / os.fsdecode(path) for path in sorted([*listing.files, *listing.unlisted])]


def _with_objects(project_dir: Path, searches: list[list[PhotoMatch]], limit: int) -> list[Found]:
    wanted = {format_id(match.image_id) for matches in searches for match in matches}
    with connect(project_dir) as db:
        images = {row[0]: row for row in db.execute(_IMAGES, [" ".join(wanted)]).fetchall()}
    answers = []
    for photo_matches in searches:
        matches = [
            FoundMatch._make((*image, *match[1:]))
            for match in photo_matches
            if (image := images.get(format_id(match.image_id)))  # a running sync indexes before it publishes
        ]
        answers.append(Found(*_object_shown(matches[:_VOTERS]), matches[:limit]))
    return answers


def _object_shown(matches: list[FoundMatch]) -> tuple[int | None, str | None]:
    """The one with the most inliers, of those whose matches together make them likelier than not."""
    voters = defaultdict(list)
    for match in matches:
        if match.object_id is not None:
            voters[match.object_id, match.object_name].append(match)
    likely = [key for key, its in voters.items() if math.prod(1 - match.probability for match in its) < 0.5]
    return max(likely, key=lambda key: sum(match.inliers for match in voters[key]), default=(None, None))
