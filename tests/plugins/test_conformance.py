"""The suite must catch the faults that it is for. test_installed.py runs it on sound plugins."""

import pytest

from lhmst_platform.errors import PluginError
from lhmst_platform.plugins.conformance import check_plugin

FAULTS = {
    "differs from a fresh build": (
        "Clusterer",
        "lhmst_clusterers",
        """
    def cluster(self, inputs):
        size = 2 if inputs.cache is None else 3
        inputs.cache = __import__("pyarrow").table({"seen": inputs.image_ids})
        return clustering_from_labels(np.arange(len(inputs.image_ids)) // size, inputs.graph, "position")""",
    ),
    "depends on other edges": (
        "TreeStrategy",
        "lhmst_tree_strategies",
        "def edge_costs(self, graph): return graph.distance * len(graph.a)",
    ),
    "depends on the pictures that come with it": (
        "Embedder",
        "lhmst_embedders",
        "def embed(self, pictures): return np.full((len(pictures), 4), float(len(pictures)))",
    ),
    "cannot pickle": (
        "EdgeFilter",
        "lhmst_edge_filters",
        """
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.lock = __import__("threading").Lock()
    def refuse(self, match): return None""",
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_caught(fault, install, tmp_path):
    base, hook, body = FAULTS[fault]
    declaration = f'class Faulty({base}):\n    "Faulty."\n    name = "faulty"'
    install("faulty", f"{declaration}\n    {body}\n@hookimpl\ndef {hook}(): return [Faulty]")
    with pytest.raises(PluginError, match=fault):
        check_plugin("faulty", tmp_path)
