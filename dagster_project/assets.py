"""An asset for each stage.

The library decides what is left to do. An unpartitioned asset first catches up on every earlier stage, and a
partitioned one only fills caches for images that are still there. So any selection, in any order, is safe.
"""

import time
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import dagster as dg
import numpy as np

from dagster_project import metadata
from dagster_project.catalog import ASSETS, Asset, Catalog
from dagster_project.checks import check_reported_assets
from dagster_project.resources import LhmstResource
from dagster_project.versions import Reporter, data_version, provenance
from lhmst_platform.collection.batches import live_images_of, read_batches
from lhmst_platform.collection.known_roots import arrange_roots
from lhmst_platform.evaluation.label_sources import FOLDERS, remember_labels
from lhmst_platform.execution.run import Run
from lhmst_platform.execution.work import timed
from lhmst_platform.features.stage import extract_features
from lhmst_platform.matching.stage import prepare_matches
from lhmst_platform.pipeline import STAGES, run_stages, scan, stale_stages
from lhmst_platform.storage.tables import FILES, STRATEGY_METRICS

warnings.filterwarnings("ignore", "Parameter `backfill_policy` .* beta")

_COMPARISON = Asset("strategy_comparison", ("matching_graph",))

# The assets of a stage take the description of that stage.
_DESCRIPTIONS = {
    "files": "The files under the photo roots. Those added, changed, moved or removed since the last scan are a batch.",
    "images": "The images that a batch brought and that are still there.",
    "features": "The local features, visual words and thumbnails of a batch's images.",
    "matches": "The candidates that a batch's images retrieve, and the geometric verdict on each pair.",
    "clusters": "The clusters of each selected clusterer, with their lasting ids, names and iconic images.",
    "label_audit": "The photos whose label disagrees with their object. Labels are given to `evaluation_metrics`.",
    _COMPARISON.name: "The measures of the LH-MST paper for every spanning-tree strategy. They go into `metrics` too.",
}

_GALLERY_PAGES = {"results": "", "clusters": "", "duplicates": "#duplicates", "label_audit": "#audit"}

# The launchpad shows an option only if it has a default.
_OPTIONS = {
    "files": {
        "allow_mass_removal": dg.Field(bool, False, description="Go on even if most of the known photos are gone.")
    },
    "evaluation_metrics": {
        "labels": dg.Field(
            dg.Noneable(str),
            "",
            description="A CSV file of paths and labels: an absolute path, or one from the project folder. "
            "`folders` takes each photo's folder for its label. It is remembered, and an "
            "empty value keeps the labels that were given last.",
        )
    },
}

_CACHES: dict[str, Callable[[Run, np.ndarray], None]] = {"features": extract_features, "matches": prepare_matches}


class _Step(NamedTuple):
    asset: Asset
    catalog: Catalog
    context: dg.AssetExecutionContext
    lhmst: LhmstResource
    run: Run

    @property
    def options(self) -> dict[str, Any]:
        return self.context.op_execution_context.op_config or {}


def build_assets(catalog: Catalog, gallery_url: str | None) -> list[dg.AssetsDefinition]:
    return [_build_asset(catalog, asset, gallery_url) for asset in [*ASSETS.values(), _COMPARISON]]


def _build_asset(catalog: Catalog, asset: Asset, gallery_url: str | None) -> dg.AssetsDefinition:
    description = _DESCRIPTIONS.get(asset.name) or STAGES[asset.stages[-1]].description
    shown = metadata.of_definition(asset)
    if gallery_url and asset.name in _GALLERY_PAGES:  # not in a run's metadata, which would outlive the port
        link = f"{gallery_url.rstrip('/')}/{_GALLERY_PAGES[asset.name]}"
        description += f" [Open the gallery]({link})"
        shown["open_gallery"] = dg.MetadataValue.url(link)

    @dg.asset(
        key=catalog.key(asset.name),
        deps=list(map(catalog.key, asset.parents)),
        description=description,
        metadata=shown,
        # In the stages' order, or one step would do the work of another.
        op_tags={"dagster/priority": -[*ASSETS, _COMPARISON.name].index(asset.name)},
        group_name=catalog.named("lhmst"),
        kinds={"duckdb"} if asset.name == "results" else None,
        config_schema=_OPTIONS.get(asset.name),
        required_resource_keys={catalog.resource},
        partitions_def=dg.DynamicPartitionsDefinition(name=catalog.partition_set) if asset.by_batch else None,
        backfill_policy=dg.BackfillPolicy.single_run() if asset.by_batch else None,
    )
    def materialize(context: dg.AssetExecutionContext) -> dg.MaterializeResult:
        lhmst = getattr(context.resources, catalog.resource)
        with lhmst.open_run(context) as run:
            step = _Step(asset, catalog, context, lhmst, run)
            return _fill_cache(step) if asset.by_batch else _compare(step) if asset is _COMPARISON else _update(step)

    return materialize


def _fill_cache(step: _Step) -> dg.MaterializeResult:
    """For the live images of the run's partitions. A key that names no batch selects nothing."""
    run, start, keys = step.run, time.perf_counter(), set(step.context.partition_keys)
    image_ids = [np.empty(0, np.int64)]
    for batch in (batch for batch in read_batches(run.store) if str(batch.number) in keys):
        image_ids.append(live_images_of(run.store, batch.number))
        step.context.add_asset_metadata(metadata.of_batch(batch, image_ids[-1]), partition_key=str(batch.number))
    for stage in step.asset.stages:
        with timed(run, stage):
            _CACHES[stage](run, np.sort(np.concatenate(image_ids)))
    version = dg.DataVersion(data_version(step.asset, run))
    return dg.MaterializeResult(metadata=metadata.of_work(run, start), data_version=version)


def _update(step: _Step) -> dg.MaterializeResult:
    asset, run, start = step.asset, step.run, time.perf_counter()
    _scan_if_needed(step)
    if labels := step.options.get("labels"):
        remember_labels(run, labels if labels == FOLDERS else run.directory / Path(labels).expanduser())
    if asset.stages:
        run_stages(run, through=asset.stages[-1])
    work = metadata.of_work(run, start)
    _report_caught_up(step, list(ASSETS)[: list(ASSETS).index(asset.name)])
    return _result(step, metadata.of_asset(asset, run) | work, data_version(asset, run))


def _compare(step: _Step) -> dg.MaterializeResult:
    from lhmst_platform.paper.comparison import compare_strategies

    run, start = step.run, time.perf_counter()
    _scan_if_needed(step)
    run_stages(run, through="matches")
    with timed(run, "comparison"):
        shown = metadata.of_comparison(compare_strategies(run), run.settings.trees.strategy)
    run_stages(run)
    shown |= metadata.of_work(run, start)
    _report_caught_up(step, ASSETS)
    return _result(step, shown, run.store.key(STRATEGY_METRICS.name) or "none")


def _scan_if_needed(step: _Step) -> None:
    """The first press of Materialize gives results, whichever asset it is on."""
    if step.asset.name == "files" or FILES.name not in step.run.store.names():
        roots = arrange_roots(step.run.store, step.lhmst.photo_roots())
        scan(step.run, roots, step.options.get("allow_mass_removal", False))
        step.catalog.add_partitions(step.context.instance, len(read_batches(step.run.store)))


def _report_caught_up(step: _Step, assets: Iterable[str]) -> None:
    instance, note = step.context.instance, f"Brought up to date on the way to `{step.asset.name}`."
    reporter = Reporter(instance, step.catalog, step.run, stale_stages(step.run), step.context.log_event, note)
    check_reported_assets(instance, step.catalog, step.run, reporter.report(assets))


def _result(step: _Step, shown: metadata.Metadata, version: str) -> dg.MaterializeResult:
    tags = provenance(step.context.instance, step.catalog, step.asset.parents)
    return dg.MaterializeResult(metadata=shown, data_version=dg.DataVersion(version), tags=tags)
