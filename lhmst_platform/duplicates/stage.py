"""The duplicates stage: from IMAGES, EDGES and the thumbnails to DUPLICATES."""

from lhmst_platform.execution.run import Run
from lhmst_platform.execution.stage import stage
from lhmst_platform.storage.revisions import source_revision
from lhmst_platform.storage.store import fingerprint
from lhmst_platform.storage.tables import DUPLICATES, EDGES, FILES, IMAGES


def _key(run: Run) -> str:
    inputs = run.store.version(FILES.name, IMAGES.name, EDGES.name)
    return fingerprint(source_revision(__name__), sorted(run.corrections.unlinked), inputs)


@stage(DUPLICATES, key=_key)
def update_duplicates(run: Run) -> None:
    """Group the copies of each exposure, and choose the best of each."""
    from lhmst_platform.duplicates.search import find_duplicates

    run.store.write(DUPLICATES, find_duplicates(run), _key(run))
