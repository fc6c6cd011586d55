"""What 10 photos cost as a project grows: `python -m benchmarks.small_updates [--sizes 1000 10000 100000]`.

The scan is real, over a folder of tiny JPEG files. The images and edges are those of the simulated city, with 25
refused pairs an image. They stand in for the stages that need pictures or descriptors: features, matches, duplicates
and the `objects` clusterer. Every other stage is real, and is timed in CPU seconds, without imports or compiling.
"""

import argparse
import cProfile
import gc
import io
import pstats
import resource
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
from PIL import Image

from benchmarks.publishing import REFUSALS_AN_IMAGE
from lhmst_platform import Project
from lhmst_platform.collection.known_roots import arrange_roots
from lhmst_platform.collection.roots import image_id_of
from lhmst_platform.collection.stage import scan_roots
from lhmst_platform.execution.run import Run
from lhmst_platform.matching.graph import MatchingGraph
from lhmst_platform.numerics.arrays import distinct
from lhmst_platform.paper.city import simulate_city
from lhmst_platform.pipeline import STAGES
from lhmst_platform.storage.arrays import table_of
from lhmst_platform.storage.store import Table
from lhmst_platform.storage.tables import EDGES, IMAGES, REFUSED_PAIRS

BATCH = 10
TIMED = ["forest", "iconoid_shift", "clusters", "identities", "metrics", "results"]
SETTINGS = 'clusters.use = ["single_link", "iconoid_shift"]'


def tiny_photos(count: int) -> tuple[np.ndarray, list[bytes]]:
    """Sorted image ids, and their files, which differ in their quantisation tables."""
    buffer = io.BytesIO()
    Image.new("L", (8, 8)).save(buffer, "JPEG")
    head, marker, tail = buffer.getvalue().partition(b"\xff\xdb\x00\x43\x00")
    files = [head + marker + b"%010d" % number + tail[10:] for number in range(count)]
    pairs = sorted((image_id_of(io.BytesIO(file)), file) for file in files)
    return np.array([image_id for image_id, _ in pairs]), [file for _, file in pairs]


def refused_pairs(image_ids: np.ndarray) -> np.ndarray:
    pairs = np.sort(np.random.default_rng(0).integers(len(image_ids), size=(REFUSALS_AN_IMAGE * len(image_ids), 2)))
    return image_ids[np.column_stack(np.divmod(distinct(pairs @ [len(image_ids), 1]), len(image_ids)))]


def store_graph(run: Run, graph: MatchingGraph, refused: np.ndarray) -> None:
    def write(table: Table, rows: int, **columns: object) -> None:
        nulls = {field.name: pa.nulls(rows, field.type) for field in table.schema}
        run.store.write(table, table_of(table.schema, **(nulls | columns)))

    ids, (width, height) = graph.image_ids, graph.sizes.T.astype(np.int32)
    write(IMAGES, len(ids), image_id=ids, width=width, height=height, feature_count=np.full_like(width, 1200))
    measures = {name: getattr(graph, name) for name in MatchingGraph._fields[4:]}
    write(EDGES, len(graph.a), image_a=ids[graph.a], image_b=ids[graph.b], **measures)
    a, b = refused[np.isin(refused, ids).all(axis=1)].T
    write(REFUSED_PAIRS, len(a), image_a=a, image_b=b, inliers=a % 9, reason=pa.repeat("too few inliers", len(a)))


def update(
    project: Project, root: Path, graph: MatchingGraph, refused: np.ndarray, profile: bool = False
) -> dict[str, float]:
    def cost(name: str, work: Callable[[], object]) -> float:
        start, profiler = time.process_time(), cProfile.Profile()
        profiler.runcall(work) if profile else work()
        seconds = time.process_time() - start
        if profile:
            print(name)
            pstats.Stats(profiler).strip_dirs().sort_stats("cumulative").print_stats(20)
        return seconds

    with project.open_run() as run:
        seconds = {"scan": cost("scan", partial(scan_roots, run, arrange_roots(run.store, root)))}
        store_graph(run, graph, refused)
        return seconds | {name: cost(name, partial(STAGES[name], run)) for name in TIMED}


def measure(folder: Path, size: int, profile: bool = False) -> dict[str, dict[str, float]]:
    """A project that `folder` already holds is used again."""
    image_ids, files = tiny_photos(size)
    whole = simulate_city(size).graph._replace(image_ids=image_ids)
    refused = refused_pairs(image_ids)
    batch = np.random.default_rng(0).choice(whole.connected_nodes(), BATCH, replace=False)
    smaller = whole.with_images(~np.isin(np.arange(size), batch))
    root, project = folder / "photos", Project(folder / "project")
    paths = [root / f"album-{node // 500:03}" / f"IMG_{node:06}.jpg" for node in range(size)]

    def put(nodes: np.ndarray) -> None:
        for node in nodes:
            paths[node].parent.mkdir(parents=True, exist_ok=True)
            paths[node].write_bytes(files[node])

    if not project.exists():
        put(np.setdiff1d(np.arange(size), batch))
        project.create()
        (project.directory / "lhmst.toml").write_text(SETTINGS)
    update(project, root, smaller, refused)
    put(batch)
    added = update(project, root, whole, refused, profile)
    for node in batch:
        paths[node].unlink()
    return {"add": added, "remove": update(project, root, smaller, refused)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[1000, 10_000, 100_000])
    parser.add_argument("--keep", type=Path, help="a folder in which the projects stay for the next time")
    parser.add_argument("--profile", action="store_true", help="of each stage of each addition")
    options = parser.parse_args()
    gc.set_threshold(100_000)  # as the command line does
    with tempfile.TemporaryDirectory() as scratch:
        measure(Path(scratch, "compiling"), 300)
        print(f"{'':<18}" + "".join(f"{name:>14}" for name in ["scan", *TIMED, "all"]))
        for size in options.sizes:
            for change, seconds in measure(Path(options.keep or scratch, str(size)), size, options.profile).items():
                cells = "".join(f"{value:>14.2f}" for value in [*seconds.values(), sum(seconds.values())])
                print(f"{size:>10,} {change:<7}{cells}", flush=True)
    print(f"Peak memory, with the simulation: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")


if __name__ == "__main__":
    main()
