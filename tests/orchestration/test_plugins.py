import pytest

from benchmarks.snapshot import snapshot
from tests.end_to_end.support import built
from tests.orchestration.support import failure_of, metadata_of

BROKEN = """
class Broken(Clusterer):
    name = "broken"

    def cluster(self, inputs):
        raise ZeroDivisionError

@hookimpl
def lhmst_clusterers():
    return [Broken]
"""


@pytest.mark.slow
def test_outside_packages_give_the_results_of_the_cli(deployment, pip_install, monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(pip_install("lhmst-hdbscan", "lhmst-max-inliers"))
    settings = 'trees.strategy = "max_inliers"\nclusters.use = ["hdbscan"]\noptions.hdbscan.min_cluster_size = 3'
    deployment.configure(settings)
    deployment.add(0, 1)
    result = deployment.materialize(partition="1")
    assert metadata_of(result, "lhmst_forest")["strategy"] == "max_inliers"
    assert metadata_of(result, "clusters")["hdbscan"] == 2
    assert snapshot(deployment.project) == snapshot(built(tmp_path / "by-cli", deployment.photos, settings))
    compared = metadata_of(deployment.materialize("strategy_comparison"), "strategy_comparison")
    assert "max_inliers" in compared["strategies"]


def test_a_broken_plugin_is_named_and_the_results_stay(deployment, install):
    deployment.add(0)
    deployment.project.sync(deployment.photos)
    before = snapshot(deployment.project)
    install("faulty", BROKEN)
    deployment.configure('clusters.use = ["objects", "broken"]')
    failure = failure_of(deployment.materialize("results", succeeds=False))
    assert "broken" in failure
    assert "ZeroDivisionError" in failure
    assert snapshot(deployment.project) == before
