"""Keeping Dagster's record of the assets equal to the library's, whoever did the work.

An asset's data version is the library's key for it. Dagster marks an asset as stale when the versions of its parents
are not those that it recorded, so each event also carries those.
"""

from collections.abc import Callable, Iterable

import dagster as dg
from dagster._core.definitions.data_version import (
    CODE_VERSION_TAG,
    DATA_VERSION_IS_USER_PROVIDED_TAG,
    DATA_VERSION_TAG,
    DEFAULT_DATA_VERSION,
    NULL_EVENT_POINTER,
    get_input_data_version_tag,
    get_input_event_pointer_tag,
)

from dagster_project import metadata
from dagster_project.catalog import ASSETS, Asset, Catalog
from lhmst_platform.collection.batches import live_images_of, read_batches
from lhmst_platform.execution.run import Run
from lhmst_platform.features.stage import features_key
from lhmst_platform.pipeline import STAGES
from lhmst_platform.storage.store import fingerprint
from lhmst_platform.storage.tables import FILES

_PARTITIONS_AT_ONCE = 100  # of one asset, so that a tick stays short. The next tick goes on.


def data_version(asset: Asset, run: Run) -> str:
    """A partition only fills caches, so its version changes with their settings, or with a new log of batches."""
    if asset.by_batch:
        settings = [features_key(run.settings.features), run.settings.matching]
        first_batch = [batch.recorded_at.isoformat() for batch in read_batches(run.store)[:1]]
        return fingerprint(first_batch, {"images": [], "features": settings[:1], "matches": settings}[asset.name])
    if asset.name == "files":
        return run.store.version(FILES.name)
    return "-".join(STAGES[stage].key(run) or "none" for stage in asset.stages)


def latest_materialization(instance: dg.DagsterInstance, key: dg.AssetKey) -> dg.EventLogRecord | None:
    return next(iter(instance.fetch_materializations(key, limit=1).records), None)


def provenance(instance: dg.DagsterInstance, catalog: Catalog, parents: Iterable[str]) -> dict[str, str]:
    """As it is now. Dagster's own is read before a step begins, and misses the parents that the step caught up on."""
    tags = {}
    for key in map(catalog.key, parents):
        record = latest_materialization(instance, key)
        tags[get_input_data_version_tag(key)] = _tags(record).get(DATA_VERSION_TAG, DEFAULT_DATA_VERSION.value)
        tags[get_input_event_pointer_tag(key)] = str(record.storage_id) if record else NULL_EVENT_POINTER
    return tags


class Reporter:
    """Reports the assets that are current in the library and not in Dagster. `stale` are the library's stale stages."""

    def __init__(
        self,
        instance: dg.DagsterInstance,
        catalog: Catalog,
        run: Run,
        stale: list[str],
        send: Callable[[dg.AssetMaterialization], object],
        note: str,
    ) -> None:
        self._instance, self._catalog, self._run, self._send, self._note = instance, catalog, run, send, note
        self._stale, stages = set(stale), list(STAGES)
        self._in_doubt = set(stages[stages.index(stale[0]) :] if stale else [])

    def report(self, names: Iterable[str]) -> list[str]:
        """Gives the unpartitioned assets that were reported."""
        if FILES.name not in self._run.store.names():
            return []
        self._catalog.add_partitions(self._instance, len(read_batches(self._run.store)))
        wanted, reported = set(names), []
        for asset in (asset for asset in ASSETS.values() if asset.name in wanted):
            if asset.by_batch:
                self._report_partitions(asset)
            elif self._is_unreported(asset):
                self._send(self._event(asset, metadata.of_asset(asset, self._run)))
                reported.append(asset.name)
        return reported

    def _is_unreported(self, asset: Asset) -> bool:
        if self._stale.intersection(asset.stages):
            return False
        shown = _tags(latest_materialization(self._instance, self._catalog.key(asset.name)))
        in_doubt = self._in_doubt.intersection(asset.stages)
        if shown.get(DATA_VERSION_TAG) != data_version(asset, self._run):
            return not in_doubt or bool(shown)  # with no embedder, `embeddings` is current before anything has run
        # A parent may have changed in a way that leaves this asset as it is, which only the library can tell.
        now = provenance(self._instance, self._catalog, asset.parents)
        tag_of = {False: get_input_data_version_tag, True: get_input_event_pointer_tag}
        compared = [tag_of[ASSETS[parent].by_batch](self._catalog.key(parent)) for parent in asset.parents]
        return not in_doubt and any(shown.get(tag) != now[tag] for tag in compared)

    def _report_partitions(self, asset: Asset) -> None:
        if self._in_doubt.intersection(asset.stages):
            return
        store, version = self._run.store, data_version(asset, self._run)
        shown = self._instance.event_log_storage.get_latest_tags_by_partition(
            self._catalog.key(asset.name), dg.DagsterEventType.ASSET_MATERIALIZATION, [DATA_VERSION_TAG]
        )
        unshown = [
            batch for batch in read_batches(store) if shown.get(str(batch.number)) != {DATA_VERSION_TAG: version}
        ]
        for batch in unshown[:_PARTITIONS_AT_ONCE]:
            counts = metadata.of_batch(batch, live_images_of(store, batch.number))
            self._send(self._event(asset, counts, str(batch.number)))

    def _event(self, asset: Asset, shown: metadata.Metadata, partition: str | None = None) -> dg.AssetMaterialization:
        tags = provenance(self._instance, self._catalog, asset.parents) | {
            DATA_VERSION_TAG: data_version(asset, self._run),
            DATA_VERSION_IS_USER_PROVIDED_TAG: "true",
            CODE_VERSION_TAG: "lhmst",  # without one, Dagster ignores the provenance
        }
        return dg.AssetMaterialization(self._catalog.key(asset.name), self._note, shown, partition, tags)


def _tags(record: dg.EventLogRecord | None) -> dict[str, str]:
    return dict(record.asset_materialization.tags or {}) if record and record.asset_materialization else {}
