"""Each check is shown the damage that it is there to find."""

import duckdb
import pyarrow as pa
import pytest

from lhmst_platform.queries import consistency
from lhmst_platform.queries.consistency import batches_left_out, count_faults, forest_faults
from lhmst_platform.storage.tables import EDGES, FOREST
from tests.orchestration.support import checks_of


def write_pairs(store, table, ends, pairs):
    """The other columns do not matter to the audit."""
    filler = {"homography": [0.0] * 9, "box_a": [0.0] * 4, "box_b": [0.0] * 4}
    rows = [filler | dict(zip(ends, pair, strict=True)) for pair in pairs]
    store.write(table, pa.Table.from_pylist(rows, table.schema))


@pytest.mark.parametrize(
    ("tree_edges", "faults"),
    [
        ([(1, 3), (3, 2), (7, 8)], []),
        ([(1, 2), (2, 3), (3, 1), (7, 8)], ["Cycles: 1."]),
        ([(1, 2), (2, 1), (2, 3), (7, 8)], ["Cycles: 1."]),
        ([(1, 2), (7, 8)], ["Edges that the forest lacks to span the graph: 1."]),
        ([], ["Edges that the forest lacks to span the graph: 3."]),
        ([(1, 2), (2, 3), (3, 7), (7, 8)], ["Tree edges that are not in the matching graph: 1."]),
    ],
)
def test_forests_of_a_triangle_and_a_pair(make_run, tree_edges, faults):
    run = make_run()
    write_pairs(run.store, EDGES, ["image_a", "image_b"], [(1, 2), (1, 3), (2, 3), (7, 8)])
    write_pairs(run.store, FOREST, ["parent_id", "child_id"], tree_edges)
    assert forest_faults(run) == faults


@pytest.fixture
def synced(deployment):
    deployment.add(0, 1)
    deployment.project.sync(deployment.photos)
    return deployment


def damage(project, statement):
    with duckdb.connect(project.results.resolve()) as db:
        db.execute(statement)


def test_a_damaged_forest_fails_its_check_and_is_not_published(synced):
    published = synced.project.results.resolve()
    with synced.project.open_run() as run:
        store = run.store
        store.write(FOREST, store.read(FOREST)[1:], store.key(FOREST.name), store.info(FOREST.name))
    result = synced.materialize(partition="1", succeeds=False)
    assert "lacks to span the graph: 1" in checks_of(result)["forest_is_acyclic_and_spans"].description
    assert synced.project.results.resolve() == published


@pytest.mark.parametrize(
    ("statement", "fault"),
    [
        ("UPDATE batches SET added = 9", "add up to 9 files, and `files` and `skipped_files` hold 8"),
        ("INSERT INTO images FROM images LIMIT 1", "names 8 images, and `images` holds 9"),
        ("UPDATE clusters SET size = size + 1", "The sizes in `clusters`"),
    ],
)
def test_counts_that_do_not_add_up(synced, statement, fault):
    damage(synced.project, statement)
    with synced.project.open_run() as run:
        assert fault in " ".join(count_faults(run))


def test_a_lost_image_fails_both_checks_of_the_results(synced):
    damage(synced.project, "DELETE FROM images WHERE image_id = (SELECT min(image_id) FROM images)")
    checks = checks_of(synced.materialize("results"))
    assert not checks["counts_add_up"].passed
    assert not checks["no_batch_left_out"].passed
    assert checks["no_batch_left_out"].description == "Files of batch 1 whose image is not in the results: 1."


def test_a_batch_that_is_recorded_and_not_published_is_named(synced):
    synced.add(2)
    synced.materialize("files")
    with synced.project.open_run() as run:
        assert batches_left_out(run) == ["Batch 2 is recorded and not published."]


LUMPING = """
class Lumping(Clusterer):
    "Pairs of images, until there are over eight."
    name = "lumping"

    def cluster(self, inputs):
        member = np.arange(len(inputs.image_ids))
        iconic = member // 2 * 2 if len(member) <= 8 else np.zeros_like(member)
        return Clustering(iconic, member, np.where(member == iconic, -1, iconic), "embedding")

@hookimpl
def lhmst_clusterers():
    return [Lumping]
"""


@pytest.mark.parametrize(("many", "warns"), [(3, True), (4, False)])
def test_a_batch_that_makes_one_object_swallow_many_gets_a_warning(deployment, install, monkeypatch, many, warns):
    monkeypatch.setattr(consistency, "_MANY_OBJECTS", many)
    install("lumping", LUMPING)
    deployment.configure('clusters.use = ["lumping"]')
    deployment.add(0, 1)
    deployment.project.sync(deployment.photos)
    deployment.add(2)
    check = checks_of(deployment.materialize(partition="1"))["no_object_swallowed_many"]
    assert (check.passed, check.severity.name) == (not warns, "WARN")
    assert (check.description or "").startswith("Batch 2 merged 3 objects with 6 images into object") == warns


def test_a_project_without_photos_passes(deployment):
    assert [check.passed for check in checks_of(deployment.materialize(partition="1")).values()] == [True] * 5
