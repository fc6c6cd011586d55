"""Listing the photos for the sensor: within a tick while that is quick, and else in a run, which has no time limit."""

import threading
import time
from concurrent.futures import Future
from contextlib import suppress

import dagster as dg
from pydantic import BaseModel

from dagster_project.catalog import Catalog
from dagster_project.history import tags_of
from dagster_project.resources import LhmstResource
from dagster_project.wording import plain_failures, reworded
from lhmst_platform.collection.stage import pending_changes
from lhmst_platform.errors import LhmstError
from lhmst_platform.storage.store import Store, fingerprint
from lhmst_platform.storage.tables import FILES

_TICK_SECONDS = 20  # Dagster gives up on a tick after 60
_IDLE_SHARE = 0.05  # of the time that goes into listing, however large or distant the folder is
_ALERT_SHARE = 0.5  # the same, while a change is settling or the listing fails
_TAG = "lhmst/listing"


class Listing(BaseModel):
    """How the photos differed from the project's last scan."""

    question: str  # the roots and the settings that it was made for
    started: float
    seconds: float
    scan: str = ""
    differs: bool = False  # it can with no changed file, as when a drive has come or gone
    changes: int = 0
    digest: str = ""
    quiet: bool = False  # no changed file was written lately
    steady: bool = False  # the listing before was the same. A deletion or a move leaves no time behind.
    error: str = ""

    @property
    def settled(self) -> bool:
        return self.quiet and self.steady

    def is_pending(self, store: Store) -> bool:
        """A scan since this listing has taken its changes in."""
        return self.differs and self.scan == _scan_of(store)

    def is_due(self, question: str) -> bool:
        share = _ALERT_SHARE if self.error or (self.differs and not self.settled) else _IDLE_SHARE
        return question != self.question or not 0 <= time.time() - self.started < self.seconds / share


def build_listing_job(catalog: Catalog) -> dg.JobDefinition:
    @dg.op(name=catalog.named("list_files"), required_resource_keys={catalog.resource})
    def list_files(context: dg.OpExecutionContext) -> None:
        with plain_failures():
            listing = _list(getattr(context.resources, catalog.resource))
        context.instance.add_run_tags(context.run_id, {_TAG: listing.model_dump_json()})
        if listing.error:
            raise dg.Failure(listing.error, allow_retries=False)

    @dg.job(name=catalog.named("list_photos"), executor_def=dg.in_process_executor, run_tags=tags_of(catalog))
    def list_photos() -> None:
        """Looks for changes on behalf of the sensor, where the photos take too long to list within a tick."""
        list_files()

    return list_photos


def newest_listing(lhmst: LhmstResource, known: Listing | None, last_run: dg.RunRecord | None) -> tuple[Listing, bool]:
    """The newest listing, made now if one is due, and whether a run is needed to make the next.

    `known` is what the last call gave, and `last_run` is the last run of the listing job, which must have ended.
    """
    question = _question(lhmst)
    if last_run and (found := _found_by(last_run, question)).started > (known.started if known else 0):
        known = _after(known, found)
        if known.question == question and known.settled and not known.error:
            return known, False  # however long the run waited in the queue
    if known and not known.is_due(question):
        return known, False
    if known and known.seconds >= _TICK_SECONDS:
        return known, True
    start, listed = time.time(), Future[Listing]()

    def list_now() -> None:
        try:
            listed.set_result(_list(lhmst))
        except Exception as error:
            listed.set_exception(error)

    threading.Thread(target=list_now, daemon=True).start()  # a pool's thread would keep the server from stopping
    with suppress(TimeoutError):
        return _after(known, listed.result(_TICK_SECONDS)), False
    return Listing(question="", started=start, seconds=_TICK_SECONDS), True


def _list(lhmst: LhmstResource) -> Listing:
    project = lhmst.local_project()
    listing = Listing(question=_question(lhmst), started=time.time(), seconds=0, scan=_scan_of(project.store()))
    try:
        pending = pending_changes(project.directory, project.settings(), lhmst.photo_roots())
        listing.changes, listing.digest, listing.quiet = pending.changes, pending.digest, pending.settled
        listing.differs = pending.digest != project.store().key(FILES.name)
    except LhmstError as error:
        listing.error = reworded(error)
    listing.seconds = time.time() - listing.started
    return listing


def _found_by(record: dg.RunRecord, question: str) -> Listing:
    if tag := record.dagster_run.tags.get(_TAG):
        return Listing.model_validate_json(tag)
    error = f"The photos could not be listed. See the log of run {record.dagster_run.run_id[:8]}."
    return Listing(question=question, started=record.end_time or 0, seconds=_TICK_SECONDS, error=error)


def _after(before: Listing | None, listing: Listing) -> Listing:
    return listing.model_copy(update={"steady": before is not None and before.digest == listing.digest})


def _question(lhmst: LhmstResource) -> str:
    return fingerprint(lhmst.photo_roots(), lhmst.local_project().settings().collection)


def _scan_of(store: Store) -> str:
    return fingerprint(store.version(FILES.name), store.key(FILES.name))
