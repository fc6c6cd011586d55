"""The three plots of the IQ-means paper. Every method runs on one thread, and times are CPU times."""

import time
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

from benchmarks.iq_means_methods import OURS, by_faiss, by_iq_means, by_superkmeans, measure

_METHODS = {
    "faiss": by_faiss,
    "SuperKMeans, hierarchical": partial(by_superkmeans, n_threads=1),
    **{name: partial(method, n_jobs=1) for name, method in OURS.items()},
}
_STEPS = [0.25, 0.5, 1, 2]
_TAUS = [0.5, 0.52, 0.54, 0.56, 0.57, 0.58, 0.6, 0.7]
_SCORED = 25_000


def plot_all(vectors: np.ndarray, count: int, clusters: int, folder: Path) -> None:
    """Around `count` vectors and `clusters` clusters. There must be twice as many vectors."""
    folder.mkdir(parents=True, exist_ok=True)
    against_k = {int(2 * step * clusters): (vectors[:count], int(2 * step * clusters)) for step in _STEPS}
    against_n = {int(step * count): (vectors[: int(step * count)], clusters) for step in _STEPS}
    with threadpool_limits(1):
        _compare(against_k, f"clusters k, of {count:,} vectors").savefig(folder / "iq-means-k.png")
        _compare(against_n, f"vectors n, in {clusters:,} clusters").savefig(folder / "iq-means-n.png")
        _purging(vectors[: count // 2], clusters).savefig(folder / "iq-means-tau.png")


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


def _purging(vectors: np.ndarray, clusters: int) -> Figure:
    figure = Figure((7, 3.8), layout="constrained")
    axes = figure.subplots()
    for algorithm, name in (("auto", "IQMeans"), ("published", "IQMeans, published")):
        options = {"algorithm": algorithm, "dynamic": True, "max_iter": 2 if algorithm == "auto" else None, "n_jobs": 1}
        found = [len(by_iq_means(vectors, clusters, tau=tau, **options)) for tau in _TAUS]
        axes.plot(_TAUS, found, "o-", label=name, color=f"C{list(_METHODS).index(name)}")
    axes.set(
        xlabel="τ", ylabel="final k", yscale="log", title=f"From {clusters:,} clusters of {len(vectors):,} vectors"
    )
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right center", frameon=False)
    return figure
