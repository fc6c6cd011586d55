"""The commands that read the results, and change nothing in the project."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

import typer

from lhmst_platform.cli.options import DEFAULT_PROJECT, Directory, Json, Photo, project_in
from lhmst_platform.cli.output import show, table
from lhmst_platform.errors import InputError

if TYPE_CHECKING:
    from lhmst_platform.exports.export import Form

app = typer.Typer()


@app.command()
def sql(
    query: Annotated[str, typer.Argument(help="A query in DuckDB's SQL, or - to read it from standard input.")] = "",
    example: Annotated[str, typer.Option(metavar="NAME", help="Run an example, such as largest_objects.")] = "",
    directory: Directory = DEFAULT_PROJECT,
    as_json: Json = False,
) -> None:
    """Print the result of a query on the tables."""
    if query and example:
        raise InputError("Give a query or --example, and not both.")
    project = project_in(directory)
    columns, rows = (
        project.sql_example(example) if example else project.sql(sys.stdin.read() if query == "-" else query)
    )
    if not as_json:
        show(None, table(columns, rows), as_json)
    elif len(set(columns)) < len(columns):
        raise InputError("JSON needs a name of its own for each column. Rename the repeated ones with AS.")
    else:
        show([dict(zip(columns, row, strict=True)) for row in rows], "", as_json)


@app.command()
def why(
    a: Photo,
    b: Annotated[str | None, typer.Argument(metavar="[B]", help="Another photo of the collection.")] = None,
    picture: Annotated[Path | None, typer.Option(metavar="FILE", help="Also draw it, as a .jpg or .png.")] = None,
    directory: Directory = DEFAULT_PROJECT,
    as_json: Json = False,
) -> None:
    """Tell why a photo is in its object or in none, or how two photos are linked."""
    project = project_in(directory)
    answer = project.why(a, picture=picture) if b is None else project.why(a, b, picture)
    show(answer, answer.text(), as_json)


@app.command()
def export(
    form: Annotated[str, typer.Argument(help="One of csv, parquet, links, copies, dataset, split, xmp and colmap.")],
    destination: Annotated[Path, typer.Argument(help="The file or folder to write.")],
    objects: Annotated[
        list[str] | None,
        typer.Option("--object", metavar="OBJECT", help="Only this object, by id, name or photo. May be repeated."),
    ] = None,
    table: Annotated[str | None, typer.Option(help="For csv and parquet: the table or view to write.")] = None,
    test_share: Annotated[
        float | None,
        typer.Option(help="The share of photos on the test side. [default: 0.2 for split, none for dataset]"),
    ] = None,
    seed: Annotated[int, typer.Option(help="Another seed gives another split.")] = 0,
    whole_objects: Annotated[
        bool, typer.Option("--whole-objects", help="For dataset: divide no object, even to balance its label.")
    ] = False,
    link: Annotated[bool, typer.Option("--link", help="For dataset: make symbolic links, not copies.")] = False,
    directory: Directory = DEFAULT_PROJECT,
    as_json: Json = False,
) -> None:
    """Write the results in a form that other tools take."""
    project = project_in(directory)
    exported = project.export(
        cast("Form", form),
        destination,
        objects=objects or (),
        table=table,
        test_share=test_share,
        seed=seed,
        whole_objects=whole_objects,
        link=link,
    )
    show(exported, exported.summary, as_json, exported.notices)
