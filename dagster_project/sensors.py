"""The sensor that carries changes in the photo folder to published results, and shows what the CLI did."""

import time

import dagster as dg
from pydantic import BaseModel

from dagster_project import assets
from dagster_project.outside_work import work_done_elsewhere
from dagster_project.partitions import add_partitions, remove_partition
from dagster_project.resources import LhmstResource
from lhmst_platform.collection.batches import read_batches
from lhmst_platform.collection.known_roots import photo_roots
from lhmst_platform.collection.stage import Pending, pending_changes
from lhmst_platform.errors import LhmstError
from lhmst_platform.plurals import count
from lhmst_platform.project import Project
from lhmst_platform.publishing.stage import published_batch
from lhmst_platform.storage.store import fingerprint

UNDER_WAY = [dg.DagsterRunStatus.STARTING, dg.DagsterRunStatus.STARTED, dg.DagsterRunStatus.CANCELING]

_RETRY_SECONDS = [0, 60, 300, 3600]
_LISTING_SHARE = 0.05  # of the time, however large or distant the folder is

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
            events, cursor.shown_batch = work_done_elsewhere(instance, project, cursor.shown_batch)
            outcome = _next_run(instance, project, lhmst.photo_roots(), cursor)
    except LhmstError as error:
        outcome = str(error)
    return dg.SensorResult(
        run_requests=None if isinstance(outcome, str) else [outcome],
        skip_reason=outcome if isinstance(outcome, str) else None,
        asset_events=[*events],
        cursor=cursor.model_dump_json(),
    )


def _next_run(instance: dg.DagsterInstance, project: Project, roots: list[str], cursor: Cursor) -> dg.RunRequest | str:
    """A request, or the reason that there is none."""
    if time.time() < cursor.next_listing:
        return "The photo folder is slow to list, and was listed a moment ago."
    pending = _look_at_folder(project, roots, cursor)
    store = project.store()
    recorded = len(read_batches(store))
    if pending.changes and not pending.settled:
        return f"Waiting for {count(pending.changes, 'changed file')} to settle."
    if not pending.changes and published_batch(store) == recorded and set(roots) <= set(photo_roots(store)):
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


def _look_at_folder(project: Project, roots: list[str], cursor: Cursor) -> Pending:
    start = time.time()
    pending = pending_changes(project.directory, project.settings(), roots)
    cursor.next_listing = start + (time.time() - start) / _LISTING_SHARE
    # A deletion or a move leaves no time behind. It has settled when two listings agree.
    steady, cursor.digest = pending.digest == cursor.digest, pending.digest
    return pending._replace(settled=pending.settled and steady)
