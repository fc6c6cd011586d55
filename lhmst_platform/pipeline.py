"""The stages in their order, for the command line and Dagster alike. Each returns at once when it is up to date."""

from lhmst_platform.clusters.lasting_ids import update_identities
from lhmst_platform.clusters.stage import update_clusters
from lhmst_platform.collection.batches import BATCHES, Batch
from lhmst_platform.collection.known_roots import Root
from lhmst_platform.collection.stage import scan_roots
from lhmst_platform.corrections.following import update_image_ids
from lhmst_platform.duplicates.stage import update_duplicates
from lhmst_platform.errors import PhotosAwayError
from lhmst_platform.evaluation.stage import update_metrics
from lhmst_platform.execution.environment import current_environment
from lhmst_platform.execution.run import Run
from lhmst_platform.execution.stage import Stage, stage
from lhmst_platform.execution.work import UNPUBLISHED_WORK, timed, unpublished_work
from lhmst_platform.features.embeddings import update_embeddings
from lhmst_platform.features.stage import update_features
from lhmst_platform.matching.stage import update_matches
from lhmst_platform.publishing.contents import has_current_contents, update_contents
from lhmst_platform.publishing.results import results_path
from lhmst_platform.publishing.runs import record_run
from lhmst_platform.publishing.stage import is_published, publish, published_batch, published_key, results_key
from lhmst_platform.storage.tables import FILES, IMAGES, clustering_table
from lhmst_platform.trees.stage import update_forest, update_shifts


def _finished_key(run: Run) -> str | None:
    return published_key(run) if has_current_contents(run) and UNPUBLISHED_WORK not in run.store.names() else None


@stage(key=results_key, stored_key=_finished_key)
def _update_results(run: Run) -> None:
    """Publish results.duckdb and the gallery, and log the run."""
    if not is_published(run):
        with run.store.transaction():
            record_run(run, *unpublished_work(run.store), current_environment())
            run.store.drop([UNPUBLISHED_WORK])
        publish(run)
    update_contents(run)
    run.store.drop([UNPUBLISHED_WORK])  # work that changed no result, such as reading a file that was only touched


STAGES: dict[str, Stage] = {
    "features": update_features,
    "embeddings": update_embeddings,
    "image_ids": update_image_ids,
    "matches": update_matches,
    "duplicates": update_duplicates,
    "forest": update_forest,
    "iconoid_shift": update_shifts,
    "clusters": update_clusters,
    "identities": update_identities,
    "metrics": update_metrics,
    "results": _update_results,
}


def scan(run: Run, roots: list[Root], allow_mass_removal: bool = False) -> Batch | None:
    """Record what has changed in the photos. A project's first batch also sets the later stages compiling."""
    with timed(run, "collection"):
        batch = scan_roots(run, roots, allow_mass_removal)
    if batch and not results_path(run.directory).exists():  # asking any other sync would cost it the import of numba
        from lhmst_platform.warm_up import start_warm_up

        start_warm_up(run)
    return batch


def stale_stages(run: Run) -> list[str]:
    """Those that would work now. The stages after one of them may turn out to have work too. No lock is needed."""
    return [name for name, step in STAGES.items() if not step.is_current(run)]


def run_stages(run: Run, through: str = "results", start: str = "features") -> None:
    """Bring every stage up to date with the recorded batches, as far as the stage `through`."""
    names = list(STAGES)
    for name in names[names.index(start) : names.index(through) + 1]:
        if name == "results":  # it writes the account of the work, so it cannot be part of it
            STAGES[name](run)
        else:
            with timed(run, name):
                STAGES[name](run)


def run_possible_stages(run: Run) -> None:
    """All, or if photos that must be read again are away, those that apply corrections to the stored clusters."""
    try:
        run_stages(run)
    except PhotosAwayError as error:
        if not _has_whole_results(run):
            raise PhotosAwayError(f"{error} Corrections are saved, and take effect then.") from None
        run.notices.append(f"{error} Unlinks and new settings wait until then.")
        run_stages(run, start="identities")


def _has_whole_results(run: Run) -> bool:
    store = run.store
    images, in_files = (set(store.read(table, ["image_id"])["image_id"].to_pylist()) for table in (IMAGES, FILES))
    has_clusters = all(clustering_table(name).name in store.names() for name in run.settings.clusters.use)
    return has_clusters and images <= in_files and published_batch(store) == len(store.read(BATCHES))
