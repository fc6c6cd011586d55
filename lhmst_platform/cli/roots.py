"""The commands that list, add, move and drop the roots of a project."""

from typing import TYPE_CHECKING, Annotated

import typer

from lhmst_platform.cli.options import DEFAULT_PROJECT, Directory, Json, Wait, project_in
from lhmst_platform.cli.output import show, table
from lhmst_platform.cli.wording import describe_sync

if TYPE_CHECKING:
    from lhmst_platform.reports import Synced

app = typer.Typer(help="List, add, move and drop the folders and buckets that a project reads.")

_Place = Annotated[str, typer.Argument(help="A folder of photos, or a URL such as s3://bucket/photos.")]
_Known = Annotated[str, typer.Argument(help="A root of the project: its folder, URL or number.")]


@app.callback(invoke_without_command=True)
def roots(context: typer.Context, directory: Directory = DEFAULT_PROJECT, as_json: Json = False) -> None:
    if context.invoked_subcommand is None:
        known = project_in(directory).roots()
        rows = [(root.root_id, root.location, "away" if root.away else "present") for root in known]
        show(known, table(["number", "root", "at the last sync"], rows), as_json)
    elif directory != DEFAULT_PROJECT:  # it was given before the subcommand
        context.default_map = {context.invoked_subcommand: {"directory": directory}}


@app.command()
def add(place: _Place, directory: Directory = DEFAULT_PROJECT, wait: Wait = True, as_json: Json = False) -> None:
    """Read one more folder, and sync."""
    _show(project_in(directory, wait=wait).add_root(place), as_json)


@app.command()
def move(
    root: _Known, place: _Place, directory: Directory = DEFAULT_PROJECT, wait: Wait = True, as_json: Json = False
) -> None:
    """Say where a root's photos are now, and sync. Nothing is extracted again."""
    _show(project_in(directory, wait=wait).move_root(root, place), as_json)


@app.command()
def drop(root: _Known, directory: Directory = DEFAULT_PROJECT, wait: Wait = True, as_json: Json = False) -> None:
    """Take a root's photos out of the project, and sync. The files are not touched, and their corrections are kept."""
    _show(project_in(directory, wait=wait).drop_root(root), as_json)


def _show(synced: "Synced", as_json: bool) -> None:
    show(synced, describe_sync(synced), as_json, synced.notices)
