"""The sensor. It asks the library what `lhmst sync` would do, starts a run for that, and shows what others did."""

import time
from collections.abc import Sequence
from typing import Any

import dagster as dg
from pydantic import BaseModel, ValidationError

from dagster_project import history
from dagster_project.catalog import ASSETS, Catalog
from dagster_project.checks import (
    ERROR,
    UP_TO_DATE,
    check_reported_assets,
    describe_stale,
    last_evaluation,
    report_check,
)
from dagster_project.listing import Listing, newest_listing
from dagster_project.resources import LhmstResource
from dagster_project.versions import Reporter
from dagster_project.wording import reworded
from lhmst_platform.collection.batches import read_batches
from lhmst_platform.collection.known_roots import known_roots, photo_roots
from lhmst_platform.errors import DamagedError, LhmstError
from lhmst_platform.execution.run import Run
from lhmst_platform.pipeline import STAGES, stale_stages
from lhmst_platform.plurals import count
from lhmst_platform.publishing.runs import RUNS
from lhmst_platform.storage.store import fingerprint
from lhmst_platform.storage.tables import FILES

# When nothing that can be seen has changed. A disk may have been freed, or a scheduler started.
_RETRY_SECONDS = 60
_UNREADABLE_RETRY_SECONDS = 600  # after a run that succeeded, and left files that it could not read
_UPKEEP_SECONDS = 60

_INPUTS_TAG, _WORK_TAG = ".dagster/lhmst_inputs", ".dagster/lhmst_work"
_OTHER_CODE = "The last run saw no more to do: if lhmst or a plugin has changed, reload the definitions."
_BLOCKED = "No sync can start."


class Cursor(BaseModel):
    """Dagster drops the cursor of a failed tick, so it holds only what can be found out again."""

    project: str = ""
    listing: Listing | None = None
    next_upkeep: float = 0


def build_sensor(catalog: Catalog, jobs: Sequence[Any]) -> dg.SensorDefinition:
    @dg.sensor(
        name=catalog.named("photo_folder"),
        jobs=jobs,
        minimum_interval_seconds=5,
        default_status=dg.DefaultSensorStatus.RUNNING,
        required_resource_keys={catalog.resource},
    )
    def photo_folder(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        """Starts a sync when the photos have changed and settled, or when the results are out of date."""
        tick = _Tick(context, catalog, getattr(context.resources, catalog.resource))
        outcome = tick.evaluate()
        context.update_cursor(tick.cursor.model_dump_json())
        return dg.SkipReason(outcome) if isinstance(outcome, str) else outcome

    return photo_folder


class _Tick:
    """Its methods give a request, or the reason that there is none."""

    def __init__(self, context: dg.SensorEvaluationContext, catalog: Catalog, lhmst: LhmstResource) -> None:
        self.instance, self.catalog, self.lhmst, self.project = context.instance, catalog, lhmst, lhmst.local_project()
        self.cursor, self._raw_cursor = _read_cursor(context.cursor), context.cursor

    def evaluate(self) -> dg.RunRequest | str:
        if time.time() >= self.cursor.next_upkeep:
            self._keep_up()
        if holder := self.project.holder():
            return f"The project is held by {holder}."
        if history.has_run_under_way(self.instance, self.catalog):
            return "A run of this project is under way."
        before = self._stamp()
        try:
            return self._look()
        except (LhmstError, OSError) as error:
            if self.project.holder() or self._stamp() != before:
                return "The project changed while it was being read."
            last = history.last_run(self.instance, self.catalog, "sync")
            if isinstance(error, DamagedError) and time.time() - ((last and last.end_time) or 0) > _RETRY_SECONDS:
                self.catalog.add_partitions(self.instance, 1)
                return dg.RunRequest(job_name=self.catalog.named("sync"), partition_key="1")  # it repairs caches
            self._show_fault(f"{_BLOCKED} {reworded(error)}")
            raise dg.Failure(reworded(error)) from None

    def _look(self) -> dg.RunRequest | str:
        roots, run = self.lhmst.photo_roots(), self.project.inspect()
        stale = stale_stages(run)
        note = "Done outside Dagster, or by a run that did not get to report it."
        reporter = Reporter(self.instance, self.catalog, run, stale, self.instance.report_runless_asset_event, note)
        check_reported_assets(self.instance, self.catalog, run, reporter.report(ASSETS))

        listing_run = history.last_run(self.instance, self.catalog, "list_photos")
        if listing_run and not listing_run.dagster_run.is_finished:
            return "A run is listing the photos."
        listing, needs_run = newest_listing(self.lhmst, self.cursor.listing, listing_run)
        self.cursor.listing = listing
        if needs_run:
            return dg.RunRequest(job_name=self.catalog.named("list_photos"))
        if listing.error:
            raise LhmstError(listing.error)

        is_pending, recorded = listing.is_pending(run.store), len(read_batches(run.store))
        changes = listing.changes if is_pending else 0
        faults = describe_stale(stale) or _out_of_reach(run)
        if is_pending or not set(roots) <= set(photo_roots(run.store)):
            faults = ["The photos have changed since the last sync."]
        if not faults:
            self.catalog.remove_partition(self.instance, max(recorded, 1) + 1)  # a run found only new stamps
            report_check(self.instance, self.catalog, UP_TO_DATE, [])
            age = time.time() - listing.started
            return "The results are up to date." + (f" The photos were listed {age:.0f} s ago." if age > 60 else "")
        if changes and not listing.settled:
            if not self._was_blocked():
                report_check(self.instance, self.catalog, UP_TO_DATE, faults)
            return f"Waiting for {count(changes, 'changed file')} to settle."
        # The run records the batch, since reading the new files could outlast a tick.
        return self._request_sync(run, listing, stale, faults, recorded + 1 if changes else max(recorded, 1))

    def _request_sync(
        self, run: Run, listing: Listing, stale: list[str], faults: list[str], batch: int
    ) -> dg.RunRequest | str:
        """Runs have no run key, because a remembered key would block the retry of a failed run."""
        inputs = fingerprint(self.lhmst.photo_roots(), listing.digest, run.settings, [run.corrections.entries])
        work = fingerprint(inputs, [STAGES[stage].key(run) for stage in stale], run.store.version(RUNS.name))
        last = history.last_run(self.instance, self.catalog, "sync")
        if last and last.end_time and not self._was_blocked():
            tags, waited = last.dagster_run.tags, time.time() - last.end_time
            if last.dagster_run.is_success:
                if tags.get(_WORK_TAG) == work and waited < _UNREADABLE_RETRY_SECONDS:
                    (fault,) = _out_of_reach(run) or [f"{faults[0]} {_OTHER_CODE}"]
                    report_check(self.instance, self.catalog, UP_TO_DATE, [fault])
                    return f"{fault} The next try is in {_UNREADABLE_RETRY_SECONDS - waited:.0f} s."
            elif tags.get(_INPUTS_TAG) == inputs and waited < _RETRY_SECONDS:
                fault = self._failure_of(last.dagster_run)
                self._show_fault(fault)
                return f"{fault} The next try is in {_RETRY_SECONDS - waited:.0f} s, or as soon as something changes."
        report_check(self.instance, self.catalog, UP_TO_DATE, faults)
        self.catalog.add_partitions(self.instance, batch)
        tags = {_INPUTS_TAG: inputs, _WORK_TAG: work}
        return dg.RunRequest(job_name=self.catalog.named("sync"), partition_key=str(batch), tags=tags)

    def _failure_of(self, run: dg.DagsterRun) -> str:
        for entry in self.instance.all_logs(run.run_id, dg.DagsterEventType.STEP_FAILURE):
            failure = entry.get_dagster_event().step_failure_data.user_failure_data
            if failure and failure.description:
                return f"The last sync failed. {failure.description}"
        return f"The last sync did not finish. See the log of run {run.run_id[:8]}."

    def _show_fault(self, fault: str) -> None:
        report_check(self.instance, self.catalog, UP_TO_DATE._replace(severity=ERROR), [fault])

    def _was_blocked(self) -> bool:
        """If so, the cause has just been mended, and may have been that of the last run's failure too."""
        last = last_evaluation(self.instance, self.catalog, UP_TO_DATE)
        return last is not None and (last.description or "").startswith(_BLOCKED)

    def _stamp(self) -> list[int]:
        return [path.stat().st_mtime_ns for path in self.project.directory.glob("store/manifest.json")]

    def _keep_up(self) -> None:
        directory, now = str(self.project.directory), time.time()
        for state in self.instance.all_instigator_state() if self.instance.schedule_storage else []:
            data: Any = state.instigator_data
            if state.instigator_name == self.catalog.named("photo_folder") and data and data.cursor != self._raw_cursor:
                other = _read_cursor(data.cursor).project
                if other not in ("", directory) and now - (data.last_tick_timestamp or 0) < 2 * _UPKEEP_SECONDS:
                    raise dg.Failure(
                        f"The project in {other} has the same asset keys on this instance. Give each of the two a "
                        "name of its own, in the variable LHMST_NAME."
                    )
        if self.lhmst.keep_runs > 0:
            history.prune(self.instance, self.catalog, self.project.directory, self.lhmst.keep_runs)
        self.cursor.project, self.cursor.next_upkeep = directory, now + _UPKEEP_SECONDS


def _out_of_reach(run: Run) -> list[str]:
    """What the last scan had to leave as it was. A sync would try it again."""
    if away := [root.location for root in known_roots(run.store) if root.away]:
        return [f"These photo roots are away, and their photos stay as they were: {', '.join(away)}."]
    if not run.store.info(FILES.name).get("whole", True):
        return ["Some files or folders could not be read. The log of the last sync and `skipped_files` say which."]
    return []


def _read_cursor(text: str | None) -> Cursor:
    """The UI lets anyone edit it."""
    try:
        return Cursor.model_validate_json(text or "{}")
    except ValidationError:
        return Cursor()
