"""The commands for studying the LH-MST method itself."""

from pathlib import Path
from typing import Annotated

import typer

from lhmst_platform.cli.options import DEFAULT_PROJECT, Directory, Json, Photo, Scheduler, Wait, Workers, project_in
from lhmst_platform.cli.output import show
from lhmst_platform.cli.progress import show_progress
from lhmst_platform.cli.report import metrics_table
from lhmst_platform.plurals import count

app = typer.Typer()


@app.command()
def grow(
    photo: Photo,
    photos: Annotated[
        str | None, typer.Option(metavar="FOLDER", help="Index this folder first, without matching it.")
    ] = None,
    directory: Directory = DEFAULT_PROJECT,
    workers: Workers = None,
    scheduler: Scheduler = None,
    wait: Wait = True,
    as_json: Json = False,
) -> None:
    """Find one photo's cluster, matching only what its trees reach."""
    growth = project_in(directory, workers, scheduler, wait).grow(photo, photos)
    lines = [
        f"Iconoid {growth.iconoid} with {count(len(growth.members), 'image')}, after "
        f"{count(len(growth.path) - 1, 'shift')} from {growth.seed}",
        f"Retrievals:    {growth.retrievals:,}, against {growth.images:,} for matching everything",
        f"Verifications: {growth.verifications:,}, against about {growth.verifications_for_everything:,}"
        if growth.verifications
        else "Verifications: none that were not stored already",
    ]
    show(growth, "\n".join(lines), as_json)


@app.command()
def compare(
    directory: Directory = DEFAULT_PROJECT,
    workers: Workers = None,
    scheduler: Scheduler = None,
    wait: Wait = True,
    as_json: Json = False,
) -> None:
    """Measure the tree strategies side by side."""
    comparison = project_in(directory, workers, scheduler, wait).compare_strategies()
    by_clusterer: dict[str, dict[str, dict[str, float]]] = {}
    for name, values in comparison.metrics.items():
        clusterer, _, strategy = name.partition("/")
        by_clusterer.setdefault(clusterer, {})[strategy] = values
    tables = [metrics_table(metrics, clusterer) for clusterer, metrics in by_clusterer.items()]
    show(comparison, "\n\n".join(tables), as_json, comparison.notices)


@app.command()
def reproduce(
    destination: Annotated[Path, typer.Argument(help="The folder to write the figure and the tables into.")],
    photos: Annotated[
        str | None, typer.Option(metavar="FOLDER", help="Sync and use these photos. [default: a simulated city]")
    ] = None,
    images: Annotated[int, typer.Option(min=1, metavar="N", help="The size of the simulated city.")] = 500_000,
    directory: Directory = DEFAULT_PROJECT,
    workers: Workers = None,
    as_json: Json = False,
) -> None:
    """Repeat the experiments of the LH-MST paper."""
    if photos is None:
        from lhmst_platform.paper.reproduction import reproduce_on_city

        written = reproduce_on_city(destination, images, show_progress, workers)
    else:
        project = project_in(directory, workers)
        project.sync(photos)
        written = project.reproduce(destination)
    show(written, "\n".join(map(str, written)), as_json)
