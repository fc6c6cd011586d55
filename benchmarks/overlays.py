"""Quality with a simulated overlay on real photos: `python -m benchmarks.overlays PHOTOS LABELS`."""

import argparse
import random
import shutil
import tempfile
from pathlib import Path

from PIL import Image, ImageOps

from benchmarks.side_by_side import labels_of, measure
from lhmst_platform.demo.overlays import OVERLAYS, overlaid


def stamp(photos: Path, paths: list[str], overlay: str, share: float, folder: Path) -> Path:
    """A copy of the photos, of which a random share gets the overlay."""
    chosen = set(random.Random(0).sample(sorted(paths), round(share * len(paths))))
    for path in paths:
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        if path in chosen:
            with Image.open(photos / path) as photo:
                overlaid(ImageOps.exif_transpose(photo), overlay).save(folder / path, "JPEG", quality=90)
        else:
            shutil.copyfile(photos / path, folder / path)
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("labels", type=Path)
    parser.add_argument("--shares", type=float, nargs="+", default=[1.0])
    arguments = parser.parse_args()
    labels = labels_of(arguments.photos, arguments.labels)
    for overlay in OVERLAYS:
        for share in arguments.shares:
            with tempfile.TemporaryDirectory() as name:
                photos = stamp(arguments.photos, list(labels), overlay, share, Path(name, "photos"))
                (result,) = measure("lhmst", photos, labels, Path(name, "work"))
            scores = " / ".join(f"{score:.2f}" for score in result.scores)
            print(f"{overlay} on {share:.0%}: {scores}; edges: {result.true_edges:,} true, {result.false_edges} false")


if __name__ == "__main__":
    main()
