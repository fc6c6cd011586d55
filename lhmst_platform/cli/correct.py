"""Corrections, which outlive every sync. Each is published at once."""

from typing import TYPE_CHECKING, Annotated

import typer

from lhmst_platform.cli.options import DEFAULT_PROJECT, Directory, Json, Photo, Wait, project_in
from lhmst_platform.cli.output import show, table

if TYPE_CHECKING:
    from lhmst_platform.reports import Corrected

app = typer.Typer()

Target = Annotated[str, typer.Argument(help="An object's id or name, or a photo.")]
Undo = Annotated[bool, typer.Option("--undo", help="Take the correction back.")]
Overrule = Annotated[bool, typer.Option("--overrule", help="Let it win over the corrections that it contradicts.")]
Publish = Annotated[bool, typer.Option(help="Update the results, or else leave that to the next correction or sync.")]


@app.command()
def name(
    target: Annotated[str, typer.Argument(metavar="OBJECT", help="An object's id or name, or a photo.")],
    name: Annotated[str, typer.Argument(help='The new name, or "" for none.')],
    publish: Publish = True,
    directory: Directory = DEFAULT_PROJECT,
    wait: Wait = True,
    as_json: Json = False,
) -> None:
    """Name an object, or make a lone photo one."""
    _report(project_in(directory, wait=wait).name(target, name, publish=publish), as_json)


@app.command()
def merge(
    targets: Annotated[list[str], typer.Argument(metavar="A B...", help="Objects, by id or name, or photos.")],
    overrule: Overrule = False,
    publish: Publish = True,
    directory: Directory = DEFAULT_PROJECT,
    wait: Wait = True,
    as_json: Json = False,
) -> None:
    """Make these objects or photos one object."""
    _report(project_in(directory, wait=wait).merge(*targets, overrule=overrule, publish=publish), as_json)


@app.command()
def detach(
    photos: Annotated[list[str], typer.Argument(metavar="PHOTO...", help="By path, file name or image id.")],
    overrule: Overrule = False,
    publish: Publish = True,
    directory: Directory = DEFAULT_PROJECT,
    wait: Wait = True,
    as_json: Json = False,
) -> None:
    """Take photos out of their object. Among themselves they may still group."""
    _report(project_in(directory, wait=wait).detach(*photos, overrule=overrule, publish=publish), as_json)


@app.command()
def separate(
    a: Target,
    b: Target,
    publish: Publish = True,
    directory: Directory = DEFAULT_PROJECT,
    wait: Wait = True,
    as_json: Json = False,
) -> None:
    """Keep two objects or lone photos apart, and stop offering their merge."""
    _report(project_in(directory, wait=wait).separate(a, b, publish=publish), as_json)


@app.command()
def unlink(
    a: Photo,
    b: Photo,
    undo: Undo = False,
    publish: Publish = True,
    directory: Directory = DEFAULT_PROJECT,
    wait: Wait = True,
    as_json: Json = False,
) -> None:
    """Forbid a wrong match between two photos."""
    _report(project_in(directory, wait=wait).unlink(a, b, undo=undo, publish=publish), as_json)


@app.command()
def pin(
    photo: Photo,
    undo: Undo = False,
    publish: Publish = True,
    directory: Directory = DEFAULT_PROJECT,
    wait: Wait = True,
    as_json: Json = False,
) -> None:
    """Make a photo the iconic image of its object."""
    _report(project_in(directory, wait=wait).pin(photo, undo=undo, publish=publish), as_json)


@app.command()
def corrections(directory: Directory = DEFAULT_PROJECT, as_json: Json = False) -> None:
    """List the corrections, with the ids that `undo` takes."""
    listed = project_in(directory).corrections()
    rows = [
        [each.correction_id, each.kind, each.summary + " (not published yet)" * (not each.published)] for each in listed
    ]
    show(listed, table(["id", "kind", "correction"], rows) if rows else "There are no corrections.", as_json)


@app.command()
def undo(
    correction_id: Annotated[str | None, typer.Argument(metavar="[ID]", help="[default: the latest]")] = None,
    publish: Publish = True,
    directory: Directory = DEFAULT_PROJECT,
    wait: Wait = True,
    as_json: Json = False,
) -> None:
    """Take a correction back."""
    _report(project_in(directory, wait=wait).undo(correction_id, publish=publish), as_json)


def _report(corrected: "Corrected", as_json: bool) -> None:
    show(corrected, corrected.summary, as_json, corrected.notices)
