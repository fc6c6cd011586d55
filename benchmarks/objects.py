"""The quality of `objects` on labelled projects: on each half of the labels, and on thinned-out collections.

Each project must be synced, and its labels must cover every photo. The options are also searched on the first half
alone, to show what such a choice is worth on the second.
"""

import argparse
import itertools
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lhmst_platform import Project
from lhmst_platform.clusters.inputs import ClusterInputs
from lhmst_platform.clusters.object_links import gather_links
from lhmst_platform.clusters.object_merging import Thresholds, find_objects
from lhmst_platform.clusters.objects import Objects
from lhmst_platform.evaluation.labels import match_files, read_labels
from lhmst_platform.evaluation.scores import ALONE, Scores, pairwise
from lhmst_platform.storage.tables import FILES

DEFAULTS = Thresholds(**Objects.Options().model_dump())
GRID = {
    "min_support": [1.5, 2.0, 3.0],
    "separation": [0.05, 0.15, 0.3],
    "lone_cosine": [0.4, 0.5, 0.6],
    "group_cosine": [0.6, 0.7, 0.8],
}
THINNINGS = 4


class Labelled(NamedTuple):
    name: str
    inputs: ClusterInputs
    truth: np.ndarray  # a number for each node's label
    half: np.ndarray  # 0 or 1: labels alternate in alphabetical order, and unrelated photos by id

    def scores(self, thresholds: Thresholds, present: np.ndarray | None = None) -> list[Scores]:
        """On the first half, the second, and all. Only the `present` nodes are clustered."""
        inputs, nodes = self.inputs, len(self.truth)
        present = np.ones(nodes, bool) if present is None else present
        weaker = inputs.neighbours("geometry"), inputs.neighbours("embedding")
        links = gather_links(inputs.graph, *weaker, thresholds.lone_cosine)
        found = find_objects(nodes, links.where(present[links.a] & present[links.b]), inputs.unlinked, thresholds)
        truth, found, half = self.truth[present], found[present], self.half[present]
        return [_pairwise_of(part, truth, found) for part in (half == 0, half == 1, half >= 0)]


def _pairwise_of(part: np.ndarray, truth: np.ndarray, found: np.ndarray) -> Scores:
    """Precision is over the whole objects that hold the part's photos, or merges with other photos would go unseen."""
    touched = np.isin(found, found[part])
    precision, recall = pairwise(truth[touched], found[touched]).precision, pairwise(truth[part], found[part]).recall
    return Scores(precision, recall, 2 * precision * recall / (precision + recall))


def load(directory: Path, labels_csv: Path) -> Labelled:
    with Project(directory).open_run() as run:
        inputs = ClusterInputs(run)
        image_of = {row["path"]: row["image_id"] for row in run.store.read(FILES).to_pylist()}
    labels = {image_of[path]: label for path, label in match_files(read_labels(labels_csv), image_of).labels.items()}
    names = np.array([labels[image_id] for image_id in inputs.image_ids.tolist()])
    truth = np.where(names == "", ALONE, np.unique(names, return_inverse=True)[1])
    return Labelled(str(directory), inputs, truth, np.where(truth == ALONE, np.arange(len(truth)), truth) % 2)


def report(collections: list[Labelled], thresholds: Thresholds) -> None:
    print(f"{thresholds}\nprecision / recall / F1: first half, second half, all, 70% of the labelled photos, 40%")
    for collection in collections:
        cells = [np.array(scores) for scores in collection.scores(thresholds)]
        draws = np.random.default_rng(0).random((THINNINGS, len(collection.truth)))
        for share in (0.7, 0.4):
            kept = (draws < share) | (collection.truth == ALONE)
            cells.append(np.mean([collection.scores(thresholds, present)[-1] for present in kept], axis=0))
        print(*("{:.3f} / {:.3f} / {:.3f}".format(*cell) for cell in cells), collection.name, sep=" | ")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--set", nargs=2, type=Path, action="append", required=True, metavar=("PROJECT", "LABELS"))
    collections = [load(*paths) for paths in parser.parse_args().set]
    report(collections, DEFAULTS)
    grid = [DEFAULTS._replace(**dict(zip(GRID, values, strict=True))) for values in itertools.product(*GRID.values())]
    print("\nThe best mean F1 on the first half:")
    report(collections, max(grid, key=lambda tried: sum(each.scores(tried)[0].f1 for each in collections)))


if __name__ == "__main__":
    main()
