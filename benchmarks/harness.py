"""What the benchmarks of whole syncs share: collections of photos, and `lhmst` timed as a user runs it."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import threading
import time
import timeit
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from lhmst_platform import Project
from lhmst_platform.demo.scenes import write_collection

LHMST = str(Path(sys.executable).with_name("lhmst"))
VIEWS_A_SCENE = 10
_SCENES_A_FOLDER = 5


class Measured(NamedTuple):
    seconds: float
    peak_bytes: int  # resident, summed over the process and its helpers
    report: dict[str, Any]  # what `lhmst sync --json` printed


def parser_with_parts(description: str | None, parts: list[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    default_cache = Path(tempfile.gettempdir(), "lhmst-benchmark-photos")
    parser.add_argument("--cache", type=Path, default=default_cache, help="keeps simulated photos between benchmarks")
    return parser


def simulated_photos(cache: Path, count: int) -> list[Path]:
    """Views of distinct scenes at 1,024 × 768, scene by scene. A longer list starts with every shorter one."""
    photos: list[Path] = []
    while len(photos) < count:
        first_scene = len(photos) // VIEWS_A_SCENE
        folder = cache.absolute() / f"scenes-{first_scene:05}"
        if not folder.exists():
            write_collection(folder.with_suffix(".draft"), _SCENES_A_FOLDER, VIEWS_A_SCENE, first_scene=first_scene)
            folder.with_suffix(".draft").rename(folder)
        photos += sorted(folder.iterdir(), key=lambda path: path.stem.split("-")[-2:])  # by scene and view
    return photos[:count]


def real_photos(folders: Iterable[Path]) -> list[Path]:
    return sorted(path for folder in folders for path in folder.absolute().rglob("*") if path.is_file())


def fill(folder: Path, photos: Iterable[Path]) -> Path:
    """Make the folder hold links to exactly these photos, leaving alone those that it has."""
    folder.mkdir(exist_ok=True)
    wanted = {folder / "-".join(photo.parts[-4:]): photo for photo in photos}
    present = set(folder.iterdir())
    for link in present - wanted.keys():
        link.unlink()
    for link in wanted.keys() - present:
        link.symlink_to(wanted[link])
    return folder


def new_project(directory: Path, embedder: str = "none") -> Project:
    """With the default settings, but with no embedder unless one is named."""
    directory.mkdir()
    (directory / "lhmst.toml").write_text(f'matching.embedder = "{embedder}"\n')
    return Project(directory)


@contextmanager
def workspace(cache: Path) -> Iterator[Path]:
    """A temporary folder. A small sync with an addition and a removal comes first, so that no timed run compiles."""
    with tempfile.TemporaryDirectory() as name:
        folder, photos = Path(name), simulated_photos(cache, 30)
        project = new_project(folder / "warm-up")
        for chosen in (photos[:25], photos[3:]):
            timed_sync(project, fill(folder / "warm-up-photos", chosen))
        yield folder


def timed_sync(project: Project, photos: Path, **process_options: Any) -> Measured:
    command = [LHMST, "sync", str(photos), "--project", str(project.directory), "--json"]
    start = time.perf_counter()
    with psutil.Popen(command, stdout=subprocess.PIPE, **process_options) as sync, sampling_memory(sync) as samples:
        printed, _ = sync.communicate()
        seconds = time.perf_counter() - start
    if sync.returncode:
        sys.exit(f"lhmst sync failed with exit code {sync.returncode}")
    return Measured(seconds, max(samples, default=0), json.loads(printed))


def stage_seconds_of(project: Project) -> dict[str, float]:
    """Of the last run that published."""
    return json.loads(project.sql("SELECT stage_seconds FROM runs ORDER BY run_id DESC LIMIT 1").rows[0][0])


def median_seconds(work: Callable[[], object], repeats: int = 5) -> float:
    return statistics.median(timeit.repeat(work, number=1, repeat=repeats))


def bytes_in(folder: Path) -> int:
    return sum(path.lstat().st_size for path in folder.rglob("*") if not path.is_dir())


@contextmanager
def sampling_memory(process: psutil.Process) -> Iterator[list[int]]:
    samples: list[int] = []
    ended = threading.Event()

    def sample() -> None:
        while not ended.wait(0.25):
            with suppress(psutil.Error):
                samples.append(sum(member.memory_info().rss for member in [process, *process.children(True)]))

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        yield samples
    finally:
        ended.set()
        sampler.join()
