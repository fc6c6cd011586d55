"""`lhmst find`: searching with photos that are not added to the collection."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lhmst_platform.cli.options import DEFAULT_PROJECT, Directory, Json, Workers, project_in
from lhmst_platform.cli.output import printable, show, table
from lhmst_platform.cli.wording import object_title
from lhmst_platform.errors import InputError
from lhmst_platform.storage.spreadsheet import write_rows

if TYPE_CHECKING:
    from lhmst_platform.queries.find import Answer, Found, FoundMatch

app = typer.Typer()

_CSV_COLUMNS = ["query", "object_id", "object_name", "path", "inliers", "left", "top", "right", "bottom", "error"]


@app.command()
def find(
    places: Annotated[list[Path], typer.Argument(metavar="FILE_OR_FOLDER...", help="Photos. They are not added.")],
    box: Annotated[
        str | None, typer.Option(metavar="LEFT,TOP,RIGHT,BOTTOM", help="Search with this part, in upright pixels.")
    ] = None,
    limit: Annotated[int, typer.Option(min=1, metavar="N", help="The most matches to list for each.")] = 10,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print a row of CSV for each photo.")] = False,
    directory: Directory = DEFAULT_PROJECT,
    workers: Workers = None,
    as_json: Json = False,
) -> None:
    """Tell which object each photo shows, and where it appears in the collection."""
    if as_csv and as_json:
        raise InputError("Choose --csv or --json, and not both.")
    project, corners = project_in(directory, workers), None if box is None else _parsed(box)
    if len(places) == 1 and not places[0].is_dir() and not as_csv:
        found = project.find(places[0], limit, box=corners)
        show(found, _one_in_words(found), as_json)
        return
    answers = project.find_all(*places, limit=limit, box=corners)
    if as_csv:
        write_rows(sys.stdout, _CSV_COLUMNS, map(_csv_row, answers))
    else:
        show(answers, _many_in_words(answers), as_json)


def _parsed(box: str) -> list[float]:
    try:
        left, top, right, bottom = map(float, box.strip("()[] ").replace(",", " ").split())
    except ValueError:
        raise InputError(f'--box takes four numbers, as in 100,50,700,450, and not "{box}".') from None
    return [left, top, right, bottom]


def _one_in_words(found: "Found") -> str:
    if not found.matches:
        return "No photo of the collection matches it."
    is_doubtful = any(match.object_id is not None for match in found.matches)
    verdict = "Its matches are too doubtful to tell its object." if is_doubtful else "Its matches are in no object."
    if found.object_id is not None:
        verdict = f"It shows object {object_title(found.object_id, found.object_name)}."
    rows = [[each.path, each.object_id, each.inliers, ",".join(map(str, _bounds(each)))] for each in found.matches]
    return f"{verdict}\n\n{table(['path', 'object', 'matching points', 'where (left,top,right,bottom)'], rows)}"


def _many_in_words(answers: "list[Answer]") -> str:
    rows = []
    for answer in answers:
        best, no_match = _best(answer), f"(skipped: {answer.error})" if answer.error else "(none)"
        rows.append(
            [answer.query, answer.object_id, answer.object_name, best and best.inliers, best.path if best else no_match]
        )
    named, skipped = sum(each.object_id is not None for each in answers), sum(bool(each.error) for each in answers)
    summary = f"{named:,} of {len(answers) - skipped:,} photos show an object of the collection."
    summary += f" Skipped: {skipped:,}." if skipped else ""
    return f"{table(['query', 'object', 'name', 'matching points', 'best match'], rows)}\n\n{summary}"


def _csv_row(answer: "Answer") -> list[object]:
    best = _best(answer)
    match = [best.path, best.inliers, *_bounds(best)] if best else [None] * 6
    return [printable(answer.query), answer.object_id, answer.object_name, *match, answer.error]


def _best(answer: "Answer") -> "FoundMatch | None":
    """The best match in the object that was chosen."""
    return max(answer.matches, key=lambda match: match.object_id == answer.object_id, default=None)


def _bounds(match: "FoundMatch") -> list[int]:
    across, down = zip(*match.region, strict=True)
    return [max(0, round(value)) for value in (min(across), min(down), max(across), max(down))]
