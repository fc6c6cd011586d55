"""The experiments' results as Markdown tables and a plot."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from lhmst_platform.paper.experiments import StrategyResult, UpdateResult
from lhmst_platform.paper.measures import THRESHOLDS

_MEASURE_HEADINGS = ["M", "M_A", "M_O", "M_U", "K", "Rank", "Support", "DB cover"]


def table_1(results: dict[str, StrategyResult]) -> str:
    rows = [
        [f"`{name}`", *map(_number, result.measures), f"{result.changed_percent[-1]:.2f}%"]
        for name, result in results.items()
    ]
    return _markdown(["Strategy", *_MEASURE_HEADINGS, "Forest edges changed"], rows)


def table_3(results: list[UpdateResult]) -> str:
    """Means over the repeats, with their standard deviations."""
    rows = []
    for update, split, repeats, trees_grown in results:
        values = np.column_stack([repeats, trees_grown])
        cells = [
            _number(column.mean()) + (f" ± {_number(column.std())}" if column.std() else "") for column in values.T
        ]
        shares = f"S{split.scenario} {split.initial_percent}/{100 - split.initial_percent}" if split else "all at once"
        rows.append([update, shares, *cells])
    return _markdown(["Update", "Split", *_MEASURE_HEADINGS, "Trees grown"], rows)


def draw_figure_4(results: dict[str, StrategyResult], title: str, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6.4, 3.8), layout="constrained")
    axes = figure.add_subplot(
        title=title, xlabel="threshold θ on the overlap distance", ylabel="changed edges, % of the minimum forest"
    )
    for name, result in results.items():
        if name != "mst":
            axes.plot(THRESHOLDS, result.changed_percent, label=name)
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path, dpi=110)


def _number(value: float) -> str:
    return f"{value:,.1f}".removesuffix(".0")


def _markdown(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (headings, ["---"] * len(headings), *rows))
