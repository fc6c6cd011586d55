"""The commands that bring photos into a project."""

import os
import shlex
import shutil
import sys
from pathlib import Path
from typing import Annotated

import typer

from lhmst_platform.cli.options import (
    DEFAULT_PROJECT,
    Directory,
    Json,
    Roots,
    Scheduler,
    Wait,
    Workers,
    project_in,
)
from lhmst_platform.cli.output import show, warn
from lhmst_platform.cli.wording import describe_places, describe_sync
from lhmst_platform.errors import InputError

app = typer.Typer()


@app.command()
def demo(
    folder: Annotated[Path, typer.Argument(help="Where to put the photos and their project.")] = Path("lhmst-demo"),
    as_json: Json = False,
) -> None:
    """Make a small collection, and sync it in two batches."""
    from lhmst_platform.clusters.lasting_ids import object_clusterer
    from lhmst_platform.demo.scenes import write_labels
    from lhmst_platform.demo.story import write_demo

    project, photos, labels_file = project_in(folder / "project"), folder / "photos", folder / "labels.csv"
    if not project.exists() and any(folder.glob("*")):
        raise InputError(f"{folder} is not empty and holds no demo. Choose a new or empty folder.")
    project.create()
    warn(f"Drawing simulated photos into {photos}. The first run also compiles, which later runs need not.")
    for labels in write_demo(photos):
        synced = project.sync(photos)
        write_labels(labels_file, labels, photos)
        if not as_json:
            show(synced, f"{describe_sync(synced)}\n", as_json, synced.notices)
    scores = project.evaluate(labels_file).metrics[object_clusterer(project.settings())]
    command = sys.argv[0] if shutil.which("lhmst") is None else "lhmst"
    query = shlex.join([command, "sql", "SELECT * FROM objects", "--project", str(folder / "project")])
    agreement = f"precision {scores['pairwise_precision']:.2f}, recall {scores['pairwise_recall']:.2f}"
    show(synced, f"Against the known answers: {agreement}\n{describe_places(synced)}\nTry:     {query}", as_json)


@app.command()
def sync(
    photos: Roots = None,
    directory: Directory = DEFAULT_PROJECT,
    exclude: Annotated[
        list[str] | None,
        typer.Option(metavar="PATTERN", help="Leave out these files or folders, now and in later syncs. Repeatable."),
    ] = None,
    allow_mass_removal: Annotated[
        bool, typer.Option("--allow-mass-removal", help="Accept that most of the known photos are gone.")
    ] = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
    wait: Wait = True,
    as_json: Json = False,
) -> None:
    """Bring the results up to date with the folders of photos."""
    # A path that the shell completed starts at the working folder, which later syncs do not know.
    patterns = [os.path.abspath(each) if "/" in each[:-1] and os.path.lexists(each) else each for each in exclude or []]  # noqa: PTH100
    synced = project_in(directory, workers, scheduler, wait).sync(
        photos, exclude=patterns, allow_mass_removal=allow_mass_removal
    )
    show(synced, f"{describe_sync(synced)}\n{describe_places(synced)}", as_json, synced.notices)


@app.command()
def ui(
    photos: Roots = None,
    directory: Directory = DEFAULT_PROJECT,
    host: Annotated[str, typer.Option(help="The address to listen on. There is no login.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port to listen on.")] = 3000,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Start Dagster and the gallery, and sync whenever the photos or the settings change."""
    from dagster_project.launch import launch_ui

    launch_ui(project_in(directory).directory, photos, host, port, scheduler, workers)
