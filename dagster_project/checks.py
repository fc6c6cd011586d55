"""Asset checks. Each reports the faults that an audit finds, in words."""

from collections.abc import Callable

import dagster as dg

from dagster_project.assets import lhmst_forest, results
from dagster_project.resources import LhmstResource
from lhmst_platform.execution.run import Run
from lhmst_platform.queries.consistency import batches_left_out, count_faults, forest_faults


@dg.asset_check(asset=lhmst_forest, blocking=True)
def forest_is_acyclic_and_spans(lhmst: LhmstResource) -> dg.AssetCheckResult:
    """The forest is made of verified edges, has no cycle, and joins every two images that the graph joins."""
    return _audit(lhmst, forest_faults)


@dg.asset_check(asset=results)
def counts_add_up(lhmst: LhmstResource) -> dg.AssetCheckResult:
    """Each file that the batches account for is an image's file or is skipped, and each cluster has its size."""
    return _audit(lhmst, count_faults)


@dg.asset_check(asset=results)
def no_batch_left_out(lhmst: LhmstResource) -> dg.AssetCheckResult:
    """The results include every recorded batch, with each of its images that is still there."""
    return _audit(lhmst, batches_left_out)


def _audit(lhmst: LhmstResource, find_faults: Callable[[Run], list[str]]) -> dg.AssetCheckResult:
    with lhmst.local_project().open_run() as run:  # under the lock, or a sync that is half done would fail it
        faults = find_faults(run)
    return dg.AssetCheckResult(
        passed=not faults, description=" ".join(faults) or None, metadata={"faults": len(faults)}
    )
