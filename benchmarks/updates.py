"""What an update costs beside a rebuild: `python -m benchmarks.updates [--photos FOLDER...]`.

ratios: builds 99% of the collection, adds 1%, then 10%. It rebuilds that, and removes from the rebuild the tenth that
came last. So two builds serve as the rebuilds of all the updates, in time and in results. (The 1% update is set beside
the build just before it, which is a little quicker than its own rebuild would be.)
batches: a project made in many small batches beside one made at once.
"""

import random
import shutil
import statistics
import sys
from pathlib import Path

from benchmarks.harness import (
    Measured,
    bytes_in,
    fill,
    new_project,
    parser_with_parts,
    real_photos,
    simulated_photos,
    timed_sync,
    workspace,
)
from benchmarks.snapshot import snapshot
from lhmst_platform import Project
from lhmst_platform.features.tables import EXTRACTED
from lhmst_platform.matching.tables import VERDICTS

_COUNTERS = ["images_extracted", "images_queried", "pairs_verified", "trees_grown"]


def shuffled(real: list[Path], cache: Path, count: int) -> list[Path]:
    photos = (real + simulated_photos(cache, max(0, count - len(real))))[:count]
    return random.Random(0).sample(photos, count)


def print_row(title: str, update: Measured, rebuild: Measured) -> None:
    counters = "".join(f"{update.report['counters'].get(name, 0):>18,}" for name in _COUNTERS)
    cost = f"{update.seconds:>9.2f}{rebuild.seconds / update.seconds:>9.1f}{update.peak_bytes / 1e6:>9.0f}"
    print(f"{title:<12}{update.report['contents']['images']:>8,}{cost}{counters}", flush=True)


def require_equal(updated: dict, rebuilt: dict) -> None:
    if different := [name for name in rebuilt if updated[name] != rebuilt[name]]:
        sys.exit(f"The update differs from the rebuild in: {', '.join(different)}")
    print("  equal to the rebuild")


def timed_addition(project: Project, root: Path) -> Measured:
    """Fails unless each extraction and each verdict that the sync counted made a new row in its cache."""
    caches = {"images_extracted": EXTRACTED, "pairs_verified": VERDICTS}
    before = {counter: len(project.store().read(table)) for counter, table in caches.items()}
    addition = timed_sync(project, root)
    for counter, table in caches.items():
        if repeated := before[counter] + addition.report["counters"][counter] - len(project.store().read(table)):
            sys.exit(f"{repeated} of the {counter} were repeated work")
    return addition


def ratios(folder: Path, photos: list[Path]) -> None:
    root, updated, rebuilt = folder / "photos", new_project(folder / "updated"), new_project(folder / "rebuilt")
    start, middle = round(0.9 * len(photos)), round(len(photos) / 1.1)
    print(f"{'':<12}{'images':>8}{'seconds':>9}{'cheaper':>9}{'peak MB':>9}" + "".join(f"{n:>18}" for n in _COUNTERS))
    build = timed_sync(updated, fill(root, photos[:start]))
    print_row("build", build, build)
    first_results = snapshot(updated)
    print_row("no change", sorted((timed_sync(updated, root) for _ in range(5)), key=lambda run: run.seconds)[2], build)
    print_row("add 1%", timed_addition(updated, fill(root, photos[:middle])), build)
    addition = timed_addition(updated, fill(root, photos))
    rebuild = timed_sync(rebuilt, root)
    print_row("rebuild", rebuild, rebuild)
    print_row("add 10%", addition, rebuild)
    require_equal(snapshot(updated), snapshot(rebuilt))
    print_row("remove 10%", timed_sync(rebuilt, fill(root, photos[:start])), build)
    require_equal(snapshot(rebuilt), first_results)


def seconds_of_next_batch(project: Project, root: Path) -> float:
    seconds = []
    for _ in range(3):
        copy = Project(shutil.copytree(project.directory, project.directory.with_name("copy"), symlinks=True))
        seconds.append(timed_sync(copy, root).seconds)
        shutil.rmtree(copy.directory)
    return statistics.median(seconds)


def small_batches(folder: Path, photos: list[Path], batches: int) -> None:
    root, many, one = folder / "batch-photos", new_project(folder / "many"), new_project(folder / "one")
    size = len(photos) // (batches + 1)
    for batch in range(1, batches + 1):
        many.sync(fill(root, photos[: batch * size]))
    one.sync(root)
    print(f"{batches} batches of {size} photos, against one batch:")
    require_equal(snapshot(many), snapshot(one))
    disk = [bytes_in(project.directory) / 1e6 for project in (many, one)]
    fill(root, photos)
    next_batch = [seconds_of_next_batch(project, root) for project in (many, one)]
    for title, (ours, theirs), unit in (("disk", disk, "MB"), ("the next batch", next_batch, "s")):
        print(f"  {title}: {ours:.2f} {unit} against {theirs:.2f} {unit}, {ours / theirs:.2f} times")


def main() -> None:
    parser = parser_with_parts(__doc__, ["ratios", "batches"])
    parser.add_argument("--photos", type=Path, nargs="*", default=[], help="folders of real photos to include")
    parser.add_argument("--size", type=int, default=5000, help="photos in the first build")
    parser.add_argument("--batches", type=int, default=200)
    parser.add_argument("--batch-size", type=int, default=3)
    options = parser.parse_args()
    real = real_photos(options.photos)
    with workspace(options.cache) as folder:
        if "ratios" in options.parts:
            ratios(folder, shuffled(real, options.cache, round(options.size / 0.9)))
        if "batches" in options.parts:
            count = (options.batches + 1) * options.batch_size
            small_batches(folder, shuffled(real, options.cache, count), options.batches)


if __name__ == "__main__":
    main()
