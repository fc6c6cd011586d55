"""One project's runs on an instance that it may share: finding them, and keeping their number bounded."""

import time
from pathlib import Path

import dagster as dg
from dagster._core.instance.utils import RUNLESS_RUN_ID
from dagster._core.storage.event_log import SqliteEventLogStorage

from dagster_project.catalog import ASSETS, Catalog

INSTANCE_FOLDER = "dagster"  # of `lhmst ui`, in the project folder
UNDER_WAY = [dg.DagsterRunStatus.STARTING, dg.DagsterRunStatus.STARTED, dg.DagsterRunStatus.CANCELING]

_ENDED = [dg.DagsterRunStatus.SUCCESS, dg.DagsterRunStatus.FAILURE, dg.DagsterRunStatus.CANCELED]
_ABANDONED_SECONDS = 300
_DELETED_AT_ONCE = 20


def has_run_under_way(instance: dg.DagsterInstance, catalog: Catalog) -> bool:
    """Call it when nobody holds the project. A run that started long ago would, so it has died with its machine."""
    keys = set(map(catalog.key, ASSETS))
    return any(
        record.dagster_run.status == dg.DagsterRunStatus.QUEUED
        or time.time() - record.update_timestamp.timestamp() < _ABANDONED_SECONDS
        for record in instance.get_run_records(dg.RunsFilter(statuses=[dg.DagsterRunStatus.QUEUED, *UNDER_WAY]))
        if keys.intersection(record.dagster_run.asset_selection or ()) or _is_of(record, catalog, "sync")
    )


def last_run(instance: dg.DagsterInstance, catalog: Catalog, job: str) -> dg.RunRecord | None:
    return next(iter(instance.get_run_records(_runs_of(catalog, job), limit=1)), None)


def prune(instance: dg.DagsterInstance, catalog: Catalog, project_dir: Path, keep: int) -> None:
    """Delete the oldest runs. The sensor then reports again whatever only they recorded of the assets."""
    is_own = Path(instance.root_directory).resolve() == (project_dir / INSTANCE_FOLDER).resolve()
    kinds = [_runs_of(catalog, job, _ENDED) for job in ("sync", "list_photos")]
    if is_own:
        kinds.append(dg.RunsFilter(job_name="__ASSET_JOB", statuses=_ENDED))  # those launched by hand
    for kind in kinds:
        if (surplus := instance.get_runs_count(kind) - keep) > 0:
            for record in instance.get_run_records(kind, min(surplus, _DELETED_AT_ONCE), ascending=True):
                _delete_run(instance, record.dagster_run.run_id)
    # Events that belong to no run can only be deleted all together, so on a shared instance they are left.
    if is_own:
        reports = instance.fetch_materializations(catalog.key("results"), limit=2 * keep + 1).records
        if sum(record.run_id == RUNLESS_RUN_ID for record in reports) > keep:
            instance.event_log_storage.delete_events(RUNLESS_RUN_ID)


def _delete_run(instance: dg.DagsterInstance, run_id: str) -> None:
    instance.delete_run(run_id)
    instance.compute_log_manager.delete_logs(prefix=[run_id])
    if isinstance(instance.event_log_storage, SqliteEventLogStorage):  # it empties the run's file, and leaves it
        shard = Path(instance.event_log_storage.path_for_shard(run_id))
        for path in shard.parent.glob(f"{shard.name}*"):
            path.unlink(missing_ok=True)


def tags_of(catalog: Catalog) -> dict[str, str]:
    """Of the project's jobs. Another code location may have a job called `sync` too."""
    return {"lhmst/project": catalog.named("lhmst")}


def _runs_of(catalog: Catalog, job: str, statuses: list[dg.DagsterRunStatus] | None = None) -> dg.RunsFilter:
    return dg.RunsFilter(job_name=catalog.named(job), statuses=statuses, tags=tags_of(catalog))


def _is_of(record: dg.RunRecord, catalog: Catalog, job: str) -> bool:
    run = record.dagster_run
    return run.job_name == catalog.named(job) and tags_of(catalog).items() <= run.tags.items()
