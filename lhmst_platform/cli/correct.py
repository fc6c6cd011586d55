"""Corrections, which outlive every sync. Each is published at once."""

from typing import Annotated

import typer

from lhmst_platform.cli.options import DEFAULT_PROJECT, Directory, Json, Photo, Wait, project_in
from lhmst_platform.cli.output import show

app = typer.Typer()

Undo = Annotated[bool, typer.Option("--undo", help="Take the correction back.")]


@app.command()
def name(
    target: Annotated[str, typer.Argument(metavar="OBJECT", help="An object's id or name, or one of its photos.")],
    name: Annotated[str, typer.Argument(help='The new name, or "" for none.')],
    directory: Directory = DEFAULT_PROJECT,
    wait: Wait = True,
    as_json: Json = False,
) -> None:
    """Name an object."""
    corrected = project_in(directory, wait=wait).name(target, name)
    show(corrected, corrected.summary, as_json, corrected.notices)


@app.command()
def unlink(
    a: Photo,
    b: Photo,
    undo: Undo = False,
    directory: Directory = DEFAULT_PROJECT,
    wait: Wait = True,
    as_json: Json = False,
) -> None:
    """Forbid a wrong match between two photos."""
    corrected = project_in(directory, wait=wait).unlink(a, b, undo=undo)
    show(corrected, corrected.summary, as_json, corrected.notices)


@app.command()
def pin(
    photo: Photo, undo: Undo = False, directory: Directory = DEFAULT_PROJECT, wait: Wait = True, as_json: Json = False
) -> None:
    """Make a photo the iconic image of its object."""
    corrected = project_in(directory, wait=wait).pin(photo, undo=undo)
    show(corrected, corrected.summary, as_json, corrected.notices)
