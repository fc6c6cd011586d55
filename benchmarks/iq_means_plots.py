"""The three plots of the IQ-means paper. Where they show times, those are CPU times on one thread."""

import time
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

from benchmarks.iq_means_methods import OURS, by_faiss, by_superkmeans, measure

_METHODS = {
    "faiss": by_faiss,
    "SuperKMeans, hierarchical": partial(by_superkmeans, n_threads=1),
    **{name: partial(method, n_jobs=1) for name, method in OURS.items()},
}
_STEPS = [0.25, 0.5, 1, 2]
_SCORED = 25_000


def plot_all(vectors: np.ndarray, count: int, clusters: int, folder: Path) -> None:
    """Around `count` vectors and `clusters` clusters. There must be twice as many vectors."""
    folder.mkdir(parents=True, exist_ok=True)
    against_k = {int(2 * step * clusters): (vectors[:count], int(2 * step * clusters)) for step in _STEPS}
    against_n = {int(step * count): (vectors[: int(step * count)], clusters) for step in _STEPS}
    with threadpool_limits(1):
        _compare(against_k, f"clusters k, of {count:,} vectors").savefig(folder / "iq-means-k.png")
        _compare(against_n, f"vectors n, in {clusters:,} clusters").savefig(folder / "iq-means-n.png")


def _compare(problems: dict[int, tuple[np.ndarray, int]], label: str) -> Figure:
    figure = Figure((10, 3.8), layout="constrained")
    quality, speed = figure.subplots(1, 2)
    results = {
        name: np.array([measure(method, *problem, _SCORED, time.process_time) for problem in problems.values()]).T
        for name, method in _METHODS.items()
    }
    for name, (seconds, distortions, _) in results.items():
        quality.plot(list(problems), distortions / results["faiss"][1], "o-", label=name)
        speed.plot(list(problems), seconds, "o-")
    quality.set(ylabel="distortion against faiss")
    speed.set(ylabel="CPU seconds", yscale="log")
    for axes in (quality, speed):
        axes.set(xlabel=label, xscale="log")
        axes.set_xticks(list(problems), [f"{size:,}" for size in problems])
        axes.set_xticks([], minor=True)
        axes.grid(alpha=0.3)
    figure.legend(loc="outside right center", frameon=False)
    return figure


def plot_purging(taus: np.ndarray, curves: dict[tuple[str, int], list[int]]) -> Figure:
    """`curves` has the final k at each τ, by the vectors' name and the initial k."""
    figure = Figure((7, 3.8), layout="constrained")
    axes = figure.add_subplot(xlabel="τ", ylabel="final k", yscale="log")
    for (name, start), counts in curves.items():
        axes.plot(taus, counts, ".-", label=f"{name}, from {start:,}")
    axes.grid(alpha=0.3, which="both")
    figure.legend(loc="outside right center", frameon=False)
    return figure
