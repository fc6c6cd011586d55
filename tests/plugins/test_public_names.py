"""Programs import these names by these paths, so each must stay defined there."""

from importlib import import_module

import pytest

HOMES = {
    "clusters.clustering": "Clustering clustering_from_labels components",
    "clusters.inputs": "ClusterInputs",
    "demo.scenes": "write_collection write_labels",
    "errors": "LhmstError InputError RefusedError BusyError PluginError",
    "iqmeans.grid": "train_grid",
    "matching.graph": "MatchingGraph",
    "plugins.base": "Clusterer EdgeFilter Embedder Match",
    "plugins.conformance": "check_plugin",
    "settings.section": "Section",
    "trees.strategy": "TreeStrategy",
}


@pytest.mark.parametrize("home", HOMES)
def test_a_documented_name_is_defined_where_the_manual_imports_it(home):
    module = import_module(f"lhmst_platform.{home}")
    assert {getattr(module, name).__module__ for name in HOMES[home].split()} == {module.__name__}
