"""What retrieval gives the LH-MST paper's Figure 4 and Table 1: `python -m benchmarks.figure_4 [--project DIR]`.

It sweeps the retrieval depth and the share of one-way edges, on a simulated city and on a synced project's photos.
"""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from lhmst_platform import Project
from lhmst_platform.matching.graph import MatchingGraph
from lhmst_platform.matching.stored_graph import load_graph
from lhmst_platform.paper import published
from lhmst_platform.paper.city import simulate_city
from lhmst_platform.paper.experiments import Setup
from lhmst_platform.paper.sweep import SweepPoint, measure_retrieval, with_depth, with_one_way_share
from lhmst_platform.settings.schema import TreeSettings

_CITY_DEPTHS = [10, 30, 100, 300, 1000]
_PHOTO_DEPTHS = [3, 5, 10, 20, 40]
_SHARES = [0, 0.0005, 0.005, 0.05, 0.5]
_REPEATS = 3  # of the draw of one-way edges
_SEEDS = 150  # more than in the paper's proportion, so that there are enough medoids to count

Curve = dict[float, SweepPoint]


def measured(label: str, *graphs: MatchingGraph) -> SweepPoint:
    """The mean over the graphs. Seeds are the connected images with the smallest ids, which is a random sample."""
    setups = (Setup(g, g.image_ids[_seeds(g)].tolist(), TreeSettings(), threads=2) for g in graphs)
    point = SweepPoint(*np.mean([measure_retrieval(setup) for setup in setups], axis=0))
    print(
        f"| {label} | {point.edges:,.0f} | {point.one_way:.3g}% | {point.one_way_in_forest:.3g}% "
        f"| {point.changed:.3g}% ({point.changed_edges:.3g}) | {point.agreeing:.0f}% of {point.medoids:.0f} |",
        flush=True,
    )
    return point


def _seeds(graph: MatchingGraph) -> np.ndarray:
    return graph.connected_nodes()[:_SEEDS]


def sweep(
    name: str, at_depth: Callable[[int], MatchingGraph], depths: list[int], usual: MatchingGraph
) -> tuple[Curve, Curve]:
    by_depth = {float(depth): measured(f"{name}, depth {depth:,}", at_depth(depth)) for depth in depths}
    by_share = {
        100 * share: measured(
            f"{name}, {100 * share:g}% one-way",
            *(with_one_way_share(usual, share, seed) for seed in range(_REPEATS if share else 1)),
        )
        for share in _SHARES
    }
    return by_depth, by_share


def draw(sweeps: dict[str, tuple[Curve, Curve]]) -> Figure:
    figure = Figure((9, 5.6), layout="constrained")
    changed, agreeing = figure.subplots(2, 2, sharex="col", sharey="row")
    for column in range(2):
        for name, curves in sweeps.items():
            changed[column].plot(list(curves[column]), [p.changed for p in curves[column].values()], "o-", label=name)
            agreeing[column].plot(list(curves[column]), [p.agreeing for p in curves[column].values()], "o-")
        changed[column].axhline(published.CHANGED_PERCENT, color="grey", linestyle="--", label="the paper")
        agreeing[column].axhline(published.AGREEING_PERCENT, color="grey", linestyle="--")
    changed[0].set_yscale("symlog", linthresh=0.01)
    changed[0].set(ylabel="changed forest edges, %", ylim=(-0.002, 100))
    changed[0].legend()
    agreeing[0].set(xscale="log", xlabel="retrieval depth", ylabel="agreeing medoids, %")
    agreeing[1].set_xscale("symlog", linthresh=0.05)
    agreeing[1].set(xlabel="one-way edges, drawn at random, %", xlim=(-0.01, 100))
    agreeing[1].set_xticks([100 * share for share in _SHARES], [f"{100 * share:g}" for share in _SHARES])
    for axes in figure.axes:
        axes.grid(alpha=0.3)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=30_000, help="of the city")
    parser.add_argument("--project", type=Path)
    parser.add_argument("--plot", type=Path, default=Path("docs/images/lh-mst-sweep.png"))
    options = parser.parse_args()
    print("| Retrieval | Edges | One-way | One-way in the minimum forest | Forest edges changed | Medoids agreeing |")

    def city(depth: int) -> MatchingGraph:
        return simulate_city(options.images, depth).graph

    sweeps = {"City": sweep("City", city, _CITY_DEPTHS, city(30))}
    if options.project:
        with Project(options.project).open_run() as run:
            photos = load_graph(run.store)
        sweeps["Photos"] = sweep("Photos", partial(with_depth, photos), _PHOTO_DEPTHS, photos)
    draw(sweeps).savefig(options.plot, dpi=100)


if __name__ == "__main__":
    main()
