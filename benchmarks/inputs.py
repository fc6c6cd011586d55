"""What reading photos costs: `python -m benchmarks.inputs [--photos FOLDER]`.

It times a scan of unchanged files, and a 24-megapixel JPEG beside the same picture at 1,024 px. The large JPEG is a
patchwork of photos at their own resolution, so that it holds real detail. Times are processor time.
"""

import argparse
import os
import resource
import tempfile
from collections.abc import Callable
from functools import partial
from itertools import cycle, product
from pathlib import Path

from PIL import Image, ImageOps

from lhmst_platform import Project
from lhmst_platform.collection.roots import file_id_of, image_id_of
from lhmst_platform.collection.stage import record_batch
from lhmst_platform.demo.scenes import write_collection
from lhmst_platform.execution.helpers import close_helpers
from lhmst_platform.execution.run import Run
from lhmst_platform.features.extraction import Extractor
from lhmst_platform.features.project_vocabulary import load_vocabulary
from lhmst_platform.numerics.threads import limit_library_threads

_CALLS = 50


def milliseconds(work: Callable[[], object]) -> float:
    """A helper process reports its time only when it ends, so a run of one call takes its start out again."""

    def spent_on(calls: int) -> float:
        close_helpers()
        start = sum(os.times()[:4])
        for _ in range(calls):
            work()
        close_helpers()
        return sum(os.times()[:4]) - start

    work()
    return 1000 * (spent_on(_CALLS + 1) - spent_on(1)) / _CALLS


def time_scan(run: Run, root: Path, files: int) -> None:
    for number in range(files):
        path = root / f"album-{number // 250}" / f"IMG_{number:06}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"\xff\xd8\xff%d" % number)
    record_batch(run, str(root))
    print(f"Scan of {files:,} unchanged files: {milliseconds(partial(record_batch, run, str(root))):.0f} ms")


def patchwork(photos: list[Path]) -> Image.Image:
    picture = Image.new("RGB", (6000, 4000))
    for corner, path in zip(product(range(0, 6000, 750), range(0, 4000, 500)), cycle(photos)):
        with Image.open(path) as photo:
            picture.paste(ImageOps.fit(photo, (750, 500)), corner)
    return picture


def time_photo(extractor: Extractor, path: Path) -> float:
    def identify() -> int:
        with path.open("rb") as file:
            file_id_of(file)
            return image_id_of(file)

    decode = partial(extractor.decode, str(path.parent), os.fsencode(path.name), identify())
    image = decode()
    costs = {
        "identify": milliseconds(identify),
        "decode": milliseconds(decode),
        "features": milliseconds(partial(extractor.features, image)),
    }
    shown = ", ".join(f"{name} {cost:.1f} ms" for name, cost in costs.items())
    sizes = f"{path.stat().st_size / 1e3:,.0f} KB, thumbnail {len(image.thumbnail) / 1e3:.0f} KB"
    print(f"{image.width:,} px ({sizes}): {shown}")
    return sum(costs.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=Path, help="a folder of JPEG files; without it, simulated photos")
    parser.add_argument("--files", type=int, default=5000, help="how many files to scan")
    parser.add_argument("--quality", type=int, default=90, help="of both JPEG files")
    arguments = parser.parse_args()
    # As in a sync. The libraries' idle threads would spin, and count as processor time.
    with tempfile.TemporaryDirectory() as name, limit_library_threads():
        scratch = Path(name)
        photos = arguments.photos.rglob("*.jpg") if arguments.photos else write_collection(scratch / "scenes", 16, 4)
        picture = patchwork(sorted(photos))
        picture.save(scratch / "large.jpg", quality=arguments.quality)
        picture.resize((1024, 683)).save(scratch / "small.jpg", quality=arguments.quality)
        project = Project(scratch / "project")
        project.create()
        with project.open_run() as run:
            time_scan(run, scratch / "files", arguments.files)
            extractor = Extractor(run.settings.features, load_vocabulary(run))
        small, large = (time_photo(extractor, scratch / f"{size}.jpg") for size in ("small", "large"))
    print(f"The large JPEG costs {large / small:.2f} times the small one, up to its features.")
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")


if __name__ == "__main__":
    main()
