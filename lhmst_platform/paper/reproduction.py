"""Regenerating the paper's Figure 4, Table 1 and Table 3."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path

from lhmst_platform.errors import InputError, LhmstError
from lhmst_platform.execution.run import Progress, Run, no_progress
from lhmst_platform.numerics.threads import usable_cores
from lhmst_platform.paper import published
from lhmst_platform.paper.city import simulate_city
from lhmst_platform.paper.comparison import installed_strategies, project_setup
from lhmst_platform.paper.experiments import Setup, compare, update_online
from lhmst_platform.paper.report import draw_figure_4, table_1, table_3
from lhmst_platform.settings.schema import TreeSettings
from lhmst_platform.trees.strategies import STRATEGIES
from lhmst_platform.trees.strategy import TreeStrategy

_CITY_SIZES = range(1_000, 4 * published.IMAGES + 1)


def reproduce_on_city(
    out_dir: Path, images: int = published.IMAGES, progress: Progress = no_progress, threads: int | None = None
) -> list[Path]:
    """Writes tables.md and figure-4.png, and returns their paths."""
    if images not in _CITY_SIZES:
        raise InputError(f"A simulated city has {_CITY_SIZES[0]:,} to {_CITY_SIZES[-1]:,} images, not {images:,}.")
    _prepare(out_dir)
    threads = threads or usable_cores()
    with ThreadPoolExecutor(threads) as pool, progress("Simulating a city", 1) as advance:
        graph, seeds = simulate_city(images, spread=pool.map)
        advance(1)
    setup = Setup(graph, seeds.tolist(), TreeSettings(), threads, progress)
    return _reproduce(setup, [strategy() for strategy in STRATEGIES], "Simulated city", out_dir)


def reproduce_on_project(run: Run, out_dir: Path) -> list[Path]:
    """The same on a project's matching graph, with its settings and all the installed strategies."""
    _prepare(out_dir)
    setup = project_setup(run)
    if not setup.seeds:
        raise InputError("There is no seed to start from, as too few of these photos match each other.")
    return _reproduce(setup, installed_strategies(run), "Photos", out_dir)


def _prepare(out_dir: Path) -> None:
    """Fail before the minutes of work, and not after them."""
    if find_spec("matplotlib") is None:
        raise LhmstError('Drawing the figure needs matplotlib. Install it with: pip install "lhmst[paper]"')
    try:
        out_dir.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{out_dir} cannot hold the results: {error.strerror}.") from error


def _reproduce(setup: Setup, strategies: Sequence[TreeStrategy], source: str, out_dir: Path) -> list[Path]:
    compared, updated = compare(setup, strategies), update_online(setup)
    title = f"{source}: {len(setup.graph.image_ids):,} images, {len(setup.graph.a):,} edges, {len(setup.seeds):,} seeds"
    tables, figure = out_dir / "tables.md", out_dir / "figure-4.png"
    sections = [
        f"# {title}",
        f"## Figure 4: forests against the minimum spanning forest\n\n![Changed edges by threshold]({figure.name})",
        f"## Table 1: Iconoid Shift under each strategy, against `mst`\n\n{table_1(compared)}",
        f"## Table 3: updates, against LH-IS on all the images at once\n\n{table_3(updated)}",
    ]
    tables.write_text("\n\n".join(sections) + "\n", "utf-8")
    draw_figure_4(compared, title, figure)
    return [tables, figure]
