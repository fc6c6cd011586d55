"""The settings of a project, as lhmst.toml holds them."""

from typing import Any

from pydantic import Field

from lhmst_platform.settings.clusters import ClusterSettings
from lhmst_platform.settings.collection import CollectionSettings
from lhmst_platform.settings.features import FeatureSettings
from lhmst_platform.settings.matching import MatchingSettings
from lhmst_platform.settings.section import Section
from lhmst_platform.settings.trees import TreeSettings


class Settings(Section):
    collection: CollectionSettings = Field(default_factory=CollectionSettings)
    features: FeatureSettings = Field(default_factory=FeatureSettings)
    matching: MatchingSettings = Field(default_factory=MatchingSettings)
    trees: TreeSettings = Field(default_factory=TreeSettings)
    clusters: ClusterSettings = Field(default_factory=ClusterSettings)
    options: dict[str, dict[str, Any]] = Field(
        {}, description="[options.NAME] holds the options of the strategy, clusterer, edge filter or embedder NAME."
    )
