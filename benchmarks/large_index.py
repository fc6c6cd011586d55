"""A batch of real photos against a simulated index: `python -m benchmarks.large_index PHOTOS LABELS`.

The simulated images have the real photos' word frequencies, and random codes. They have full neighbour lists and
cached verdicts, as after a sync, but no edges. When one is a candidate, a simulated scene stands in for its features.
"""

import argparse
import os
import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa

from benchmarks.harness import bytes_in, new_project
from lhmst_platform import Project
from lhmst_platform.collection.stage import record_batch
from lhmst_platform.demo.scenes import write_collection
from lhmst_platform.evaluation.labels import match_files, read_labels
from lhmst_platform.execution.run import Run
from lhmst_platform.features.parts import FeatureReader
from lhmst_platform.features.project_vocabulary import load_vocabulary
from lhmst_platform.features.stage import update_features
from lhmst_platform.features.tables import EXTRACTED, FEATURE_PARTS
from lhmst_platform.matching.neighbour_lists import KEPT, list_tables
from lhmst_platform.matching.retrieval import FeatureSimilarity, open_shard
from lhmst_platform.matching.stage import update_matches
from lhmst_platform.matching.tables import INDEX_SHARDS, VERDICTS
from lhmst_platform.storage.arrays import column, table_of
from lhmst_platform.storage.folders import thumbnail_path
from lhmst_platform.storage.store import Store, new_part
from lhmst_platform.storage.tables import EDGES, FILES, IMAGES
from lhmst_platform.vision.index import SHARD_IMAGES, Shard, make_queries, make_shard

_rng = np.random.default_rng(0)


def simulate_index(run: Run, image_ids: np.ndarray) -> float:
    """Gives the similarity at which a list of that many images is cut off."""
    reader, vocabulary = FeatureReader.open(run.store), load_vocabulary(run)
    queries = make_queries([(reader.load(reader.image_ids), reader.sizes)], vocabulary)
    real = make_shard(reader.image_ids, queries, vocabulary)
    paths = []
    for start in range(0, len(image_ids), SHARD_IMAGES):
        ids = image_ids[start : start + SHARD_IMAGES]
        lengths = _rng.poisson(np.diff(real.starts) * (len(ids) / len(real.image_ids)))
        codes = _rng.integers(0, 2**60, lengths.sum(), np.uint64) << 4 | np.resize(real.codes & 15, lengths.sum())
        owners = _rng.integers(0, len(ids), len(codes), np.uint16)
        shard = Shard(
            ids, _rng.choice(real.norms, len(ids)), np.append(0, lengths.cumsum()).astype("u4"), codes, owners
        )
        paths.append(new_part(run.store.directory, INDEX_SHARDS, ".shard"))
        with paths[-1].open("wb") as file:
            shard.write(file)
    run.store.set_parts(INDEX_SHARDS, paths, run.store.key(INDEX_SHARDS) or "")
    return float(np.quantile(open_shard(paths[0]).similarities(queries), 1 - KEPT / len(image_ids)))


def simulate_lists(run: Run, image_ids: np.ndarray, cut_off: float) -> None:
    """Image i's neighbours are i ± each of some steps, which makes the lists symmetric."""
    bands = np.float32(FeatureSimilarity(FeatureReader.open(run.store), load_vocabulary(run), []).bands)
    steps = _rng.choice(np.arange(1, len(image_ids) // 2), KEPT // 2, replace=False)
    after, before = ((np.arange(len(image_ids))[:, None] + sign * steps) % len(image_ids) for sign in (1, -1))
    neighbours = image_ids[np.stack([np.minimum(after, before), np.maximum(after, before)], axis=2)].reshape(-1, KEPT)
    similarities = np.repeat(np.linspace(1.3, 1, KEPT // 2, dtype=np.float32) * max(cut_off, bands[0]), 2)
    floor_ids = np.full((len(image_ids), len(bands)), np.iinfo(np.int64).max)
    floor_ids[:, -1] = neighbours[:, -1]
    floors = np.append(bands[:0:-1], similarities[-1])
    for table, ids, values in zip(
        list_tables("retrieval"), (neighbours, floor_ids), (similarities, floors), strict=True
    ):
        owners, tiled = np.repeat(image_ids, len(values)), np.tile(values, len(image_ids))
        rows = table_of(table.schema, image_id=owners, neighbour_id=ids.ravel(), similarity=tiled)
        run.store.write(table, rows, run.store.key(INDEX_SHARDS) or "")

    asked = neighbours[:, : 2 * run.settings.matching.candidates]
    asker = np.broadcast_to(image_ids[:, None], asked.shape)
    a, b = asker[asker < asked], asked[asker < asked]
    failed = {"inliers": _rng.integers(3, 7, len(a), np.int32), "evidence": np.zeros(len(a), np.float32)}
    run.store.append(
        VERDICTS, table_of(VERDICTS.schema, image_a=a, image_b=b, reason=pa.nulls(len(a), "str"), **failed)
    )


def borrow_features(run: Run, image_ids: np.ndarray, lender: Project) -> None:
    store, lent = run.store, lender.store().read(EXTRACTED)
    parts = [Path(shutil.copy(part, store.directory / FEATURE_PARTS)) for part in lender.store().parts(FEATURE_PARTS)]
    store.set_parts(FEATURE_PARTS, [*store.parts(FEATURE_PARTS), *parts])
    rows = lent.take(np.arange(len(image_ids)) % len(lent))
    store.append(EXTRACTED, rows.set_column(0, "image_id", pa.array(image_ids)))
    for image_id, lent_id in zip(image_ids.tolist(), rows["image_id"].to_pylist(), strict=True):
        thumbnail_path(run.directory, image_id).parent.mkdir(exist_ok=True)
        os.link(thumbnail_path(lender.directory, lent_id), thumbnail_path(run.directory, image_id))


def true_edges(store: Store, labels: dict[str, str]) -> set[tuple[int, int]]:
    files, edges = store.read(FILES).to_pydict(), store.read(EDGES)
    label = dict(zip(files["image_id"], map(labels.get, files["path"]), strict=True))
    pairs = zip(column(edges, "image_a").tolist(), column(edges, "image_b").tolist(), strict=True)
    return {(a, b) for a, b in pairs if label.get(a) and label[a] == label.get(b)}


def seconds(stage: Callable[[Run], None], run: Run) -> float:
    start = time.perf_counter()
    stage(run)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("labels", type=Path)
    parser.add_argument("--images", type=int, default=500_000, help="each takes 20 KB of temporary disk")
    parser.add_argument("--grid-side", type=int, default=512)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        lender, alone = new_project(Path(name, "lender")), new_project(Path(name, "alone"))
        for project in (lender, alone):
            with (project.directory / "lhmst.toml").open("a") as settings:
                settings.write(f"features.grid_side = {arguments.grid_side}\n")
        write_collection(Path(name, "scenes"), scenes=32, views=2)
        lender.sync(Path(name, "scenes"))  # which also compiles the kernels
        with alone.open_run(str(arguments.photos.absolute())) as run:
            update_matches(run)  # on no images, which leaves the keys of the caches
            record_batch(run, str(arguments.photos.absolute()))
            extraction = seconds(update_features, run)
            crowded = Project(shutil.copytree(alone.directory, Path(name, "crowded")))
            matching_alone = seconds(update_matches, run)
        with crowded.open_run() as run:
            image_ids = np.sort(_rng.integers(0, 2**63 - 1, arguments.images))
            simulate_lists(run, image_ids, simulate_index(run, image_ids))
            borrow_features(run, image_ids, lender)
            run.store.write(IMAGES, run.store.read(EXTRACTED).sort_by("image_id"))
            os.sync()  # or writing the simulation to the disk would be timed too
            matching = seconds(update_matches, run)
        labels = match_files(read_labels(arguments.labels), alone.store().read(FILES)["path"].to_pylist()).labels
        before, after = true_edges(alone.store(), labels), true_edges(crowded.store(), labels)
        index_bytes = bytes_in(crowded.directory / "store" / INDEX_SHARDS) / len(crowded.store().read(IMAGES))
    print(f"Extraction {extraction:.1f} s; matching alone {matching_alone:.1f} s, and in the crowd {matching:.1f} s")
    print(f"The batch costs {(extraction + matching) / extraction:.2f} times its extraction: {dict(run.counters)}")
    print(f"Index: {index_bytes / 1e3:.1f} KB an image")
    print(f"Of {len(before):,} true edges alone, {len(before & after) / len(before):.1%} stay; {len(after):,} in all")


if __name__ == "__main__":
    main()
