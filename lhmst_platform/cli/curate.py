"""The commands for cleaning a data set."""

import typer

from lhmst_platform.cli.options import DEFAULT_PROJECT, Directory, Json, Labels, Wait, project_in
from lhmst_platform.cli.output import show, table
from lhmst_platform.plurals import count

app = typer.Typer()


@app.command()
def duplicates(directory: Directory = DEFAULT_PROJECT, as_json: Json = False) -> None:
    """List the copies of each exposure, and the best of them. Nothing is deleted."""
    from rich.filesize import decimal

    found = project_in(directory).duplicates()
    groups = found.groups()
    rows = [
        [number, "best" if copy.is_best else "", f"{copy.width} x {copy.height}", decimal(copy.size), copy.path]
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
def audit(
    labels: Labels = None, directory: Directory = DEFAULT_PROJECT, wait: Wait = True, as_json: Json = False
) -> None:
    """List the photos whose label disagrees with their object, most suspect first."""
    audited = project_in(directory, wait=wait).audit(labels)
    rows = [[one.path, one.label, one.likely_label, round(one.suspicion, 2), one.votes] for one in audited.suspects]
    total = (
        f"{count(len(rows), 'suspect label')}. {audited.checked:,} of {count(audited.labelled, 'labelled photo')} "
        "could be checked against others of their object."
    )
    listing = f"{table(['path', 'label', 'likely label', 'suspicion', 'votes'], rows)}\n\n" if rows else ""
    show(audited, listing + total, as_json, audited.notices)
