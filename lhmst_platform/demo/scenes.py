"""Collections of simulated photos. A photo depends on its seed, scene and view alone, whatever else is written."""

import csv
import os
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from pathlib import Path
from random import Random

from PIL import ExifTags, Image

from lhmst_platform.demo.camera import Photo, photograph
from lhmst_platform.demo.murals import MURALS
from lhmst_platform.demo.overlays import overlaid
from lhmst_platform.demo.wall import paint_wall


class Scene:
    """One wall with its mural, which matches no other scene."""

    def __init__(self, number: int, seed: int = 0, size: tuple[int, int] = (1024, 768)) -> None:
        mural = list(MURALS)[number % len(MURALS)]
        self.label, self.size = f"{mural}-{seed}-{number:04}", size
        random = Random(self.label)
        self.wall = paint_wall(mural, max(size) / 1024, random)
        self._first_station = random.randrange(1000)

    def view(self, number: int) -> Photo:
        return photograph(self.wall, self.size, self._first_station + number, Random(f"{self.label} view {number}"))

    def write(self, directory: Path, views: Iterable[int], overlay: str | None = None) -> dict[Path, str]:
        """Save the views as JPEG files, with one of `OVERLAYS` if it is named, and give each file's label."""
        directory.mkdir(parents=True, exist_ok=True)
        labels = {}
        for number in views:
            image, path = Image.fromarray(self.view(number).pixels), directory / f"{self.label}-{number:02}.jpg"
            (overlaid(image, overlay) if overlay else image).save(path, quality=85, exif=self._exif(number))
            labels[path] = self.label
        return labels

    def _exif(self, view: int) -> bytes:
        """Some time in 2024, and for each scene a place within a few kilometres of 45° N, 5° E."""
        exif, place = Image.Exif(), Random(self.label)
        taken_at = datetime(2024, 1, 1) + timedelta(days=Random(f"{self.label} time {view}").uniform(0, 366))
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = f"{taken_at:%Y:%m:%d %H:%M:%S}"
        position = ["N", (45, 0, place.uniform(0, 60)), "E", (5, 0, place.uniform(0, 60))]
        exif.get_ifd(ExifTags.IFD.GPSInfo).update(enumerate(position, start=ExifTags.GPS.GPSLatitudeRef))
        return exif.tobytes()


def write_collection(
    directory: Path,
    scenes: int,
    views: int,
    seed: int = 0,
    size: tuple[int, int] = (1024, 768),
    first_scene: int = 0,
    overlay: str | None = None,
) -> dict[Path, str]:
    """Write `views` photos of each of `scenes` scenes, on all cores, and give each file's label, scene by scene."""

    def write_scene(number: int) -> dict[Path, str]:
        return Scene(number, seed, size).write(directory, range(views), overlay)

    with ThreadPoolExecutor(os.cpu_count()) as threads:
        written = threads.map(write_scene, range(first_scene, first_scene + scenes))
        return {path: label for labels in written for path, label in labels.items()}


def write_labels(csv_path: Path, labels: Mapping[Path, str], photos: Path) -> None:
    """The file that `lhmst evaluate --labels` reads, for a project whose root is `photos`."""
    with csv_path.open("w", encoding="utf-8", newline="") as file:
        rows = [(path.relative_to(photos).as_posix(), label) for path, label in labels.items()]
        csv.writer(file).writerows([("file", "label"), *rows])
