"""The folders inside a project that runs write and tidy."""

from pathlib import Path

from lhmst_platform.storage.ids import format_id

STORE_FOLDER = "store"
RESULTS_FOLDER = "results"
GALLERY_FOLDER = "gallery"
THUMBNAILS = Path(GALLERY_FOLDER, "thumbnails")


def thumbnail_path(project_dir: Path, image_id: int) -> Path:
    name = format_id(image_id)
    return project_dir / THUMBNAILS / name[:2] / f"{name}.jpg"
