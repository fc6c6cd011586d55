"""Duplicates beside pHash and DINOv2: `python -m benchmarks.duplicates FOLDER... --work FOLDER`.

Some of the photos are copied under ten edits each. A pair is true if both come from one photo. Each peer gets the
threshold that suits it best, and the better of judging pairs one by one and joining them into groups.
"""

import argparse
from collections import Counter
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from benchmarks.edits import EDITS, write_copies
from benchmarks.harness import new_project, real_photos, stage_seconds_of
from benchmarks.peers import copies
from lhmst_platform import Project

_PAIRS_CONSIDERED = 20  # times the number of true pairs: a threshold that accepts more is never the best
_THRESHOLDS = 400


class Score(NamedTuple):
    found: int
    false: int
    missed: int

    def errors(self) -> int:
        return self.false + self.missed

    def row(self, name: str) -> str:
        recall, precision = self.found / (self.found + self.missed), self.found / max(1, self.found + self.false)
        return f"| {name} | {recall:.3f} | {precision:.3f} | {self.missed:,} | {self.false:,} |"


def make_collection(photos: list[Path], folder: Path, originals: int, seed: int) -> list[Path]:
    if not folder.exists():
        draft = folder.with_suffix(".draft")
        draft.mkdir(parents=True)
        for photo in photos:
            (draft / photo.name).symlink_to(photo)
        for photo in Random(seed).sample(photos, originals):
            write_copies(photo, draft, seed)
        draft.rename(folder)
    return sorted(folder.iterdir())


def pairs_within(*labellings: np.ndarray) -> int:
    return sum(size * (size - 1) // 2 for size in Counter(zip(*labellings, strict=True)).values())


def score_groups(groups: np.ndarray, truth: np.ndarray) -> Score:
    found = pairs_within(groups, truth)
    return Score(found, pairs_within(groups) - found, pairs_within(truth) - found)


def best_score(vectors: np.ndarray, truth: np.ndarray) -> Score:
    a, b = np.triu_indices(len(vectors), 1)
    similarity, true_pairs = (vectors @ vectors.T)[a, b], pairs_within(truth)
    order = np.argsort(-similarity)[: _PAIRS_CONSIDERED * true_pairs]
    a, b, similarity = a[order], b[order], similarity[order]
    scores = []
    for threshold in np.unique(similarity[np.geomspace(true_pairs / 20, len(order) - 1, _THRESHOLDS).astype(int)]):
        kept = similarity >= threshold
        found = int((truth[a[kept]] == truth[b[kept]]).sum())
        scores.append(Score(found, int(kept.sum()) - found, true_pairs - found))
        links = coo_array((np.ones(kept.sum()), (a[kept], b[kept])), shape=(len(truth),) * 2)
        scores.append(score_groups(connected_components(links, directed=False)[1], truth))
    return min(scores, key=Score.errors)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, help="of photos with distinct names, none a copy of another")
    parser.add_argument("--work", type=Path, required=True, help="keeps the copies, the project and the peers' vectors")
    parser.add_argument("--originals", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--contestants", nargs="+", default=["lhmst", "phash", "dinov2"])
    arguments = parser.parse_args()
    work = arguments.work
    paths = make_collection(real_photos(arguments.folders), work / "photos", arguments.originals, arguments.seed)
    sources = [path.name.split(".")[0] for path in paths]
    truth = np.unique(sources, return_inverse=True)[1]

    print("| | Recall | Precision | Missed pairs | False pairs |\n| --- | ---: | ---: | ---: | ---: |")
    for name in ("phash", "dinov2"):
        if name in arguments.contestants:
            if not (kept := work / f"{name}.npy").exists():
                np.save(kept, getattr(copies, name)(paths))
            print(best_score(np.load(kept), truth).row(name), flush=True)
    if "lhmst" in arguments.contestants:
        project = Project(work / "project") if (work / "project").exists() else new_project(work / "project")
        project.sync(work / "photos")
        group_of = dict(project.sql("SELECT path, group_id FROM duplicate_files").rows)
        print(score_groups(np.array([group_of.get(path.name, path.name) for path in paths]), truth).row("lhmst"))
        edited = {path.name.split(".")[0] for path in paths if len(path.suffixes) > 1}
        for edit in (edit.__name__ for edit in EDITS):
            found = sum(group_of.get(f"{name}.{edit}.jpg", 0) == group_of.get(f"{name}.jpg") for name in edited)
            print(f"{edit}: {found} of {len(edited)} are with their original")
        best = {path for (path,) in project.sql("SELECT path FROM duplicate_files WHERE is_best").rows}
        print(f"The original is the best copy for {sum(f'{name}.jpg' in best for name in edited)} of {len(edited)}.")
        print("Seconds:", stage_seconds_of(project))


if __name__ == "__main__":
    main()
