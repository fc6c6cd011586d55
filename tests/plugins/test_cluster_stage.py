import numpy as np
import pytest

from lhmst_platform.clusters.stage import update_clusters
from lhmst_platform.errors import PluginError
from lhmst_platform.storage.arrays import table_of
from lhmst_platform.storage.tables import IMAGES, NEIGHBOURS, clustering_table

PAIRS = """
import pyarrow as pa

class Pairs(Clusterer):
    name = "{name}"
    def cluster(self, inputs):
        {statement}
        inputs.counters["{name}"] += 1
        inputs.counters["{name}_cached"] += inputs.cache is not None
        inputs.cache = pa.table({{"seen": inputs.image_ids}})
        return clustering_from_labels(np.arange(len(inputs.image_ids)) // 2, inputs.graph, "position")

@hookimpl
def lhmst_clusterers():
    return [Pairs]
"""


@pytest.fixture
def cluster(make_run, install):
    install("first", PAIRS.format(name="one", statement="pass"))
    install("second", PAIRS.format(name="two", statement='inputs.neighbours("retrieval")'))

    def cluster(ids=(10, 20, 30), use=("one", "two")):
        run = make_run(clusters={"use": list(use)})
        ones, unknown = np.ones(len(ids), np.int32), [None] * len(ids)
        columns = dict.fromkeys(["taken_at", "latitude", "longitude"], unknown)
        rows = table_of(IMAGES.schema, image_id=list(ids), width=ones, height=ones, feature_count=ones, **columns)
        run.store.write(IMAGES, rows)
        update_clusters(run)
        return run

    return cluster


def test_nodes_are_stored_as_image_ids(cluster):
    assert cluster().store.read(clustering_table("one")).to_pylist() == [
        {"iconic_image_id": 10, "image_id": 10, "parent_id": None, "joined_by": None, "confidence": None},
        {"iconic_image_id": 10, "image_id": 20, "parent_id": 10, "joined_by": "position", "confidence": None},
    ]


def test_a_clusterer_runs_again_only_when_what_it_read_has_changed(cluster):
    store = cluster().store
    assert not cluster().counters
    rows = table_of(NEIGHBOURS.schema, kind=["retrieval"], image_id=[10], neighbour_id=[20], similarity=[1.0])
    store.write(NEIGHBOURS, rows)
    assert +cluster().counters == {"clusterers_run": 1, "two": 1, "two_cached": 1}


def test_a_new_version_loses_its_own_results_and_cache_only(cluster, install):
    cluster()
    install("first", PAIRS.format(name="one", statement="pass"), version="1.1")
    assert +cluster().counters == {"clusterers_run": 1, "one": 1}


def test_a_clusterer_that_is_no_longer_selected_leaves_nothing(cluster):
    cluster()
    assert sorted(cluster(use=["one"]).store.names()) == ["clusterer_cache.one", "clustering.one", "images"]


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("1 / 0", "ZeroDivisionError"),
        ("return [0, 0, 1]", "instead of a Clustering"),
        ("return Clustering(inputs.image_ids, inputs.image_ids, np.full(3, -1))", "out of range"),
    ],
)
def test_a_failing_clusterer_is_named_and_its_last_answer_stays(cluster, install, make_run, statement, cause):
    before = cluster().store.read(clustering_table("one"))
    install("first", PAIRS.format(name="one", statement=statement), version="1.1")
    with pytest.raises(PluginError, match=rf"'one' \(first 1.1\).*{cause}"):
        cluster()
    assert make_run().store.read(clustering_table("one")) == before
