"""Choosing the weights while one kind of set is left out: `python -m benchmarks.thresholds SETS PROJECTS`.

PROJECTS is the folder that `benchmarks.quality --keep` filled. Each search starts from weights that are a quarter off
at random, and sees only the other kinds. The cues, and which pairs are examined, stay as they are.
"""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.quality import SETS, UNRELATED, figures, print_header, print_row, synced
from lhmst_platform import Project
from lhmst_platform.clusters.inputs import ClusterInputs, Neighbours
from lhmst_platform.clusters.object_links import EMBEDDING, GEOMETRY, Links
from lhmst_platform.clusters.object_merging import Grouped, MergeWeights, find_objects
from lhmst_platform.clusters.objects import Objects
from lhmst_platform.evaluation.scores import ALONE
from lhmst_platform.matching.link_table import FAINTEST_ODDS, aligned_pairs
from lhmst_platform.matching.links import CONTEXT_WEIGHTS, AlignedPairs, Cosines, link_odds, near_copies
from lhmst_platform.matching.verdict_cache import VerdictCache
from lhmst_platform.numerics.arrays import distinct
from lhmst_platform.storage.arrays import column
from lhmst_platform.storage.tables import EDGES, REFUSED_PAIRS
from lhmst_platform.vision.odds import CUE_WEIGHTS

KINDS = {
    "buildings": ("landmarks", "streets", "hard-pairs"),
    "print": ("covers", "books"),
    "solid things": ("objects", "things"),
    "scenes": ("trips", "surveys"),
}
DEFAULTS = CUE_WEIGHTS, CONTEXT_WEIGHTS, MergeWeights(**Objects.Options().model_dump())
WEIGHTS = np.concatenate(DEFAULTS)
_SPREAD = 0.25  # of the logarithms of the weights
_GENERATIONS, _POPULATION = 25, 24


class Replay(NamedTuple):
    """What a synced project's objects are made from."""

    pairs: AlignedPairs
    cosines: Cosines | None
    alike: Neighbours
    unaligned: Links
    nodes: int

    @classmethod
    def of(cls, directory: Path) -> "Replay":
        with Project(directory).open_run() as run:
            inputs = ClusterInputs(run)
            verdicts, alike, links = VerdictCache(run, inputs.image_ids), inputs.neighbours("embedding"), inputs.links
            tables = run.store.read(EDGES), run.store.read(REFUSED_PAIRS)
            examined = [verdicts.numbers(column(rows, "image_a"), column(rows, "image_b")) for rows in tables]
            numbers = distinct(np.concatenate(examined))
            outcomes = verdicts.examine(numbers, None)
            numbers = numbers[outcomes.is_edge | outcomes.is_weak]
            cosines = Cosines(verdicts.cosines(numbers), *alike) if len(alike.node) else None
            pairs = aligned_pairs(verdicts, numbers, inputs.graph.sizes)
        return cls(pairs, cosines, alike, links.where(links.kind == EMBEDDING), len(inputs.image_ids))

    def grouped(self, values: np.ndarray) -> tuple[Links, Grouped]:
        parts = np.split(values, np.cumsum([len(weights) for weights in DEFAULTS[:-1]]))
        cue, context, merge = (type(weights)(*part) for weights, part in zip(DEFAULTS, parts, strict=True))
        pairs, odds = self.pairs, link_odds(self.nodes, self.pairs, self.cosines, cue, context)
        cosine = self.cosines.of_pairs if self.cosines else np.zeros(len(odds))
        kind, cues = np.full(len(odds), GEOMETRY), pairs.cues
        aligned = Links(pairs.a, pairs.b, kind, odds, cues.inliers, cues.agreement, cosine, near_copies(pairs))
        links = Links(*map(np.append, aligned.where(odds > FAINTEST_ODDS), self.unaligned))
        return links, find_objects(self.nodes, links, self.alike, np.empty((0, 2), np.int64), merge)


def search(merit: Callable[[np.ndarray], float], start: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """An evolution strategy on the logarithms. It gives the centre of a good region, and not its luckiest point."""
    centre, shares = np.zeros(len(start)), np.log(_POPULATION / 3 + 0.5) - np.log(np.arange(1, _POPULATION // 3 + 1))
    for generation in range(_GENERATIONS):
        steps = rng.normal(0, _SPREAD * (0.7 - 0.4 * generation / _GENERATIONS), (_POPULATION // 2, len(start)))
        tried = centre + np.vstack([steps, -steps])
        ranked = np.argsort([-merit(start * np.exp(point)) for point in tried])
        centre = shares @ tried[ranked[: len(shares)]] / shares.sum()
    return start * np.exp(centre)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", type=Path)
    parser.add_argument("projects", type=Path)
    arguments = parser.parse_args()
    truths = {name: synced(arguments.sets, [name], "none", arguments.projects / name).truth for name in SETS}
    replays = {name: Replay.of(arguments.projects / name) for name in SETS}

    def scored(name: str, values: np.ndarray) -> tuple[float, float]:
        labels = replays[name].grouped(values)[1].labels
        found = np.where(np.bincount(labels)[labels] > 1, labels, ALONE)
        return figures(name, truths[name], found, np.ones(len(found), bool))

    def merit(names: list[str], values: np.ndarray) -> float:
        """F1, and precision again, since a false merge costs more than a missed photo."""
        scores = [scored(name, values) for name in names]
        return sum(f1 + min(precision, 0.95) for f1, precision in scores) - 3 * scored(UNRELATED, values)[0]

    rng, held_out, grouped = np.random.default_rng(0), {}, []
    for left_out in KINDS.values():
        seen = [name for name in SETS[:-1] if name not in left_out]
        start = WEIGHTS * np.exp(rng.normal(0, _SPREAD, len(WEIGHTS)))
        chosen = search(lambda values, seen=seen: merit(seen, values), start, rng)
        held_out |= {name: scored(name, chosen) for name in left_out}
        grouped.append(scored(UNRELATED, chosen)[0])
    print_header()
    print_row("its kind left out", [*(held_out[name][0] for name in SETS[:-1]), float(np.mean(grouped))])
    print_row("its precision", [*(held_out[name][1] for name in SETS[:-1]), float("nan")])


if __name__ == "__main__":
    main()
