"""An asset for each stage.

The library decides what is left to do. An unpartitioned asset first catches up on every earlier stage, and a
partitioned one only fills caches for images that are still there. So any selection, in any order, is safe.
"""

import time
import warnings
from collections.abc import Callable

import dagster as dg
import numpy as np
from pydantic import Field

from dagster_project import metadata
from dagster_project.partitions import BY_BATCH, add_partitions, selected_batches
from dagster_project.resources import LhmstResource
from lhmst_platform.collection.batches import live_images_of, read_batches
from lhmst_platform.collection.known_roots import photo_roots
from lhmst_platform.collection.stage import record_batch
from lhmst_platform.evaluation.label_sources import remember_labels
from lhmst_platform.execution.run import Run
from lhmst_platform.execution.work import timed
from lhmst_platform.features.stage import extract_features
from lhmst_platform.matching.stage import prepare_matches
from lhmst_platform.pipeline import run_stages

warnings.filterwarnings("ignore", "Parameter `backfill_policy` .* beta")

# A backfill of any number of batches is one run.
_ONE_RUN = dg.BackfillPolicy.single_run()


class ScanConfig(dg.Config):
    allow_mass_removal: bool = Field(False, description="Go on even if most of the known photos are gone.")


class EvaluationConfig(dg.Config):
    labels: str | None = Field(
        None, description="A CSV file of paths and labels, as for `lhmst evaluate --labels`. It is remembered."
    )


@dg.asset
def files(context: dg.AssetExecutionContext, config: ScanConfig, lhmst: LhmstResource) -> dg.MaterializeResult:
    """The files under the photo root. Those added, changed, moved or removed since the last scan make a new batch."""
    with lhmst.open_run(context) as run:
        start = time.perf_counter()
        _scan(context, run, lhmst.photo_roots(), config.allow_mass_removal)
        return dg.MaterializeResult(metadata=metadata.of_files(lhmst.local_project()) | metadata.of_work(run, start))


@dg.asset(deps=[files], partitions_def=BY_BATCH, backfill_policy=_ONE_RUN)
def images(context: dg.AssetExecutionContext, lhmst: LhmstResource) -> None:
    """The images that a batch brought and that are still there."""
    with lhmst.open_run(context) as run:
        _select_images(context, run)


@dg.asset(deps=[images], partitions_def=BY_BATCH, backfill_policy=_ONE_RUN)
def features(context: dg.AssetExecutionContext, lhmst: LhmstResource) -> dg.MaterializeResult:
    """The local features, visual words and thumbnails of a batch's images."""
    return _fill_cache(context, lhmst, "features", extract_features)


@dg.asset(deps=[features], partitions_def=BY_BATCH, backfill_policy=_ONE_RUN)
def matches(context: dg.AssetExecutionContext, lhmst: LhmstResource) -> dg.MaterializeResult:
    """The candidates that a batch's images retrieve, and the geometric verdict on each pair."""
    return _fill_cache(context, lhmst, "matches", prepare_matches)


@dg.asset(deps=[features])
def embeddings(context: dg.AssetExecutionContext, lhmst: LhmstResource) -> dg.MaterializeResult:
    """A vector for each image, if an embedder plugin is installed."""
    return _update(context, lhmst, "embeddings", metadata.of_embeddings)


@dg.asset(deps=[matches, embeddings])
def matching_graph(context: dg.AssetExecutionContext, lhmst: LhmstResource) -> dg.MaterializeResult:
    """The verified edges between the images that are there now, with their overlap distances."""
    return _update(context, lhmst, "matches", metadata.of_graph)


@dg.asset(deps=[matching_graph])
def lhmst_forest(context: dg.AssetExecutionContext, lhmst: LhmstResource) -> dg.MaterializeResult:
    """The spanning forest of the matching graph, under the strategy that the settings select."""
    return _update(context, lhmst, "forest", metadata.of_forest)


@dg.asset(deps=[lhmst_forest])
def clusters(context: dg.AssetExecutionContext, lhmst: LhmstResource) -> dg.MaterializeResult:
    """The clusters of each selected clusterer, with their lasting ids, names and iconic images."""
    return _update(context, lhmst, "identities", metadata.of_clusters)


@dg.asset(deps=[clusters])
def evaluation_metrics(
    context: dg.AssetExecutionContext, config: EvaluationConfig, lhmst: LhmstResource
) -> dg.MaterializeResult:
    """Coverage, sizes and stability of the clusters. With labels, pairwise and B-cubed scores too."""
    if config.labels:
        with lhmst.open_run(context) as run:
            _ensure_scanned(context, lhmst, run)
            remember_labels(run, run.directory / config.labels)
    return _update(context, lhmst, "metrics", metadata.of_metrics)


@dg.asset(deps=[evaluation_metrics], kinds={"duckdb"})
def results(context: dg.AssetExecutionContext, lhmst: LhmstResource) -> dg.MaterializeResult:
    """The published `results.duckdb` and gallery."""
    return _update(context, lhmst, "results", metadata.of_results)


@dg.asset(deps=[results])
def strategy_comparison(context: dg.AssetExecutionContext, lhmst: LhmstResource) -> dg.MaterializeResult:
    """The measures of the LH-MST paper for every spanning-tree strategy, side by side. They go into `metrics` too."""
    from lhmst_platform.paper.comparison import compare_strategies
    from lhmst_platform.paper.report import comparison_markdown

    with lhmst.open_run(context) as run:
        start = time.perf_counter()
        _ensure_scanned(context, lhmst, run)
        run_stages(run, through="matches")
        with timed(run, "comparison"):
            table = dg.MetadataValue.md(comparison_markdown(compare_strategies(run)))
        run_stages(run)
        return dg.MaterializeResult(metadata={"strategies": table} | metadata.of_work(run, start))


def _scan(context: dg.AssetExecutionContext, run: Run, roots: list[str], allow_mass_removal: bool = False) -> None:
    with timed(run, "collection"):
        record_batch(run, roots, allow_mass_removal)
    add_partitions(context.instance, len(read_batches(run.store)))


def _ensure_scanned(context: dg.AssetExecutionContext, lhmst: LhmstResource, run: Run) -> None:
    """So that the first press of Materialize gives results, whichever asset it is on."""
    if not photo_roots(run.store):
        _scan(context, run, lhmst.photo_roots())


def _select_images(context: dg.AssetExecutionContext, run: Run) -> np.ndarray:
    """The live images of the run's partitions, each of which gets the counts of its own batch."""
    image_ids = [np.empty(0, np.int64)]
    for batch in selected_batches(context, run.store):
        image_ids.append(live_images_of(run.store, batch.number))
        context.add_asset_metadata(metadata.of_batch(batch, image_ids[-1]), partition_key=str(batch.number))
    return np.sort(np.concatenate(image_ids))


def _fill_cache(
    context: dg.AssetExecutionContext, lhmst: LhmstResource, stage: str, fill: Callable[[Run, np.ndarray], None]
) -> dg.MaterializeResult:
    with lhmst.open_run(context) as run:
        start = time.perf_counter()
        with timed(run, stage):
            fill(run, _select_images(context, run))
        return dg.MaterializeResult(metadata=metadata.of_work(run, start))


def _update(
    context: dg.AssetExecutionContext, lhmst: LhmstResource, stage: str, describe: metadata.Describe
) -> dg.MaterializeResult:
    with lhmst.open_run(context) as run:
        start = time.perf_counter()
        _ensure_scanned(context, lhmst, run)
        run_stages(run, through=stage)
        return dg.MaterializeResult(metadata=describe(lhmst.local_project()) | metadata.of_work(run, start))
