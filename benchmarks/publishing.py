"""What publishing costs, on simulated results: `python -m benchmarks.publishing --images 100000`.

The images, edges and clusters are made up, in the proportions of real projects. A batch of 1% then arrives, and the
stages that follow clustering are timed on it. With Chromium on PATH, so is opening the gallery's pages.
"""

import argparse
import resource
import shutil
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pyarrow as pa

from lhmst_platform import Project
from lhmst_platform.clusters.lasting_ids import update_identities
from lhmst_platform.collection.batches import Change, log_batch
from lhmst_platform.collection.known_roots import Root, record_roots
from lhmst_platform.execution.run import Run
from lhmst_platform.publishing.results import gallery_path, results_path
from lhmst_platform.publishing.runs import record_run
from lhmst_platform.publishing.stage import publish
from lhmst_platform.storage.arrays import table_of
from lhmst_platform.storage.store import Table
from lhmst_platform.storage.tables import EDGES, FILES, FOREST, IMAGES, REFUSED_PAIRS, clustering_table

EDGES_AN_IMAGE, REFUSALS_AN_IMAGE = 6, 25


def simulate(run: Run, total: int, count: int, image_ids: np.ndarray | None = None) -> None:
    """Store the first `count` of `total` images. Each belongs to an object of heavy-tailed popularity."""
    rng = np.random.default_rng(0)
    ids = rng.integers(0, 2**63, total) if image_ids is None else image_ids
    thing = (total / 8 * rng.random(total) ** 3).astype(int)[:count]
    by_thing = np.argsort(thing, kind="stable")
    first = by_thing[np.searchsorted(thing[by_thing], thing)]

    def write(table: Table, **columns: object) -> None:
        length = len(next(iter(columns.values())))
        nulls = {field.name: pa.nulls(length, field.type) for field in table.schema}
        run.store.write(table, table_of(table.schema, **(nulls | columns)))

    def links(step: int) -> tuple[np.ndarray, np.ndarray]:
        earlier, later = by_thing[:-step], by_thing[step:]
        same = thing[earlier] == thing[later]
        return earlier[same], later[same]

    paths = [f"{2000 + number % 25}/holiday/IMG_{number:06}.jpg" for number in range(count)]
    ones, known = np.ones(count, np.int32), len(run.store.read(FILES))
    batch = log_batch(
        run.store, [Change("added", paths[i], int(ids[i]), None, None, 1, None) for i in range(known, count)]
    )
    batches = np.where(np.arange(count) < known, 1, batch.number)
    record_roots(run.store, [Root(1, str(run.directory.with_name("photos")))])
    write(FILES, root_id=ones, path=paths, raw_path=paths, size=ones, image_id=ids[:count], batch=batches)
    write(IMAGES, image_id=ids[:count], width=1024 * ones, height=768 * ones, feature_count=1200 * ones)

    pairs = np.concatenate([np.column_stack(links(step)) for step in range(1, EDGES_AN_IMAGE + 3)])
    pairs = np.unique(np.sort(ids[pairs], axis=1), axis=0)
    noise = np.sin(np.outer(pairs.sum(axis=1) % 1_000_003, np.arange(1, 10))) ** 2  # the same for a pair in each batch
    write(
        EDGES,
        image_a=pairs[:, 0],
        image_b=pairs[:, 1],
        inliers=(10 + 200 * noise[:, 0]).astype(int),
        distance=noise[:, 1],
        homography=np.eye(3).ravel() + noise * 1e-4,
        box_a=noise[:, :4] * 300 + [0, 0, 400, 400],
        box_b=noise[:, 4:8] * 300 + [0, 0, 400, 400],
    )
    refused = np.unique(np.sort(rng.choice(ids[:count], (REFUSALS_AN_IMAGE * count, 2)), axis=1), axis=0)
    reasons = pa.repeat("too few inliers", len(refused))
    write(REFUSED_PAIRS, image_a=refused[:, 0], image_b=refused[:, 1], inliers=refused[:, 0] % 9, reason=reasons)

    parents, children = links(1)
    write(
        FOREST, tree_id=ids[first[children]], parent_id=ids[parents], child_id=ids[children], distance=children / total
    )
    roots = np.unique(first[children])
    members = np.concatenate([roots, children])
    for clusterer in run.settings.clusters.use:
        write(
            clustering_table(clusterer),
            iconic_image_id=ids[first[members]],
            image_id=ids[members],
            parent_id=[None] * len(roots) + ids[parents].tolist(),
            joined_by=[None] * len(roots) + ["edge"] * len(children),
        )


def time_publishing(run: Run, title: str) -> None:
    data = gallery_path(run.directory).with_name("data")
    before = set(data.glob("*"))
    start, start_cpu = time.perf_counter(), time.process_time()
    update_identities(run)
    record_run(run, datetime.now(UTC), {}, {}, {})
    publish(run)
    seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - start_cpu
    after, images = set(data.glob("*")), len(run.store.read(IMAGES))
    database = results_path(run.directory).stat().st_size / images / 1024
    gallery = sum(path.stat().st_size for path in [*after, gallery_path(run.directory)]) / images / 1024
    print(
        f"{title}: {seconds:.2f} s ({cpu_seconds:.2f} s of CPU), {len(after - before):,} of {len(after):,} gallery "
        f"files written. An image takes {database:.2f} KB of database and {gallery:.2f} KB of gallery data."
    )


def time_pages(directory: Path, chromium: str) -> None:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium)
        for fragment in ("", "#object/1", "#object/1/tree", "#photos", "#search?q=img_0001", "#changes"):
            page = browser.new_page()
            start = time.perf_counter()
            page.goto(gallery_path(directory).as_uri() + fragment)
            page.wait_for_selector("h1")
            print(f"index.html{fragment} opens in {time.perf_counter() - start:.2f} s")
            page.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=100_000)
    images = parser.parse_args().images
    with tempfile.TemporaryDirectory() as scratch:
        project = Project(Path(scratch, "project"))
        project.create()
        with project.open_run() as run:
            for title, count in (("All but 1%, with imports", images - images // 100), ("The last 1%", images)):
                simulate(run, images, count)
                time_publishing(run, title)
        print(f"Peak memory, with the simulation: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")
        if chromium := shutil.which("chromium"):
            time_pages(project.directory, chromium)


if __name__ == "__main__":
    main()
