"""lhmst and its peers on a labelled folder: `python -m benchmarks.side_by_side PHOTOS LABELS`.

Each contestant runs alone, in a process of its own, on all cores. lhmst runs first with nothing compiled.
"""

import argparse
import importlib
import multiprocessing
import os
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil

from benchmarks.harness import bytes_in, real_photos, sampling_memory
from benchmarks.peers.outcome import Outcome
from lhmst_platform.evaluation.labels import match_files, read_labels
from lhmst_platform.evaluation.scores import ALONE, Scores, pairwise

# The module under benchmarks.peers, its further arguments, and what is added to the names that it reports.
CONTESTANTS = {
    "first-run": ("lhmst", (), ", first run"),
    "lhmst": ("lhmst", (), ""),
    "dinov2": ("dinov2", (), ""),
    "lhmst-dinov2": ("lhmst", ("dinov2",), ""),
    "colmap": ("colmap", (), ""),
}


class Result(NamedTuple):
    name: str
    seconds: float
    peak_bytes: int
    disk_bytes: int
    scores: Scores
    true_edges: int
    false_edges: int


def labels_of(photos: Path, labels_file: Path) -> dict[str, str]:
    paths = [path.relative_to(photos.absolute()).as_posix() for path in real_photos([photos])]
    return match_files(read_labels(labels_file), paths).labels


def _compete(module: str, photos: Path, workspace: Path, arguments: tuple[str, ...]) -> dict[str, Outcome]:
    return importlib.import_module(f"benchmarks.peers.{module}").group_photos(photos, workspace, *arguments)


def measure(contestant: str, photos: Path, labels: dict[str, str], workspace: Path) -> Iterator[Result]:
    module, arguments, suffix = CONTESTANTS[contestant]
    workspace.mkdir()
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        process = psutil.Process(pool.submit(os.getpid).result())
        with sampling_memory(process) as samples:
            outcomes = pool.submit(_compete, module, photos, workspace, arguments).result()
    numbers = {label: number for number, label in enumerate(set(labels.values()))} | {"": ALONE}
    truth = np.array([numbers[label] for label in labels.values()])
    for name, outcome in outcomes.items():
        scores = pairwise(truth, np.array([outcome.groups.get(path, ALONE) for path in labels]))
        is_true = [bool(labels[a]) and labels[a] == labels[b] for a, b in outcome.edges if a in labels and b in labels]
        costs = outcome.seconds, max(samples), bytes_in(workspace)
        yield Result(name + suffix, *costs, scores, is_true.count(True), is_true.count(False))


def table(results: list[Result], photos: int) -> Iterator[str]:
    ours = next((result for result in results if result.name == "lhmst"), results[0])
    yield "| | Seconds | Against lhmst | Peak MB | KB a photo | Precision | Recall | F1 | True edges | False edges |"
    yield "| --- |" + " ---: |" * 9
    for result in results:
        costs = f"{result.seconds:.1f} | {result.seconds / ours.seconds:.1f}× | {result.peak_bytes / 1e6:,.0f}"
        scores = " | ".join(f"{score:.3f}" for score in result.scores)
        edges = f"{result.true_edges:,} | {result.false_edges:,}" if result.true_edges else " | "
        yield f"| {result.name} | {costs} | {result.disk_bytes / photos / 1e3:.0f} | {scores} | {edges} |"


def plot(results: list[Result], path: Path) -> None:
    from matplotlib import pyplot

    figure, (times, errors) = pyplot.subplots(1, 2, figsize=(9, 2.8), sharey=True, layout="constrained")
    names = [result.name for result in results]
    colours = ["#d9480f" if name.startswith("lhmst") else "#868e96" for name in names]
    for axes, title, values, form in (
        (times, "Seconds", [result.seconds for result in results], "%.0f"),
        (errors, "1 - pairwise F1", [1 - result.scores.f1 for result in results], "%.2f"),
    ):
        axes.bar_label(axes.barh(names, values, color=colours), fmt=form, padding=3)
        axes.set(title=f"{title} (less is better)", xticks=[], xmargin=0.12)
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    times.invert_yaxis()
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("labels", type=Path)
    parser.add_argument("--only", nargs="+", choices=CONTESTANTS, default=[*CONTESTANTS])
    parser.add_argument("--plot", type=Path, help="a picture file to write")
    parser.add_argument(
        "--keep", type=Path, help="a new folder for what the contestants store; by default it is deleted"
    )
    arguments = parser.parse_args()
    photos = arguments.photos.absolute()
    labels = labels_of(photos, arguments.labels)
    results: list[Result] = []
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        folder.mkdir(exist_ok=True)
        if "first-run" in arguments.only:
            os.environ["NUMBA_CACHE_DIR"] = str(Path(scratch, "compiled"))
        for contestant in filter(arguments.only.__contains__, CONTESTANTS):
            results += measure(contestant, photos, labels, folder / contestant)
            print(f"{contestant}: {results[-1].seconds:.1f} s", flush=True)
    print(*table(results, len(real_photos([photos]))), sep="\n")
    if arguments.plot:
        plot(results, arguments.plot)


if __name__ == "__main__":
    main()
