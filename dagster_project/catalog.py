"""The assets, which follow from the library's list of stages, and what one project's definitions are called."""

import re
from dataclasses import dataclass
from typing import NamedTuple

import dagster as dg

from lhmst_platform.errors import InputError
from lhmst_platform.pipeline import STAGES

# Any other stage becomes an asset of its own name.
_ASSET_OF_STAGE = {
    "matches": "matching_graph",
    "forest": "lhmst_forest",
    "identities": "clusters",
    "metrics": "evaluation_metrics",
}
# Any other asset depends on all that comes before it, since its stage may read any of that.
_PARENT_OF = {
    "embeddings": "features",
    "duplicates": "matching_graph",
    "lhmst_forest": "matching_graph",
    "iconoid_shift": "matching_graph",
}


class Asset(NamedTuple):
    name: str
    parents: tuple[str, ...]
    stages: tuple[str, ...] = ()  # that do its work
    by_batch: bool = False


def _assets() -> dict[str, Asset]:
    """In the order of their stages."""
    assets = [
        Asset("files", ()),
        Asset("images", ("files",), by_batch=True),
        Asset("features", ("images",), ("features",), by_batch=True),
        Asset("matches", ("features",), ("matches",), by_batch=True),
    ]
    stages_of: dict[str, list[str]] = {}
    for stage in STAGES:
        if stage != "features":
            stages_of.setdefault(_ASSET_OF_STAGE.get(stage, stage), []).append(stage)
    for name, stages in stages_of.items():
        # The partitions of `matches` are read by that stage alone.
        taken = {parent for asset in assets for parent in asset.parents} | ({"matches"} - set(stages))
        ends = tuple(asset.name for asset in assets if asset.name not in taken)
        assets.append(Asset(name, (_PARENT_OF[name],) if name in _PARENT_OF else ends or ("features",), tuple(stages)))
    assets.append(Asset("label_audit", ("results",), ("results",)))  # a view of the published results
    return {asset.name: asset for asset in assets}


ASSETS = _assets()


@dataclass(frozen=True)
class Catalog:
    """Asset keys and partition sets are shared by a whole Dagster instance, so each project there needs a `name`."""

    name: str = ""

    def __post_init__(self) -> None:
        if not re.fullmatch(r"([A-Za-z][A-Za-z0-9_]*)?", self.name):
            raise InputError(f"A project's name in Dagster is a letter, then letters, digits and _, not {self.name!r}.")

    def key(self, asset: str) -> dg.AssetKey:
        return dg.AssetKey([self.name, asset] if self.name else asset)

    def named(self, definition: str) -> str:
        return f"{self.name}_{definition}" if self.name else definition

    @property
    def resource(self) -> str:
        return self.named("lhmst")

    @property
    def partition_set(self) -> str:
        """It has a partition for each batch, keyed by its number in the project's log."""
        return self.named("lhmst_batch")

    def add_partitions(self, instance: dg.DagsterInstance, last_batch: int) -> None:
        """Add those that are missing. The first exists before its batch does, so that there is always one to pick."""
        known = set(instance.get_dynamic_partitions(self.partition_set))
        if missing := [key for key in map(str, range(1, max(last_batch, 1) + 1)) if key not in known]:
            instance.add_dynamic_partitions(self.partition_set, missing)

    def remove_partition(self, instance: dg.DagsterInstance, batch: int) -> None:
        if instance.has_dynamic_partition(self.partition_set, str(batch)):
            instance.delete_dynamic_partition(self.partition_set, str(batch))
