"""The quality of the objects on every labelled set, beside the peers: `python -m benchmarks.quality SETS`.

SETS holds a folder for each set, with `photos/` and `labels.csv`. All are synced with the default settings.
"""

import argparse
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.harness import new_project
from benchmarks.side_by_side import labels_of
from lhmst_platform import Project
from lhmst_platform.evaluation.scores import ALONE, pairwise

UNRELATED = "unrelated"  # its figure is the share of photos that are put in an object, where less is better
SETS = ("landmarks", "objects", "covers", "books", "things", "streets", "trips", "hard-pairs", "surveys", UNRELATED)

# Pairwise F1 in the order of SETS. The tests fail when a set falls TOLERANCE below its figure.
RECORDED = {
    "none": (0.91, 0.98, 0.99, 0.96, 0.82, 0.81, 0.84, 0.28, 0.94, 0.01),
    "dinov2": (0.97, 1.00, 0.99, 0.97, 0.81, 0.78, 0.92, 0.48, 1.00, 0.01),
}
TOLERANCE = 0.02
# Measured once, as docs/benchmarks.md describes. `python -m benchmarks.side_by_side` runs them on a set.
PEERS = {
    "COLMAP": (0.29, 0.95, 0.03, 0.02, 0.30, 0.52, 0.86, 0.00, 1.00, 0.31),
    "DINOv2, clusters of 2+": (0.84, 0.98, 0.03, 0.03, 0.71, 0.57, 0.84, 0.64, 1.00, 1.00),
    "DINOv2, clusters of 5+": (0.95, 0.17, 0.01, 0.00, 0.61, 0.03, 0.23, 0.11, 1.00, 0.97),
}
_CONFIDENCE_BANDS = 0.0, 0.8, 0.9, 0.95, 0.98, 1.0


class Photos(NamedTuple):
    """A value for each photo. Labels and objects are numbers, or ALONE."""

    set_name: np.ndarray
    image_id: np.ndarray
    truth: np.ndarray
    found: np.ndarray
    confidence: np.ndarray

    def figure(self, name: str) -> float:
        return figures(name, self.truth, self.found, self.set_name == name)[0]

    def precision(self, name: str) -> float:
        return figures(name, self.truth, self.found, self.set_name == name)[1]

    def is_rightly_placed(self) -> np.ndarray:
        """Whether at least half of the other members of a photo's object have its label."""
        same = (self.truth[:, None] == self.truth) & (self.truth != ALONE)
        mates = (self.found[:, None] == self.found) & ~np.eye(len(self.found), dtype=bool)
        return 2 * (same & mates).sum(axis=1) >= mates.sum(axis=1)


def figures(name: str, truth: np.ndarray, found: np.ndarray, own: np.ndarray) -> tuple[float, float]:
    """A set's figure and precision. Each pair of one of its photos with another set's counts as a false one."""
    if name == UNRELATED:
        return float(np.mean(found[own] != ALONE)), 1.0
    precision, recall, _ = pairwise(truth[own], found[own])
    inside, outside = (np.bincount(found[part & (found != ALONE)], minlength=found.max() + 1) for part in (own, ~own))
    within = inside @ (inside - 1) / 2
    precision *= within / max(within + inside @ outside, 1)
    return 2 * precision * recall / max(precision + recall, 1e-9), precision


def synced(sets: Path, names: list[str], embedder: str, directory: Path) -> Photos:
    """The sets in one project, which is made unless it is there."""
    project = Project(directory) if directory.exists() else new_project(directory, embedder)
    roots = {str((sets / name / "photos").resolve()): name for name in names}
    project.sync(list(roots))
    labels = {root: labels_of(Path(root), Path(root).with_name("labels.csv")) for root in roots}
    rows = project.sql(
        "SELECT root, path, image_id, coalesce(object_id, -1), coalesce(confidence, 0) "
        "FROM files LEFT JOIN object_members USING (image_id) ORDER BY image_id"
    ).rows
    texts = np.array([labels[root][path] and f"{root}/{labels[root][path]}" for root, path, *_ in rows])
    truth = np.where(texts == "", ALONE, np.unique(texts, return_inverse=True)[1])
    _, _, image_ids, found, confidence = map(np.array, zip(*rows, strict=True))
    return Photos(np.array([roots[row[0]] for row in rows]), image_ids, truth, found, confidence)


def print_row(title: str, values: list[float] | tuple[float, ...]) -> None:
    *scored, grouped = values
    cells = [f"{value:.2f}" for value in (*scored, np.mean(scored), min(scored))]
    print(f"| {title} | {' | '.join(cells)} | {'' if np.isnan(grouped) else f'{grouped:.1%}'} |", flush=True)


def print_header() -> None:
    print(f"| | {' | '.join(SETS[:-1])} | Mean | Worst | {UNRELATED} |\n| --- |" + " ---: |" * (len(SETS) + 2))


def print_calibration(apart: list[Photos]) -> None:
    confidence = np.concatenate([photos.confidence[photos.found != ALONE] for photos in apart])
    is_right = np.concatenate([photos.is_rightly_placed()[photos.found != ALONE] for photos in apart])
    bands = np.digitize(confidence, _CONFIDENCE_BANDS[1:-1])
    print("\n| Confidence | Members | Mean | Rightly placed |\n| --- | ---: | ---: | ---: |")
    for band in np.unique(bands):
        chosen, (low, high) = bands == band, _CONFIDENCE_BANDS[band : band + 2]
        print(
            f"| {low} to {high} | {chosen.sum():,} | {confidence[chosen].mean():.3f} | {is_right[chosen].mean():.3f} |"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", type=Path)
    parser.add_argument("--embedder", default="none", help="the name of an installed one")
    parser.add_argument("--together", action="store_true", help="also sync all the sets as one collection")
    parser.add_argument("--keep", type=Path, help="a folder for the projects; by default they are deleted")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        folder.mkdir(exist_ok=True)
        apart = {name: synced(arguments.sets, [name], arguments.embedder, folder / name) for name in SETS}
        print_header()
        print_row("lhmst", [photos.figure(name) for name, photos in apart.items()])
        print_row("its precision", [*(apart[name].precision(name) for name in SETS[:-1]), float("nan")])
        if arguments.together:
            together = synced(arguments.sets, list(SETS), arguments.embedder, folder / "together")
            print_row("all in one project", [together.figure(name) for name in SETS])
        for peer, values in PEERS.items():
            print_row(peer, values)
        print_calibration(list(apart.values()))


if __name__ == "__main__":
    main()
