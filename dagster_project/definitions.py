"""What Dagster loads."""

import os

import dagster as dg

from dagster_project.assets import build_assets
from dagster_project.catalog import ASSETS, Catalog
from dagster_project.checks import CHECKS, build_check
from dagster_project.history import tags_of
from dagster_project.listing import build_listing_job
from dagster_project.resources import LhmstResource
from dagster_project.sensors import build_sensor


def build_definitions(lhmst: LhmstResource, name: str = "", gallery_url: str | None = None) -> dg.Definitions:
    """The definitions of one project. Those of projects with different names can share an instance, or be merged."""
    catalog = Catalog(name)
    sync = dg.define_asset_job(
        catalog.named("sync"),
        dg.AssetSelection.assets(*map(catalog.key, ASSETS)),
        description="What `lhmst sync` does, in one run: scan the photos, and publish results that are up to date.",
        executor_def=dg.in_process_executor,
        run_tags=tags_of(catalog),
    )
    list_photos = build_listing_job(catalog)
    return dg.Definitions(
        assets=build_assets(catalog, gallery_url),
        asset_checks=[build_check(catalog, check) for check in CHECKS],
        jobs=[sync, list_photos],
        sensors=[build_sensor(catalog, [sync, list_photos])],
        resources={catalog.resource: lhmst},
    )


defs = dg.Definitions.merge(
    build_definitions(
        LhmstResource.from_environment(), os.environ.get("LHMST_NAME", ""), os.environ.get("LHMST_GALLERY_URL")
    ),
    # Each stage already uses every core, and a process for each step would pay for the imports again.
    dg.Definitions(executor=dg.in_process_executor),
)
