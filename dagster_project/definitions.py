"""What Dagster loads."""

import dagster as dg

from dagster_project import assets, checks
from dagster_project.resources import LhmstResource
from dagster_project.sensors import photo_folder, sync

defs = dg.Definitions(
    assets=dg.load_assets_from_modules([assets], group_name="lhmst"),
    asset_checks=dg.load_asset_checks_from_modules([checks]),
    jobs=[sync],
    sensors=[photo_folder],
    resources={"lhmst": LhmstResource.from_environment()},
    # Each stage already uses every core, and a process for each step would pay for the imports again.
    executor=dg.in_process_executor,
)
