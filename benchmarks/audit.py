"""How many planted wrong labels the audit finds: `python -m benchmarks.audit PHOTOS LABELS --project DIR`.

Each trial gives 5% of the labelled photos another label, chosen at random. A false alarm is a listed photo whose label
was left alone. The peer lists a photo when most of its nearest neighbours by DINOv2 have one other label, at the number
of neighbours and the majority that give it the fewest errors.
"""

import argparse
from collections import Counter
from itertools import product
from pathlib import Path
from random import Random

import numpy as np

from benchmarks.harness import new_project
from benchmarks.peers.copies import dinov2
from lhmst_platform import Project
from lhmst_platform.evaluation.labels import read_labels

_PLANTED_SHARE = 0.05


def plant(labels: dict[str, str], random: Random) -> dict[str, str]:
    names = sorted(set(labels.values()))
    wrong = random.sample(sorted(labels), round(_PLANTED_SHARE * len(labels)))
    return labels | {path: random.choice([name for name in names if name != labels[path]]) for path in wrong}


def by_neighbours(nearest: np.ndarray, labels: dict[str, str], majority: float) -> dict[str, str]:
    given = list(labels.values())
    commonest = (Counter(given[other] for other in row).most_common(1)[0] for row in nearest)
    rows = zip(labels.items(), commonest, strict=True)
    return {path: top for (path, own), (top, votes) in rows if top != own and votes >= majority * nearest.shape[1]}


def tally(truth: dict[str, str], trials: list[dict[str, str]], listings: list[dict[str, str]]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for given, listed in zip(trials, listings, strict=True):
        planted = {path for path in truth if given[path] != truth[path]}
        counts.update(planted=len(planted), found=len(planted & listed.keys()), false=len(listed.keys() - planted))
        counts.update(mended=sum(listed.get(path) == truth[path] for path in planted))
    return counts


def row(name: str, counts: Counter[str]) -> str:
    shares = counts["found"] / counts["planted"], counts["false"] / (counts["found"] + counts["false"])
    return f"| {name} | {shares[0]:.1%} | {shares[1]:.1%} | {counts['mended'] / counts['found']:.1%} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("labels", type=Path)
    parser.add_argument("--project", type=Path, required=True, help="is made, or brought up to date")
    parser.add_argument("--trials", type=int, default=10)
    parser.add_argument("--vectors", type=Path, help="also run the peer, and keep its vectors in this .npy file")
    arguments = parser.parse_args()
    project = Project(arguments.project) if arguments.project.exists() else new_project(arguments.project)
    project.sync(arguments.photos)
    truth = {path: label for path, label in read_labels(arguments.labels).items() if label}
    trials = [plant(truth, Random(trial)) for trial in range(arguments.trials)]

    print("| | Found | False alarms among those listed | Likely label right |\n| --- | ---: | ---: | ---: |")
    listings = [{one.path: one.likely_label for one in project.audit(given).suspects} for given in trials]
    print(row("lhmst", tally(truth, trials, listings)))
    if arguments.vectors:
        if not arguments.vectors.exists():
            np.save(arguments.vectors, dinov2([arguments.photos / path for path in truth]))
        vectors = np.load(arguments.vectors)
        nearest = np.argsort(-(vectors @ vectors.T - 2 * np.eye(len(vectors))), axis=1)
        tallies = [
            tally(truth, trials, [by_neighbours(nearest[:, :count], given, majority) for given in trials])
            for count, majority in product((3, 5, 10, 20), (0.5, 0.7, 0.9))
        ]
        print(row("DINOv2, nearest neighbours", min(tallies, key=lambda counts: counts["false"] - counts["found"])))


if __name__ == "__main__":
    main()
