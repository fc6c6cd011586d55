"""What a correction costs, on simulated results: `python -m benchmarks.corrections --images 100000`.

Recording is what a page of `lhmst serve` waits for. Publishing follows, and is compared with publishing a batch.
The project already holds `--earlier` corrections, and each timed one is made on its largest objects.
"""

import argparse
import random
import tempfile
import time
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from benchmarks.publishing import simulate
from lhmst_platform import Project
from lhmst_platform.clusters.correction import Correction
from lhmst_platform.clusters.lasting_ids import update_identities
from lhmst_platform.corrections.file import Corrections
from lhmst_platform.publishing.runs import record_run
from lhmst_platform.publishing.stage import publish
from lhmst_platform.storage.ids import parse_id


def publish_clusters(project: Project) -> None:
    """The stages that have work after a correction. The earlier ones would want real photos."""
    with project.open_run() as run:
        update_identities(run)
        record_run(run, datetime.now(UTC), {}, {}, {})
        publish(run)


def add_earlier(project: Project, count: int) -> None:
    """Names, merges and detachments in turn, each on objects of its own, written as the commands would."""
    query = "SELECT list(image_id) FROM object_members WHERE object_id > 2 GROUP BY object_id HAVING count(*) > 2"
    objects = sorted(tuple(sorted(map(parse_id, images))) for (images,) in project.sql(query).rows)
    random.Random(0).shuffle(objects)
    entries = []
    for number, first, second in zip(range(count), objects[::2], objects[1::2], strict=False):
        name = Correction("name", (first[:5],), f"Object {number}")
        merge, detach = Correction("merge", (first[:5], second[:5])), Correction("detach", (first[:1], first[1:20]))
        entries.append((name, merge, detach)[number % 3])
    Corrections.rewrite(project.directory, lambda _: entries)


def timed(work: Callable[[], object]) -> str:
    start, start_cpu = time.perf_counter(), time.process_time()
    work()
    return f"{time.perf_counter() - start:.2f} s ({time.process_time() - start_cpu:.2f} s of CPU)"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=100_000)
    parser.add_argument("--earlier", type=int, default=1000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        project = Project(Path(scratch, "project"))
        project.create()
        with project.open_run() as run:
            simulate(run, arguments.images, arguments.images)
        print(f"Publishing a batch: {timed(partial(publish_clusters, project))}")
        add_earlier(project, arguments.earlier)
        publish_clusters(project)
        largest = [row[0] for row in project.sql("SELECT image_id FROM object_members WHERE object_id = 1").rows]
        for title, correct in {
            "name": partial(project.name, 1, "Town hall"),
            "pin": partial(project.pin, largest[0]),
            "detach 1 photo": partial(project.detach, largest[1]),
            "detach 100 photos": partial(project.detach, *largest[2:102]),
            "merge": partial(project.merge, 1, 2),
            "undo": project.undo,
        }.items():
            recording = timed(partial(correct, publish=False))
            print(f"{title}: recorded in {recording}, published in {timed(partial(publish_clusters, project))}")


if __name__ == "__main__":
    main()
