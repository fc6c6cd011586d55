"""The commands that read the results, and change nothing in the project."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

import typer

from lhmst_platform.cli.options import DEFAULT_PROJECT, Directory, Json, Photo, project_in
from lhmst_platform.cli.output import show, table
from lhmst_platform.cli.wording import object_title
from lhmst_platform.errors import InputError

if TYPE_CHECKING:
    from lhmst_platform.exports.export import Form

app = typer.Typer()


@app.command()
def sql(
    query: Annotated[str, typer.Argument(help="A query in DuckDB's SQL, or - to read it from standard input.")],
    directory: Directory = DEFAULT_PROJECT,
    as_json: Json = False,
) -> None:
    """Print the result of a query on the tables."""
    columns, rows = project_in(directory).sql(sys.stdin.read() if query == "-" else query)
    if not as_json:
        show(None, table(columns, rows), as_json)
    elif len(set(columns)) < len(columns):
        raise InputError("JSON needs a name of its own for each column. Rename the repeated ones with AS.")
    else:
        show([dict(zip(columns, row, strict=True)) for row in rows], "", as_json)


@app.command()
def find(
    photo: Annotated[Path, typer.Argument(help="An image file. It is not added to the collection.")],
    limit: Annotated[int, typer.Option(min=1, metavar="N", help="The most matches to list.")] = 10,
    directory: Directory = DEFAULT_PROJECT,
    as_json: Json = False,
) -> None:
    """Tell which object a photo shows, and list its best matches."""
    found = project_in(directory).find(photo, limit)
    rows = [[match.path, match.object_id, match.inliers, round(match.distance, 3)] for match in found.matches]
    if found.object_id is not None:
        verdict = f"It shows object {object_title(found.object_id, found.object_name)}."
    else:
        verdict = "Its matches are in no object." if rows else "No photo of the collection matches it."
    show(found, f"{verdict}\n\n{table(['path', 'object', 'inliers', 'distance'], rows)}" if rows else verdict, as_json)


@app.command()
def why(
    a: Photo,
    b: Photo,
    picture: Annotated[Path | None, typer.Option(metavar="FILE", help="Also draw it, as a .jpg or .png.")] = None,
    directory: Directory = DEFAULT_PROJECT,
    as_json: Json = False,
) -> None:
    """Show how two photos are linked, or why they are not."""
    explanation = project_in(directory).why(a, b, picture)
    show(explanation, explanation.text(), as_json)


@app.command()
def export(
    form: Annotated[str, typer.Argument(help="One of csv, parquet, links, copies, split and colmap.")],
    destination: Annotated[Path, typer.Argument(help="The file or folder to write.")],
    objects: Annotated[
        list[str] | None,
        typer.Option("--object", metavar="OBJECT", help="Only this object, by id, name or photo. May be repeated."),
    ] = None,
    table: Annotated[str | None, typer.Option(help="For csv and parquet: the table or view to write.")] = None,
    test_share: Annotated[float, typer.Option(help="For split: the share of images on the test side.")] = 0.2,
    seed: Annotated[int, typer.Option(help="For split: another seed gives another split.")] = 0,
    directory: Directory = DEFAULT_PROJECT,
    as_json: Json = False,
) -> None:
    """Write the results in a form that other tools take."""
    project = project_in(directory)
    exported = project.export(
        cast("Form", form), destination, objects=objects or (), table=table, test_share=test_share, seed=seed
    )
    show(exported, exported.summary, as_json, exported.notices)
