"""The fixed costs of the command line: `python -m benchmarks.interfaces [--photos FOLDER]`.

start-up: the light commands, on a synced project.
compilation: a first sync with an empty cache of kernels, less the same sync with a full one, beside the time that the
second spent on extraction.
"""

import os
import subprocess
from functools import partial
from pathlib import Path

from benchmarks.harness import (
    LHMST,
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


def main() -> None:
    parser = parser_with_parts(__doc__, ["start-up", "compilation"])
    parser.add_argument("--photos", type=Path, help="a folder to take the photos from; by default they are simulated")
    parser.add_argument("--size", type=int, default=400)
    options = parser.parse_args()
    photos = real_photos([options.photos]) if options.photos else simulated_photos(options.cache, options.size)
    photos = photos[: options.size]
    with workspace(options.cache) as folder:
        root, project = fill(folder / "photos", photos), new_project(folder / "project")
        environment = os.environ | {"LHMST_PROJECT": str(project.directory)}
        if "compilation" in options.parts:
            environment["NUMBA_CACHE_DIR"] = str(folder / "kernels")
            cold = timed_sync(new_project(folder / "cold"), root, env=environment)
        warm = timed_sync(project, root, env=environment)
        if "compilation" in options.parts:
            extraction = stage_seconds_of(project)["features"]
            compilation = cold.seconds - warm.seconds
            print(
                f"Compilation: {compilation:.1f} s, against {extraction:.1f} s to extract {len(photos)} photos, "
                f"{compilation / extraction:.2f} times"
            )
        if "start-up" in options.parts:
            for arguments in (["--help"], ["status"], ["sql", "SELECT count(*) FROM files"], ["sync"]):
                command = partial(subprocess.run, [LHMST, *arguments], env=environment, capture_output=True, check=True)
                print(f"lhmst {arguments[0]}: {median_seconds(command):.2f} s")


if __name__ == "__main__":
    main()
