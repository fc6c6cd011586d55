"""The sensor that carries changes in the photo folder to published results, and shows what the CLI did."""

import time

import dagster as dg
from pydantic import BaseModel

from dagster_project import assets, metadata
from dagster_project.partitions import add_partitions, remove_partition
from dagster_project.resources import LhmstResource
from lhmst_platform.collection.batches import Batch, live_images_of, read_batches
from lhmst_platform.collection.stage import Pending, pending_changes, photo_root
from lhmst_platform.errors import LhmstError
from lhmst_platform.project import Project
from lhmst_platform.publishing.stage import published_batch
from lhmst_platform.storage.store import fingerprint

UNDER_WAY = [dg.DagsterRunStatus.STARTING, dg.DagsterRunStatus.STARTED, dg.DagsterRunStatus.CANCELING]

_RETRY_SECONDS = [0, 60, 300, 3600]
_LISTING_SHARE = 0.05  # of the time, however large or distant the folder is
_DESCRIPTIONS = {
    assets.files.key: metadata.of_files,
    assets.embeddings.key: metadata.of_embeddings,
    assets.matching_graph.key: metadata.of_graph,
    assets.lhmst_forest.key: metadata.of_forest,
    assets.clusters.key: metadata.of_clusters,
    assets.evaluation_metrics.key: metadata.of_metrics,
    assets.results.key: metadata.of_results,
}

sync = dg.define_asset_job(
    "sync",
    dg.AssetSelection.assets(assets.results).upstream(),
    description="What `lhmst sync` does, in one run: scan the photo folder, and publish results that are up to date.",
)


class Cursor(BaseModel):
    """Runs are not deduplicated by run key, because a remembered key would block the retry of a failed run."""

    shown_batch: int = 0  # the UI has the batches up to this one
    digest: str = ""  # of the last listing
    next_listing: float = 0
    goal: str = ""  # the state of the folder and the settings that the last run was started for
    attempts: int = 0
    last_busy: float = 0


@dg.sensor(job=sync, minimum_interval_seconds=5, default_status=dg.DefaultSensorStatus.RUNNING)
def photo_folder(context: dg.SensorEvaluationContext, lhmst: LhmstResource) -> dg.SensorResult:
    """Starts `sync` when the photo folder has changed and settled, or when a recorded batch is not published."""
    cursor = Cursor.model_validate_json(context.cursor or "{}")
    instance, project = context.instance, lhmst.local_project()
    events: list[dg.AssetMaterialization] = []
    try:
        if instance.get_runs_count(dg.RunsFilter(statuses=[dg.DagsterRunStatus.QUEUED, *UNDER_WAY])):
            cursor.last_busy = time.time()
            outcome: dg.RunRequest | str = "A run is under way."
        elif holder := project.holder():
            outcome = f"The project is held by {holder}."
        else:
            events = _work_done_elsewhere(instance, project, cursor)
            outcome = _next_run(instance, project, lhmst.photo_root(), cursor)
    except LhmstError as error:
        outcome = str(error)
    return dg.SensorResult(
        run_requests=None if isinstance(outcome, str) else [outcome],
        skip_reason=outcome if isinstance(outcome, str) else None,
        asset_events=[*events],
        cursor=cursor.model_dump_json(),
    )


def _next_run(instance: dg.DagsterInstance, project: Project, root: str, cursor: Cursor) -> dg.RunRequest | str:
    """A request, or the reason that there is none."""
    if time.time() < cursor.next_listing:
        return "The photo folder is slow to list, and was listed a moment ago."
    pending = _look_at_folder(project, root, cursor)
    store = project.store()
    recorded = len(read_batches(store))
    if pending.changes and not pending.settled:
        return f"Waiting for {pending.changes:,} changed files to settle."
    if not pending.changes and published_batch(store) == recorded and photo_root(store) == root:
        remove_partition(instance, max(recorded, 1) + 1)  # a run expected that batch, and found only new stamps
        cursor.goal = ""
        return "The results are up to date."

    # The run records the batch, since reading the new files could outlast a tick.
    batch = recorded + 1 if pending.changes else max(recorded, 1)
    goal = fingerprint(batch, pending.digest, project.settings())
    if goal != cursor.goal:
        cursor.goal, cursor.attempts = goal, 0
    elif (wait := cursor.last_busy + _RETRY_SECONDS[: cursor.attempts][-1] - time.time()) > 0:
        return f"The last run did not bring the results up to date. See its log. The next try is in {wait:.0f} s."
    cursor.attempts, cursor.last_busy = cursor.attempts + 1, time.time()
    add_partitions(instance, batch)
    return dg.RunRequest(partition_key=str(batch))


def _look_at_folder(project: Project, root: str, cursor: Cursor) -> Pending:
    start = time.time()
    pending = pending_changes(project.directory, project.settings(), root)
    cursor.next_listing = start + (time.time() - start) / _LISTING_SHARE
    # A deletion or a move leaves no time behind. It has settled when two listings agree.
    steady, cursor.digest = pending.digest == cursor.digest, pending.digest
    return pending._replace(settled=pending.settled and steady)


def _work_done_elsewhere(
    instance: dg.DagsterInstance, project: Project, cursor: Cursor
) -> list[dg.AssetMaterialization]:
    """Events for the published batches that no run of their partition has handled, such as those of the CLI."""
    store = project.store()
    batches = read_batches(store)
    add_partitions(instance, len(batches))
    unshown = [batch for batch in batches[cursor.shown_batch : published_batch(store)] if not _shown(instance, batch)]
    note = "Done outside a run of its own: by the command line, or by a run that caught up on it."
    events = []
    for batch in unshown:
        counts = metadata.of_batch(batch, live_images_of(store, batch.number))
        for asset in (assets.images, assets.features, assets.matches):
            events.append(dg.AssetMaterialization(asset.key, note, counts, partition=str(batch.number)))
    if unshown:
        events += [dg.AssetMaterialization(key, note, describe(project)) for key, describe in _DESCRIPTIONS.items()]
        events.sort(key=lambda event: event.asset_key != assets.files.key)  # the UI reads the order as cause and effect
    cursor.shown_batch = published_batch(store)
    return events


def _shown(instance: dg.DagsterInstance, batch: Batch) -> bool:
    since = dg.AssetRecordsFilter(
        assets.matches.key, asset_partitions=[str(batch.number)], after_timestamp=batch.recorded_at.timestamp()
    )
    return bool(instance.fetch_materializations(since, limit=1).records)
