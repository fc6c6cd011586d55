"""The commands for cleaning a data set."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from lhmst_platform.cli.options import DEFAULT_PROJECT, Directory, Json, Labels, Wait, Workers, project_in
from lhmst_platform.cli.output import show, table
from lhmst_platform.plurals import count

if TYPE_CHECKING:
    from lhmst_platform.queries.curation import Copy, Suspect

_EXIT_LEAKS = 6

app = typer.Typer()


@app.command()
def duplicates(directory: Directory = DEFAULT_PROJECT, as_json: Json = False) -> None:
    """List the copies of each exposure, and the best of them. Nothing is deleted."""
    from rich.filesize import decimal

    found = project_in(directory).duplicates()
    groups, place = found.groups(), _placer(found.files)
    rows = [
        [number, "best" if copy.is_best else "", f"{copy.width} x {copy.height}", decimal(copy.size), place(copy)]
        for number, group in enumerate(groups, start=1)
        for copy in group
    ]
    total = (
        f"{count(len(groups), 'group')} of duplicates. Beside the best of each, the {count(found.spare_files, 'file')} "
        f"left {'takes' if found.spare_files == 1 else 'take'} {decimal(found.spare_bytes)}."
    )
    text = f"{table(['group', 'copy', 'pixels', 'size', 'path'], rows)}\n\n{total}"
    show(found, text if rows else "No photo has a duplicate.", as_json)


@app.command()
def leaks(
    train: Annotated[str, typer.Argument(help="The folder or URL of the training photos.")],
    test: Annotated[str, typer.Argument(help="That of the test photos.")],
    only_duplicates: Annotated[
        bool, typer.Option("--only-duplicates", help="Another photo of the same object is no leak.")
    ] = False,
    directory: Directory = DEFAULT_PROJECT,
    workers: Workers = None,
    wait: Wait = True,
    as_json: Json = False,
) -> None:
    """List the test photos whose duplicate or object is in train, and exit with code 6 if there are any."""
    found = project_in(directory, workers, wait=wait).leaks(train, test, only_duplicates=only_duplicates)
    copies = sum(leak.kind == "duplicate" for leak in found.leaks)
    checked = f"{count(found.test_photos, 'test photo')}, against {found.train_photos:,} in train"
    text = (
        f"{table(['test photo', 'leak', 'in train'], [leak[:3] for leak in found.leaks])}\n\n"
        f"{count(len(found.leaks), 'leak')} in {checked}: {count(copies, 'duplicate')}, "
        f"and {len(found.leaks) - copies:,} of the same object."
    )
    show(found, text if found.leaks else f"No leaks in {checked}.", as_json, found.notices)
    if found.leaks:
        raise typer.Exit(_EXIT_LEAKS)


@app.command()
def audit(
    labels: Labels = None, directory: Directory = DEFAULT_PROJECT, wait: Wait = True, as_json: Json = False
) -> None:
    """List the photos whose label disagrees with their object, most suspect first."""
    audited = project_in(directory, wait=wait).audit(labels)
    place = _placer(audited.suspects)
    rows = [[place(one), one.label, one.likely_label, round(one.suspicion, 2), one.votes] for one in audited.suspects]
    total = (
        f"{count(len(rows), 'suspect label')}. {audited.checked:,} of {count(audited.labelled, 'labelled photo')} "
        "could be checked against others of their object."
    )
    listing = f"{table(['path', 'label', 'likely label', 'suspicion', 'votes'], rows)}\n\n" if rows else ""
    show(audited, listing + total, as_json, audited.notices)


def _placer(files: Sequence["Copy | Suspect"]) -> Callable[["Copy | Suspect"], str]:
    """A path alone names a file only within one root."""
    is_one_root = len({file.root for file in files}) < 2
    return lambda file: file.path if is_one_root else f"{file.root}/{file.path}"
