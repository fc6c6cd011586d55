import base64
import io
import re

import dagster as dg
import pytest
import yaml
from PIL import Image, ImageChops, ImageOps, ImageStat

from benchmarks.snapshot import snapshot
from dagster_project import metadata
from dagster_project.catalog import ASSETS, Catalog
from dagster_project.definitions import build_definitions, defs
from lhmst_platform import Project
from lhmst_platform.demo.scenes import write_labels
from lhmst_platform.features.tables import EXTRACTED
from lhmst_platform.pipeline import STAGES
from tests.end_to_end.support import CHECKOUT, built
from tests.orchestration.support import checks_of, failure_of, metadata_of

BY_BATCH = ["images", "features", "matches"]
WORK = "SELECT batch, images_extracted, images_queried, pairs_verified, trees_grown FROM runs ORDER BY run_id"


def test_the_definitions_load():
    dg.Definitions.validate_loadable(defs)
    workspace = yaml.safe_load((CHECKOUT / "workspace.yaml").read_text())
    assert workspace == {"load_from": [{"python_module": "dagster_project.definitions"}]}
    specs = {spec.key.to_user_string(): spec for spec in defs.resolve_all_asset_specs()}
    assert {name for name, spec in specs.items() if spec.partitions_def} == set(BY_BATCH)
    assert {"matching_graph", "lhmst_forest", "clusters", "evaluation_metrics", "results"} < set(specs)
    manual = (CHECKOUT / "docs/dagster.md").read_text()
    assert all(spec.description and f"`{name}`" in manual for name, spec in specs.items())


def test_every_stage_has_an_asset():
    assert {stage for asset in ASSETS.values() for stage in asset.stages} == set(STAGES)


def test_named_projects_can_be_merged_into_one_code_location(deployment):
    both = dg.Definitions.merge(*(build_definitions(deployment.resource(), name) for name in ["home", "work"]))
    dg.Definitions.validate_loadable(both)
    specs = both.resolve_all_asset_specs()
    assert {spec.partitions_def.name for spec in specs if spec.partitions_def} == {
        "home_lhmst_batch",
        "work_lhmst_batch",
    }
    assert len(specs) == 2 * len(defs.resolve_all_asset_specs())
    with pytest.raises(ValueError, match="not 'my photos'"):
        build_definitions(deployment.resource(), "my photos")


def test_a_first_run_compiles_ahead(deployment, monkeypatch):
    started = []
    monkeypatch.setattr("lhmst_platform.warm_up.start_warm_up", started.append)
    for scene in range(2):
        deployment.add(scene)
        deployment.materialize("files", "results")
    assert len(started) == 1


def test_materializing_gives_the_tables_and_the_work_of_the_cli(deployment, tmp_path):
    by_cli = Project(tmp_path / "by-cli")
    (deployment.photos / "broken.jpg").write_text("not a photo")
    for batch, scenes in {"1": [0, 1], "2": [2]}.items():
        deployment.add(*scenes)
        Catalog().add_partitions(deployment.instance, int(batch))
        result = deployment.materialize(partition=batch)
        by_cli.sync(deployment.photos)
        assert snapshot(deployment.project) == snapshot(by_cli)
        assert [check.passed for check in checks_of(result).values()] == [True] * 5
    assert deployment.rows(WORK) == by_cli.sql(WORK).rows
    assert [row[:2] for row in deployment.rows(WORK)] == [(1, 8), (2, 4)]

    assert metadata_of(result, "features").items() >= {"images": 4, "files_added": 4, "images_extracted": 4}.items()
    assert [event.asset_key.path[0] for event in result.get_asset_materialization_events()] == list(ASSETS)
    assert metadata_of(result, "matching_graph")["edges"] == len(snapshot(by_cli)["edges"]) > 0
    assert metadata_of(result, "results").items() >= {"files": 13, "images": 12, "skipped": 1}.items()

    for spec in defs.resolve_all_asset_specs():
        if table := spec.metadata.get("dagster/table_name"):
            columns = [(column.name, column.type) for column in spec.metadata["dagster/column_schema"].columns]
            assert columns == [row[:2] for row in deployment.rows(f"DESCRIBE {table}")]
            if not spec.partitions_def and table not in ("files", "metrics"):  # skipped files, and earlier runs
                assert [(deployment.shown(spec.key.path[0])["dagster/row_count"],)] == deployment.rows(
                    f"SELECT count(*) FROM {table}"
                )


def test_the_contact_sheet_shows_the_iconic_images(deployment, monkeypatch):
    monkeypatch.setattr(metadata, "_OBJECTS_SHOWN", 2)
    deployment.add(0, 1, 2)
    markdown = metadata_of(deployment.materialize("results"), "results")["iconic_images"]
    sheet = Image.open(io.BytesIO(base64.b64decode(re.search(r"!\[.*base64,(.*)\)", markdown)[1])))
    iconic = deployment.rows("SELECT path FROM photo_objects WHERE is_iconic ORDER BY object_id")[:2]
    assert markdown.startswith("The 2 largest of 3 objects. The gallery has the other 1.")
    for left, (path,) in zip([6, 172], iconic, strict=True):
        with Image.open(deployment.photos / path) as photo:
            difference = ImageChops.difference(sheet.crop((left, 6, left + 160, 126)), ImageOps.fit(photo, (160, 120)))
        assert max(ImageStat.Stat(difference.convert("L")).mean) < 15  # another view is above 30


def test_old_partitions_in_any_order_bring_no_photo_back(deployment, tmp_path):
    for scene in range(3):
        deployment.add(scene)
        deployment.materialize("files")
    deployment.materialize("matches", partition="3")  # before its features, and before the earlier batches
    deployment.materialize(*BY_BATCH, partition="1")
    deployment.remove(0)
    deployment.materialize(partition="2")
    expected = snapshot(built(tmp_path / "fresh", deployment.photos))
    assert snapshot(deployment.project) == expected

    assert metadata_of(deployment.materialize(*BY_BATCH, partition="1"), "images")["images"] == 0
    backfill = {"dagster/asset_partition_range_start": "1", "dagster/asset_partition_range_end": "4"}
    events = deployment.materialize(*BY_BATCH, tags=backfill).asset_materializations_for_node("features")
    assert {event.partition: event.metadata["images"].value for event in events} == {"1": 0, "2": 4, "3": 4, "4": 0}
    assert len(deployment.project.store().read(EXTRACTED)) == 8
    deployment.materialize("results")
    assert snapshot(deployment.project) == expected
    assert deployment.rows("SELECT count(*), sum(images_extracted) FROM runs") == [(1, 12)]


@pytest.mark.slow
def test_a_partition_that_names_no_batch_does_no_harm(deployment):
    deployment.add(0)
    deployment.instance.add_dynamic_partitions("lhmst_batch", ["my holiday"])
    deployment.materialize(partition="my holiday")
    assert deployment.rows("SELECT count(*) FROM images") == [(4,)]


@pytest.mark.slow
def test_a_mass_removal_needs_its_setting(deployment):
    deployment.add(0)
    deployment.materialize("results")
    deployment.remove(0)
    assert "is empty. Nothing was changed" in failure_of(deployment.materialize(partition="1", succeeds=False))
    assert deployment.rows("SELECT count(*) FROM images") == [(4,)]
    deployment.materialize("files", config={"files": {"allow_mass_removal": True}})
    deployment.materialize("results")
    assert deployment.rows("SELECT count(*) FROM images") == [(0,)]


def test_labels_are_scored_and_published(deployment):
    deployment.add(0, 1)
    one_label = dict.fromkeys(deployment.photos.glob("*/*.jpg"), "one thing")
    write_labels(deployment.project.directory / "labels.csv", one_label, deployment.photos)
    config = {"evaluation_metrics": {"labels": "labels.csv"}}
    deployment.materialize("evaluation_metrics", "results", config=config)
    recall = pytest.approx(12 / 28)  # two clusters of 4 find 2 × 6 of the 28 pairs among 8
    assert deployment.shown("evaluation_metrics")["objects/pairwise_recall"] == 0.429
    assert [column.name for column in deployment.shown("evaluation_metrics")["all_scores"].schema.columns] == [
        *("measure", "objects", "iconoid_shift", "single_link")
    ]
    assert deployment.rows("SELECT value FROM metrics WHERE clusterer = 'objects' AND name = 'pairwise_recall'") == [
        (recall,)
    ]

    config = {"evaluation_metrics": {"labels": "missing.csv"}}
    assert "missing.csv" in failure_of(deployment.materialize("evaluation_metrics", config=config, succeeds=False))


def test_duplicates_and_suspect_labels_are_counted(deployment):
    deployment.add(0, 1)
    first, second = sorted(deployment.photos.glob("0/*.jpg"))[:2]
    with Image.open(first) as photo:
        photo.save(deployment.photos / "0/copy.jpg", quality=60)
    second.rename(deployment.photos / "1/misfiled.jpg")
    deployment.materialize(partition="1", config={"evaluation_metrics": {"labels": "folders"}})
    assert deployment.shown("duplicates").items() >= {"groups": 1, "spare_images": 1}.items()
    audit = deployment.shown("label_audit")
    assert audit["labelled_files"] == 9
    assert [(row.data["path"], row.data["likely_label"]) for row in audit["most_suspect"].records] == [
        ("1/misfiled.jpg", "0")
    ]


@pytest.mark.slow
def test_the_strategies_are_compared_side_by_side(deployment):
    deployment.add(0, 1)
    table = metadata_of(deployment.materialize("strategy_comparison"), "strategy_comparison")["strategies"]
    assert table.startswith("| Measure | Better | **`lh_mst` (in use)** | `mst` |")
    assert "| Stuck seeds | lower |" in table
    published = {clusterer for (clusterer,) in deployment.rows("SELECT clusterer FROM metrics")}
    for strategy in ["lh_mst", "mst", "bft", "dft", "random", "spt"]:
        assert strategy in table
        assert {f"single_link/{strategy}", f"iconoid_shift/{strategy}"} < published
