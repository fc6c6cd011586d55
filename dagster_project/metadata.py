"""What the UI shows beside each asset. It is read from the store, so it is the same whoever did the work."""

import base64
import time
from collections import Counter
from collections.abc import Callable
from functools import cache
from typing import Any

import dagster as dg
import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from dagster_project.catalog import Asset
from lhmst_platform.clusters.lasting_ids import CLUSTERS, object_clusterer
from lhmst_platform.collection.batches import BATCHES, Batch
from lhmst_platform.collection.known_roots import photo_roots
from lhmst_platform.duplicates.stage import DUPLICATES
from lhmst_platform.evaluation.stage import METRICS
from lhmst_platform.execution.run import Run
from lhmst_platform.exports.contact_sheet import contact_sheet
from lhmst_platform.pipeline import STAGES
from lhmst_platform.plurals import count
from lhmst_platform.publishing.contents import read_contents
from lhmst_platform.publishing.results import connect, gallery_path, results_path
from lhmst_platform.publishing.schema import create_schema
from lhmst_platform.storage.store import Store, Table
from lhmst_platform.storage.tables import FILES, FOREST, IMAGES
from lhmst_platform.trees.stage import SHIFTS

Metadata = dict[str, Any]

_OBJECTS_SHOWN = 24
_SUSPECTS_SHOWN = 10
_DECIMALS = 3
_ROWS = "dagster/row_count"

# Where an asset's rows are in results.duckdb, if that is not under the name of its first stored table.
_PUBLISHED_AS = {
    "files": "files",
    "images": "images",
    "features": "features",
    "results": "photo_objects",
    "label_audit": "suspect_labels",
}

# Of the paper's measures, those that are shown, and which way is better. `mst` is the reference for all of them.
_STRATEGY_MEASURES = {
    "medoids_agreeing": ("Same iconoids", "higher"),
    "medoids_other": ("Other iconoids", "lower"),
    "medoids_unmatched": ("Unmatched iconoids", "lower"),
    "mean_rank": ("Rank of others", "lower"),
    "stuck_seeds": ("Stuck seeds", "lower"),
    "edit_distance_at_1.00": ("Edges changed", "lower"),
    "images_explored": ("Images explored", "lower"),
    "medoids": ("Iconoids", "near `mst`"),
    "mean_support": ("Cluster size", "near `mst`"),
}


def of_definition(asset: Asset) -> Metadata:
    """Its columns as SQL has them, or as they are stored if it is no table of results.duckdb."""
    shown: Metadata = {}
    tables = _tables(asset)
    name = _PUBLISHED_AS.get(asset.name) or (tables[0].name if tables else "")
    if columns := _published_columns().get(name):
        shown = {"dagster/table_name": name, "dagster/column_schema": dg.TableSchema(columns)}
    elif tables:
        shown["dagster/column_schema"] = dg.TableSchema([dg.TableColumn(f.name, str(f.type)) for f in tables[0].schema])
    return shown


def of_asset(asset: Asset, run: Run) -> Metadata:
    """The rows of each of an unpartitioned asset's tables, and whatever else it has to show."""
    rows = {table.name: _rows(run.store, table) for table in _tables(asset)}
    shown: Metadata = {_ROWS: next(iter(rows.values())), **rows} if rows else {}
    return shown | _DETAILS[asset.name](run) if asset.name in _DETAILS else shown


def of_work(run: Run, start: float) -> Metadata:
    """The time since `start`, and the counters that `runs` also has."""
    counters = {name: int(amount) for name, amount in sorted(run.counters.items())}
    return {"seconds": round(time.perf_counter() - start, 2), **counters}


def of_batch(batch: Batch, live_images: np.ndarray) -> Metadata:
    return {
        "dagster/partition_row_count": len(live_images),
        "images": len(live_images),
        "files_added": batch.added,
        "files_changed": batch.changed,
        "files_moved": batch.moved,
        "files_removed": batch.removed,
        "recorded_at": dg.MetadataValue.timestamp(batch.recorded_at),
    }


def of_comparison(measures: pa.Table, in_use: str) -> Metadata:
    values = {(row["clusterer"].partition("/")[2], row["name"]): row["value"] for row in measures.to_pylist()}
    strategies = sorted(dict.fromkeys(strategy for strategy, _ in values), key=lambda strategy: strategy != in_use)
    rows = [
        ["Measure", "Better", *(f"**`{name}` (in use)**" if name == in_use else f"`{name}`" for name in strategies)],
        ["---"] * (len(strategies) + 2),
    ]
    for measure, words in _STRATEGY_MEASURES.items():
        rows.append([*words, *(f"{values[name, measure]:,.1f}".removesuffix(".0") for name in strategies)])
    table = "\n".join(f"| {' | '.join(cells)} |" for cells in rows)
    note = (
        "Each is compared with `mst`. An iconoid is the same as one of its, another image of one of its clusters, or "
        "unmatched. A stuck seed never moved. The table `metrics` also has the changed edges at each threshold."
    )
    return {"strategies": dg.MetadataValue.md(f"{table}\n\n{note}"), "strategy_in_use": in_use, _ROWS: len(measures)}


def _of_files(run: Run) -> Metadata:
    files, roots = _rows(run.store, FILES), ", ".join(photo_roots(run.store))
    return {_ROWS: files, "files": files, "batches": _rows(run.store, BATCHES), "photo_root": roots}


def _of_forest(run: Run) -> Metadata:
    return {"strategy": run.settings.trees.strategy, "trees": len(run.store.read(FOREST)["tree_id"].unique())}


def _of_clusters(run: Run) -> Metadata:
    counts = Counter(run.store.read(CLUSTERS)["clusterer"].to_pylist())
    clusterers = _objects_first(run)
    return {"clusterers": ", ".join(clusterers)} | {clusterer: counts[clusterer] for clusterer in clusterers}


def _of_metrics(run: Run) -> Metadata:
    """A table to read, and a number for each measure, which the UI plots from run to run."""
    clusterers = _objects_first(run)
    by_measure: dict[str, dict[str, float]] = {}
    for row in run.store.read(METRICS).to_pylist():
        value = round(row["value"], _DECIMALS)
        by_measure.setdefault(row["name"], {})[row["clusterer"]] = value
    rows = [
        dg.TableRecord({"measure": measure} | {name: values.get(name) for name in clusterers})
        for measure, values in by_measure.items()
    ]
    columns = [dg.TableColumn("measure"), *(dg.TableColumn(name, "float") for name in clusterers)]
    return {"all_scores": dg.MetadataValue.table(rows, dg.TableSchema(columns))} | {
        f"{name}/{measure}": values[name]
        for name in clusterers
        for measure, values in by_measure.items()
        if name in values
    }


def _of_results(run: Run) -> Metadata:
    shown: Metadata = {"database": results_path(run.directory), "gallery": gallery_path(run.directory)}
    if contents := read_contents(run.store):
        skipped = sum(contents.skipped.values())
        shown |= contents._asdict() | {"skipped": skipped, _ROWS: contents.files - skipped}
        if contents.skipped:
            shown["skipped_by_reason"] = dg.MetadataValue.json(contents.skipped)
    clusters = run.store.read(CLUSTERS)
    objects = clusters.filter(clusters["clusterer"].to_numpy() == object_clusterer(run.settings))
    if largest := objects.sort_by([("size", "descending"), ("cluster_id", "ascending")])[:_OBJECTS_SHOWN].to_pylist():
        tiles = {
            row["iconic_image_id"]: f"Object {row['cluster_id']}, {count(row['size'], 'image')}" for row in largest
        }
        # The UI strips links to files, and shows an image only if it is inline.
        sheet = base64.b64encode(contact_sheet(run.directory, tiles)).decode()
        left_out = len(objects) - len(largest)
        caption = (
            f"The {len(largest)} largest of {len(objects):,} objects. The gallery has the other {left_out:,}."
            if left_out
            else "Every object is shown."
        )
        shown["iconic_images"] = dg.MetadataValue.md(
            f"{caption}\n\n![The largest objects](data:image/jpeg;base64,{sheet})"
        )
    return shown


def _of_duplicates(run: Run) -> Metadata:
    members = run.store.read(DUPLICATES)
    groups = len(members["group_id"].unique())
    return {"groups": groups, "spare_images": len(members) - groups}


def _of_audit(run: Run) -> Metadata:
    columns = ["path", "label", "likely_label", "suspicion", "votes"]
    with connect(run.directory) as db:
        [(labelled,)] = db.execute("SELECT count(*) FROM labels").fetchall()
        suspects = db.table("suspect_labels").order("suspicion DESC, path").select(*columns).fetchall()
    shown: Metadata = {_ROWS: len(suspects), "labelled_files": labelled, "suspect_labels": len(suspects)}
    if suspects:
        rows = [dict(zip(columns, row, strict=True)) for row in suspects[:_SUSPECTS_SHOWN]]
        shown["most_suspect"] = dg.MetadataValue.table(
            [dg.TableRecord(row | {"suspicion": round(row["suspicion"], _DECIMALS)}) for row in rows],
            dg.TableSchema(list(map(dg.TableColumn, columns))),
        )
    return shown


_DETAILS: dict[str, Callable[[Run], Metadata]] = {
    "files": _of_files,
    "matching_graph": lambda run: {"images": _rows(run.store, IMAGES)},
    "lhmst_forest": _of_forest,
    "clusters": _of_clusters,
    "evaluation_metrics": _of_metrics,
    "results": _of_results,
    "duplicates": _of_duplicates,
    "iconoid_shift": lambda run: {"iconoids": len(run.store.read(SHIFTS)["iconoid_id"].unique())},
    "label_audit": _of_audit,
}


def _objects_first(run: Run) -> list[str]:
    return list(dict.fromkeys(sorted(run.settings.clusters.use, key=object_clusterer(run.settings).__ne__)))


def _tables(asset: Asset) -> list[Table]:
    return [] if asset.by_batch else [table for stage in asset.stages for table in STAGES[stage].tables]


def _rows(store: Store, table: Table) -> int:
    return sum(pq.read_metadata(part).num_rows for part in store.parts(table.name))


@cache
def _published_columns() -> dict[str, list[dg.TableColumn]]:
    columns: dict[str, list[dg.TableColumn]] = {}
    with duckdb.connect() as db:
        create_schema(db)
        query = "SELECT table_name, column_name, data_type, comment FROM duckdb_columns() WHERE NOT internal"
        for table, *column in db.execute(f"{query} ORDER BY column_index").fetchall():
            columns.setdefault(table, []).append(dg.TableColumn(*column))
    return columns
