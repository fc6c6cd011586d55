"""Whether files that were rewritten in place were edited, or were destroyed or replaced by other photos."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from lhmst_platform.collection.files import File
from lhmst_platform.execution.run import Run
from lhmst_platform.storage.folders import thumbnail_path
from lhmst_platform.vision.decoder_protocol import THUMBNAIL_SIDE, UnavailableError, UndecodableError

_SAMPLE_FILES = 24


def share_intact(run: Run, root: str, before: Mapping[bytes, File], rewritten: Sequence[bytes]) -> float:
    """The share of a sample that still shows its picture. Ids are hashes, so the smallest are a random few."""
    sample = sorted((before[raw_path].image_id or 0, raw_path) for raw_path in rewritten)[:_SAMPLE_FILES]
    judge = partial(_is_intact, run.directory, root, run.settings.features.max_megapixels)
    return sum(run.map(judge, sample)) / len(sample)


def _is_intact(project_dir: Path, root: str, max_megapixels: int, file: tuple[int, bytes]) -> bool:
    from lhmst_platform.collection.isolated_decoding import decode
    from lhmst_platform.vision.likeness import is_same_picture

    old_id, raw_path = file
    if not (old := thumbnail_path(project_dir, old_id)).exists():  # it never was an image, as when half copied
        return True
    try:
        return is_same_picture(old.read_bytes(), decode(root, raw_path, None, THUMBNAIL_SIDE, max_megapixels).thumbnail)
    except (UndecodableError, UnavailableError):
        return False
