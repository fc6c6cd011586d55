"""lhmst itself: the whole command, from start-up to the published gallery."""

from pathlib import Path

from benchmarks.harness import new_project, timed_sync
from benchmarks.peers.outcome import Outcome

_EDGES = "SELECT a.path, b.path FROM edges JOIN files a ON a.image_id = image_a JOIN files b ON b.image_id = image_b"


def group_photos(photos: Path, workspace: Path, embedder: str = "none") -> dict[str, Outcome]:
    project = new_project(workspace / "project", embedder)
    seconds = timed_sync(project, photos).seconds
    groups = dict(project.sql("SELECT path, object_id FROM photo_objects WHERE object_id IS NOT NULL").rows)
    name = "lhmst" if embedder == "none" else f"lhmst with {embedder}"
    return {name: Outcome(seconds, groups, project.sql(_EDGES).rows)}
