"""Showing in the UI the batches that no run of their partition has handled, such as those of the command line."""

import dagster as dg

from dagster_project import assets, metadata
from dagster_project.partitions import add_partitions
from lhmst_platform.collection.batches import Batch, live_images_of, read_batches
from lhmst_platform.project import Project
from lhmst_platform.publishing.stage import published_batch

_DESCRIPTIONS = {
    assets.files.key: metadata.of_files,
    assets.embeddings.key: metadata.of_embeddings,
    assets.matching_graph.key: metadata.of_graph,
    assets.lhmst_forest.key: metadata.of_forest,
    assets.clusters.key: metadata.of_clusters,
    assets.evaluation_metrics.key: metadata.of_metrics,
    assets.results.key: metadata.of_results,
}


def work_done_elsewhere(
    instance: dg.DagsterInstance, project: Project, shown_batch: int
) -> tuple[list[dg.AssetMaterialization], int]:
    """Events for the published batches after `shown_batch` that the UI lacks, and the last batch that they cover."""
    store = project.store()
    batches = read_batches(store)
    add_partitions(instance, len(batches))
    unshown = [batch for batch in batches[shown_batch : published_batch(store)] if not _shown(instance, batch)]
    note = "Done outside a run of its own: by the command line, or by a run that caught up on it."
    events = []
    for batch in unshown:
        counts = metadata.of_batch(batch, live_images_of(store, batch.number))
        for asset in (assets.images, assets.features, assets.matches):
            events.append(dg.AssetMaterialization(asset.key, note, counts, partition=str(batch.number)))
    if unshown:
        events += [dg.AssetMaterialization(key, note, describe(project)) for key, describe in _DESCRIPTIONS.items()]
        events.sort(key=lambda event: event.asset_key != assets.files.key)  # the UI reads the order as cause and effect
    return events, published_batch(store)


def _shown(instance: dg.DagsterInstance, batch: Batch) -> bool:
    since = dg.AssetRecordsFilter(
        assets.matches.key, asset_partitions=[str(batch.number)], after_timestamp=batch.recorded_at.timestamp()
    )
    return bool(instance.fetch_materializations(since, limit=1).records)
