"""How a first sync scales with photos and with cores: `python -m benchmarks.scaling [--photos FOLDER]`.

sizes: simulated collections of each size, and in each the cost of `find` beside that of extracting the same photo.
cores: the same photos with the process bound to one core and to two (Linux only).
"""

import os
import statistics
from functools import partial
from pathlib import Path

from benchmarks.harness import (
    VIEWS_A_SCENE,
    bytes_in,
    fill,
    median_seconds,
    new_project,
    parser_with_parts,
    real_photos,
    simulated_photos,
    stage_seconds_of,
    timed_sync,
    workspace,
)
from lhmst_platform import Project
from lhmst_platform.demo.scenes import Scene
from lhmst_platform.features.extraction import Extractor
from lhmst_platform.features.project_vocabulary import load_vocabulary


def print_find(project: Project, new_views: list[Path]) -> None:
    with project.open_run() as run:
        extractor = Extractor(run.settings.features, load_vocabulary(run))

    def extract(photo: Path) -> None:
        extractor.features(extractor.decode(str(photo.parent), os.fsencode(photo.name), None))

    first = median_seconds(partial(project.find, new_views[0]), repeats=1)
    found = sum(project.find(photo).object_id is not None for photo in new_views)
    find, extraction = (
        statistics.median(median_seconds(partial(work, photo), repeats=3) for photo in new_views)
        for work in (project.find, extract)
    )
    print(
        f"  find: {1000 * find:.0f} ms against {1000 * extraction:.0f} ms to extract, {find / extraction:.2f} times; "
        f"the first call {first:.1f} s; an object for {found} of {len(new_views)} new views"
    )


def sizes(folder: Path, cache: Path, counts: list[int]) -> None:
    scenes = range(min(10, min(counts) // VIEWS_A_SCENE))
    new_views = [path for scene in scenes for path in Scene(scene).write(folder / "new", [VIEWS_A_SCENE])]
    first_rate = None
    for count in counts:
        project = new_project(folder / f"project-{count}")
        sync = timed_sync(project, fill(folder / "photos", simulated_photos(cache, count)))
        rate = sync.seconds / count
        first_rate = first_rate or rate
        contents = sync.report["contents"]
        print(
            f"{count:,} photos: {sync.seconds:.1f} s, {1000 * rate:.1f} ms a photo ({rate / first_rate:.2f} times the "
            f"first), peak {sync.peak_bytes / 1e9:.2f} GB, {bytes_in(project.directory) / count / 1000:.0f} KB a photo,"
            f" {contents['edges']:,} edges, {contents['objects']:,} objects"
        )
        stage_seconds = stage_seconds_of(project)
        stage_seconds["start-up and publishing"] = sync.seconds - sum(stage_seconds.values())
        print("  " + ", ".join(f"{stage} {seconds:.1f} s" for stage, seconds in stage_seconds.items()))
        print_find(project, new_views)


def cores(folder: Path, photos: list[Path]) -> None:
    root, usable = fill(folder / "core-photos", photos), sorted(os.sched_getaffinity(0))
    one, two = (
        timed_sync(
            new_project(folder / f"cores-{count}"), root, preexec_fn=partial(os.sched_setaffinity, 0, usable[:count])
        ).seconds
        for count in (1, 2)
    )
    print(f"{len(photos):,} photos: {one:.1f} s on one core, {two:.1f} s on two, {one / two:.2f} times")


def main() -> None:
    parser = parser_with_parts(__doc__, ["sizes", "cores"])
    parser.add_argument("--sizes", type=int, nargs="+", default=[2000, 20000])
    parser.add_argument("--photos", type=Path, help="for cores; by default, half as many simulated as the first size")
    options = parser.parse_args()
    with workspace(options.cache) as folder:
        if "sizes" in options.parts:
            sizes(folder, options.cache, options.sizes)
        if "cores" in options.parts and options.photos:
            cores(folder, real_photos([options.photos]))
        elif "cores" in options.parts:
            cores(folder, simulated_photos(options.cache, options.sizes[0] // 2))


if __name__ == "__main__":
    main()
