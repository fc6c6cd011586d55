"""Asset checks. Each gives the faults that it finds, in words, and can be evaluated in a run or outside one."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import dagster as dg
from dagster._core.definitions.asset_checks.asset_check_evaluation import AssetCheckEvaluationTargetMaterializationData

from dagster_project.catalog import ASSETS, Catalog
from dagster_project.versions import latest_materialization
from lhmst_platform.execution.run import Run
from lhmst_platform.pipeline import stale_stages
from lhmst_platform.queries.consistency import batches_left_out, count_faults, forest_faults, swallowed_objects

ERROR, WARN = dg.AssetCheckSeverity.ERROR, dg.AssetCheckSeverity.WARN


class Check(NamedTuple):
    name: str
    asset: str
    description: str
    find_faults: Callable[[Run], list[str]]
    severity: dg.AssetCheckSeverity = ERROR
    blocking: bool = False


def describe_stale(stages: list[str]) -> list[str]:
    first = next((asset.name for asset in ASSETS.values() if stages and stages[0] in asset.stages), None)
    return [f"The results are out of date, from the asset `{first}` on."] if first else []


UP_TO_DATE = Check(
    "up_to_date",
    "results",
    "The results are those of the photos, settings and corrections as they are now. The sensor keeps this current.",
    lambda run: describe_stale(stale_stages(run)),
    WARN,
)

CHECKS = [
    Check(
        "forest_is_acyclic_and_spans",
        "lhmst_forest",
        "The forest is made of verified edges, has no cycle, and joins every two images that the graph joins.",
        forest_faults,
        blocking=True,
    ),
    Check(
        "no_object_swallowed_many",
        "clusters",
        "The newest batch did not merge many objects into one, as a false match can.",
        swallowed_objects,
        WARN,
    ),
    Check(
        "counts_add_up",
        "results",
        "Each file that the batches account for is an image's file or is skipped, and each cluster has its size.",
        count_faults,
    ),
    Check(
        "no_batch_left_out",
        "results",
        "The results include every recorded batch, with each of its images that is still there.",
        batches_left_out,
    ),
    UP_TO_DATE,
]


def build_check(catalog: Catalog, check: Check) -> dg.AssetChecksDefinition:
    @dg.asset_check(
        asset=catalog.key(check.asset),
        name=check.name,
        description=check.description,
        blocking=check.blocking,
        required_resource_keys={catalog.resource},
    )
    def evaluate(context: dg.AssetCheckExecutionContext) -> dg.AssetCheckResult:
        with getattr(context.resources, catalog.resource).open_run(context) as run:
            faults = check.find_faults(run)
        return dg.AssetCheckResult(
            passed=not faults,
            description=" ".join(faults) or None,
            metadata={"faults": len(faults)},
            severity=check.severity,
        )

    return evaluate


def check_reported_assets(instance: dg.DagsterInstance, catalog: Catalog, run: Run, assets: Iterable[str]) -> None:
    """A new materialization voids an asset's checks, and no step follows one that was only reported."""
    for asset in assets:
        for check in (check for check in CHECKS if check.asset == asset):
            report_check(instance, catalog, check, check.find_faults(run))


def last_evaluation(instance: dg.DagsterInstance, catalog: Catalog, check: Check) -> dg.AssetCheckEvaluation | None:
    record = instance.get_latest_asset_check_evaluation_record(dg.AssetCheckKey(catalog.key(check.asset), check.name))
    evaluation = record and record.evaluation
    return evaluation if isinstance(evaluation, dg.AssetCheckEvaluation) else None  # it may be only planned


def report_check(instance: dg.DagsterInstance, catalog: Catalog, check: Check, faults: list[str]) -> None:
    """Record a result outside any run, unless it is the one that Dagster has."""
    key, description = catalog.key(check.asset), " ".join(faults) or None
    record, last = latest_materialization(instance, key), last_evaluation(instance, catalog, check)
    target = (
        AssetCheckEvaluationTargetMaterializationData(
            storage_id=record.storage_id, run_id=record.run_id, timestamp=record.timestamp
        )
        if record
        else None
    )
    if last is None or (last.description, last.target_materialization_data) != (description, target):
        instance.report_runless_asset_event(
            dg.AssetCheckEvaluation(
                key, check.name, not faults, {"faults": len(faults)}, target, check.severity, description
            )
        )
