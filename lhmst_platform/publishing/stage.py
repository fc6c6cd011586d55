"""The last stage: results.duckdb and the gallery. Each is replaced in one step, so a failed run leaves both whole."""

from functools import cache
from typing import TYPE_CHECKING

from lhmst_platform.clusters.applied import APPLIED_CORRECTIONS
from lhmst_platform.clusters.lasting_ids import CLUSTER_EVENTS, CLUSTER_MEMBERS, CLUSTERS, object_clusterer
from lhmst_platform.collection.batches import BATCH_CHANGES, BATCHES
from lhmst_platform.collection.former_ids import FORMER_IDS
from lhmst_platform.collection.known_roots import known_roots
from lhmst_platform.errors import LhmstError
from lhmst_platform.evaluation.label_sources import FILE_LABELS
from lhmst_platform.evaluation.stage import METRICS
from lhmst_platform.execution.run import Run
from lhmst_platform.features.thumbnails import keep_only_thumbnails
from lhmst_platform.publishing.gallery.page import GALLERY_SOURCES
from lhmst_platform.publishing.results import SQL_DIRECTORY, gallery_path, results_path
from lhmst_platform.publishing.runs import RUN_METRICS, RUNS
from lhmst_platform.storage.store import Store, fingerprint
from lhmst_platform.storage.tables import (
    DENDROGRAM,
    DUPLICATES,
    EDGES,
    FILES,
    FOREST,
    FRAMES,
    IMAGES,
    LINKS,
    REFUSED_PAIRS,
    STRATEGY_METRICS,
    UNDECODABLE,
)

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_ENTRY = "published"
_RESULTS = [
    *(FILES, BATCHES, BATCH_CHANGES, FORMER_IDS, IMAGES, UNDECODABLE, EDGES, LINKS, REFUSED_PAIRS, FOREST, DENDROGRAM),
    *(CLUSTERS, CLUSTER_MEMBERS, CLUSTER_EVENTS, APPLIED_CORRECTIONS),
    *(FRAMES, DUPLICATES, FILE_LABELS),
]


def is_published(run: Run) -> bool:
    return published_key(run) == results_key(run)


def published_key(run: Run) -> str | None:
    present = results_path(run.directory).exists() and gallery_path(run.directory).exists()
    return run.store.key(_ENTRY) if present else None


def published_batch(store: Store) -> int:
    """The newest batch that the published results include, or 0."""
    return store.info(_ENTRY).get("batch", 0)


def publish(run: Run) -> None:
    import duckdb

    from lhmst_platform.publishing import generations
    from lhmst_platform.publishing.database import building, roots_table
    from lhmst_platform.publishing.gallery.files import swap_page, write_data

    # A correction changes a few small tables, so the last generation is copied. A batch changes nearly all.
    tables, last = [*_RESULTS, RUNS, RUN_METRICS], run.store.info(_ENTRY)
    versions = {table.name: run.store.version(table.name) for table in tables}
    settled = [versions[FILES.name], roots_table(run.store).to_pylist(), object_clusterer(run.settings), _layout()]
    basis, changed = fingerprint(settled), None
    try:
        with generations.draft(run.directory) as draft:
            if last.get("basis") == basis and generations.copy_if_untouched(run.directory, last["generation"], draft):
                changed = [name for name, version in versions.items() if version != last["versions"].get(name)]
            with building(run, draft, tables, changed) as db:
                page = write_data(run.directory, db)
                notices = _waiting_names(db)
            newest = generations.swap_in(run.directory, draft)
    except (duckdb.OperationalError, duckdb.FatalException) as error:
        raise LhmstError(f"The results could not be written, and the last ones stay as they were: {error}") from error
    swap_page(run.directory, page)
    if changed is None:
        keep_only_thumbnails(run.directory, run.store.read(FILES)["image_id"].drop_null().to_pylist())
    run.notices += notices
    run.notices += [
        f"Somebody wrote to earlier results, so they are kept in {path}. Delete that once you have what you need."
        for path in generations.delete_old(run.directory, newest)
    ]
    info = {"batch": len(run.store.read(BATCHES)), "generation": newest, "basis": basis, "versions": versions}
    run.store.set_parts(_ENTRY, [], results_key(run), info)


def results_key(run: Run) -> str:
    """The run log is left out: a run is logged because it publishes, and not the other way round."""
    return fingerprint(
        run.store.version(*(table.name for table in [*_RESULTS, METRICS, STRATEGY_METRICS])),
        [known_roots(run.store), object_clusterer(run.settings), _layout()],
    )


@cache
def _layout() -> str:
    """Changes with the schema or the gallery, so that the first sync after an upgrade shows the new ones."""
    return fingerprint([path.read_text("utf-8") for path in [*sorted(SQL_DIRECTORY.glob("*.sql")), *GALLERY_SOURCES]])


def _waiting_names(db: "DuckDBPyConnection") -> list[str]:
    waiting = db.execute(
        "SELECT name FROM corrections ANTI JOIN images USING (image_id) WHERE kind = 'name' ORDER BY name"
    ).fetchall()
    names = ", ".join(f'"{name}"' for (name,) in waiting[:5]) + (f" and {len(waiting) - 5} more" if waiting[5:] else "")
    return [f"These names are kept, but the photos that they follow are gone: {names}."] if waiting else []
