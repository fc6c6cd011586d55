"""Searching with a photo. The index is loaded ahead of the first search, and again after each batch."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from lhmst_platform.features.thumbnails import THUMBNAILS
from lhmst_platform.project import Project
from lhmst_platform.publishing.results import newest_generation
from lhmst_platform.storage.tables import IMAGES

_MATCHES = 24

Box = tuple[int, int, int, int]


class Searcher:
    """One thread does every search, so the index is held once and uploads are decoded one at a time."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._worker = ThreadPoolExecutor(1, "lhmst-search")
        self._prepared_for: Path | None = None
        self._warm_for: str | None = None

    def __enter__(self) -> "Searcher":
        self.prepare()
        return self

    def __exit__(self, *_: object) -> None:
        self._worker.shutdown(cancel_futures=True)

    def prepare(self) -> None:
        """What goes wrong here would go wrong in a search too, and is reported then."""
        if (
            self._project.results.exists()
            and (results := newest_generation(self._project.directory)) != self._prepared_for
        ):
            self._prepared_for = results
            self._worker.submit(self._warm_up)

    def find(self, photo: Path | bytes, box: Box | None) -> dict[str, Any]:
        search = self._worker.submit(self._project.find, photo, _MATCHES, box=box)
        # Opened while the search runs, which then finds the database open. Held longer, it would lock out SQL clients.
        with self._project.connect() as db:
            found = search.result()
            query = "SELECT image_id, width, height FROM images WHERE image_id IN (SELECT unnest(?::VARCHAR[]))"
            rows = db.execute(query, [[match.image_id for match in found.matches]]).fetchall()
        sizes = {image: {"width": width, "height": height} for image, width, height in rows}
        matches = [
            {
                "image": match.image_id,
                "path": match.path,
                "object": match.object_id,
                "inliers": match.inliers,
                "region": [number for corner in match.region for number in corner],
                **sizes[match.image_id],
            }
            for match in found.matches
            if match.image_id in sizes  # a sync may have published since
        ]
        return {"object": found.object_id, "matches": matches}

    def _warm_up(self) -> None:
        images = self._project.store().version(IMAGES.name)
        if images == self._warm_for:  # a correction leaves the index as it is
            return
        self._warm_for = images
        if thumbnail := next((self._project.directory / THUMBNAILS).glob("*/*.jpg"), None):
            self._project.find(thumbnail, 1)
